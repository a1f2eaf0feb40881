package search

import (
	"iter"
	"math/bits"

	"github.com/bits-and-blooms/bitset"
)

// Machines is what the search knows of a fleet.
type Machines struct {
	Site   []int32     // by machine, or -1 for one that no host may take
	Cost   []int64     // by machine, non-decreasing
	InSite []sparseSet // by site
	// InDefaultZone marks the sites of machines that were given no zone, if others were.
	InDefaultZone []bool
}

// NewMachines indexes machines by their sites, of which it marks none.
func NewMachines(site []int32, sites int, cost []int64) *Machines {
	m := &Machines{Site: site, Cost: cost, InSite: make([]sparseSet, sites), InDefaultZone: make([]bool, sites)}
	for machine, at := range site {
		if at >= 0 {
			m.InSite[at].add(machine)
		}
	}
	return m
}

// MachinesIn is NewMachines for a few sites, whose machines are at hand as sets.
func MachinesIn(site []int32, inSite []*bitset.BitSet, cost []int64) *Machines {
	m := &Machines{Site: site, Cost: cost, InSite: make([]sparseSet, len(inSite)), InDefaultZone: make([]bool, len(inSite))}
	for at, set := range inSite {
		m.InSite[at] = make(sparseSet, 0, min(len(set.Words()), int(set.Count())))
		for index, bits := range set.Words() {
			if bits != 0 {
				m.InSite[at] = append(m.InSite[at], word{index, bits})
			}
		}
	}
	return m
}

// Count is how many machines of a set are in a site.
func (m *Machines) Count(set *bitset.BitSet, site int) int {
	words := set.Words()
	count := 0
	for _, w := range m.InSite[site] {
		count += bits.OnesCount64(w.bits & words[w.index])
	}
	return count
}

// All visits the machines of a set that are in a site, in order.
func (m *Machines) All(set *bitset.BitSet, site int) iter.Seq[int] {
	return func(yield func(int) bool) {
		words := set.Words()
		for _, w := range m.InSite[site] {
			for both := w.bits & words[w.index]; both != 0; both &= both - 1 {
				if !yield(w.index*64 + bits.TrailingZeros64(both)) {
					return
				}
			}
		}
	}
}

// sparseSet is a bit set without its empty words, so that thousands of sites take no more room than one.
type sparseSet []word

type word struct {
	index int
	bits  uint64
}

// add takes members in ascending order.
func (s *sparseSet) add(member int) {
	if len(*s) == 0 || (*s)[len(*s)-1].index != member/64 {
		*s = append(*s, word{index: member / 64})
	}
	(*s)[len(*s)-1].bits |= 1 << (member % 64)
}
