package search

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
)

// Load is an amount of each resource: cores, memory, and disk in each of some pools.
type Load binpack.Vector

// Packing makes machines hold as many hosts as they have room for, instead of one each.
type Packing struct {
	Room  map[int]Load // by machine
	Loads []Load       // by need
}

func (l *Load) add(load Load, times int) { (*binpack.Vector)(l).Add((*binpack.Vector)(&load), times) }

// packer decides whether hosts fit on the machines together. The flow checks only that each need fits on its own.
// Each machine with room is a bin, and the bins are numbered site by site.
type packer struct {
	*presolved
	budget *Budget
	// sites holds each site's buckets, the largest load first.
	sites    [][]*bucket
	machines []int            // by bin
	rooms    []binpack.Vector // by bin
	firstBin []int            // by site, with one more entry for the end
	bins     [][]int          // by bucket, counted from its site's first
	// cache holds the packing of each site and host counts tried so far, or nil where there is none.
	cache map[string]map[Bucket][]int
	// stepLimit is how many steps one exact packing may take before it is abandoned as inconclusive.
	stepLimit int64
	// ignoringRules is the verdict on all the hosts, each in any of its sites.
	ignoringRules binpack.Verdict
}

func newPacker(s *presolved, budget *Budget) *packer {
	sites := len(s.Machines.InSite)
	p := &packer{presolved: s, budget: budget, sites: bySite(s.buckets, sites), firstBin: make([]int, sites+1), cache: map[string]map[Bucket][]int{}}
	p.machines = slices.SortedFunc(maps.Keys(s.Packing.Room), func(a, b int) int {
		return cmp.Or(cmp.Compare(s.Machines.Site[a], s.Machines.Site[b]), a-b)
	})
	for _, machine := range p.machines {
		p.rooms = append(p.rooms, binpack.Vector(s.Packing.Room[machine]))
		p.firstBin[s.Machines.Site[machine]+1]++
	}
	for site := range sites {
		p.firstBin[site+1] += p.firstBin[site]
	}
	p.bins = make([][]int, len(s.buckets))
	for _, bkt := range s.buckets {
		bkt.machines = 0
		first := p.firstBin[bkt.Site]
		for bin := first; bin < p.firstBin[bkt.Site+1]; bin++ {
			if s.Needs[bkt.Need].Test(uint(p.machines[bin])) {
				p.bins[bkt.index] = append(p.bins[bkt.index], bin-first)
				bkt.machines += min(bkt.demand-bkt.machines, p.rooms[bin].FitCount(p.size(bkt.Need)))
			}
		}
		bkt.abundant = bkt.machines == bkt.demand
		if !bkt.abundant {
			bkt.blocks = []int32{int32(len(s.blocks))}
			s.blocks = append(s.blocks, int32(bkt.machines))
		}
	}
	for _, buckets := range p.sites {
		slices.SortStableFunc(buckets, func(a, b *bucket) int { return p.largestFirst(a.Need, b.Need) })
	}
	return p
}

func (p *packer) size(need int) *binpack.Vector { return (*binpack.Vector)(&p.Packing.Loads[need]) }

func (p *packer) largestFirst(a, b int) int {
	x, y := p.size(a), p.size(b)
	return cmp.Or(cmp.Compare(y[1], x[1]), cmp.Compare(y[0], x[0]), slices.Compare(y[2:], x[2:]))
}

// classesBySize lists the classes, the largest load first, and then those with the fewest sites.
func (p *packer) classesBySize() []int {
	order := make([]int, len(p.Classes))
	for class := range order {
		order[class] = class
	}
	slices.SortStableFunc(order, func(a, b int) int {
		x, y := &p.Classes[a], &p.Classes[b]
		return cmp.Or(p.largestFirst(x.Need, y.Need), len(x.Sites)-len(y.Sites))
	})
	return order
}

// hostsPerBucket counts the hosts in each bucket. count gives the hosts of a class in its ith site.
func (p *packer) hostsPerBucket(count func(class, i int) int32) []int {
	hosts := make([]int, len(p.buckets))
	for class, c := range p.Classes {
		for i, site := range c.Sites {
			hosts[p.bucketOf[Bucket{c.Need, site}].index] += int(count(class, i))
		}
		p.budget.used += 4 * int64(len(c.Sites))
	}
	return hosts
}

func (p *packer) key(site int, hosts []int) string {
	key := binary.AppendUvarint(nil, uint64(site))
	for _, bkt := range p.sites[site] {
		key = binary.AppendUvarint(key, uint64(hosts[bkt.index]))
	}
	return string(key)
}

// pack gives a machine to each host, or returns nil.
func (p *packer) pack(count func(class, i int) int32) map[Bucket][]int {
	hosts := p.hostsPerBucket(count)
	all := map[Bucket][]int{}
	for site, buckets := range p.sites {
		if !slices.ContainsFunc(buckets, func(bkt *bucket) bool { return hosts[bkt.index] > 0 }) {
			continue
		}
		key := p.key(site, hosts)
		packed, known := p.cache[key]
		if !known {
			var verdict binpack.Verdict
			packed, verdict = p.packSite(site, hosts)
			if verdict == binpack.Inconclusive {
				p.budget.inconclusive++
				return nil
			}
			p.cache[key] = packed
		}
		if packed == nil {
			return nil
		}
		for _, bkt := range buckets {
			if hosts[bkt.index] > 0 {
				all[bkt.Bucket] = packed[bkt.Bucket]
			}
		}
	}
	return all
}

func (p *packer) packSite(site int, hosts []int) (map[Bucket][]int, binpack.Verdict) {
	first := p.firstBin[site]
	problem := binpack.Problem{Rooms: p.rooms[first:p.firstBin[site+1]]}
	var buckets []Bucket // by item
	for _, bkt := range p.sites[site] {
		if count := hosts[bkt.index]; count > 0 {
			buckets = append(buckets, bkt.Bucket)
			problem.Items = append(problem.Items, binpack.Item{Size: *p.size(bkt.Need), Count: count, Bins: p.bins[bkt.index]})
		}
	}
	packing, verdict := p.solve(problem, p.stepLimit)
	if verdict != binpack.Packed {
		return nil, verdict
	}
	taken := make(map[Bucket][]int, len(buckets))
	for item, bins := range packing {
		for i, bin := range bins {
			bins[i] = p.machines[first+bin]
		}
		taken[buckets[item]] = bins
	}
	return taken, verdict
}

func (p *packer) solve(problem binpack.Problem, steps int64) (packing binpack.Packing, verdict binpack.Verdict) {
	p.budget.WithLimit(steps, func() { packing, verdict = binpack.Solve(problem, p.budget) })
	return packing, verdict
}
