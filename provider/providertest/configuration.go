package providertest

import (
	"context"
	"io/fs"
	"os"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

var configurationChecks = []check{
	{"a fleet alone can be planned on but not reserved", func(s *subject) {
		s.planOn(cloud(1))
		plan := s.plan(request(app("web", 1)))
		s.fails(errorOf(s.p.Reserve(s.ctx, request(app("web", 1)))), provider.ErrNoState)
		s.fails(errorOf(s.p.Commit(s.ctx, plan)), provider.ErrNoState)
		s.fails(errorOf(s.p.AddMachines(s.ctx, rack("az4", 1))), provider.ErrNoState)
	}},
	{"configuring again replaces everything", func(s *subject) {
		s.stock(rack("az1", 1))
		s.planOn(rack("az2", 1))
		s.same("machines", s.free(), []string{"az2-01"})
		s.fails(errorOf(s.p.Reserve(s.ctx, request(app("web", 1)))), provider.ErrNoState)
	}},
	{"an empty fleet hides the inventory and a nil one does not", func(s *subject) {
		s.stock(rack("az1", 1))
		s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state, Fleet: []inventory.Machine{}}))
		s.same("machines", s.free(), []string{})
		s.refused(request(app("web", 1)))
		s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state}))
		s.same("machines", s.free(), []string{"az1-01"})
	}},
	{"a bad fleet is a mistake", func(s *subject) {
		twins := append(rack("az1", 1), rack("az1", 1)...)
		s.mistakes(s.p.Configure(s.ctx, provider.Config{Fleet: twins}), "az1-01")
	}},
	{"reading does not create the state", func(s *subject) {
		s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state, Fleet: cloud(1)}))
		s.plan(request(app("web", 1)))
		s.same("models", len(s.models()), 0)
		s.same("free machines", len(s.free()), 3)
		s.fails(errorOf(os.Stat(s.state)), fs.ErrNotExist)
	}},
	{"reserving from a fleet stores the chosen machines", func(s *subject) {
		s.ok(s.p.Configure(s.ctx, provider.Config{State: s.state, Fleet: cloud(1)}))
		chosen := only(s, s.reserve(request(app("web", 1))).Hosts).Machine
		s.same("free machines", len(s.free()), 2)
		stored := only(s, s.another().list(provider.MachineQuery{}))
		s.same("stored machine and its model", []string{stored.Name, stored.Model}, []string{chosen, provider.DefaultModel})
	}},
	{"a call whose context has ended changes nothing", func(s *subject) {
		s.stock(cloud(1))
		cancelled, cancel := context.WithCancel(s.ctx)
		cancel()
		s.fails(errorOf(s.p.Reserve(cancelled, request(app("web", 1)))), context.Canceled)
		late, cancel := context.WithDeadline(s.ctx, time.Unix(0, 0))
		defer cancel()
		s.fails(errorOf(s.p.Plan(late, request(app("web", 1)))), context.DeadlineExceeded)
		s.same("models", len(s.models()), 0)
	}},
}
