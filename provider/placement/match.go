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
	var predicates []predicate
	var notices []string
	for _, t := range query.Constraints.Terms() {
		predicates = append(predicates, predicatesOf(t)...)
		if !t.Key.Chooses() && !t.Empty() {
			notices = append(notices, ignoredNotice(t.Key, t.String(), "the query"))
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
		among.InPlaceIntersection(f.inPools(f.usable.Difference(f.held)))
	}
	set := newMatcher(f.index, [][]predicate{predicates}).filter(among, predicates)
	found := set.AsSlice(make([]uint, set.Count()))
	found = slices.DeleteFunc(found, func(machine uint) bool { return f.hides(int(machine)) })
	slices.SortFunc(found, func(a, b uint) int { return layout.CompareIDs(f.machines[a].Name, f.machines[b].Name) })
	machines := make([]inventory.Machine, len(found))
	for i, machine := range found {
		machines[i] = f.shown(int(machine))
	}
	return machines, notices
}
