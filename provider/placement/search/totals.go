package search

import (
	"maps"
	"slices"
)

// addLimitTotals adds the total of each resource that limits share out.
func (c *clauses) addLimitTotals() {
	rows := map[int][]equation{}
	for _, limit := range c.model.Limits {
		if limit.Resource != 0 {
			rows[limit.Resource] = append(rows[limit.Resource], c.model.rowOf(limit))
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(rows)) {
		c.addTotal(rows[resource])
	}
}

// addTotal takes rows that share out one resource, and says that their loads add up to what all their classes take.
// That forbids nothing new, but where little is to spare it shows at once that a site is being left too empty.
func (c *clauses) addTotal(rows []equation) {
	m := c.model
	factors := make([]int, m.cellCount)
	unit := 0
	for _, row := range rows {
		for _, t := range row.terms {
			factors[t.variable] = max(0, t.factor)
			unit = gcd(unit, factors[t.variable])
		}
	}
	var sum equation
	room := 0
	for class, cells := range m.cells {
		factor := 0
		for _, cell := range cells {
			factor = max(factor, factors[cell]/max(unit, 1))
		}
		sum.hi += factor * m.Classes[class].Size
		for _, cell := range cells {
			if factor > 0 && factors[cell] == 0 {
				sum.terms = append(sum.terms, term{cell, factor})
				room += factor * int(m.vars[cell].hi)
			}
		}
	}
	if sum.hi > NoMax || room > sum.hi/2 {
		return
	}
	for _, row := range rows {
		var taken equation
		limit := equation{lo: -NoMax, hi: row.hi / unit}
		most := limit.hi
		for _, t := range row.terms {
			if t.factor > 0 {
				taken.terms = append(taken.terms, term{t.variable, t.factor / unit})
			} else {
				limit.terms = append(limit.terms, term{t.variable, t.factor / unit})
				most -= t.factor / unit * int(m.vars[t.variable].hi)
			}
		}
		load := c.solver.AddVar(0, int32(min(most, sum.hi)), 0, false)
		taken.terms = append(taken.terms, term{load, -1})
		limit.terms = append(limit.terms, term{load, 1})
		sum.terms = append(sum.terms, term{load, 1})
		c.add(taken, limit)
	}
	sum.lo = sum.hi
	c.add(sum)
}
