package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// Match lists, by name, the machines that suit a query, and says which constraints it could not honour.
func (f *Fleet) Match(query provider.MachineQuery) ([]inventory.Machine, []string) {
	var clauses []clause
	var notices []string
	for _, t := range query.Constraints.Terms() {
		if clauses = append(clauses, clausesOf(t)...); !t.Key.Chooses() && !t.Empty() {
			notices = append(notices, unhonoured(t, "the query"))
		}
	}
	among := f.inZones(f.zonesAmong(query.Constraints.Words(constraints.Zones)))
	if len(query.Names) > 0 {
		named := f.emptySet()
		for _, name := range query.Names {
			if i, known := f.find(name); known {
				named.Set(uint(i))
			}
		}
		among.InPlaceIntersection(named)
	}
	if query.FreeOnly {
		among.InPlaceIntersection(f.usable.Difference(f.held))
	}
	set := newSieve(f.index, [][]clause{clauses}).fitting(among, clauses)
	found := set.AsSlice(make([]uint, set.Count()))
	slices.SortFunc(found, func(a, b uint) int { return layout.CompareIDs(f.machines[a].Name, f.machines[b].Name) })
	machines := make([]inventory.Machine, len(found))
	for i, machine := range found {
		machines[i] = f.listed(int(machine))
	}
	return machines, notices
}
