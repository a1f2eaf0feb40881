package providertest

import (
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// running is a tool's model with a unit of web on each machine, which it numbers from 7.
func running(machines ...string) provider.ImportRequest {
	r := provider.ImportRequest{Running: provider.Model{Name: "tool:prod", Applications: []provider.Application{{Name: "web"}}}}
	for i, name := range machines {
		id := string(rune('7' + i))
		r.Running.Hosts = append(r.Running.Hosts, provider.Host{ID: id, KnownAs: "manual:" + name})
		r.Running.Units = append(r.Running.Units, provider.Unit{Name: "web/" + id, Host: id})
		r.Machines = append(r.Machines, provider.RunningMachine{Host: id, Machine: inventory.Machine{Name: name, Source: inventory.JujuSource, InstanceID: "manual:" + name}})
	}
	return r
}

// staysInUse checks that a released machine is not free, whatever its source says, until the operator frees it.
func (s *subject) staysInUse(machine inventory.Machine) {
	s.Helper()
	s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true}))
	s.changes(s.p.AddMachines(s.ctx, []inventory.Machine{machine}))
	s.same("free machines", len(s.free()), 0)
	s.changes(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: []string{machine.Name}, Set: inventory.Overrides{InUse: new("")}}))
	s.same("free machines", s.free(), []string{machine.Name})
}

var handoverChecks = []check{
	{"an import confirms planned hosts under the tool's numbers", func(s *subject) {
		s.stock(rack("az1", 1))
		s.reserve(withHosts(request(app("web", 1, "front")), "front"))
		plan := s.valid(s.p.Import(s.ctx, running("az1-01")))
		host := only(s, plan.Hosts)
		s.same("host", []string{host.ID, host.Key, host.Zone, string(host.State)}, []string{"7", "front", "az1", "confirmed"})
		s.same("unit", only(s, s.status().Units).Name, "web/7")
		s.same("differences", len(plan.Differences), 0)
		s.same("changes on a repeat", len(s.valid(s.p.Import(s.ctx, running("az1-01"))).Changes), 0)
		s.same("changes by the same bundle", len(s.plan(withHosts(request(app("web", 1, "front")), "front")).Changes), 0)
	}},
	{"an imported machine is not freed by a release", func(s *subject) {
		s.stock(rack("az1", 1))
		for range 2 {
			s.valid(s.p.Import(s.ctx, running("az1-01")))
			s.staysInUse(rack("az1", 1)[0])
		}
	}},
	{"an imported subordinate gets no machine, whatever its charm is called", func(s *subject) {
		s.stock(rack("az1", 2))
		r := running("az1-01")
		r.Running.Applications, r.Subordinates = append(r.Running.Applications, provider.Application{Name: "agent"}), []string{"agent"}
		filtered := running("az1-01")
		filtered.Filtered = true
		for _, status := range []provider.ImportRequest{r, filtered} {
			s.valid(s.p.Import(s.ctx, status))
			s.mistakes(errorOf(s.p.Reserve(s.ctx, request(app("agent", 1)))), "subordinate")
			s.mistakes(errorOf(s.p.Growth(s.ctx, provider.GrowthRequest{Application: "agent"})), "subordinate")
		}
		r.Subordinates = nil
		s.valid(s.p.Import(s.ctx, r))
		s.reserve(request(app("agent", 1)))
	}},
	{"a dry run imports nothing", func(s *subject) {
		s.stock(rack("az1", 1))
		r := running("other")
		r.DryRun = true
		s.same("machine", only(s, s.valid(s.p.Import(s.ctx, r)).Hosts).Machine, "other")
		s.same("models", len(s.models()), 0)
		s.same("machines", names(s.list(provider.MachineQuery{})), []string{"az1-01"})
	}},
	{"a machine of another model is not imported", func(s *subject) {
		s.stock(rack("az1", 1))
		s.reserve(request(app("db", 1)))
		r := running("other", "az1-01")
		r.Model = "second"
		s.fails(errorOf(s.p.Import(s.ctx, r)), provider.ErrHeld, "az1-01", provider.DefaultModel)
		s.same("machines", names(s.list(provider.MachineQuery{})), []string{"az1-01"})
	}},
	{"machines match by id, then address, then host name", func(s *subject) {
		s.stock([]inventory.Machine{{Name: "a", InstanceID: "abc123"}, {Name: "b", Address: "192.0.2.2"}, {Name: "c"}})
		r := running("c", "192.0.2.2", "192.0.2.3")
		r.Machines[0].Machine.InstanceID, r.Machines[1].Hostname, r.Machines[2].Hostname = "abc123", "c", "C.example"
		plan := s.valid(s.p.Import(s.ctx, r))
		s.same("machines", collect(plan.Hosts, func(h provider.Host) string { return h.Machine }), []string{"a", "b", "c"})
	}},
	{"a running model that contradicts itself is refused", func(s *subject) {
		s.stock(rack("az1", 1))
		r := running("az1-01")
		r.Running.Units[0].Host = "ghost"
		s.mistakes(errorOf(s.p.Import(s.ctx, r)), "web/7")
	}},
	{"a handed-over machine is not freed by a release", func(s *subject) {
		s.stock(rack("az1", 1))
		s.reserve(request(app("web", 1)))
		r := provider.HandOverRequest{Revision: 1, KnownAs: map[string]string{"0": "manual:az1-01"}}
		s.fails(errorOf(s.p.HandOver(s.ctx, r)), provider.ErrStale)
		r.Revision = s.status().Basis.Revision
		s.same("changes", s.changes(s.valid(s.p.HandOver(s.ctx, r)).Changes, nil), []string{"change-host 0"})
		s.same("changes on a repeat", len(s.valid(s.p.HandOver(s.ctx, r)).Changes), 0)
		s.same("state", only(s, s.status().Hosts).State, provider.HandedOver)
		s.staysInUse(rack("az1", 1)[0])
	}},
}
