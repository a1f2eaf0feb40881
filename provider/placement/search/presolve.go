package search

import (
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// presolved is a problem whose machines are reduced to counts, so that the size of the search does not grow with
// the fleet.
type presolved struct {
	*Problem
	bucketOf map[Bucket]*bucket
	buckets  []*bucket // in a fixed order
	// cellBuckets holds the bucket of each cell. The cells are numbered by class, and then by position in its Sites.
	cellBuckets []*bucket
	// blocks holds the size of each block: a set of machines that fit exactly the same scarce buckets.
	blocks []int32
	packer *packer // nil unless machines hold several hosts
}

// bucket is a Bucket with its supply and demand.
type bucket struct {
	Bucket
	index    int
	demand   int // the most hosts that could be placed here
	machines int
	// abundant is set if the bucket has enough machines whatever the others take. Otherwise it is scarce.
	abundant bool
	blocks   []int32
	cells    []int32
}

func presolve(p *Problem, budget *Budget) *presolved {
	s := &presolved{Problem: p, bucketOf: map[Bucket]*bucket{}}
	for _, c := range p.Classes {
		for _, site := range c.Sites {
			bkt := s.bucketOf[Bucket{c.Need, site}]
			if bkt == nil {
				bkt = &bucket{Bucket: Bucket{c.Need, site}, index: len(s.buckets), machines: NoMax, abundant: true}
				s.bucketOf[bkt.Bucket] = bkt
				s.buckets = append(s.buckets, bkt)
			}
			bkt.demand += c.Size
			bkt.cells = append(bkt.cells, int32(len(s.cellBuckets)))
			s.cellBuckets = append(s.cellBuckets, bkt)
		}
	}
	budget.used += 20 * int64(len(s.cellBuckets))
	if p.Needs == nil {
		return s
	}
	if p.Packing != nil {
		s.packer = newPacker(s, budget)
		return s
	}
	var scarce []*bucket
	for site, buckets := range bySite(s.buckets, len(p.Machines.InSite)) {
		buckets = slices.DeleteFunc(buckets, func(bkt *bucket) bool { return bkt.Need == NoMachine })
		competing := 0
		for _, bkt := range buckets {
			bkt.machines = p.Machines.Count(p.Needs[bkt.Need], site)
			competing += bkt.demand
		}
		// A bucket with a machine for every competing host can be served last, so its own hosts no longer compete.
		slices.SortStableFunc(buckets, func(a, b *bucket) int { return b.machines - a.machines })
		for _, bkt := range buckets {
			bkt.abundant = bkt.machines >= competing
			if bkt.abundant {
				competing -= bkt.demand
			} else {
				scarce = append(scarce, bkt)
			}
		}
	}
	s.partitionMachines(scarce)
	return s
}

// partitionMachines divides the machines into blocks by partition refinement, with each scarce bucket as a
// splitter.
func (s *presolved) partitionMachines(scarce []*bucket) {
	if len(scarce) == 0 {
		return
	}
	type part struct {
		size     int32
		splitBy  int32 // the last bucket that split it, counted from 1
		splitTo  int32 // the part that its machines in that bucket moved to
		block    int32
		listedBy int32 // the last bucket that listed its block, counted from 1
	}
	parts := []part{{size: -1}} // the first holds the machines that fit no bucket seen so far
	partOf := make([]int32, len(s.Machines.Site))
	for i, bkt := range scarce {
		for machine := range s.machinesOf(bkt.Bucket) {
			old := partOf[machine]
			if parts[old].splitBy != int32(i+1) {
				parts[old].splitBy = int32(i + 1)
				parts[old].splitTo = int32(len(parts))
				parts = append(parts, part{})
			}
			partOf[machine] = parts[old].splitTo
			parts[old].size--
			parts[partOf[machine]].size++
		}
	}
	for i := range parts {
		if parts[i].size > 0 {
			parts[i].block = int32(len(s.blocks))
			s.blocks = append(s.blocks, parts[i].size)
		}
	}
	for i, bkt := range scarce {
		for machine := range s.machinesOf(bkt.Bucket) {
			if p := &parts[partOf[machine]]; p.listedBy != int32(i+1) {
				p.listedBy = int32(i + 1)
				bkt.blocks = append(bkt.blocks, p.block)
			}
		}
	}
}

func (s *presolved) machinesOf(bkt Bucket) iter.Seq[int] {
	return s.Machines.All(s.Needs[bkt.Need], bkt.Site)
}

// capacity is how many machines fit any of the buckets, or NoMax if one is abundant.
func (s *presolved) capacity(buckets []*bucket) int {
	var seen bitset.BitSet
	total := 0
	for _, bkt := range buckets {
		if bkt.abundant {
			return NoMax
		}
		for _, block := range bkt.blocks {
			if !seen.Test(uint(block)) {
				seen.Set(uint(block))
				total += int(s.blocks[block])
			}
		}
	}
	return total
}

func bySite(buckets []*bucket, sites int) [][]*bucket {
	sets := make([][]*bucket, sites)
	for _, bkt := range buckets {
		sets[bkt.Site] = append(sets[bkt.Site], bkt)
	}
	return sets
}
