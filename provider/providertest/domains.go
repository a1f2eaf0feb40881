package providertest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// racked is a zone with racks r1, r2 and so on, of the given sizes. Its machines take the feeds a and b in turn.
func racked(zone string, sizes ...int) []inventory.Machine {
	var racks []string
	for i, size := range sizes {
		racks = append(racks, slices.Repeat([]string{fmt.Sprint("r", i+1)}, size)...)
	}
	machines := rack(zone, len(racks))
	for i := range machines {
		machines[i].Domains = inventory.Domains{inventory.KindRack: racks[i], "power": []string{"a", "b"}[i%2]}
	}
	return machines
}

func spreadOver(kind inventory.DomainKind, policy provider.Spread, a provider.ApplicationRequest) provider.ApplicationRequest {
	a.Spreads = map[inventory.DomainKind]provider.Spread{kind: policy}
	return a
}

func apartFrom(kind inventory.DomainKind, other string, a provider.ApplicationRequest) provider.ApplicationRequest {
	a.ApartFrom = []provider.Separation{{Kind: kind, Application: other}}
	return a
}

func containersOnOSDs(a provider.ApplicationRequest) provider.ApplicationRequest {
	a.ContainersOn = "osd"
	return a
}

// byDomain counts the units of some applications in each domain of a kind.
func byDomain(plan *provider.Plan, kind inventory.DomainKind, applications ...string) counts {
	domains := counts{}
	for _, u := range plan.Units {
		at := slices.IndexFunc(plan.Hosts, func(h provider.Host) bool { return h.ID == u.Host })
		if at >= 0 && slices.Contains(applications, u.Application()) {
			domains[plan.Hosts[at].Domain(kind).String()]++
		}
	}
	return domains
}

func sizes(c counts) []int { return slices.Sorted(maps.Values(c)) }

// annotations lists the policies that a refusal blames.
func annotations(refusal provider.Refusal) string {
	var policies []provider.Policy
	for _, shortage := range refusal.Shortages {
		policies = append(policies, shortage.Policies...)
	}
	if refusal.Conflict != nil {
		policies = append(policies, refusal.Conflict.Policies...)
	}
	return fmt.Sprint(policies)
}

var domainChecks = []check{
	{"racks are even within each zone", func(s *subject) {
		s.planOn(racked("az1", 4, 2), racked("az2", 1, 1, 4))
		plan := s.plan(request(spread(provider.SpreadEven, spreadOver(inventory.KindRack, provider.SpreadEven, app("osd", 8)))))
		s.same("osd", byDomain(plan, inventory.KindRack, "osd"), counts{
			"rack r1 of az1": 2, "rack r2 of az1": 2, "rack r1 of az2": 1, "rack r2 of az2": 1, "rack r3 of az2": 2,
		})
	}},
	{"racks are used by default", func(s *subject) {
		s.planOn(racked("az1", 4, 4, 4))
		s.same("db", sizes(byDomain(s.plan(request(app("db", 3))), inventory.KindRack, "db")), []int{1, 1, 1})
	}},
	{"a refusal names the rack", func(s *subject) {
		s.planOn(racked("az1", 5, 1))
		refusal := s.refused(request(spreadOver(inventory.KindRack, provider.SpreadEven, app("osd", 4))))
		s.mentions(refusal.Error(), "rack r2 of az1 is 1 machine short")
		s.mentions(annotations(refusal), "osd (rack-spread: even)")
	}},
	{"a kind may cross zones", func(s *subject) {
		s.planOn(racked("az1", 2), racked("az2", 2), racked("az3", 2))
		s.same("db", byDomain(s.plan(request(spreadOver("power", provider.SpreadDistinct, app("db", 2)))), "power", "db"), counts{"power a": 1, "power b": 1})
		s.mentions(annotations(s.refused(request(spreadOver("power", provider.SpreadDistinct, app("db", 3))))), "db (power-spread: distinct)")
	}},
	{"a hard spread takes no machine of unknown domain", func(s *subject) {
		s.planOn(racked("az1", 1, 1), rack("az2", 3))
		s.refused(request(spreadOver(inventory.KindRack, provider.SpreadDistinct, app("db", 3))))
	}},
	{"guests of one VM host are one machine", func(s *subject) {
		machines := rack("az1", 3)
		machines[0].Domains = inventory.Domains{inventory.KindMachine: "metal"}
		machines[1].Domains = machines[0].Domains
		s.planOn(machines)
		s.same("db", sizes(byDomain(s.plan(request(app("db", 2))), inventory.KindMachine, "db")), []int{1, 1})
		s.refused(request(spreadOver(inventory.KindMachine, provider.SpreadDistinct, app("db", 3))))
	}},
	{"apart-from binds both, in later requests too", func(s *subject) {
		s.stock(racked("az1", 3, 3))
		s.reserve(request(app("mon", 1), apartFrom(inventory.KindRack, "mon", app("vault", 1))))
		s.same("units", sizes(byDomain(s.plan(request(app("mon", 3))), inventory.KindRack, "mon")), []int{3})
		s.refused(request(app("mon", 4)))
		s.plan(request(app("mon", 4), apartFrom(inventory.KindMachine, provider.NoApplication, app("vault", 1))))
	}},
	{"containers-on chooses hosts, once", func(s *subject) {
		s.stock(racked("az1", 1, 1), racked("az2", 1, 1))
		r := request(app("osd", 4), containersOnOSDs(app("api", 2)), containersOnOSDs(app("db", 2)), app("agent", 1, "api/1"))
		plan := s.reserve(r)
		s.same("hosts", len(plan.Hosts), 4)
		s.same("containers", sizes(byDomain(plan, inventory.KindMachine, "api", "db")), []int{1, 1, 1, 1})
		s.same("api", byZone(plan, "api"), counts{"az1": 1, "az2": 1})
		s.same("the agent's container", unit(plan, "agent/0").Container, unit(plan, "api/1").Container)
		s.same("changes of a repeat", len(s.plan(r).Changes), 0)
		grown := s.plan(request(app("api", 4)))
		s.same("api/0", unit(grown, "api/0").Container, unit(plan, "api/0").Container)
		s.same("grown", sizes(byDomain(grown, inventory.KindMachine, "api")), []int{1, 1, 1, 1})
	}},
	{"containers-on keeps within a host's memory", func(s *subject) {
		s.planOn(rack("az1", 2))
		big := func(units int) provider.Request {
			return request(app("osd", 2), containersOnOSDs(asking("mem=40G", app("db", units))))
		}
		s.same("db", sizes(byDomain(s.plan(big(2)), inventory.KindMachine, "db")), []int{1, 1})
		s.mentions(annotations(s.refused(big(3))), "db (containers-on: osd)")
	}},
	{"needs counts no host for containers-on", func(s *subject) {
		needs, err := s.p.Needs(s.ctx, request(app("osd", 2), containersOnOSDs(app("api", 3))))
		s.ok(err)
		s.same("hosts and containers", []int{len(needs.Hosts), len(needs.Containers)}, []int{2, 3})
	}},
	{"a policy that names nothing gets a hint", func(s *subject) {
		s.planOn(racked("az1", 2))
		s.mentions(fmt.Sprint(errorOf(s.p.Plan(s.ctx, request(spreadOver("rakc", provider.SpreadEven, app("db", 1)))))), "did you mean rack")
		s.mistakes(errorOf(s.p.Plan(s.ctx, request(app("vault", 1), apartFrom(inventory.KindRack, "valut", app("db", 1))))), "did you mean vault")
	}},
	{"a refusal suggests leaving a stray zone out", func(s *subject) {
		s.planOn(cloud(4), rack("lab", 1))
		r := request(spread(provider.SpreadEven, app("osd", 9)))
		suggestion := only(s, s.refused(r).Suggestions)
		s.same("suggestion", suggestion.String(), "--zones az1,az2,az3")
		s.same("osd", sizes(byZone(s.plan(suggestion.Apply(r)), "osd")), []int{3, 3, 3})
	}},
	{"an empty fleet gives a list of what to buy", func(s *subject) {
		refusal := s.refused(withZones(request(spread(provider.SpreadEven, app("osd", 4))), "az1", "az2"))
		missing := counts{}
		for _, shortage := range refusal.Shortages {
			for _, remedy := range shortage.Remedies {
				missing[remedy.Zone] += remedy.Count
			}
		}
		s.same("empty", refusal.EmptyFleet, true)
		s.same("to buy", missing, counts{"az1": 2, "az2": 2})
	}},
}
