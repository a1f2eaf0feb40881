package search

import "math"

// lpRelaxation is the model without integrality: hosts may be split among sites. If it is infeasible, so is the
// model. This quickly settles counting arguments over overlapping rules, which take clause learning exponential time.
//
// It minimises the sum of the equations' squared residuals by projected coordinate descent. The residuals that remain
// are a candidate Farkas certificate of infeasibility, which is then checked in integers.
//
// Every product below is converted to float64. That forbids the compiler to fuse it with an addition, as it would on
// some architectures, and so keeps the results the same on all.
type lpRelaxation struct {
	*branchAndBound
	columns []column // the model's variables, then slacks and the machines'
	// By equation: its total, the inverse of its largest factor, and its residual times that.
	totals            []int64
	scales, residuals []float64
	// precision is what the largest residual is scaled to in a certificate, so that no sum overflows.
	precision float64
	weights   []int64
}

type column struct {
	lo, hi       int64
	value        float64
	coefficients []coefficient
	// stepSize is the over-relaxation factor divided by the sum of its squared scaled factors.
	stepSize float64
}

type coefficient struct {
	equation int32
	factor   int64
	scaled   float64
}

func newLPRelaxation(bb *branchAndBound) *lpRelaxation {
	lp := &lpRelaxation{branchAndBound: bb, columns: make([]column, len(bb.vars))}
	for id, v := range bb.vars {
		lp.columns[id] = column{lo: int64(v.lo), hi: int64(v.hi)}
	}
	for _, e := range bb.equations {
		lp.addRow(e)
	}
	if bb.packs {
		for _, e := range bb.resourceRows() {
			lp.addRow(e)
		}
	}
	if !bb.elastic {
		lp.addMachines()
	}
	// Over-relaxation converges faster.
	const omega = 1.5
	magnitude := 1.0
	for i := range lp.columns {
		c := &lp.columns[i]
		squares := 0.0
		for _, coef := range c.coefficients {
			squares += float64(coef.scaled * coef.scaled)
			magnitude += math.Abs(float64(coef.scaled * float64(c.hi)))
		}
		if squares > 0 {
			c.stepSize = omega / squares
		}
	}
	for _, residual := range lp.residuals {
		magnitude += math.Abs(residual)
	}
	lp.precision = (1 << 60) / magnitude
	lp.weights = make([]int64, len(lp.totals))
	return lp
}

func (lp *lpRelaxation) addColumn(hi int) int32 {
	lp.columns = append(lp.columns, column{hi: int64(hi)})
	return int32(len(lp.columns) - 1)
}

// addRow adds an equation, with a slack column if it allows a range.
func (lp *lpRelaxation) addRow(e equation) {
	largest := 1
	for _, t := range e.terms {
		largest = max(largest, t.factor, -t.factor)
	}
	id, scale := int32(len(lp.totals)), 1/float64(largest)
	lp.totals = append(lp.totals, int64(e.hi))
	lp.scales = append(lp.scales, scale)
	lp.residuals = append(lp.residuals, float64(-e.hi)*scale)
	lp.budget.used += 6 * int64(len(e.terms))
	for _, t := range e.terms {
		c := &lp.columns[t.variable]
		c.coefficients = append(c.coefficients, coefficient{id, int64(t.factor), float64(t.factor) * scale})
	}
	if e.lo < e.hi {
		slack := lp.addColumn(e.hi - e.lo)
		lp.columns[slack].coefficients = []coefficient{{id, 1, scale}}
	}
}

// addMachines divides each scarce bucket's hosts among its blocks, and lets no block give more machines than it has.
func (lp *lpRelaxation) addMachines() {
	taken := make([][]term, len(lp.blocks))
	for _, bkt := range lp.buckets {
		if bkt.abundant {
			continue
		}
		var row equation
		for _, cell := range bkt.cells {
			row.terms = append(row.terms, term{cell, 1})
		}
		for _, block := range bkt.blocks {
			share := lp.addColumn(int(lp.blocks[block]))
			row.terms = append(row.terms, term{share, -1})
			taken[block] = append(taken[block], term{share, 1})
		}
		lp.addRow(row)
	}
	for block, shares := range taken {
		lp.addRow(equation{terms: shares, hi: int(lp.blocks[block])})
	}
}

// lpResult is what solve has found out.
type lpResult int

const (
	lpUnfinished lpResult = iota
	lpFeasible            // or nearly so
	lpInfeasible
)

// solve goes on from where it last stopped, for some steps.
func (lp *lpRelaxation) solve(steps int64) lpResult {
	const sweepsPerTest, tolerance = 8, 1e-4
	for end := lp.budget.used + steps; lp.budget.used < end && !lp.budget.Exhausted(); {
		for range sweepsPerTest {
			lp.sweep()
		}
		worst := 0.0
		for _, e := range lp.residuals {
			worst = max(worst, math.Abs(e))
		}
		if worst < tolerance {
			return lpFeasible
		}
		if lp.isFarkasCertificate(worst) {
			return lpInfeasible
		}
	}
	return lpUnfinished
}

// sweep makes one pass of coordinate descent over the columns.
func (lp *lpRelaxation) sweep() {
	for i := range lp.columns {
		c := &lp.columns[i]
		lp.budget.used += 2 + int64(len(c.coefficients))
		lo, hi := float64(c.lo), float64(c.hi)
		if lo == hi && c.value == lo {
			continue
		}
		gradient := 0.0
		for _, coef := range c.coefficients {
			gradient += float64(coef.scaled * lp.residuals[coef.equation])
		}
		value := c.value - float64(gradient*c.stepSize)
		if value < lo {
			value = lo
		} else if value > hi {
			value = hi
		}
		if value == c.value {
			continue
		}
		for _, coef := range c.coefficients {
			lp.residuals[coef.equation] += float64(coef.scaled * (value - c.value))
		}
		c.value = value
	}
}

// isFarkasCertificate adds up the equations, each weighted by its residual, and reports whether no values within
// the bounds satisfy the sum.
func (lp *lpRelaxation) isFarkasCertificate(worst float64) bool {
	var least int64
	for i, total := range lp.totals {
		lp.weights[i] = int64(lp.residuals[i] / worst * lp.scales[i] * lp.precision)
		least -= lp.weights[i] * total
	}
	for i := range lp.columns {
		c := &lp.columns[i]
		lp.budget.used += 2 + int64(len(c.coefficients))
		var factor int64
		for _, coef := range c.coefficients {
			factor += coef.factor * lp.weights[coef.equation]
		}
		least += min(factor*c.lo, factor*c.hi)
	}
	return least > 0
}
