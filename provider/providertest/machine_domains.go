package providertest

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// powered is a machine in each of three zones. All are in a rack r1, and the first two on one power feed.
func powered() []inventory.Machine {
	machines := cloud(1)
	for i, feed := range []string{"a", "a", "b"} {
		machines[i].Domains = inventory.Domains{"Rack": "r1", "power": feed}
	}
	return machines
}

func (s *subject) setDomains(domains inventory.Domains, names ...string) {
	s.Helper()
	s.ok(errorOf(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: names, Set: inventory.Overrides{Domains: &domains}})))
}

func domainsByMachine(plan *provider.Plan) map[string]string {
	domains := map[string]string{}
	for _, h := range plan.Hosts {
		domains[h.Machine] = h.Domains.String()
	}
	return domains
}

var machineDomainChecks = []check{
	{"domains are set, removed and reset kind by kind", func(s *subject) {
		s.stock(powered())
		s.setDomains(inventory.Domains{"rack": "r2", "power": ""}, "az1-01")
		s.same("overridden", s.machine("az1-01").Overridden, []string{"domains.rack", "domains.power"})
		s.stock(powered())
		s.same("domains", s.machine("az1-01").Domains.String(), "rack=r2")
		s.ok(errorOf(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: []string{"az1-01"}, Reset: []string{"domains.power"}})))
		s.same("domains", s.machine("az1-01").Domains.String(), "rack=r2,power=a")
	}},
	{"bad domains are refused", func(s *subject) {
		s.stock(powered())
		for want, domains := range map[string]inventory.Domains{"zone": {"zone": "az1"}, "may not hold": {"rack": "az1/r1"}} {
			s.mistakes(errorOf(s.p.AddMachines(s.ctx, []inventory.Machine{{Name: "n", Domains: domains}})), want)
			s.mistakes(errorOf(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: []string{"az1-01"}, Set: inventory.Overrides{Domains: &domains}})), want)
		}
	}},
	{"a status has the present domains, and their risks", func(s *subject) {
		s.stock(powered())
		s.reserve(request(app("db", 3)))
		s.same("risks", s.status().DomainRisks, []provider.Risk{
			{Application: "db", Domain: inventory.Domain{Kind: "power", Name: "a"}, Loses: provider.LossMajority, Lost: 2, Units: 3},
		})
		s.setDomains(inventory.Domains{"power": ""}, "az1-01")
		status := s.status()
		s.same("risks", status.DomainRisks, []provider.Risk{})
		s.same("unknown", only(s, status.Verdict.Unknown).Kind, "power")
		s.same("counts", status.DomainSpreads[1].Domains, []provider.DomainCount{{Name: "a", Units: 1}, {Name: "b", Units: 1}, {Units: 1}})
	}},
	{"a saved plan's domains are not trusted", func(s *subject) {
		s.stock(powered())
		plan := s.plan(request(app("db", 3)))
		for i := range plan.Hosts {
			plan.Hosts[i].Domains = inventory.Domains{"rack": "forged"}
		}
		plan.Unmet = []provider.Policy{{Application: "db", ContainersOn: "forged"}}
		s.setDomains(inventory.Domains{"power": "c"}, "az2-01")
		want := map[string]string{"az1-01": "rack=r1,power=a", "az2-01": "rack=r1,power=c", "az3-01": "rack=r1,power=b"}
		done := s.valid(s.p.Commit(s.ctx, plan))
		s.same("committed", domainsByMachine(done), want)
		s.same("unmet", done.Unmet, []provider.Policy{})
		s.same("counts", len(done.DomainSpreads[1].Domains), 3)
		s.same("stored", domainsByMachine(s.status()), want)
	}},
	{"a saved plan is stale once its domains break a policy", func(s *subject) {
		s.stock(powered())
		db := app("db", 2)
		db.Spreads = map[inventory.DomainKind]provider.Spread{"power": provider.SpreadDistinct}
		plan := s.plan(request(db))
		machines := collect(plan.Hosts, func(h provider.Host) string { return h.Machine })
		for _, feed := range []string{"same", ""} {
			s.setDomains(inventory.Domains{"power": feed}, machines...)
			s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrStale, "power")
		}
		s.setDomains(inventory.Domains{"power": "x"}, machines[0])
		s.setDomains(inventory.Domains{"power": "y"}, machines[1])
		s.valid(s.p.Commit(s.ctx, plan))
		s.same("unmet", s.status().Verdict.Unmet, []string{})
		s.setDomains(inventory.Domains{"power": "X"}, machines[1])
		s.same("unmet", s.status().Verdict.Unmet, []string{"db"})
	}},
	{"a given fleet's VMs are in their hosts' domains", func(s *subject) {
		vms := rack("az1", 2)
		vms[0].Domains, vms[1].Domains = inventory.Domains{"machine": "kvm1"}, inventory.Domains{"machine": "kvm2"}
		s.stock([]inventory.Machine{{Name: "kvm1", Zone: "az1", Cordoned: true, Domains: inventory.Domains{"rack": "r1"}}})
		given := append(vms, inventory.Machine{Name: "kvm2", Zone: "az1", Cordoned: true, Domains: inventory.Domains{"rack": "r2"}})
		s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state, Fleet: given}))
		want := map[string]string{"az1-01": "machine=kvm1,rack=r1", "az1-02": "machine=kvm2,rack=r2"}
		s.same("reserved", domainsByMachine(s.reserve(request(app("db", 2)))), want)
		s.same("stored", domainsByMachine(s.another().status()), want)
	}},
	{"a release says whose majority it takes", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("db", 3)))
		release := func(units ...string) []string {
			return s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Units: units, DryRun: true})).Notices
		}
		s.same("of one", release("db/0"), []string{})
		s.same("of two", release("db/0", "db/1"), []string{"this release takes the majority of db (2 of 3)"})
		dead := s.machine(unit(s.status(), "db/2").Machine)
		dead.Unavailable = "no power"
		s.stock([]inventory.Machine{dead})
		s.same("of the lost one", strings.Contains(strings.Join(release("db/2"), "\n"), "this release takes"), false)
		s.same("of another", release("db/0")[0], "this release takes the majority of db (1 of 3, with 1 lost already)")
	}},
}
