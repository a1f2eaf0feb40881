package placement

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// summary is what follows from a fleet's census alone.
type summary struct {
	census inventory.Census

	zones          []string       // in order, as the fleet spells them
	zoneIndex      map[string]int // by inventory.ZoneKey
	zoneOfSpelling map[string]int32
	// defaultZone is the zone of machines that were given none. It is -1 if there is no such zone, or no other.
	defaultZone int

	arch    inventory.Arch         // the most common
	archs   map[inventory.Arch]int // how many machines have each
	pools   []string               // in order
	sources map[string]*source
	// knowsSpaces holds the sources of which any machine lists a space.
	knowsSpaces map[string]bool
	// hasDomains is set if some machine is in a domain other than its zone, or runs guests.
	hasDomains bool
	// hasAgentLXD is set if some whole machine runs LXD.
	hasAgentLXD bool
}

// source is what the index knows of one source of machines.
type source struct {
	zones       []bool // whether it has a machine in each
	hasCapacity bool
}

// summarize also adds some zones that may hold no machine.
func summarize(census inventory.Census, emptyZones []string) summary {
	s := summary{census: census, archs: map[inventory.Arch]int{}, sources: map[string]*source{}, knowsSpaces: map[string]bool{}}
	s.numberZoneSpellings(emptyZones)
	for traits, machines := range census {
		if traits.Arch != "" {
			s.archs[traits.Arch] += machines
		}
		if traits.Pool != "" {
			s.pools = append(s.pools, traits.Pool)
		}
		if traits.HasSpaces {
			s.knowsSpaces[traits.Source] = true
		}
		s.hasDomains = s.hasDomains || traits.HasDomains || traits.IsInstance || traits.HasCapacity
		s.hasAgentLXD = s.hasAgentLXD || traits.HasLXD && !traits.HasCapacity
		src := s.sources[traits.Source]
		if src == nil {
			src = &source{zones: make([]bool, len(s.zones))}
			s.sources[traits.Source] = src
		}
		src.zones[s.zoneOfSpelling[traits.Zone]] = true
		src.hasCapacity = src.hasCapacity || traits.HasCapacity
	}
	slices.Sort(s.pools)
	s.pools = slices.Compact(s.pools)
	for _, arch := range slices.Sorted(maps.Keys(s.archs)) {
		if s.archs[arch] > s.archs[s.arch] {
			s.arch = arch
		}
	}
	return s
}

func (s *summary) numberZoneSpellings(emptyZones []string) {
	s.zoneOfSpelling, s.zoneIndex, s.defaultZone = map[string]int32{}, map[string]int{}, -1
	for _, name := range emptyZones {
		s.zoneOfSpelling[name] = 0
	}
	for traits := range s.census {
		s.zoneOfSpelling[traits.Zone] = 0
	}
	if len(s.zoneOfSpelling) == 0 {
		s.zoneOfSpelling[""] = 0
	}
	for _, name := range slices.SortedFunc(maps.Keys(s.zoneOfSpelling), layout.CompareIDs) {
		zone, known := s.zoneIndex[inventory.ZoneKey(name)]
		if !known {
			zone = len(s.zones)
			s.zoneIndex[inventory.ZoneKey(name)] = zone
			s.zones = append(s.zones, inventory.ZoneName(name))
		}
		s.zoneOfSpelling[name] = int32(zone)
	}
	if zone, known := s.zoneIndex[inventory.DefaultZone]; known && len(s.zones) > 1 {
		s.defaultZone = zone
	}
}
