package providertest

import (
	"net/http"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

func allowing(allowance provider.Allowance, a provider.ApplicationRequest) provider.ApplicationRequest {
	a.MaxUnavailable = allowance
	return a
}

// onMachines asks for an application with a unit on each of some machines.
func onMachines(name string, machines ...string) provider.Request {
	r := withHosts(request(app(name, len(machines), machines...)), machines...)
	r.MapMachines.Existing = true
	return r
}

func (s *subject) whatIf(selectors string, interrupt ...string) *provider.Impact {
	s.Helper()
	impact, err := s.p.WhatIf(s.ctx, provider.WhatIfRequest{Selectors: strings.Fields(selectors), Interrupt: interrupt})
	s.ok(err)
	return impact
}

func (s *subject) waves(selectors ...string) *provider.Schedule {
	s.Helper()
	schedule, err := s.p.Waves(s.ctx, provider.WavesRequest{Selectors: selectors})
	s.ok(err)
	return schedule
}

func affected(effects []provider.Effect) []string {
	return collect(effects, func(e provider.Effect) string { return e.Model + ":" + e.Application + " " + string(e.Loses) })
}

var maintenanceChecks = []check{
	{"a cordon takes selectors, and its reason goes with it", func(s *subject) {
		s.stock(cloud(2))
		edit := provider.MachineEdit{Names: []string{"zone=AZ1", "*-02"}, Set: inventory.Overrides{Cordoned: new(true), CordonReason: new("new fans")}}
		s.same("changes", len(s.changes(s.p.EditMachines(s.ctx, edit))), 4)
		s.same("free", s.free(), []string{"az2-01", "az3-01"})
		s.same("reason", s.machine("az1-01").CordonReason, "new fans")
		for _, cordoned := range []bool{false, true} {
			edit.Set = inventory.Overrides{Cordoned: &cordoned}
			s.changes(s.p.EditMachines(s.ctx, edit))
			s.same("reason", s.machine("az1-01").CordonReason, "")
		}
		edit.Names = []string{"zone=az9"}
		s.fails(errorOf(s.p.EditMachines(s.ctx, edit)), provider.ErrNotFound, "zone=az9")
	}},
	{"what-if counts every model, and the guests of a machine", func(s *subject) {
		guest := func(name, host string) inventory.Machine {
			return inventory.Machine{Name: name, Domains: inventory.Domains{inventory.KindMachine: host}}
		}
		s.stock([]inventory.Machine{{Name: "kvm"}, {Name: "metal"}, guest("vm1", "kvm"), guest("vm2", "kvm"), guest("nested", "vm2")})
		s.reserve(onMachines("db", "vm1", "nested", "metal"))
		other := onMachines("web", "vm2")
		other.Model = "other"
		s.reserve(other)
		impact := s.whatIf("kvm")
		s.same("breaks", affected(impact.Breaks), []string{"other:web all", "default:db majority"})
		s.same("guests", impact.Guests, []string{"nested", "vm1", "vm2"})
		s.same("within", affected(s.whatIf("vm2").Within), []string{"default:db "})
		s.same("one machine alone", s.whatIf("kvm", "db", "other:web").Safe, true)
		s.same("two machines", s.whatIf("kvm metal", "db", "web").Safe, false)
		schedule := s.waves("*")
		s.same("waves", schedule.Waves, [][]string{{"kvm", "nested", "vm1", "vm2"}, {"metal"}})
		s.same("interrupted", schedule.Interrupted, []string{"db", "web"})
		s.mistakes(errorOf(s.p.WhatIf(s.ctx, provider.WhatIfRequest{Selectors: []string{"kvm"}, Interrupt: []string{"dbb"}})), "dbb")
		s.mistakes(errorOf(s.p.WhatIf(s.ctx, provider.WhatIfRequest{})), "no machine is selected")
	}},
	{"max-unavailable lifts the count of waves, and lost units use it up", func(s *subject) {
		fleet := cloud(2)
		s.stock(fleet)
		s.reserve(request(app("osd", 6)))
		schedule := s.waves("*")
		s.same("by default", []any{len(schedule.Waves), schedule.Fewest, only(s, schedule.Bounds).Suggested, schedule.Lifted}, []any{6, true, "zone", 3})
		s.mistakes(errorOf(s.p.Reserve(s.ctx, request(allowing("zoen", app("osd", 6))))), "zoen")
		s.reserve(request(allowing("Zone", app("osd", 6))))
		s.same("by zone", s.waves("*").Waves, [][]string{{"az1-01", "az1-02"}, {"az2-01", "az2-02"}, {"az3-01", "az3-02"}})
		s.same("risks", len(s.status().Risks), 0)

		fleet[0].Unavailable = "dead"
		s.stock(fleet)
		s.same("the same zone", s.whatIf("zone=az1").Safe, true)
		broken := only(s, s.whatIf("az2-01", "osd").Breaks)
		s.same("another zone", []any{broken.Loses, len(broken.Down), len(broken.Lost)}, []any{provider.LossAllowance, 2, 1})
		schedule = s.waves("*")
		s.same("blocked", []int{len(schedule.Waves), len(schedule.Blocked), len(schedule.Degraded)}, []int{0, 1, 1})
		s.same("status", s.status().Risks[0].Loses, provider.LossAllowance)

		s.same("dropped", s.reserve(request(allowing(provider.AllowDefault, app("osd", 6)))).Applications[0].MaxUnavailable, "")
	}},
	{"nothing is safe while a source cannot be read", func(s *subject) {
		server := s.withMAAS(3)
		s.reserve(request(app("db", 3)))
		s.same("before", s.whatIf("node0").Safe, true)
		server.Inject("list", maastest.Fault{Status: http.StatusGone})
		if _, err := s.p.RefreshSources(s.ctx, nil, provider.Operator{}); err == nil {
			s.Fatal("the refresh did not fail")
		}
		impact := s.whatIf("node0")
		s.same("after", []any{impact.Safe, len(impact.Breaks), only(s, impact.Unreadable()).Source}, []any{false, 0, "dc1"})
	}},
	{"a release names what runs in the guests of its machines", func(s *subject) {
		s.withMAAS(1)
		s.apply(byBerth(app("kvm", 1)))
		s.stock([]inventory.Machine{{Name: "vm", Domains: inventory.Domains{inventory.KindMachine: "node0"}}})
		other := onMachines("web", "vm")
		other.Model = "other"
		s.reserve(other)
		release := s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{All: true, DryRun: true}))
		s.mentions(strings.Join(release.Notices, "\n"), "past the allowance of web of model other")
	}},
	{"what-if counts the instances of an LXD member, by either of its names", func(s *subject) {
		room := &inventory.Capacity{Cores: 64, Mem: 64 * inventory.GiB, Disk: 500 * inventory.GiB}
		daemon := &inventory.LXD{ID: "daemon"}
		s.stock([]inventory.Machine{{Name: "member", Source: "lxd", Arch: inventory.AMD64, Capacity: room, LXD: daemon}, {Name: "metal", LXD: daemon}})
		for _, model := range []string{"a", "b"} {
			r := request(app("web", 1))
			r.Model, r.Settings.Source = model, new("lxd")
			s.reserve(r)
		}
		for _, name := range []string{"member", "metal"} {
			s.same(name, affected(s.whatIf(name).Breaks), []string{"a:web all", "b:web all"})
		}
		s.same("waves", len(s.waves("*").Waves), 1)
	}},
	{"a release or a move past an allowance says so", func(s *subject) {
		s.stock(cloud(2))
		s.reserve(request(allowing("0", app("db", 5))))
		release := s.valid(s.p.Release(s.ctx, provider.ReleaseRequest{Units: []string{"db/0"}, DryRun: true}))
		s.mentions(strings.Join(release.Notices, "\n"), "past the allowance of db (0 units)")
		move := s.valid(s.p.Replace(s.ctx, provider.ReplaceRequest{Host: "0", DryRun: true}))
		s.mentions(strings.Join(move.Notices, "\n"), "past the allowance of db (0 units)")
	}},
}
