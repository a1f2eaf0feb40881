package placement

import (
	"maps"
	"slices"
	"strings"
)

// source is what the index knows of one source of machines.
type source struct {
	zones       []bool // whether it has a machine in each
	hasCapacity bool
}

// Sources names the sources of the fleet's machines, in order.
func (f *Fleet) Sources() []string { return slices.Sorted(maps.Keys(f.sources)) }

// scope is the part of the fleet that a model draws on.
type scope struct {
	// makesGuests is set if new hosts become instances, on machines with capacity.
	makesGuests bool
	zones       []bool
}

// scopeOf is the model's source if it names one. Otherwise it is the sources of
// whole machines, or those with capacity if there are no others.
func (s *survey) scopeOf() scope {
	named := s.model.Settings.Source
	sc := scope{makesGuests: len(s.fleet.sources) > 0, zones: make([]bool, len(s.fleet.zones))}
	var drawn []*source
	for name, src := range s.fleet.sources {
		if named == "" || strings.EqualFold(name, named) {
			drawn, sc.makesGuests = append(drawn, src), sc.makesGuests && src.hasCapacity
		}
	}
	if len(drawn) == 0 {
		return scope{zones: slices.Repeat([]bool{true}, len(sc.zones))}
	}
	for _, src := range drawn {
		for zone, has := range src.zones {
			sc.zones[zone] = sc.zones[zone] || has && src.hasCapacity == sc.makesGuests
		}
	}
	for i := range s.sites {
		if zone := s.zone(&s.sites[i]); zone >= 0 {
			sc.zones[zone] = true
		}
	}
	return sc
}

// zonesInScope lists the model's zones that are among the names, or all for nil.
func (s *survey) zonesInScope(names []string) []int {
	return slices.DeleteFunc(s.fleet.zonesAmong(names), func(zone int) bool { return !s.scope.zones[zone] })
}
