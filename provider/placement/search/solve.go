package search

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// The steps allowed for improving a valid placement: its balance, and the cost of its machines.
const (
	balanceSteps     = 40_000_000
	machineCostSteps = 1_000_000
)

// Solve finds a placement with the least imbalance and, for that, the cheapest machines.
func Solve(p *Problem, budget *Budget) (*Solution, error) {
	s := presolveAndPrune(p, budget)
	bb, optimal, err := solveBalanced(s, budget)
	if errors.Is(err, ErrInfeasible) {
		proof := &Proof{IgnoresMachines: s.packer == nil && !slices.ContainsFunc(s.buckets, func(bkt *bucket) bool { return !bkt.abundant })}
		if partial, found := errors.AsType[*Proof](err); found {
			proof.Rules = partial.Rules
		}
		return nil, proof
	}
	if err != nil {
		return nil, err
	}
	if p.Needs == nil {
		return &Solution{Counts: bb.counts(bb.best), Optimal: optimal}, nil
	}
	if s.packer != nil {
		return &Solution{bb.counts(bb.best), bb.pack(bb.best), optimal}, nil
	}
	x, machines := bb.chooseMachines()
	return &Solution{bb.counts(x), machines, optimal}, budget.ctx.Err()
}

// Feasible returns nil if the hard rules can all hold.
func Feasible(p *Problem, budget *Budget) error {
	return newDecider(newIntModel(presolveAndPrune(p, budget), budget, modelOptions{}), networkOptions{}).decide()
}

// solveBalanced returns a search whose best is the most balanced solution found, and whether that is optimal.
// Unless hosts are packed, the search's bounds then admit only solutions that are just as balanced.
func solveBalanced(s *presolved, budget *Budget) (bb *branchAndBound, optimal bool, err error) {
	m := newIntModel(s, budget, modelOptions{balance: true})
	if m.infeasible || !m.propagate() {
		return nil, false, ErrInfeasible
	}
	mark := len(m.trail)
	if !slices.ContainsFunc(m.groups, func(g *group) bool { return g.balance }) && len(m.lastResortCells()) == 0 {
		d := newDecider(m, networkOptions{})
		return d.branchAndBound, true, d.decide()
	}
	// Usually every group can have its own least imbalance at once, and that is quick to find.
	ideal := &decider{refuted: ErrInfeasible}
	if m.requireIdealBalance() {
		budget.WithLimit(budget.left()/3, func() { ideal = newDecider(m, networkOptions{}) })
	}
	for !ideal.decided() && ideal.spent < 200_000+500*int64(m.cellCount) && !budget.Exhausted() {
		ideal.takeTurn()
	}
	if ideal.solved() {
		return ideal.branchAndBound, true, nil
	}
	// If not, it takes turns with the search for any solution of the hard rules, which may show that there is none.
	feasible := newDecider(newIntModel(s, budget, modelOptions{}), networkOptions{})
	for !feasible.decided() && !ideal.decided() && !budget.Exhausted() {
		if feasible.spent < 2*ideal.spent {
			feasible.takeTurn()
		} else {
			ideal.takeTurn()
		}
	}
	if !ideal.solved() {
		if err := feasible.decide(); err != nil {
			return nil, false, err
		}
		budget.WithLimit(cmp.Or(s.BalanceSteps, budget.left()/3), func() { _ = ideal.decide() })
	}
	if ideal.solved() {
		return ideal.branchAndBound, true, nil
	}
	m.backtrack(mark)
	x, optimal := minimiseImbalance(m, m.convert(feasible.best))
	if s.packer != nil {
		feasible.best = feasible.convert(x)
		return feasible.branchAndBound, optimal, nil
	}
	m.preserveBalance(x)
	bb = newBranchAndBound(m, networkOptions{})
	bb.best = x
	return bb, optimal, nil
}

// minimiseImbalance improves a solution by alternating branch and bound with annealing, on a budget that
// quadruples each round. It reports whether the result is optimal.
func minimiseImbalance(m *intModel, x assignment) (assignment, bool) {
	bb := newBranchAndBound(m, networkOptions{withCosts: true})
	if bb == nil {
		return x, false // the steps ran out while packing
	}
	bb.relax = func() (assignment, int64, int64) {
		var bound int64
		for _, n := range bb.nets {
			cost := n.cost()
			for _, g := range m.groups {
				if g.balance && !n.exact[g] {
					cost += m.leastImbalance(g, nil)
				}
			}
			bound = max(bound, cost)
		}
		x := bb.nets[0].assignment()
		return x, m.cost(x), bound
	}
	bb.recordSolution(x, m.cost(x))
	var an *annealer
	optimal := false
	const firstSteps = balanceSteps >> 10
	for steps := int64(firstSteps); steps <= cmp.Or(m.BalanceSteps/4, balanceSteps) && !optimal && (steps == firstSteps || !m.budget.Exhausted()); steps *= 4 {
		m.budget.WithLimit(steps, func() { optimal = bb.run(math.MaxInt) })
		bb.propagateAll()
		if !optimal && canAnneal(m) && uses(annealing) {
			if an == nil {
				an = newAnnealer(bb)
			}
			an.improve(steps)
			optimal = bb.bestCost <= bb.rootBound
		}
	}
	return bb.best, optimal
}

// chooseMachines gives machines to the best solution. If the rules are laminar, these are the cheapest possible.
// Otherwise they are the cheapest for the best counts that a short branch and bound finds.
func (bb *branchAndBound) chooseMachines() (assignment, map[Bucket][]int) {
	mark := len(bb.trail)
	bb.fixCoupled(bb.best)
	x, machines, cost := bb.nets[0].cheapestMachines()
	bb.backtrack(mark)
	if len(bb.coupled) == 0 {
		return x, machines
	}
	bb.best, bb.bestCost = x, cost
	bb.relax = func() (assignment, int64, int64) {
		x, picked, cost := bb.nets[0].cheapestMachines()
		if cost < bb.bestCost && bb.isSolution(x) {
			machines = picked
		}
		return x, cost, cost
	}
	bb.propagateAll()
	bb.budget.WithLimit(machineCostSteps, func() { bb.run(math.MaxInt) })
	return bb.best, machines
}
