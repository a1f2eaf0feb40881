package binpack

import (
	"math/rand/v2"
	"slices"
)

// maxRows bounds the items and kinds of a linear program, whose inverse is dense.
const maxRows = 1000

// dualScale turns dual values into the integers in which patterns are priced and proofs are checked.
const dualScale = 1 << 30

// patternLP is the Gilmore-Gomory relaxation, in which bins may take fractions of patterns. It has a row for each
// item and then one for each kind, and minimises the volume that is left out. Columns are generated as needed.
type patternLP struct {
	*solver
	*simplex
	pricer *pricer
	slacks []*column
	pool   []*column // every pattern generated
	active []*column // the slacks, and the patterns that the state allows
	// noise loosens each row a little, against degenerate pivots.
	noise      []float64
	random     *rand.PCG
	diveFailed bool
}

// prepare builds the linear program when it is first needed. It returns false if that would be too large.
func (lp *patternLP) prepare() bool {
	if lp.simplex != nil || len(lp.sizes)+len(lp.rooms) > maxRows {
		return lp.simplex != nil
	}
	lp.pricer = newPricer(lp.solver)
	lp.random = rand.NewPCG(1, 1)
	lp.noise = make([]float64, len(lp.sizes)+len(lp.rooms))
	for row := range lp.noise {
		lp.slacks = append(lp.slacks, &column{entries: []entry{{row, 1}}})
	}
	for item, volume := range lp.volume {
		lp.slacks[item].cost = max(float64(volume)/fullVolume, 1e-3)
		lp.slacks = append(lp.slacks, &column{entries: []entry{{item, -1}}})
	}
	lp.reset()
	return true
}

// reset returns to the first basis, which also discards the rounding errors, and draws new noise.
func (lp *patternLP) reset() {
	lp.simplex = newSimplex(slices.Clone(lp.slacks[:len(lp.noise)]))
	for row := range lp.noise {
		lp.noise[row] = float64(1000+lp.random.Uint64()%1000) / 1e9
	}
}

// solve reports whether the relaxation of the current state has a solution, as Packed, or provably has none.
func (lp *patternLP) solve() Verdict {
	rhs := make([]float64, 0, len(lp.noise))
	for item, n := range lp.demand {
		rhs = append(rhs, float64(n)-lp.noise[item])
	}
	for _, n := range lp.supply {
		rhs = append(rhs, float64(n)+lp.noise[len(rhs)])
	}
	isValid := func(c *column) bool { return c.pattern == nil || lp.repeats(c.pattern) > 0 }
	lp.restart(rhs, isValid)
	lp.active = slices.DeleteFunc(append(append(lp.active[:0], lp.slacks...), lp.pool...), func(c *column) bool { return !isValid(c) })
	lp.spend(len(rhs)*len(rhs)/2 + 2*len(lp.pool))
	for lp.optimise() {
		if lp.objective() < tolerance {
			return Packed
		}
		known := len(lp.pool)
		if lp.generate() {
			return Infeasible
		}
		if len(lp.pool) == known {
			break
		}
	}
	return Inconclusive
}

// optimise pivots until no active column helps, and reports whether it got that far.
func (lp *patternLP) optimise() bool {
	for !lp.stopped() {
		if lp.objective() < tolerance {
			return true
		}
		var entering *column
		least := -tolerance
		for _, c := range lp.active {
			if cost := lp.reducedCost(c); cost < least {
				entering, least = c, cost
			}
		}
		lp.spend(3 * len(lp.active) / 2)
		if entering == nil {
			return true
		}
		steps, ok := lp.pivot(entering)
		lp.spend(steps)
		if !ok {
			break
		}
	}
	return false
}

// generate adds the patterns that the duals favour. It reports whether the duals are a Farkas certificate: values
// for the items by which they are worth more than all the bins can hold.
func (lp *patternLP) generate() (refuted bool) {
	toInteger := func(dual float64) int64 { return int64(min(max(dual, 0), 16) * dualScale) }
	values := make([]int64, len(lp.sizes))
	var excess int64
	for item := range values {
		values[item] = toInteger(lp.duals[item])
		excess += values[item] * int64(lp.demand[item])
	}
	lp.pricer.setValues(values)
	for kind, n := range lp.supply {
		if n == 0 {
			continue
		}
		row := len(values) + kind
		const margin = 64 // well above the rounding errors, so that no pattern is generated twice
		most := lp.pricer.price(kind, toInteger(-lp.duals[row])+margin, func(items []copies) {
			c := &column{entries: []entry{{row, 1}}, pattern: &pattern{kind, slices.Clone(items)}}
			for _, it := range items {
				c.entries = append(c.entries, entry{it.item, float64(it.count)})
			}
			lp.spend(60)
			if lp.reducedCost(c) < -tolerance {
				lp.pool = append(lp.pool, c)
				lp.active = append(lp.active, c)
			}
		})
		excess -= most * int64(n)
	}
	return excess > 0
}
