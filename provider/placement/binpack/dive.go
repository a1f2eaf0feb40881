package binpack

import (
	"cmp"
	"slices"
)

// diveRepeatedly dives until the turn ends, each time from another vertex and with more thorough pricing.
func (lp *patternLP) diveRepeatedly() Verdict {
	for lp.prepare() {
		verdict := lp.dive()
		if verdict != Inconclusive || lp.stopped() {
			return verdict
		}
		lp.diveFailed = true
		lp.pricer.nodeLimit = min(4*lp.pricer.nodeLimit, 1<<28)
		lp.reset()
	}
	return Inconclusive
}

// branchAndPrice is bin completion with the relaxation as its bound. It waits until a dive has failed, which few do.
func (lp *patternLP) branchAndPrice() Verdict {
	if !lp.diveFailed {
		return Inconclusive
	}
	return lp.complete(lp)
}

// dive fills bins with the relaxation's patterns and solves again, until everything is packed. It takes back only a
// choice that is refuted at once, so Infeasible means that the state itself is refuted.
func (lp *patternLP) dive() Verdict {
	if verdict := lp.finish(); verdict != Inconclusive {
		return verdict
	}
	if verdict := lp.solve(); verdict != Packed {
		return verdict
	}
	keep := len(lp.filled)
	for _, choice := range lp.roundings() {
		for _, p := range choice {
			if lp.repeats(p) > 0 {
				lp.fill(p)
			}
		}
		verdict := lp.dive()
		if verdict == Packed {
			return Packed
		}
		lp.undo(keep)
		if verdict == Inconclusive {
			break
		}
	}
	return Inconclusive
}

// roundings lists ways to fill some bins after the relaxation: all its whole bins at once, and then each fraction of
// a bin, the largest first.
func (lp *patternLP) roundings() (choices [][]*pattern) {
	const nearly = 1e-3
	var whole []*pattern
	for _, row := range sortedIndexes(len(lp.basis), func(a, b int) int { return cmp.Compare(lp.values[b], lp.values[a]) }) {
		if p := lp.basis[row].pattern; p != nil {
			bins := int(lp.values[row] + nearly)
			whole = append(whole, slices.Repeat([]*pattern{p}, bins)...)
			if lp.values[row]-float64(bins) > nearly {
				choices = append(choices, []*pattern{p})
			}
		}
	}
	lp.spend(20 * len(lp.basis))
	if len(whole) > 0 {
		return slices.Insert(choices, 0, whole)
	}
	return choices
}

// finish gives bin completion a short turn, which decides the last few bins sooner than the relaxation does.
func (lp *patternLP) finish() Verdict {
	limit := lp.limit
	lp.limit = min(limit, lp.steps+10_000)
	if lp.use&useCompletion == 0 {
		lp.limit = 0
	}
	verdict := lp.complete(nil)
	lp.allow(limit - lp.steps)
	return verdict
}
