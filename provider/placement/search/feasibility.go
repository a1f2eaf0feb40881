package search

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
)

// method is one part of the search for a solution.
type method int

const (
	weighting method = 1 << iota
	clauseLearning
	cliqueBounds
	symmetryBreaking
	annealing
	farkas
	depthFirst
	relabel
	totals
	pruning
)

// withheld is set only by the test which shows that each method earns its place.
var withheld method

func uses(m method) bool { return withheld&m == 0 }

// decider looks for any solution of a model, or a proof that there is none. If the flow's own solution breaks a rule,
// several methods take turns, since each is by far the best on some problems.
type decider struct {
	*branchAndBound
	// refuted is set once there is known to be no solution. One that is found becomes best.
	refuted error
	players []*player
	spent   int64
}

// player is a method in the portfolio. The next turn goes to the one that has had the least of its share of the steps.
type player struct {
	method method
	share  int64
	// spent starts above 0 for one that is costly to set up, or seldom needed.
	spent int64
	// turn is given about how many steps to take. It returns false if it can do no more.
	turn func(steps int64) bool
}

func newDecider(m *intModel, o networkOptions) *decider {
	inconclusive := m.budget.inconclusive
	if m.packer != nil {
		m.packer.stepLimit = NoMax // an inconclusive packing at the root would end the search
	}
	d := &decider{branchAndBound: newBranchAndBound(m, o)}
	switch {
	case d.branchAndBound == nil && m.budget.inconclusive > inconclusive:
		d.refuted = m.budget.Err()
		return d
	case d.branchAndBound == nil:
		d.refuted = ErrInfeasible
		return d
	case d.packs:
		d.packer.stepLimit = 0
	}
	if x := d.nets[0].assignment(); d.isSolution(x) {
		d.recordSolution(x, 0)
	} else if d.packs && !d.packJointly() {
		d.refuted = ErrInfeasible
	}
	return d
}

func (d *decider) solved() bool  { return d.refuted == nil && d.best != nil }
func (d *decider) decided() bool { return d.refuted != nil || d.best != nil }

// decide runs rounds until it has a solution, or the reason why not.
func (d *decider) decide() error {
	for !d.decided() {
		if d.budget.Exhausted() {
			return d.budget.Err()
		}
		d.takeTurn()
	}
	return d.refuted
}

func (d *decider) takeTurn() {
	if d.players == nil {
		d.players = slices.DeleteFunc(d.portfolio(), func(p *player) bool { return !uses(p.method) })
	}
	next := slices.MinFunc(d.players, func(a, b *player) int { return cmp.Compare(a.spent*b.share, b.spent*a.share) })
	steps := 20_000 + 20*int64(d.cellCount) + next.spent/8
	if d.packs {
		d.packer.stepLimit = steps + d.spent/8
	}
	before := d.budget.used
	if !next.turn(steps) {
		d.players = slices.DeleteFunc(d.players, func(p *player) bool { return p == next })
	}
	d.budget.used += 100
	next.spent += d.budget.used - before
	d.spent += d.budget.used - before
}

// portfolio shares the steps by the shape of the problem.
func (d *decider) portfolio() []*player {
	cells := int64(d.cellCount)
	players := []*player{
		{clauseLearning, 10, 0, d.learning()},
		{weighting, 5, 10 * cells, d.weighting()},
		{farkas, 4, 20 * cells, d.lp()},
		{depthFirst, 1, 200 * cells, d.depthFirst()},
	}
	// Where hosts have many different needs, only the flow sees early which choices leave machines for all.
	const manyBlocks = 4
	if len(d.blocks) > manyBlocks*len(d.Machines.InSite) && !d.elastic {
		players[3].share, players[3].spent = 32, 0
	}
	return players
}

func (d *decider) learning() func(int64) bool {
	var l *learner
	return func(steps int64) bool {
		if l == nil {
			var cliques []clique
			if uses(cliqueBounds) {
				cliques = d.findCliques()
			}
			if proof := d.refuteByClique(cliques); proof != nil {
				d.refuted = proof
				return false
			}
			l = newLearner(d.branchAndBound, cliques)
		}
		if l.run(steps) == cdcl.Infeasible {
			d.refuted = ErrInfeasible
		}
		return true
	}
}

func (d *decider) weighting() func(int64) bool {
	var b *breakout
	return func(steps int64) (more bool) {
		if b == nil {
			b = newBreakout(d.branchAndBound)
		}
		d.budget.WithLimit(steps, func() { more = b.run() })
		return more
	}
}

func (d *decider) lp() func(int64) bool {
	var lp *lpRelaxation
	return func(steps int64) bool {
		if lp == nil {
			lp = newLPRelaxation(d.branchAndBound)
		}
		result := lp.solve(steps)
		if result == lpInfeasible {
			d.refuted = ErrInfeasible
		}
		return result == lpUnfinished
	}
}

// depthFirst restarts branch and bound with a failure limit that grows by half each time, so that its branching can
// use the failure counts.
func (d *decider) depthFirst() func(int64) bool {
	failures := 64
	return func(steps int64) bool {
		finished := false
		d.budget.WithLimit(32*steps, func() { finished = d.run(failures) })
		d.propagateAll()
		failures = min(NoMax, failures+failures/2)
		if finished && d.best == nil {
			d.refuted = ErrInfeasible
		}
		return true
	}
}
