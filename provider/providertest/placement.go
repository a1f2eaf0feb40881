package providertest

import (
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

var placementChecks = []check{
	{"needs lists hosts without a fleet", func(s *subject) {
		needs, err := s.p.Needs(s.ctx, withHosts(request(app("db", 1, "0"), app("web", 2, "lxd:0", "new")), "0"))
		s.ok(err)
		s.same("machines", collect(needs.Hosts, func(h provider.Host) string { return h.Machine }), []string{"", ""})
		s.same("container", only(s, needs.Containers).ID, "0/lxd/0")
		s.same("units", len(needs.Units), 3)
	}},
	{"numbers are inclusive minimums", func(s *subject) {
		s.planOn([]inventory.Machine{{Name: "node", Arch: "amd64/generic", Cores: 1, Mem: 8192}})
		s.same("machine", only(s, s.plan(request(asking("arch=amd64 cpu=1.0 mem=8192", app("web", 1)))).Units).Machine, "node")
		shortage := only(s, s.refused(request(asking("mem=8193", app("web", 1)))).Shortages)
		s.same("units", only(s, shortage.Demands).Units, []string{"web/0"})
		s.same("nearest miss", only(s, shortage.Remedies).Nearest,
			[]provider.NearMiss{{Machine: "node", Misses: []provider.Miss{{Constraint: "mem=8193M", Has: "8G"}}}})
	}},
	{"no machine is chosen on an unknown value", func(s *subject) {
		s.planOn([]inventory.Machine{{Name: "node"}})
		remedy := only(s, only(s, s.refused(request(asking("mem=1G", app("web", 1)))).Shortages).Remedies)
		s.same("ruled out", remedy.RuledOut, []provider.RuledOut{{Constraint: "mem=1G", Machines: 1, Unknown: 1}})
	}},
	{"a unit without a target gets a host of its own", func(s *subject) {
		s.planOn(rack("az1", 3))
		for _, pair := range [][2]string{{"a", "z"}, {"z", "a"}} {
			plan := s.plan(withHosts(request(app(pair[0], 1), app(pair[1], 1, "0")), "0"))
			s.same("hosts", len(plan.Hosts), 2)
			s.same("host of the placed unit", unit(plan, pair[1]+"/0").Host, "0")
		}
	}},
	{"the whole request is solved at once", func(s *subject) {
		// The machines with a GPU are the smaller, so taking the smallest first would fail.
		fleet := rack("az1", 100)
		for i := range 50 {
			fleet[i].Tags, fleet[i].Mem = []string{"gpu"}, 32*inventory.GiB
		}
		s.planOn(fleet)
		plan := s.plan(request(app("flexible", 50), asking("tags=gpu", app("training", 50))))
		s.same("units", len(plan.Units), 100)
		for _, u := range plan.Units {
			s.same(u.Name+" has a GPU", slices.Contains(names(fleet[:50]), u.Machine), u.Application() == "training")
		}
	}},
	{"the smallest machine that fits is taken", func(s *subject) {
		fleet := rack("az1", 3)
		fleet[1].Mem, fleet[2].Mem = 16*inventory.GiB, 4*inventory.GiB
		s.planOn(fleet)
		s.same("machine", only(s, s.plan(request(asking("mem=8G", app("web", 1)))).Units).Machine, "az1-02")
	}},
	{"the commonest architecture is the default", func(s *subject) {
		fleet := rack("az1", 3)
		fleet[1].Arch, fleet[2].Arch = inventory.ARM64, inventory.ARM64
		s.planOn(fleet)
		s.same("architecture", s.plan(request(app("web", 2))).Arch, inventory.ARM64)
		s.refused(request(app("web", 3)))
	}},
	{"the order of the input does not change the plan", func(s *subject) {
		fleet, r := cloud(3), request(app("db", 3), app("web", 4))
		s.planOn(fleet)
		first := s.plan(r)
		slices.Reverse(fleet)
		slices.Reverse(r.Applications)
		s.planOn(fleet)
		s.same("plan", s.plan(r), first)
	}},
	{"a machine in use is taken only when the operator frees it", func(s *subject) {
		s.planOn([]inventory.Machine{{Name: "node01", InUse: "juju"}})
		r := request(app("web", 1))
		s.refused(r)
		r.Free = []string{"node*"}
		s.same("freed", s.plan(r).Basis.Freed, []string{"node01"})
	}},
	{"bindings need their spaces, under the fleet's names", func(s *subject) {
		s.planOn([]inventory.Machine{{Name: "a", Spaces: []string{"oam"}}, {Name: "b", Spaces: []string{"oam", "storage"}}})
		r := request(app("db", 1))
		r.Applications[0].Bindings = map[string]string{"": "cluster"}
		s.refused(r)
		r.MapSpaces = map[string]string{"cluster": "storage"}
		s.same("machine", only(s, s.plan(r).Units).Machine, "b")
	}},
	{"constraints that cannot all hold are a clash", func(s *subject) {
		s.planOn(cloud(1))
		r := withHosts(request(asking("arch=arm64", app("db", 1, "0")), asking("arch=amd64", app("web", 1, "0"))), "0")
		clash := only(s, s.refused(r).Clashes)
		s.same("hosts", clash.Hosts, []string{"0"})
		s.same("asks", len(clash.Asks), 2)
	}},
	{"a mapped machine must exist and fit", func(s *subject) {
		s.planOn(rack("az1", 3))
		r := withHosts(request(app("db", 1, "dbserver")), "dbserver")
		r.MapMachines.Pairs = map[string]string{"dbserver": "az1-03"}
		s.same("machine", only(s, s.plan(r).Units).Machine, "az1-03")
		r.Hosts[0].Constraints = constraints.MustParse("mem=1T")
		s.same("unfit machine", only(s, s.refused(r).Unfit).Machine, "az1-03")
		r.MapMachines.Pairs["dbserver"] = "ghost"
		s.mistakes(errorOf(s.p.Plan(s.ctx, r)), "ghost")
	}},
	{"all mistakes come at once, each with its place", func(s *subject) {
		s.planOn(cloud(1))
		r := request(app("db", -1), app("web", 1, "nowhere"))
		places := []document.Position{{File: "bundle.yaml", Line: 3}, {File: "bundle.yaml", Line: 7}}
		r.Applications[0].At, r.Applications[1].To[0].At = places[0], places[1]
		mistakes := s.mistakes(errorOf(s.p.Plan(s.ctx, r)), "db", "nowhere")
		s.same("places", collect(mistakes, func(m document.Mistake) document.Position { return m.Position }), places)
	}},
	{"too many units are a mistake", func(s *subject) {
		s.planOn(cloud(1))
		s.mistakes(errorOf(s.p.Plan(s.ctx, request(app("web", 1_000_000_000)))), "limit")
	}},
	{"a large refusal arrives whole", func(s *subject) {
		s.planOn(rack("az1", 1))
		shortage := only(s, s.refused(request(app("web", 20_000))).Shortages)
		s.same("missing", shortage.Missing, 19_999)
		s.same("units", len(only(s, shortage.Demands).Units), 20_000)
	}},
}
