package providertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/berth-project/berth/provider"
)

var reservationChecks = []check{
	{"what is reserved is what was planned, and it lasts", func(s *subject) {
		s.stock(cloud(6))
		plan := s.plan(ceph())
		s.same("models after a plan", len(s.models()), 0)
		reserved := s.reserve(ceph())
		s.same("units", reserved.Units, plan.Units)
		s.same("changes", reserved.Changes, plan.Changes)
		s.same("states", []provider.State{plan.Hosts[0].State, reserved.Hosts[0].State}, []provider.State{provider.Planned, provider.Reserved})
		s.same("stored model", s.another().status().Model, reserved.Model)
	}},
	{"a request for one revision of a model is stale at any other", func(s *subject) {
		s.stock(cloud(2))
		r := request(app("osd", 1))
		r.Revision, r.Settings.Manager = new(int64(0)), new("tool:1")
		s.same("manager", s.reserve(r).Settings.Manager, "tool:1")
		r.Settings.Manager = new("tool:2")
		for _, call := range []func(context.Context, provider.Request) (*provider.Plan, error){s.p.Needs, s.p.Plan, s.p.Reserve} {
			_, err := call(s.ctx, r)
			s.same("stale", errors.Is(err, provider.ErrStale), true)
		}
		s.same("manager after other requests", s.reserve(request(app("osd", 2))).Settings.Manager, "tool:1")
		r.Revision = new(s.status().Basis.Revision)
		s.same("manager at the present revision", s.reserve(r).Settings.Manager, "tool:2")
	}},
	{"the same request twice changes nothing", func(s *subject) {
		s.stock(cloud(7))
		r := ceph()
		r.Applications[0].Kept = provider.Kept{"options": []byte(`{"osd-devices":"/dev/sdb"}`)}
		r.Relations = []provider.Relation{{"ceph-mon:osd", "ceph-osd:mon"}}
		first, again := s.reserve(r), s.reserve(r)
		s.same("changes", again.Changes, []provider.Change{})
		s.same("model", again.Model, first.Model)
		s.same("relations", again.Relations, r.Relations)
		s.same("kept keys", again.Applications[1].Kept, r.Applications[0].Kept)
	}},
	{"a refused reservation takes nothing", func(s *subject) {
		s.stock(cloud(1))
		s.refusal(errorOf(s.p.Reserve(s.ctx, request(app("db", 1), app("web", 3)))))
		s.same("free machines", len(s.free()), 3)
		s.same("models", len(s.models()), 0)
	}},
	{"a plan is committed exactly, and safely again", func(s *subject) {
		s.stock(cloud(2))
		plan := s.plan(request(app("web", 3)))
		smaller := rack("az0", 3)
		for i := range smaller {
			smaller[i].Zone, smaller[i].Cores = "az1", 1
		}
		s.changes(s.p.AddMachines(s.ctx, smaller))
		s.same("units", s.valid(s.p.Commit(s.ctx, plan)).Units, plan.Units)
		s.same("changes on a repeat", s.valid(s.p.Commit(s.ctx, plan)).Changes, []provider.Change{})
	}},
	{"a plan is stale once its machine is taken", func(s *subject) {
		s.stock(rack("az1", 1))
		r := request(app("web", 1))
		plan := s.plan(r)
		r.Model = "rival"
		s.another().reserve(r)
		s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrStale)
		s.same("model", only(s, s.models()).Name, "rival")
	}},
	{"a plan is stale once its machine no longer fits", func(s *subject) {
		fleet := rack("az1", 1)
		s.stock(fleet)
		plan := s.plan(request(asking("mem=64G", app("web", 1))))
		fleet[0].Mem /= 2
		s.changes(s.p.AddMachines(s.ctx, fleet))
		s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrStale)
	}},
	{"a plan is stale once its model has changed", func(s *subject) {
		s.stock(cloud(2))
		plan := s.plan(request(app("web", 1, "zone:az1")))
		s.reserve(request(app("db", 1, "zone:az2")))
		s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrStale)
	}},
	{"reservations at once never share a machine or fail with room left", func(s *subject) {
		const tools = 12
		s.stock(cloud(tools))
		providers := []provider.Provider{s.p, s.another().p}
		plans, errs := make([]*provider.Plan, tools), make([]error, tools)
		var group sync.WaitGroup
		for i := range tools {
			group.Go(func() {
				r := request(spread(provider.SpreadEven, app("web", 3)))
				r.Model = fmt.Sprint("model", i)
				plans[i], errs[i] = providers[i%2].Reserve(s.ctx, r)
			})
		}
		group.Wait()
		for i := range tools {
			for _, h := range s.valid(plans[i], errs[i]).Hosts {
				s.same("holder of "+h.Machine, s.machine(h.Machine).Model, plans[i].Name)
			}
		}
		s.same("free machines", s.free(), []string{})
	}},
	{"growing keeps the units where they are", func(s *subject) {
		s.stock(cloud(5))
		nine := s.reserve(request(spread(provider.SpreadEven, app("osd", 9))))
		twelve := s.reserve(request(spread(provider.SpreadEven, app("osd", 12))))
		s.same("osd", byZone(twelve, "osd"), counts{"az1": 4, "az2": 4, "az3": 4})
		for _, u := range nine.Units {
			s.same("unit", unit(twelve, u.Name), u)
		}
	}},
	{"a zone added to the model takes the next units", func(s *subject) {
		s.stock(cloud(4))
		s.reserve(withZones(request(app("osd", 2)), "az1", "az2"))
		s.same("with the zones remembered", byZone(s.reserve(request(app("osd", 4))), "osd"), counts{"az1": 2, "az2": 2})
		grown := s.reserve(withZones(request(app("osd", 6)), "az1", "az2", "az3"))
		s.same("with a third zone", byZone(grown, "osd"), counts{"az1": 2, "az2": 2, "az3": 2})
		s.same("zones once cleared", s.reserve(withZones(request())).Settings.Zones, []string{})
	}},
	{"a later request can join the model's units", func(s *subject) {
		s.stock(cloud(1))
		s.reserve(request(app("glance", 1)))
		plan := s.reserve(request(app("beside", 1, "glance/0"), app("inside", 1, "lxd:glance/0")))
		host := only(s, plan.Hosts).ID
		s.same("host", unit(plan, "beside/0").Host, host)
		s.same("container", unit(plan, "inside/0").Container, host+"/lxd/0")
	}},
	{"changed bindings are refused with the reason", func(s *subject) {
		s.stock(cloud(1))
		r := request(app("db", 1))
		r.Applications[0].Bindings = map[string]string{"": "oam"}
		s.reserve(r)
		r.Applications[0].Bindings = map[string]string{"": "public"}
		s.mistakes(errorOf(s.p.Reserve(s.ctx, r)), "db", "oam", "public")
	}},
	{"diff lists what reserving would leave", func(s *subject) {
		s.stock(cloud(2))
		s.reserve(request(app("web", 3)))
		diff := s.valid(s.p.Diff(s.ctx, request(app("db", 1), app("web", 2))))
		s.same("application that differs", only(s, diff.Differences).Application, "web")
		s.mentions(strings.Join(s.changes(diff.Changes, nil), "\n"), "add-unit db/0")
		s.same("units in the plan and in the model", []int{len(diff.Units), len(s.status().Units)}, []int{4, 3})
	}},
}
