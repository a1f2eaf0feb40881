package search

import "math"

// levelest finds the cheapest way to share a group's units among its zones,
// within the present bounds and ignoring all else. It returns that cost and, if
// box is not nil, appends the bounds that hold just the ways that cost no more.
//
// Each further step in a zone costs more than the last, so the best ways take
// every step below some price, and some of those at that price.
func (m *model) levelest(g *group, box *[]bounds) int64 {
	left, step := int64(g.total), int64(1)
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	var cost int64
	// price is the cost per unit of the step up from a value.
	price := func(v *variable, value int32) int64 { return v.quad*int64(2*value+v.step) + v.lin }
	for _, id := range g.counts {
		v := &m.vars[id]
		left -= int64(v.lo)
		if v.lo < v.hi {
			step, low, high = int64(v.step), min(low, price(v, v.lo)), max(high, price(v, v.hi-v.step))
		}
	}
	// upTo is a variable's value after all steps of at most a price.
	upTo := func(v *variable, most int64) int32 {
		if v.lo == v.hi || most < price(v, v.lo) {
			return v.lo
		}
		steps := (most-price(v, v.lo))/(2*v.quad*step) + 1
		return int32(min(int64(v.hi), int64(v.lo)+steps*step))
	}
	for low < high {
		m.meter.used += 2 * int64(len(g.counts))
		middle, taken := low+(high-low)/2, int64(0)
		for _, id := range g.counts {
			taken += int64(upTo(&m.vars[id], middle) - m.vars[id].lo)
		}
		if taken >= left {
			high = middle
		} else {
			low = middle + 1
		}
	}
	for _, id := range g.counts {
		v := &m.vars[id]
		least := upTo(v, low-1)
		cost += v.cost(least)
		left -= int64(least - v.lo)
		if box != nil {
			*box = append(*box, bounds{id, least, upTo(v, low)})
		}
	}
	return cost + left*low
}

// strayCells lists the cells that are a last resort.
func (m *model) strayCells() []int32 {
	var cells []int32
	for class, c := range m.Classes {
		for i, zone := range c.Zones {
			if c.Reluctant && zone == m.Machines.Stray {
				cells = append(cells, m.cells[class][i])
			}
		}
	}
	return cells
}

// demandLevel narrows the model to the solutions in which no host strays that
// need not, and every group is as level as it could be alone. It reports whether any may be left.
func (m *model) demandLevel() bool {
	for _, cell := range m.strayCells() {
		if least := int(m.vars[cell].lo); !m.narrow(cell, least, least) {
			return false
		}
	}
	if !m.propagate() {
		return false
	}
	var box []bounds
	for _, g := range m.groups {
		if g.level {
			m.levelest(g, &box)
		}
	}
	return m.narrowAll(box)
}

// keepLevel narrows the model to solutions that are just as level as x.
func (m *model) keepLevel(x values) {
	var keep []bounds
	for _, cell := range m.strayCells() {
		keep = append(keep, bounds{cell, x[cell], x[cell]})
	}
	m.narrowAll(keep)
	keep = keep[:0]
	for _, g := range m.groups {
		if !g.level {
			continue
		}
		first := len(keep)
		if m.levelest(g, &keep) < m.groupCost(g, x) {
			for i, id := range g.counts {
				keep[first+i] = bounds{id, x[id], x[id]}
			}
		}
	}
	m.narrowAll(keep)
}

func (m *model) groupCost(g *group, x values) int64 {
	var cost int64
	for _, id := range g.counts {
		cost += m.vars[id].cost(x[id])
	}
	return cost
}

func (m *model) narrowAll(list []bounds) bool {
	for _, b := range list {
		if !m.narrow(b.variable, int(b.lo), int(b.hi)) {
			return false
		}
	}
	return m.propagate()
}
