package search

import (
	"math"

	"github.com/berth-project/berth/provider/placement/cdcl"
)

// method is one way of deciding a problem.
type method int

const (
	depthFirst method = 1 << iota
	clauseLearning
	cliqueBounds
	symmetryBreaking
	annealingMethod
	farkas
	diving
)

// withheld is set only by the test which shows that each method earns its place.
var withheld method

func uses(m method) bool { return withheld&m == 0 }

// findSolution looks for any solution. If the flow's own is none, clause learning, annealing and the LP relaxation
// take turns, on a budget that grows by half each round.
func (bb *branchAndBound) findSolution() (assignment, error) {
	if bb.packs {
		bb.packer.stepLimit = 0
	}
	if x := bb.nets[0].assignment(); bb.isSolution(x) {
		bb.recordSolution(x, 0)
	} else if bb.packs {
		bb.tryGreedy()
	}
	if bb.best != nil {
		return bb.best, nil
	}
	if bb.bestCost == 0 {
		return nil, ErrInfeasible
	}
	if uses(depthFirst) {
		finished := false
		bb.budget.WithLimit(200_000, func() { finished = bb.run(64) })
		bb.propagateAll()
		if bb.best != nil {
			return bb.best, nil
		}
		if finished {
			return nil, ErrInfeasible
		}
	}
	cliques := bb.findCliques()
	if proof := bb.refuteByClique(cliques); proof != nil {
		return nil, proof
	}
	learning := newLearner(bb, cliques)
	var annealing *annealer
	var lp *lpRelaxation
	for steps := 100_000 + 100*int64(bb.cellCount); !bb.budget.Exhausted(); steps += steps / 2 {
		inconclusive := bb.budget.inconclusive
		if bb.packs {
			bb.packer.stepLimit = steps
		}
		finished := false
		if uses(clauseLearning) {
			finished = learning.run(steps) != cdcl.Stopped
		}
		if !finished && lp == nil {
			annealing, lp = newAnnealer(bb), newLPRelaxation(bb)
		}
		finished = finished || uses(farkas) && lp.proveInfeasible(steps/2)
		if !finished && annealing != nil && uses(annealingMethod) {
			bb.best = annealing.findSolution(bb.nets[0].assignment(), steps)
			finished = bb.best != nil
		}
		if !finished && uses(diving) {
			bb.failuresLeft = math.MaxInt
			bb.budget.WithLimit(steps, func() { finished = lp.dive(steps/64+1) && bb.budget.inconclusive == inconclusive })
			bb.propagateAll()
		}
		switch {
		case bb.best != nil:
			return bb.best, nil
		case finished:
			return nil, ErrInfeasible
		}
	}
	return nil, bb.budget.Err()
}
