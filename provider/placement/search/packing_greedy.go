package search

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
)

// greedyPacking is a heuristic packing of all sites at once, and the hosts that did not fit.
type greedyPacking struct {
	*packer
	x       assignment
	left    []binpack.Vector // by bin
	taken   map[Bucket][]int
	missing map[Bucket]int
	short   []bool // by site
	// spansSites is set if a host that did not fit had a choice of sites.
	spansSites bool
}

// packGreedily packs by best-fit decreasing. Classes under a rule go first and keep their sites in x; the others
// are spread over their sites.
func (m *intModel) packGreedily(x assignment) *greedyPacking {
	hasRule := make([]bool, len(m.Classes))
	for _, g := range m.groups {
		for _, member := range g.members {
			hasRule[member.Class] = true
		}
	}
	order := m.packer.classesBySize()
	g := &greedyPacking{
		packer: m.packer, x: slices.Clone(x), left: slices.Clone(m.packer.rooms),
		taken: map[Bucket][]int{}, missing: map[Bucket]int{}, short: make([]bool, len(m.packer.sites)),
	}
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
	bucketOf := func(cell int32) Bucket { return Bucket{need, m.vars[cell].site} }
	// A bin that was the best fit stays so until it is full.
	type openSite struct {
		cell      int32
		taken     int
		bin, fits int
	}
	open := make([]openSite, len(cells))
	for i, cell := range cells {
		open[i] = openSite{cell: cell, taken: len(g.taken[bucketOf(cell)])}
	}
	for hosts > 0 && len(open) > 0 {
		at := 0
		for i, other := range open {
			if cmp.Or(int(g.x[other.cell]-g.x[open[at].cell]), other.taken-open[at].taken) < 0 {
				at = i
			}
		}
		g.budget.Spend(4 + len(open))
		site := &open[at]
		bkt := bucketOf(site.cell)
		if site.fits == 0 {
			site.bin, site.fits = g.bestFit(m.bucketOf[bkt])
		}
		if site.fits == 0 {
			open = slices.Delete(open, at, at+1)
			continue
		}
		g.left[site.bin].Add(g.size(need), -1)
		g.taken[bkt] = append(g.taken[bkt], g.machines[site.bin])
		g.x[site.cell]++
		site.taken++
		site.fits--
		hosts--
	}
	if hosts > 0 {
		g.x[cells[0]] += hosts
		g.missing[bucketOf(cells[0])] += int(hosts)
		for _, cell := range cells {
			g.short[m.vars[cell].site] = true
			g.spansSites = g.spansSites || len(cells) > 1
		}
	}
}

// bestFit returns the bin that has room for the fewest of a bucket's hosts, and how many. That is 0 if all are full.
func (g *greedyPacking) bestFit(bkt *bucket) (best, fewest int) {
	for _, bin := range g.bins[bkt.index] {
		bin += g.firstBin[bkt.Site]
		if fits := g.left[bin].FitCount(g.size(bkt.Need)); fits > 0 && (fewest == 0 || fits < fewest) {
			best, fewest = bin, fits
		}
	}
	g.budget.Spend(4 * len(g.bins[bkt.index]))
	return best, fewest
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
