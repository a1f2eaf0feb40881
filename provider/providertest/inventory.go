package providertest

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

var inventoryChecks = []check{
	{"machines are matched and listed by name", func(s *subject) {
		s.planOn([]inventory.Machine{
			{Name: "c", Mem: 8 * inventory.GiB},
			{Name: "small", Mem: 8*inventory.GiB - 1},
			{Name: "unknown"},
			{Name: "b", Mem: 16 * inventory.GiB, Cordoned: true},
			{Name: "a", Mem: 16 * inventory.GiB, InUse: "juju"},
		})
		query := provider.MachineQuery{Constraints: constraints.MustParse("mem=8G")}
		s.same("matches", names(s.list(query)), []string{"a", "b", "c"})
		query.FreeOnly = true
		s.same("free matches", names(s.list(query)), []string{"c"})
		s.fails(errorOf(s.p.Machines(s.ctx, provider.MachineQuery{Names: []string{"a", "ghost"}})), provider.ErrNotFound, "ghost")
	}},
	{"a key that chooses no machine is a notice", func(s *subject) {
		s.planOn(cloud(1))
		list, err := s.p.Machines(s.ctx, provider.MachineQuery{Constraints: constraints.MustParse("cpu-power=100")})
		s.ok(err)
		s.mentions(strings.Join(list.Notices, "\n"), "cpu-power")
		s.mentions(strings.Join(s.plan(request(asking("cpu-power=100", app("web", 1)))).Notices, "\n"), "cpu-power")
	}},
	{"unknown lists stay apart from empty ones", func(s *subject) {
		machines := []inventory.Machine{
			{Name: "none", Disks: []inventory.Size{}, Spaces: []string{}, Features: []string{}},
			{Name: "unknown"},
		}
		s.stock(machines)
		s.same("machines", s.another().list(provider.MachineQuery{}), machines)
	}},
	{"adding again changes only what differs", func(s *subject) {
		s.stock(rack("az1", 2))
		machines := rack("az1", 3)
		machines[1].Cores++
		s.same("changes", s.changes(s.p.AddMachines(s.ctx, machines)), []string{"change-machine az1-02", "add-machine az1-03"})
		s.same("changes on a repeat", s.changes(s.p.AddMachines(s.ctx, machines)), []string{})
	}},
	{"one bad machine keeps all out", func(s *subject) {
		s.stock(rack("az1", 1))
		s.mistakes(errorOf(s.p.AddMachines(s.ctx, []inventory.Machine{{Name: "good"}, {Name: "bad", Cores: -1}})), "bad", "cores")
		s.same("machines", s.free(), []string{"az1-01"})
	}},
	{"what the operator sets outlives what the source reports", func(s *subject) {
		reported := []inventory.Machine{{Name: "node", Zone: "az1", Pool: "lab", Tags: []string{"old"}}}
		s.stock(reported)
		edit := provider.MachineEdit{Names: []string{"node"}, Set: inventory.Overrides{Zone: new("az2"), Tags: &[]string{}}}
		s.same("changes", s.changes(s.p.EditMachines(s.ctx, edit)), []string{"change-machine node"})
		s.changes(s.p.AddMachines(s.ctx, reported))
		s.same("machine", s.machine("node"), inventory.Machine{Name: "node", Zone: "az2", Pool: "lab", Overridden: []string{"zone", "tags"}})
		s.changes(s.p.EditMachines(s.ctx, provider.MachineEdit{Names: edit.Names, Reset: []string{"zone"}}))
		s.same("machine after a reset", s.machine("node"), inventory.Machine{Name: "node", Zone: "az1", Pool: "lab", Overridden: []string{"tags"}})
		edit.Names = []string{"ghost"}
		s.fails(errorOf(s.p.EditMachines(s.ctx, edit)), provider.ErrNotFound, "ghost")
	}},
	{"a cordoned machine takes nothing new", func(s *subject) {
		s.stock(rack("az1", 1))
		edit := provider.MachineEdit{Names: []string{"az1-01"}, Set: inventory.Overrides{Cordoned: new(true)}}
		s.changes(s.p.EditMachines(s.ctx, edit))
		s.refused(request(app("web", 1)))
		edit.Set.Cordoned = new(false)
		s.changes(s.p.EditMachines(s.ctx, edit))
		s.plan(request(app("web", 1)))
	}},
	{"only machines that no model holds are removed", func(s *subject) {
		s.stock(rack("az1", 2))
		held, spare := only(s, s.reserve(request(app("web", 1))).Hosts).Machine, only(s, s.free())
		s.fails(errorOf(s.p.RemoveMachines(s.ctx, []string{spare, held})), provider.ErrHeld, held)
		s.fails(errorOf(s.p.RemoveMachines(s.ctx, []string{"ghost"})), provider.ErrNotFound, "ghost")
		s.same("changes", s.changes(s.p.RemoveMachines(s.ctx, []string{spare})), []string{"remove-machine " + spare})
		s.same("machines", names(s.list(provider.MachineQuery{})), []string{held})
	}},
}
