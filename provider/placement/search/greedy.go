package search

import (
	"cmp"
	"slices"
)

// greedy is a quick packing of all zones at once, and the hosts that it left over.
type greedy struct {
	*bins
	x       values
	missing map[Spot]int
	short   []bool // by zone
	// roamed is set if a host that was left over had a choice of zones.
	roamed bool
}

// packGreedily puts the largest hosts first, each where it fits most tightly.
// Classes under a rule keep their zones in x; the others take theirs in turn.
func (m *model) packGreedily(x values) *greedy {
	ruled, order := make([]bool, len(m.Classes)), make([]int, len(m.Classes))
	for _, g := range m.groups {
		for _, member := range g.members {
			ruled[member.Class] = true
		}
	}
	for class := range order {
		order[class] = class
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(m.packer.largestFirst(m.Classes[a].Need, m.Classes[b].Need), len(m.cells[a])-len(m.cells[b]))
	})
	g := &greedy{bins: m.packer.newBins(), x: slices.Clone(x), missing: map[Spot]int{}, short: make([]bool, len(m.packer.zones))}
	for _, pass := range []bool{true, false} {
		for _, class := range order {
			switch cells := m.cells[class]; {
			case ruled[class] != pass:
			case pass:
				for i := range cells {
					g.share(m, m.Classes[class].Need, cells[i:i+1])
				}
			default:
				g.share(m, m.Classes[class].Need, cells)
			}
		}
	}
	return g
}

// share deals the hosts of some cells out among them again.
func (g *greedy) share(m *model, need int, cells []int32) {
	hosts := int32(0)
	for _, cell := range cells {
		hosts, g.x[cell] = hosts+g.x[cell], 0
	}
	spotOf := func(cell int32) *spot { return m.spots[Spot{need, m.vars[cell].zone}] }
	for open := slices.Clone(cells); hosts > 0 && len(open) > 0; {
		slices.SortStableFunc(open, func(a, b int32) int {
			return cmp.Or(int(g.x[a]-g.x[b]), len(g.taken[spotOf(a).Spot])-len(g.taken[spotOf(b).Spot]))
		})
		if g.putOne(tightest, spotOf(open[0])) {
			g.x[open[0]]++
			hosts--
		} else {
			open = open[1:]
		}
	}
	if hosts > 0 {
		g.x[cells[0]] += hosts
		g.missing[spotOf(cells[0]).Spot] += int(hosts)
		for _, cell := range cells {
			g.short[m.vars[cell].zone], g.roamed = true, g.roamed || len(cells) > 1
		}
	}
}

// tryGreedy offers the tree a greedy packing, if that leaves nothing over.
func (t *tree) tryGreedy() {
	g := t.packGreedily(t.nets[0].read())
	if len(g.missing) > 0 {
		return
	}
	hosts := t.packer.hostsAt(func(class, i int) int32 { return g.x[t.cells[class][i]] })
	for zone := range t.packer.zones {
		t.packer.known[t.packer.key(zone, hosts)] = g.taken
	}
	if t.valid(g.x) {
		t.offer(g.x, 0)
	}
}

func (g *greedy) shortages() []Shortage {
	var shortages []Shortage
	for zone, spots := range g.zones {
		if !g.short[zone] {
			continue
		}
		// Hosts that could be in any of several zones make those one shortage.
		if !g.roamed || len(shortages) == 0 {
			shortages = append(shortages, Shortage{})
		}
		s := &shortages[len(shortages)-1]
		for _, at := range spots {
			if s.Spots, s.Machines = append(s.Spots, at.Spot), s.Machines+len(g.taken[at.Spot]); g.missing[at.Spot] > 0 {
				s.Missing = append(s.Missing, Loan{at.Spot, g.missing[at.Spot]})
			}
		}
	}
	return shortages
}
