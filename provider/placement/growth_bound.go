package placement

import (
	"maps"
	"slices"
	"sort"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// growthBound says which gains of an application counting cannot rule out.
type growthBound struct {
	// unmetUpTo is the largest gain that is too small to mend an unmet spread or multiple, which then does not bind.
	unmetUpTo int
	// loose bounds the gains up to that, by the policies that are met. strict bounds larger ones, by all.
	loose, strict int
	// Above unmetUpTo, step divides the gain plus the units that are counted already.
	step, counted int
}

// atOrBelow is the largest gain that is not ruled out, and is no more than a given one.
func (b growthBound) atOrBelow(gain int) int {
	strict := min(gain, b.strict)
	strict -= (strict + b.counted) % b.step
	if strict > b.unmetUpTo {
		return strict
	}
	return max(min(gain, b.unmetUpTo, b.loose), min(gain, 1), 0)
}

// next is the smallest larger gain that a multiple allows.
func (b growthBound) next(gain int) int {
	if gain < b.unmetUpTo {
		return gain + 1
	}
	return gain + b.step - (gain+b.counted)%b.step
}

// boundGrowth works on a placer whose new units are of one application, and all alike.
func (pl *placer) boundGrowth() growthBound {
	a := pl.growing()
	levels := pl.evenSets(a)
	isUnmet := func(gain int) (kinds []inventory.DomainKind, multiple bool) {
		grown := a.withGain(gain)
		overZones, multiple := pl.unattainable(grown)
		for _, kind := range a.kinds {
			if levels[kind] != nil && (kind == inventory.KindZone && overZones || kind != inventory.KindZone && pl.isUnattainable(grown, kind)) {
				kinds = append(kinds, kind)
			}
		}
		return kinds, multiple
	}
	openings := pl.openings()
	_, existing, _ := pl.countUnits(a)
	b := growthBound{step: max(1, a.Multiple), counted: sum(existing), strict: pl.countRoom(a, openings, levels, a.Multiple)}
	if b.step > 1 && a.Policy() == provider.SpreadEven {
		b.step *= max(1, len(a.zones)) // multiples that differ by at most 1 are equal
	}
	kinds, multipleUnmet := isUnmet(0)
	if kinds == nil && !multipleUnmet {
		return b
	}
	met, multiple := maps.Clone(levels), a.Multiple
	for _, kind := range kinds {
		delete(met, kind)
	}
	if multipleUnmet {
		multiple = 0
	}
	b.loose = pl.countRoom(a, openings, met, multiple)
	b.unmetUpTo = sort.Search(min(b.loose, provider.MaxUnits), func(gain int) bool {
		kinds, multiple := isUnmet(gain + 1)
		return kinds == nil && !multiple
	})
	return b
}

// evenSets holds, for each kind that an application is even over, the sets of domains whose counts are compared.
func (mv *modelView) evenSets(a *appInfo) map[inventory.DomainKind][][]int {
	sets := map[inventory.DomainKind][][]int{}
	for _, kind := range a.kinds {
		switch {
		case a.SpreadOver(kind) != provider.SpreadEven:
		case kind == inventory.KindZone:
			sets[kind] = [][]int{a.zones}
		default:
			sets[kind] = mv.comparedDomains(a, mv.fleet.domainsOf(kind))
		}
	}
	return sets
}

// withGain is the application with another number of new units, for counting only: they share one host.
func (a *appInfo) withGain(gain int) *appInfo {
	first := slices.Index(a.isNew, true)
	grown := *a
	grown.unitHosts = slices.Concat(a.unitHosts[:first], slices.Repeat(a.unitHosts[first:first+1], gain))
	grown.isNew = slices.Concat(a.isNew[:first], slices.Repeat([]bool{true}, gain))
	grown.newUnits = gain
	return &grown
}

// opening is a free machine, a member or a carrier, with the number of new units that it has room for.
type opening struct {
	machine int
	carrier *hostInfo
	units   int
}

func (pl *placer) openings() (list []opening) {
	for _, group := range pl.floating {
		for _, h := range group.hostsFor(encodeOptions{}) {
			list = append(list, opening{h.machine, h, timesIn(pl.roomOn(h, nil)(h.machine), group.mem())})
		}
	}
	for _, group := range pl.pending {
		zones, _ := pl.zonesFor(group, encodeOptions{})
		load := pl.loadOf(group.query)
		for machine := range pl.candidates[group.query].Intersection(pl.fleet.inZones(zones)).EachSet() {
			units := 1
			if pl.scope.createsGuests {
				units = provider.MaxUnits
				for resource, room := range pl.roomOf(int(machine)) {
					units = min(units, timesIn(room, load[resource]))
				}
			}
			list = append(list, opening{machine: int(machine), units: units})
		}
	}
	return list
}

func timesIn(room, load int64) int {
	if load <= 0 {
		return provider.MaxUnits
	}
	return int(min(provider.MaxUnits, max(0, room)/load))
}

// partition divides the openings into the domains of one kind, or by source. room bounds the new units of each part.
type partition struct {
	of          []int // by opening
	fixed, room []int
	levels      [][]int
	multiple    int
}

// maxBoundRounds ends a propagation that could otherwise lower its bounds by one unit at a time.
const maxBoundRounds = 8

// countRoom bounds a gain by propagating bounds between the partitions. That is exact if they nest, as racks do in zones.
func (pl *placer) countRoom(a *appInfo, openings []opening, levels map[inventory.DomainKind][][]int, multiple int) int {
	var partitions []*partition
	for _, kind := range a.kinds {
		if kind == inventory.KindZone || a.isBoundOn(kind) {
			partitions = append(partitions, pl.partitionOver(a, kind, openings, levels[kind]))
		}
	}
	partitions[0].multiple = multiple
	if pl.scope.createsGuests && len(pl.pending) > 0 {
		partitions = append(partitions, pl.partitionByQuota(openings))
	}
	// shared holds the room that two parts have in common. With itself, a part has that of all its openings.
	shared := map[[2]*partition]map[[2]int]int{}
	for _, p := range partitions {
		for _, other := range partitions {
			common := map[[2]int]int{}
			for i, o := range openings {
				common[[2]int{p.of[i], other.of[i]}] += o.units
			}
			shared[[2]*partition{p, other}] = common
		}
	}
	most := provider.MaxUnits
	for range maxBoundRounds {
		for _, p := range partitions {
			for _, other := range partitions {
				p.limitBy(other, shared[[2]*partition{p, other}])
			}
			p.applyPolicies()
			most = min(most, sum(p.room))
		}
	}
	return most
}

// partitionOver has the limits of distinct and apart-from, which are the same for every gain. Its last part is for the
// machines that are a domain by themselves.
func (pl *placer) partitionOver(a *appInfo, kind inventory.DomainKind, openings []opening, levels [][]int) *partition {
	constant := slices.DeleteFunc(pl.hardPolicies(), func(p policy) bool {
		return p.annotation == spreadPolicy && p.app.SpreadOver(p.kind) == provider.SpreadEven
	})
	r, _ := pl.ruleOver(a, kind, encodeOptions{}.withOnly(constant...))
	pl.makeHard(&r)
	p := &partition{fixed: append(r.Fixed, 0), room: make([]int, r.Domains+1), levels: levels}
	for domain, most := range r.Max {
		p.room[domain] = max(0, most-r.Fixed[domain])
	}
	p.room[r.Domains] = provider.MaxUnits
	if levels != nil && kind != inventory.KindZone {
		// An even spread puts no new unit in a domain that it does not compare.
		open := make([]int, len(p.room))
		for _, domain := range slices.Concat(levels...) {
			open[domain] = p.room[domain]
		}
		p.room = open
	}
	for _, o := range openings {
		domain := int(r.index.Of[o.machine])
		if o.carrier != nil {
			domain = pl.domainOf(r.index, o.carrier)
		}
		if domain < 0 {
			domain = r.Domains
		}
		p.of = append(p.of, domain)
	}
	return p
}

// partitionByQuota has a part for each source, with room for the instances that its project's quotas allow.
func (pl *placer) partitionByQuota(openings []opening) *partition {
	p, partOf := &partition{}, map[string]int{}
	for _, o := range openings {
		member := pl.fleet.machines[o.machine]
		if _, known := partOf[member.SourceName()]; !known {
			partOf[member.SourceName()] = len(p.room)
			p.room = append(p.room, pl.fleet.quotaRoom(member, pl.guests[pl.pending[0].query]))
		}
		p.of = append(p.of, partOf[member.SourceName()])
	}
	return p
}

// limitBy lowers each part's room to what the parts of another partition can have in it.
func (p *partition) limitBy(other *partition, shared map[[2]int]int) {
	reachable := make([]int, len(p.room))
	for parts, units := range shared {
		reachable[parts[0]] += min(units, other.room[parts[1]])
	}
	for part, units := range reachable {
		p.room[part] = min(p.room[part], units)
	}
}

func (p *partition) applyPolicies() {
	for _, set := range p.levels {
		lowest := 2 * provider.MaxUnits
		for _, domain := range set {
			lowest = min(lowest, p.fixed[domain]+p.room[domain])
		}
		for _, domain := range set {
			p.room[domain] = max(0, min(p.room[domain], lowest+1-p.fixed[domain]))
		}
	}
	for domain := 0; p.multiple > 1 && domain < len(p.room); domain++ {
		p.room[domain] = max(0, p.room[domain]-(p.fixed[domain]+p.room[domain])%p.multiple)
	}
}
