package search

import (
	"cmp"
	"slices"
)

// greedyPacking is a heuristic packing of all sites at once, and the hosts that did not fit.
type greedyPacking struct {
	*bins
	x       assignment
	missing map[Bucket]int
	short   []bool // by site
	// spansSites is set if a host that did not fit had a choice of sites.
	spansSites bool
}

// packGreedily packs by best-fit decreasing. Classes under a rule go first and keep their sites in x; the others
// are spread over their sites.
func (m *intModel) packGreedily(x assignment) *greedyPacking {
	hasRule := make([]bool, len(m.Classes))
	order := make([]int, len(m.Classes))
	for _, g := range m.groups {
		for _, member := range g.members {
			hasRule[member.Class] = true
		}
	}
	for class := range order {
		order[class] = class
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(m.packer.largestFirst(m.Classes[a].Need, m.Classes[b].Need), len(m.cells[a])-len(m.cells[b]))
	})
	g := &greedyPacking{bins: m.packer.newBins(), x: slices.Clone(x), missing: map[Bucket]int{}, short: make([]bool, len(m.packer.sites))}
	for _, class := range order {
		if hasRule[class] {
			for i := range m.cells[class] {
				g.distribute(m, m.Classes[class].Need, m.cells[class][i:i+1])
			}
		}
	}
	for _, class := range order {
		if !hasRule[class] {
			g.distribute(m, m.Classes[class].Need, m.cells[class])
		}
	}
	return g
}

// distribute packs the hosts of some cells one at a time, each in the emptiest of those cells whose site has room.
func (g *greedyPacking) distribute(m *intModel, need int, cells []int32) {
	hosts := int32(0)
	for _, cell := range cells {
		hosts += g.x[cell]
		g.x[cell] = 0
	}
	bucketOf := func(cell int32) *bucket { return m.bucketOf[Bucket{need, m.vars[cell].site}] }
	for withRoom := slices.Clone(cells); hosts > 0 && len(withRoom) > 0; {
		slices.SortStableFunc(withRoom, func(a, b int32) int {
			return cmp.Or(int(g.x[a]-g.x[b]), len(g.taken[bucketOf(a).Bucket])-len(g.taken[bucketOf(b).Bucket]))
		})
		if g.putOne(bestFit, bucketOf(withRoom[0])) {
			g.x[withRoom[0]]++
			hosts--
		} else {
			withRoom = withRoom[1:]
		}
	}
	if hosts > 0 {
		g.x[cells[0]] += hosts
		g.missing[bucketOf(cells[0]).Bucket] += int(hosts)
		for _, cell := range cells {
			g.short[m.vars[cell].site] = true
			g.spansSites = g.spansSites || len(cells) > 1
		}
	}
}

// tryGreedy records the greedy packing as a solution, if every host fits and the rules hold.
func (bb *branchAndBound) tryGreedy() {
	g := bb.packGreedily(bb.nets[0].assignment())
	if len(g.missing) > 0 {
		return
	}
	hosts := bb.packer.hostsPerBucket(func(class, i int) int32 { return g.x[bb.cells[class][i]] })
	for site := range bb.packer.sites {
		bb.packer.cache[bb.packer.key(site, hosts)] = g.taken
	}
	if bb.isSolution(g.x) {
		bb.recordSolution(g.x, 0)
	}
}

// shortages describes the hosts that did not fit.
func (g *greedyPacking) shortages() []Shortage {
	var shortages []Shortage
	for site, buckets := range g.sites {
		if !g.short[site] {
			continue
		}
		// If hosts had a choice of sites, all the short sites form one shortage.
		if !g.spansSites || len(shortages) == 0 {
			shortages = append(shortages, Shortage{})
		}
		s := &shortages[len(shortages)-1]
		for _, bkt := range buckets {
			s.Buckets = append(s.Buckets, bkt.Bucket)
			s.Machines += len(g.taken[bkt.Bucket])
			if g.missing[bkt.Bucket] > 0 {
				s.Missing = append(s.Missing, Deficit{bkt.Bucket, g.missing[bkt.Bucket]})
			}
		}
	}
	return shortages
}
