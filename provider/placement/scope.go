package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
)

// Sources names the sources of the fleet's machines, in order.
func (f *Fleet) Sources() []string { return slices.Sorted(maps.Keys(f.sources)) }

// scope is the part of the fleet that a model takes machines from.
type scope struct {
	// createsGuests is set if new hosts become instances, on machines with capacity.
	createsGuests bool
	zones         []bool
}

// scopeOf is the model's source if it names one. Otherwise it is the sources of
// whole machines, or those with capacity if there are no others in the caller's pools.
func (mv *modelView) scopeOf() scope {
	named := mv.model.Settings.Source
	sc := scope{zones: make([]bool, len(mv.fleet.zones))}
	var sources []*source
	var hasWhole, hasOwnWhole, hasOwnCapacity bool
	for name, src := range mv.fleet.sources {
		if named == "" || strings.EqualFold(name, named) {
			sources = append(sources, src)
			hasWhole = hasWhole || !src.hasCapacity
			hasOwnWhole = hasOwnWhole || !src.hasCapacity && mv.fleet.takesFrom(name)
			hasOwnCapacity = hasOwnCapacity || src.hasCapacity && mv.fleet.takesFrom(name)
		}
	}
	sc.createsGuests = !hasWhole || hasOwnCapacity && !hasOwnWhole
	if len(sources) == 0 {
		return scope{zones: slices.Repeat([]bool{true}, len(sc.zones))}
	}
	for _, src := range sources {
		for zone, has := range src.zones {
			sc.zones[zone] = sc.zones[zone] || has && src.hasCapacity == sc.createsGuests
		}
	}
	for i := range mv.hosts {
		if zone := mv.zone(&mv.hosts[i]); zone >= 0 {
			sc.zones[zone] = true
		}
	}
	return sc
}

// machinesInScope are those that the model could take, or run instances on, if they were free and fitted.
// The caller must not change the set.
func (mv *modelView) machinesInScope() *bitset.BitSet {
	named := mv.model.Settings.Source
	createsGuests := mv.scope.createsGuests
	return mv.fleet.setOf(predicateKey{key: keyScope, value: named, forbid: createsGuests}, func(m *inventory.Machine) bool {
		return (m.Capacity != nil) == createsGuests && m.Member == "" && (named == "" || strings.EqualFold(m.SourceName(), named))
	})
}

// zonesInScope lists the model's zones that are among the names, or all for nil.
func (mv *modelView) zonesInScope(names []string) []int {
	return slices.DeleteFunc(mv.fleet.zonesAmong(names), func(zone int) bool { return !mv.scope.zones[zone] })
}
