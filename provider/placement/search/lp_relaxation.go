package search

// lpRelaxation is the model without integrality: hosts may be split among sites. If it is infeasible, so is the
// model. This quickly settles counting arguments over overlapping rules, which take branch and bound exponential
// time.
//
// It minimises the sum of the equations' squared residuals by projected coordinate descent, in fixed-point
// arithmetic. The residuals that remain are a candidate Farkas certificate of infeasibility, which is then checked
// exactly.
type lpRelaxation struct {
	*branchAndBound
	columns   []column // the model's variables, then the machines'
	totals    []int64  // by equation
	residuals []int64
}

// fixedOne is 1 in the fixed-point format of values and residuals.
const fixedOne = 1 << 30

type column struct {
	lo, hi       int64 // integers, not fixed-point
	value        int64
	coefficients []coefficient
	squaredNorm  int64 // the sum of its squared factors
}

type coefficient struct{ equation, factor int32 }

func newLPRelaxation(bb *branchAndBound) *lpRelaxation {
	lp := &lpRelaxation{branchAndBound: bb, columns: make([]column, len(bb.vars))}
	addEquation := func(total int) int32 {
		lp.totals = append(lp.totals, int64(total))
		return int32(len(lp.totals) - 1)
	}
	for _, e := range bb.equations {
		id := addEquation(e.total)
		for _, term := range e.terms {
			lp.columns[term.variable].coefficients = append(lp.columns[term.variable].coefficients, coefficient{id, int32(term.factor)})
		}
	}
	// A scarce bucket's hosts are divided among its blocks, and no block gives more machines than it has.
	firstBlock := int32(len(lp.totals))
	for _, size := range bb.blocks {
		lp.columns = append(lp.columns, column{hi: int64(size), coefficients: []coefficient{{addEquation(0), -1}}})
	}
	equationOf := map[Bucket]int32{}
	for _, bkt := range bb.buckets {
		if bkt.abundant {
			continue
		}
		equationOf[bkt.Bucket] = addEquation(0)
		for _, block := range bkt.blocks {
			lp.columns = append(lp.columns, column{
				hi:           int64(bb.blocks[block]),
				coefficients: []coefficient{{equationOf[bkt.Bucket], -1}, {firstBlock + block, 1}},
			})
		}
	}
	for class, c := range bb.Classes {
		for i, cell := range bb.cells[class] {
			if id, scarce := equationOf[Bucket{c.Need, c.Sites[i]}]; scarce && bb.nets[0].slackArcs == nil {
				lp.columns[cell].coefficients = append(lp.columns[cell].coefficients, coefficient{id, 1})
			}
		}
	}
	for _, total := range lp.totals {
		lp.residuals = append(lp.residuals, -total*fixedOne)
	}
	for i := range lp.columns {
		for _, coef := range lp.columns[i].coefficients {
			lp.columns[i].squaredNorm += int64(coef.factor) * int64(coef.factor)
		}
	}
	return lp
}

// proveInfeasible reports whether it could show, within the given steps, that the current bounds admit no
// solution. It is warm-started from the previous call.
func (lp *lpRelaxation) proveInfeasible(steps int64) bool {
	for id, v := range lp.vars {
		lp.columns[id].lo, lp.columns[id].hi = int64(v.lo), int64(v.hi)
	}
	for sweeps, end := 1, lp.budget.used+steps; lp.budget.used < end && !lp.budget.Exhausted(); sweeps++ {
		lp.sweep()
		if sweeps%8 != 0 {
			continue
		}
		var worst int64
		for _, e := range lp.residuals {
			worst = max(worst, e, -e)
		}
		// Residuals this small mean that the relaxation is feasible, or nearly so.
		if worst < fixedOne>>9 {
			return false
		}
		if lp.isFarkasCertificate(worst) {
			return true
		}
	}
	return false
}

// sweep makes one pass of coordinate descent over the columns.
func (lp *lpRelaxation) sweep() {
	for i := range lp.columns {
		c := &lp.columns[i]
		lp.budget.used += 2 + int64(len(c.coefficients))
		if c.lo == c.hi && c.value == c.lo*fixedOne {
			continue
		}
		var gradient int64
		for _, coef := range c.coefficients {
			gradient += int64(coef.factor) * lp.residuals[coef.equation]
		}
		// Over-relaxation (omega 1.9) converges several times faster.
		change := min(max(c.value-gradient*19/(10*c.squaredNorm), c.lo*fixedOne), c.hi*fixedOne) - c.value
		c.value += change
		for _, coef := range c.coefficients {
			lp.residuals[coef.equation] += int64(coef.factor) * change
		}
	}
}

// isFarkasCertificate adds up the equations, each weighted by its residual, and reports whether no values within
// the bounds satisfy the sum.
func (lp *lpRelaxation) isFarkasCertificate(worst int64) bool {
	scale := worst>>24 + 1 // keeps the sums far from overflow
	var least int64
	for i, total := range lp.totals {
		least -= lp.residuals[i] / scale * total
	}
	for i := range lp.columns {
		c := &lp.columns[i]
		lp.budget.used += 2 + int64(len(c.coefficients))
		var factor int64
		for _, coef := range c.coefficients {
			factor += int64(coef.factor) * (lp.residuals[coef.equation] / scale)
		}
		least += min(factor*c.lo, factor*c.hi)
	}
	return least > 0
}

// dive is branch and bound guided by the relaxation: it rounds up one cell at a time, and prunes each node that
// the relaxation proves infeasible. It reports whether it finished.
func (lp *lpRelaxation) dive(stepsPerNode int64) bool {
	if x := lp.nets[0].assignment(); lp.isSolution(x) {
		lp.recordSolution(x, 0)
		return true
	}
	if lp.proveInfeasible(stepsPerNode) {
		return true
	}
	id, split := lp.chooseRounding()
	if id < 0 {
		return lp.searchNode(1)
	}
	v := lp.vars[id]
	return lp.tryBranches([2]bounds{{id, split + 1, v.hi}, {id, v.lo, split}}, -1, 0, func() bool { return lp.dive(stepsPerNode) })
}

// chooseRounding picks the coupled cell with the largest fractional part, and returns it with its value rounded
// down. id is -1 if every cell is at its lower bound.
func (lp *lpRelaxation) chooseRounding() (id, split int32) {
	id = -1
	var most int64
	for _, class := range lp.coupled {
		for _, cell := range lp.cells[class] {
			c := &lp.columns[cell]
			if c.value <= c.lo*fixedOne {
				continue
			}
			below := (c.value - 1) / fixedOne
			// The offset of 1/64 wraps cells that are nearly integral round to the lowest priority.
			if fractional := (c.value-below*fixedOne+fixedOne/64)%fixedOne + 1; fractional > most {
				id = cell
				split = int32(below)
				most = fractional
			}
		}
	}
	return id, split
}
