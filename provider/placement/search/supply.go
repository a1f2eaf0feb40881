package search

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// supply is the machines, reduced to what decides whether hosts can have them.
type supply struct {
	*Problem
	spots map[Spot]*spot
	list  []*spot // in a fixed order
	// lots holds the size of each set of machines that fit just the same scarce spots.
	lots   []int32
	packer *packer // nil unless machines hold several hosts
}

type spot struct {
	Spot
	index    int
	demand   int // hosts that might come here
	machines int
	// plenty is set if the need has enough machines here whatever the others take.
	plenty bool
	lots   []int32
}

func newSupply(p *Problem, meter *Meter) *supply {
	s := &supply{Problem: p, spots: map[Spot]*spot{}}
	for _, c := range p.Classes {
		for _, zone := range c.Zones {
			at := Spot{c.Need, zone}
			if s.spots[at] == nil {
				s.spots[at] = &spot{Spot: at, index: len(s.list), machines: NoMax, plenty: true}
				s.list = append(s.list, s.spots[at])
			}
			s.spots[at].demand += c.Size
		}
	}
	if p.Needs == nil {
		return s
	}
	if p.Packing != nil {
		s.packer = newPacker(s, meter)
		return s
	}
	var scarce []*spot
	for zone, spots := range byZone(s.list, len(p.Machines.InZone)) {
		contested := 0
		for _, at := range spots {
			at.machines = int(p.Needs[at.Need].IntersectionCardinality(p.Machines.InZone[zone]))
			contested += at.demand
		}
		// A need with a machine for every host still in the contest can be served last, and leaves it.
		slices.SortStableFunc(spots, func(a, b *spot) int { return b.machines - a.machines })
		for _, at := range spots {
			if at.plenty = at.machines >= contested; at.plenty {
				contested -= at.demand
			} else {
				scarce = append(scarce, at)
			}
		}
	}
	s.sortIntoLots(scarce)
	return s
}

// sortIntoLots splits the machines, spot by spot, into sets that no scarce spot tells apart.
func (s *supply) sortIntoLots(scarce []*spot) {
	if len(scarce) == 0 {
		return
	}
	type part struct{ size, splitBy, splitTo, lot, listedBy int32 }
	parts := []part{{size: -1}} // the first holds the machines that no spot has met
	partOf := make([]int32, len(s.Machines.Zone))
	for i, at := range scarce {
		for machine := range s.machinesOf(at.Spot) {
			old := partOf[machine]
			if parts[old].splitBy != int32(i+1) {
				parts[old].splitBy, parts[old].splitTo = int32(i+1), int32(len(parts))
				parts = append(parts, part{})
			}
			partOf[machine] = parts[old].splitTo
			parts[old].size--
			parts[partOf[machine]].size++
		}
	}
	for i := range parts {
		if parts[i].size > 0 {
			parts[i].lot, s.lots = int32(len(s.lots)), append(s.lots, parts[i].size)
		}
	}
	for i, at := range scarce {
		for machine := range s.machinesOf(at.Spot) {
			if p := &parts[partOf[machine]]; p.listedBy != int32(i+1) {
				p.listedBy, at.lots = int32(i+1), append(at.lots, p.lot)
			}
		}
	}
}

func (s *supply) machinesOf(at Spot) iter.Seq[int] {
	return func(yield func(int) bool) {
		inZone := s.Machines.InZone[at.Zone].Words()
		for w, word := range s.Needs[at.Need].Words() {
			for word &= inZone[w]; word != 0; word &= word - 1 {
				if !yield(w*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// capacity is how many machines fit any of some spots.
func (s *supply) capacity(spots []*spot) int {
	var seen bitset.BitSet
	total := 0
	for _, at := range spots {
		if at.plenty {
			return NoMax
		}
		for _, lot := range at.lots {
			if !seen.Test(uint(lot)) {
				seen.Set(uint(lot))
				total += int(s.lots[lot])
			}
		}
	}
	return total
}

func byZone(spots []*spot, zones int) [][]*spot {
	sets := make([][]*spot, zones)
	for _, at := range spots {
		sets[at.Zone] = append(sets[at.Zone], at)
	}
	return sets
}
