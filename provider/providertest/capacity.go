package providertest

import (
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func (s *subject) capacity(selectors ...string) *provider.CapacityReport {
	s.Helper()
	report, err := s.p.Capacity(s.ctx, provider.CapacityRequest{Selectors: selectors})
	s.ok(err)
	return report
}

func (s *subject) growth(request provider.GrowthRequest) *provider.Growth {
	s.Helper()
	growth, err := s.p.Growth(s.ctx, request)
	s.ok(err)
	return growth
}

func sized(name string, cores int, domains inventory.Domains) inventory.Machine {
	return inventory.Machine{Name: name, Cores: cores, Mem: inventory.Size(cores) * inventory.GiB, RootDisk: inventory.TiB, Disks: []inventory.Size{}, Domains: domains}
}

var capacityChecks = []check{
	{"capacity has each machine in one state, and unknown is not zero", func(s *subject) {
		s.same("at first", len(s.capacity().Domains), 0)
		fleet := []inventory.Machine{sized("a", 1, nil), sized("b", 2, nil), sized("c", 4, nil), sized("d", 8, nil), sized("e", 16, nil), sized("f", 32, nil), {Name: "g", Zone: "az2"}}
		fleet[2].Cordoned, fleet[3].Unavailable, fleet[4].InUse = true, "no power", "a build farm"
		s.stock(fleet)
		s.reserve(onMachines("db", "a"))
		other := onMachines("web", "b")
		other.Model = "other"
		s.reserve(other)
		report := s.capacity()
		whole := report.Total.Whole
		s.same("cores", []int{whole.Held.Cores, whole.Cordoned.Cores, whole.Down.Cores, whole.InUse.Cores, whole.Free.Cores}, []int{3, 4, 8, 16, 32})
		s.same("unknown", []int{whole.Free.Machines, whole.Free.Unknown.Cores, whole.Free.Unknown.Disks}, []int{2, 1, 1})
		s.same("zones", collect(report.Domains, func(d provider.DomainSupply) string { return d.Domain.Name }), []string{"az2", "default"})
		s.same("shapes", len(report.Shapes), 7)
		s.same("narrowed", s.capacity("zone=az2", "a").Total.Whole.All().Machines, 2)
		s.fails(errorOf(s.p.Capacity(s.ctx, provider.CapacityRequest{Selectors: []string{"zone=az9"}})), provider.ErrNotFound, "zone=az9")
	}},
	{"capacity counts what VMs have once", func(s *subject) {
		on := func(host string) inventory.Domains { return inventory.Domains{inventory.KindMachine: host} }
		s.stock([]inventory.Machine{sized("kvm", 32, nil), sized("vm", 8, on("kvm")), sized("nested", 2, on("vm")), sized("metal", 100, nil)})
		s.reserve(onMachines("db", "nested"))
		whole := s.capacity("kvm").Total.Whole
		s.same("cores", []int{whole.Held.Cores, whole.Free.Cores, whole.Free.Machines}, []int{2, 30, 2})
	}},
	{"capacity counts a member's room once, whatever else knows the member", func(s *subject) {
		daemon := &inventory.LXD{ID: "daemon"}
		member, metal := sized("member", 16, nil), sized("metal", 16, nil)
		member.Source, member.LXD, metal.LXD = "lxd", daemon, daemon
		member.Capacity = &inventory.Capacity{Cores: 64, Mem: 10 * inventory.GiB, Disk: 500 * inventory.GiB}
		s.stock([]inventory.Machine{member, metal})
		r := request(app("web", 3))
		r.Settings.Source = new("lxd")
		s.reserve(r)
		for _, selector := range []string{"*", "metal"} {
			total := s.capacity(selector).Total
			s.same("whole", total.Whole.All().Machines, 0)
			s.same("room", []any{total.Room.Held.Machines, total.Room.Held.Cores, total.Room.Free.Cores, total.Room.Free.Mem}, []any{3, 3, 61, 7 * inventory.GiB})
		}
		growth := s.growth(provider.GrowthRequest{Application: "web"})
		s.same("growth", []any{growth.More, growth.Most, only(s, only(s, growth.Refusal.Shortages).Remedies).Room}, []any{7, true, true})
	}},
	{"an application grows by just what Growth says", func(s *subject) {
		s.stock(cloud(5)[1:])
		db := app("db", 3)
		db.Spread = provider.SpreadEven
		s.reserve(request(db))
		growth := s.growth(provider.GrowthRequest{Application: "db"})
		s.same("more", []any{growth.Units, growth.More, growth.Most}, []any{3, 11, true})
		db.Multiple = 2
		db.Units = 6
		s.reserve(request(db))
		growth = s.growth(provider.GrowthRequest{Application: "db"})
		s.same("in multiples", []int{growth.More, growth.Next, len(growth.Refusal.Shortages)}, []int{6, 12, 3})
		db.Units += growth.More
		s.reserve(request(db))
		s.same("afterwards", s.growth(provider.GrowthRequest{Application: "db"}).More, 0)
		s.fails(errorOf(s.p.Growth(s.ctx, provider.GrowthRequest{Application: "dbb"})), provider.ErrNotFound, "dbb")
	}},
	{"Growth counts containers where it is told to, and no subordinate", func(s *subject) {
		s.stock([]inventory.Machine{sized("a", 8, nil), sized("b", 8, nil)})
		api, ntp := app("api", 1, "lxd:compute/0"), app("ntp", 0)
		api.Constraints, ntp.Kept = constraints.MustParse("mem=3G"), provider.Kept{"charm": []byte(`"ntp"`)}
		s.reserve(request(app("compute", 2), api, ntp))
		growth := s.growth(provider.GrowthRequest{Application: "api"})
		s.same("on new hosts", growth.More, 0)
		s.mentions(growth.Notices[0], "--containers-on compute")
		s.same("in containers", s.growth(provider.GrowthRequest{Application: "api", ContainersOn: "compute"}).More, 3)
		s.mistakes(errorOf(s.p.Growth(s.ctx, provider.GrowthRequest{Application: "ntp"})), "subordinate")
	}},
	{"status names the hosts that Replace could not move", func(s *subject) {
		s.stock(append(cloud(1), cloud(2)[1]))
		db := app("db", 3)
		db.Spread = provider.SpreadDistinct
		s.reserve(request(db))
		verdict := s.status().Verdict
		missing := only(s, verdict.NoSpare)
		s.same("verdict", []any{verdict.OK, missing.Hosts, missing.Fitting}, []any{true, []string{"1", "2"}, 1})
		s.valid(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "0", DryRun: true}))
		s.fails(errorOf(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "1", DryRun: true})), provider.ErrNoPlacement, "az2")
	}},
}
