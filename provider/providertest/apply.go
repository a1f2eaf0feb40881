package providertest

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

func byBerth(apps ...provider.ApplicationRequest) provider.Request {
	r := request(apps...)
	r.Settings.Deployer = new(provider.DeployerBerth)
	return r
}

func (s *subject) apply(r provider.Request) *provider.Plan {
	s.Helper()
	return s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Request: r}, provider.Operator{}))
}

// deployed is what MAAS should hold for some hosts.
func deployed(hosts ...provider.Host) map[string]string {
	held := map[string]string{}
	for _, h := range hosts {
		if h.Source == "dc1" {
			held[h.Machine] = "Deployed"
		}
	}
	return held
}

func takenByAnother(m *maastest.Machine) { m.Take("other", "") }

var applyChecks = []check{
	{"a model of MAAS and manual machines is deployed, and released", func(s *subject) {
		server := s.withMAAS(2)
		server.Set(maastest.Options{Reads: 1, Erase: true})
		s.stock(rack("az3", 1))
		r := byBerth(app("web", 3))
		r.Base = "ubuntu@22.04"
		var states []provider.State
		plan := s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Request: r, UserData: "#cloud-config\n\xff"}, provider.Operator{Progress: func(p provider.Progress) {
			if p.Machine == "node0" {
				states = append(states, p.State)
			}
		}}))
		s.same("progress", slices.Compact(states), []provider.State{provider.Allocating, provider.Allocated, provider.Deploying, provider.Ready})
		s.same("held", server.Held("berth"), map[string]string{"node0": "Deployed", "node1": "Deployed"})
		for _, h := range plan.Hosts {
			if fromMAAS := h.Source == "dc1"; h.State != provider.Ready || h.Owned != fromMAAS || fromMAAS && (h.Address == "" || h.SSHUser != "ubuntu") {
				s.Errorf("got the host %+v", h)
			}
		}
		if m := server.Machine("id-node0"); m.Series != "jammy" || m.UserData != "#cloud-config\n\xff" || m.Agent != plan.Owner {
			s.Errorf("MAAS has %+v", m)
		}
		s.same("changes of a repeat", s.apply(r).Changes, []provider.Change{})
		s.same("changes of a refresh", s.refresh(), []string{})

		s.valid(s.p.Commit(s.ctx, s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true, DryRun: true}))))
		s.same("held after the release", server.Held("berth"), deployed())
		s.same("models", len(s.models()), 0)
		s.same("free machines", s.free(), []string{"az3-01", "node0", "node1"})
	}},
	{"machines that are to join, with no agent to fetch, are refused before any is touched", func(s *subject) {
		server := s.withMAAS(1)
		if _, err := s.p.Apply(s.ctx, provider.ApplyRequest{Request: byBerth(app("web", 1)), Join: true}, provider.Operator{}); err == nil {
			s.Error("they were deployed")
		}
		s.same("held", server.Held("berth"), deployed())
		s.same("models", len(s.models()), 0)
	}},
	{"machines are left Ready for Juju, and its taking them is no conflict", func(s *subject) {
		server := s.withMAAS(3)
		r := request(app("web", 1, "lxd:new"))
		host := only(s, s.apply(r).Hosts)
		s.same("held", server.Held("berth"), deployed())
		server.Edit(host.InstanceID, func(m *maastest.Machine) { m.Take("berth", "juju") })
		s.refresh()
		s.same("changes", s.apply(r).Changes, []provider.Change{})
		s.same("problems", len(s.status().Problems), 0)
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true}))
		s.same("held by Juju", server.Held("berth"), map[string]string{host.Machine: "Allocated"})
	}},
	{"a taken machine is replaced in its zone if the operator agrees", func(s *subject) {
		server := s.withMAAS(6)
		r := byBerth(spread(provider.SpreadDistinct, app("mon", 3)))
		lost := s.plan(r).Hosts[0]
		server.Edit(lost.InstanceID, takenByAnother)
		s.mentions(fmt.Sprint(errorOf(s.p.Apply(s.ctx, provider.ApplyRequest{Request: r}, provider.Operator{}))), lost.Machine, "not confirmed")
		s.same("held without a yes", server.Held("berth"), deployed())
		s.same("state", s.status().Hosts[0].State, provider.Failed)

		var asked []provider.Question
		plan := s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{}, provider.Operator{Confirm: func(_ context.Context, q provider.Question) bool {
			asked = append(asked, q)
			return true
		}}))
		s.same("question", only(s, asked).Changes, []provider.Change{{Action: provider.MoveHost, Name: lost.ID, Machine: plan.Hosts[0].Machine, Detail: "from " + lost.Machine}})
		s.same("zone", plan.Hosts[0].Zone, lost.Zone)
		s.same("held", server.Held("berth"), deployed(plan.Hosts...))
		s.same("cordoned", s.machine(lost.Machine).Cordoned, false)
	}},
	{"a saved plan is carried out exactly, or refused", func(s *subject) {
		server := s.withMAAS(6)
		r, yes := byBerth(app("web", 2)), provider.Operator{Confirm: func(context.Context, provider.Question) bool { return true }}
		saved := s.plan(r)
		server.Edit(saved.Hosts[1].InstanceID, takenByAnother)
		s.fails(errorOf(s.p.Apply(s.ctx, provider.ApplyRequest{Plan: saved}, yes)), provider.ErrStale, saved.Hosts[1].Machine)
		s.same("models", len(s.models()), 0)
		saved = s.plan(r)
		for range 2 {
			s.valid(s.p.Apply(s.ctx, provider.ApplyRequest{Plan: saved}, yes))
			s.same("held", server.Held("berth"), deployed(saved.Hosts...))
		}
	}},
	{"what cannot be provisioned is refused before anything is done", func(s *subject) {
		server := s.withMAAS(1)
		s.stock([]inventory.Machine{{Name: "dumped", Source: "maas", InstanceID: "abc123"}})
		s.fails(errorOf(s.p.Apply(s.ctx, provider.ApplyRequest{}, provider.Operator{})), provider.ErrNotFound)
		s.mistakes(errorOf(s.p.Apply(s.ctx, provider.ApplyRequest{Request: byBerth(app("web", 2))}, provider.Operator{})), "source maas", "berth sources add")
		s.same("held", server.Held("berth"), deployed())
		s.same("models", len(s.models()), 0)
	}},
	{"two calls at once deploy each machine once", func(s *subject) {
		server := s.withMAAS(6)
		server.Set(maastest.Options{Reads: 2})
		r, other, failure := provider.ApplyRequest{Request: byBerth(app("web", 3))}, s.another(), make(chan error, 1)
		go func() { failure <- errorOf(other.p.Apply(s.ctx, r, provider.Operator{})) }()
		plan := s.apply(r.Request)
		s.ok(<-failure)
		s.same("held", server.Held("berth"), deployed(plan.Hosts...))
		for _, h := range plan.Hosts {
			s.same("deployments", server.Machine(h.InstanceID).Deployments, 1)
		}
	}},
	{"a replaced machine stays held and untouched until it is released", func(s *subject) {
		server := s.withMAAS(2)
		old := only(s, s.apply(byBerth(app("web", 1))).Hosts)
		s.mentions(fmt.Sprint(s.valid(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: old.ID})).Notices), "berth release "+old.Machine)
		plan := s.apply(provider.Request{})
		s.same("held", server.Held("berth"), deployed(old, plan.Hosts[0]))
		s.same("former host", only(s, plan.Former).State, provider.Retained)
		s.fails(errorOf(s.p.RemoveMachines(s.ctx, []string{old.Machine})), provider.ErrHeld)
		s.same("former hosts", len(s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Hosts: []string{old.Machine}})).Former), 0)
		s.same("held after the release", server.Held("berth"), deployed(plan.Hosts...))
	}},
}
