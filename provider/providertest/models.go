package providertest

import (
	"slices"

	"github.com/berth-project/berth/provider"
)

var modelChecks = []check{
	{"models are listed by name", func(s *subject) {
		s.stock(cloud(2))
		for _, name := range []string{"staging", ""} {
			r := request(app("db", 1), app("web", 1, "lxd:db/0"))
			r.Model = name
			s.reserve(r)
		}
		s.same("models", s.models(), []provider.ModelSummary{
			{Name: provider.DefaultModel, Applications: 2, Hosts: 1, Containers: 1, Units: 2},
			{Name: "staging", Applications: 2, Hosts: 1, Containers: 1, Units: 2},
		})
	}},
	{"what does not exist is not found", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("web", 1)))
		for _, err := range []error{
			errorOf(s.p.Status(s.ctx, "ghost")),
			errorOf(s.p.AddHosts(s.ctx, provider.HostRequest{Machines: []string{"ghost"}})),
			errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{Model: "ghost", Hosts: []string{"0"}})),
			errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{Hosts: []string{"ghost"}})),
			errorOf(s.p.Release(s.ctx, provider.ReleaseRequest{Units: []string{"ghost/0"}})),
			errorOf(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "ghost"})),
			errorOf(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "0", With: "ghost"})),
		} {
			s.fails(err, provider.ErrNotFound, "ghost")
		}
	}},
	{"hosts added ahead are used by a later request", func(s *subject) {
		s.stock(cloud(1))
		added := s.valid(s.p.AddHosts(s.ctx, provider.HostRequest{Count: 1, Machines: []string{"az3-01"}}))
		s.same("hosts", collect(added.Hosts, func(h provider.Host) string { return h.ID }), []string{"0", "1"})
		plan := s.reserve(withHosts(request(app("mysql", 1, "1")), "1"))
		s.same("host", only(s, plan.Units).Host, "1")
		s.same("model of the named machine", s.machine("az3-01").Model, provider.DefaultModel)
		s.same("free machines", len(s.free()), 1)
	}},
	{"a released unit's host is refilled", func(s *subject) {
		s.stock(cloud(2))
		r := withHosts(request(app("web", 3, "0", "1", "2")), "0", "1", "2")
		s.reserve(r)
		released := s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Units: []string{"web/0"}}))
		s.same("changes", s.changes(released.Changes, nil), []string{"remove-unit web/0"})
		plan := s.reserve(r)
		s.same("changes", s.changes(plan.Changes, nil), []string{"add-unit web/3"})
		s.same("host", unit(plan, "web/3").Host, "0")
	}},
	{"releasing a host or a model frees its machines", func(s *subject) {
		s.stock(cloud(1))
		gone := unit(s.reserve(request(app("db", 3), app("web", 1, "lxd:db/0"))), "db/0")
		left := s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Hosts: []string{gone.Host}}))
		s.same("hosts, containers and units", []int{len(left.Hosts), len(left.Containers), len(left.Units)}, []int{2, 0, 2})
		s.same("free machines", s.free(), []string{gone.Machine})
		s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true}))
		s.same("free machines", len(s.free()), 3)
		s.same("models", len(s.models()), 0)
	}},
	{"a dead machine is replaced within the policies", func(s *subject) {
		s.stock(cloud(2))
		dead := unit(s.reserve(request(spread(provider.SpreadDistinct, app("db", 3)), app("web", 1, "lxd:db/0"))), "db/0")
		replace := provider.ReplaceRequest{Host: dead.Host}
		plan := s.valid(s.p.Replace(s.ctx, replace))
		moved, old := unit(plan, "web/0"), s.machine(dead.Machine)
		if moved.Machine == dead.Machine || moved.Host != dead.Host || moved.Zone != dead.Zone {
			s.Errorf("the container beside %+v moved to %+v", dead, moved)
		}
		s.same("the dead machine is cordoned", old.Cordoned, true)
		s.refusal(errorOf(s.p.Replace(s.ctx, replace)))
		s.same("model after a refusal", s.status().Model, plan.Model)
	}},
	{"a replacement can be named", func(s *subject) {
		s.stock(rack("az1", 3))
		host := only(s, s.reserve(request(app("db", 1))).Hosts).ID
		with := slices.Max(s.free())
		s.same("machine", only(s, s.valid(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: host, With: with})).Units).Machine, with)
	}},
	{"a caller can ask for the changes only", func(s *subject) {
		s.stock(rack("az1", 6))
		s.reserve(request(app("db", 3)))
		names := func(plan *provider.Plan, err error) []string {
			s.ok(err)
			s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrStale)
			return slices.Concat(collect(plan.Hosts, func(h provider.Host) string { return h.ID }),
				collect(plan.Containers, func(c provider.Container) string { return c.ID }),
				collect(plan.Units, func(u provider.Unit) string { return u.Name }), s.changes(plan.Changes, nil)[:min(1, len(plan.Changes))])
		}
		r := request(app("db", 3), app("web", 1, "lxd:db/1"))
		r.ChangesOnly = true
		s.same("reserved", names(s.p.Reserve(s.ctx, r)), []string{"1", "1/lxd/0", "web/0", "add-application web"})
		s.same("reserved again", len(names(s.p.Reserve(s.ctx, r))), 0)
		s.same("added", names(s.p.AddHosts(s.ctx, provider.HostRequest{Count: 1, ChangesOnly: true})), []string{"3", "add-host 3"})
		s.same("released", names(s.p.Release(s.ctx, provider.ReleaseRequest{Hosts: []string{"3"}, ChangesOnly: true})), []string{"remove-host 3"})
		replace := provider.ReplaceRequest{Host: "2", ChangesOnly: true, DryRun: true}
		s.same("hosts in a dry run", len(s.valid(s.p.Replace(s.ctx, replace)).Hosts), 3)
		replace.DryRun = false
		moved, err := s.p.Replace(s.ctx, replace)
		s.ok(err)
		s.same("the moved host", only(s, moved.Hosts), s.status().Hosts[2])
		s.same("units", len(s.status().Units), 4)
	}},
	{"a dry run changes nothing, and can be committed", func(s *subject) {
		s.stock(rack("az1", 4))
		s.reserve(request(app("db", 1)))
		for _, dryRun := range []func() (*provider.Plan, error){
			func() (*provider.Plan, error) {
				return s.p.AddHosts(s.ctx, provider.HostRequest{Count: 1, DryRun: true})
			},
			func() (*provider.Plan, error) {
				return s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "0", DryRun: true})
			},
			func() (*provider.Plan, error) {
				return s.p.Release(s.ctx, provider.ReleaseRequest{Hosts: []string{"1"}, DryRun: true})
			},
			func() (*provider.Plan, error) {
				return s.p.Release(s.ctx, provider.ReleaseRequest{All: true, DryRun: true})
			},
		} {
			before, free := s.status().Model, s.free()
			plan := s.valid(dryRun())
			s.same("model", s.status().Model, before)
			s.same("free machines", s.free(), free)
			s.same("changes", s.valid(s.p.Commit(s.ctx, plan)).Changes, plan.Changes)
		}
		s.same("models", len(s.models()), 0)
		s.same("free machines, without the dead one", len(s.free()), 3)
	}},
	{"status names the failures that would take an application down", func(s *subject) {
		s.stock(cloud(4))
		s.reserve(request(app("safe", 3), app("lopsided", 3, "zone:az1", "zone:az1", "zone:az2"), app("local", 2, "zone:az3", "zone:az3")))
		risks := s.status().Risks
		for _, want := range []provider.Risk{
			{Application: "lopsided", Zone: "az1", Loses: provider.LossMajority, Lost: 2, Units: 3},
			{Application: "local", Zone: "az3", Loses: provider.LossAll, Lost: 2, Units: 2},
		} {
			if !slices.Contains(risks, want) {
				s.Errorf("risks %+v lack %+v", risks, want)
			}
		}
		if slices.ContainsFunc(risks, func(r provider.Risk) bool { return r.Application == "safe" }) {
			s.Errorf("risks %+v name an application with a unit in each of three zones", risks)
		}
	}},
	{"status names a machine that no longer fits", func(s *subject) {
		fleet := rack("az1", 1)
		s.stock(fleet)
		s.reserve(request(asking("mem=64G", app("db", 1))))
		fleet[0].Mem /= 2
		s.changes(s.p.AddMachines(s.ctx, fleet))
		s.same("problems", s.status().Problems, []provider.Problem{{Host: "0", Machine: "az1-01", Constraint: "mem=64G", Has: "32G"}})
	}},
}
