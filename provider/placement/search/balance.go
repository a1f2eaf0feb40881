package search

import "math"

// leastImbalance returns the least cost at which a group's units can be shared among its domains, within the current
// bounds and ignoring all other constraints. If box is not nil, it appends the bounds that admit exactly the
// optimal shares.
//
// This is separable convex resource allocation, solved by water-filling. Each further step in a domain costs more
// than the last, so an optimum takes every step below some marginal cost, and some of those at it. Binary search
// finds that cost.
func (m *intModel) leastImbalance(g *group, box *[]bounds) int64 {
	left, step := int64(g.total), int64(1)
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	var cost int64
	// marginalCost is the cost per unit of the step up from a value.
	marginalCost := func(v *variable, value int32) int64 { return v.quad*int64(2*value+v.step) + v.lin }
	for _, id := range g.counts {
		v := &m.vars[id]
		left -= int64(v.lo)
		if v.lo < v.hi {
			step = int64(v.step)
			low = min(low, marginalCost(v, v.lo))
			high = max(high, marginalCost(v, v.hi-v.step))
		}
	}
	// valueAt is a variable's value after every step whose marginal cost is at most limit.
	valueAt := func(v *variable, limit int64) int32 {
		if v.lo == v.hi || limit < marginalCost(v, v.lo) {
			return v.lo
		}
		steps := (limit-marginalCost(v, v.lo))/(2*v.quad*step) + 1
		return int32(min(int64(v.hi), int64(v.lo)+steps*step))
	}
	for low < high {
		m.budget.used += 2 * int64(len(g.counts))
		middle := low + (high-low)/2
		taken := int64(0)
		for _, id := range g.counts {
			taken += int64(valueAt(&m.vars[id], middle) - m.vars[id].lo)
		}
		if taken >= left {
			high = middle
		} else {
			low = middle + 1
		}
	}
	for _, id := range g.counts {
		v := &m.vars[id]
		least := valueAt(v, low-1)
		cost += v.cost(least)
		left -= int64(least - v.lo)
		if box != nil {
			*box = append(*box, bounds{id, least, valueAt(v, low)})
		}
	}
	return cost + left*low
}

// lastResortCells lists the default zone's cells for the classes that avoid it.
func (m *intModel) lastResortCells() []int32 {
	var cells []int32
	for class, c := range m.Classes {
		for i, site := range c.Sites {
			if c.AvoidsDefaultZone && m.Machines.InDefaultZone[site] {
				cells = append(cells, m.cells[class][i])
			}
		}
	}
	return cells
}

// requireIdealBalance narrows the model to the solutions in which the default zone has as few hosts as its bounds
// allow, and every group has its least imbalance. It returns false if propagation shows that there are none.
func (m *intModel) requireIdealBalance() bool {
	for _, cell := range m.lastResortCells() {
		if least := int(m.vars[cell].lo); !m.narrow(cell, least, least) {
			return false
		}
	}
	if !m.propagate() {
		return false
	}
	var box []bounds
	for _, g := range m.groups {
		if g.balance {
			m.leastImbalance(g, &box)
		}
	}
	return m.narrowAll(box)
}

// preserveBalance narrows the model to solutions that are just as balanced as x.
func (m *intModel) preserveBalance(x assignment) {
	var keep []bounds
	for _, cell := range m.lastResortCells() {
		keep = append(keep, bounds{cell, x[cell], x[cell]})
	}
	m.narrowAll(keep)
	keep = keep[:0]
	for _, g := range m.groups {
		if !g.balance {
			continue
		}
		first := len(keep)
		if m.leastImbalance(g, &keep) < m.groupCost(g, x) {
			for i, id := range g.counts {
				keep[first+i] = bounds{id, x[id], x[id]}
			}
		}
	}
	m.narrowAll(keep)
}

func (m *intModel) groupCost(g *group, x assignment) int64 {
	var cost int64
	for _, id := range g.counts {
		cost += m.vars[id].cost(x[id])
	}
	return cost
}

func (m *intModel) narrowAll(list []bounds) bool {
	for _, b := range list {
		if !m.narrow(b.variable, int(b.lo), int(b.hi)) {
			return false
		}
	}
	return m.propagate()
}
