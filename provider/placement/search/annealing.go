package search

import (
	"math/rand/v2"
	"slices"
)

// annealer is simulated annealing over moves and swaps of hosts between sites. It proves nothing, but lessens the
// imbalance of large problems much sooner than branch and bound. It uses only integers and a fixed seed, so it gives the same result
// on any computer.
type annealer struct {
	*branchAndBound
	random *rand.Rand
	// rows holds one row for each variable, followed by the capacity rows.
	rows     []row
	rowsOf   [][]term // by cell, the other rows that it counts in
	movable  []int    // classes with a choice of site
	byNeed   [][]int  // the movable classes, by need
	matching matching

	x         assignment // by row
	violation int64      // the weighted distance of the rows from their bounds
	totalCost int64
}

// row is a linear expression over the cells, with its allowed values and its cost.
type row struct {
	lo, hi, step int32
	quad, lin    int64
	// weight is the penalty for each unit outside the bounds.
	weight int64
}

// canAnneal is false of a model with side constraints, which an annealer cannot weigh, or with hosts that take no machine.
func canAnneal(m *intModel) bool {
	return len(m.sideConstraints()) == 0 && !slices.ContainsFunc(m.Classes, func(c Class) bool { return c.Need == NoMachine })
}

func newAnnealer(bb *branchAndBound) *annealer {
	an := &annealer{
		branchAndBound: bb,
		random:         rand.New(rand.NewPCG(1, 2)),
		rowsOf:         make([][]term, bb.cellCount),
		byNeed:         make([][]int, max(1, len(bb.Needs))),
	}
	for id, b := range bb.root {
		v := &bb.vars[id]
		an.rows = append(an.rows, row{b.lo, b.hi, v.step, v.quad, v.lin, 1})
	}
	for _, g := range bb.groups {
		for i, cells := range g.terms {
			for _, cell := range cells {
				if cell.variable != g.counts[i] {
					an.rowsOf[cell.variable] = append(an.rowsOf[cell.variable], term{g.counts[i], cell.factor})
				}
			}
		}
	}
	for class, cells := range bb.cells {
		if slices.ContainsFunc(cells, func(cell int32) bool { return bb.root[cell].lo < bb.root[cell].hi }) {
			need := bb.Classes[class].Need
			an.movable = append(an.movable, class)
			an.byNeed[need] = append(an.byNeed[need], class)
		}
	}
	an.matching = newMatching(bb)
	an.addCapacityRows(bb.capacityRows())
	return an
}

// capacityWeight is the penalty for a host with no machine. It is above 2 because a broken rule is counted in the
// rows of two domains, and a missing machine in only one.
const capacityWeight = 3

func (an *annealer) addCapacityRows(rows []equation) {
	for _, e := range rows {
		added := row{hi: int32(e.hi), step: 1, weight: capacityWeight}
		for _, t := range e.terms {
			an.rowsOf[t.variable] = append(an.rowsOf[t.variable], term{int32(len(an.rows)), t.factor})
		}
		an.rows = append(an.rows, added)
	}
}

func (an *annealer) matchable(x assignment) bool {
	rows, matched := an.matching.test(x)
	an.addCapacityRows(rows)
	return matched
}

func (an *annealer) reset(x assignment) {
	an.x = make(assignment, len(an.rows))
	an.violation = 0
	an.totalCost = 0
	for id := range an.rows {
		an.violation += an.rows[id].weight * an.rows[id].distance(0)
	}
	for cell := range int32(an.cellCount) {
		an.shift(cell, x[cell])
	}
}

// distance is how far a value is from one that the row allows.
func (r *row) distance(value int32) int64 {
	if value < r.lo || value > r.hi || r.step == 1 {
		return int64(max(0, r.lo-value, value-r.hi))
	}
	over := (value - r.lo) % r.step
	return int64(min(over, r.step-over))
}

func (an *annealer) shift(cell, by int32) {
	an.budget.used += 2 * int64(1+len(an.rowsOf[cell]))
	an.shiftRow(cell, by)
	for _, entry := range an.rowsOf[cell] {
		an.shiftRow(entry.variable, by*int32(entry.factor))
	}
}

func (an *annealer) shiftRow(id, by int32) {
	r := &an.rows[id]
	was := an.x[id]
	now := an.x[id] + by
	an.x[id] = now
	an.violation += r.weight * (r.distance(now) - r.distance(was))
	an.totalCost += int64(by) * (r.quad*int64(was+now) + r.lin)
}

// move takes one host from a cell to another of its class.
type move struct{ from, to int32 }

func (an *annealer) canMove(m move) bool {
	return m.from != m.to && an.x[m.from] > an.rows[m.from].lo && an.x[m.to] < an.rows[m.to].hi
}

// propose appends a random move and, three times in four, looks for an opposite move of another class to make it a
// swap. It favours classes of the same need, since on a full fleet only those are sure to free a suitable machine.
func (an *annealer) propose(moves []move) []move {
	an.budget.used += 8
	first := an.movable[an.random.IntN(len(an.movable))]
	cells := an.cells[first]
	at := an.random.IntN(len(cells))
	m := move{to: cells[an.random.IntN(len(cells))]}
	for i := 0; i < len(cells) && (i == 0 || !an.canMove(m)); i++ {
		m.from = cells[(at+i)%len(cells)]
	}
	if !an.canMove(m) {
		return moves
	}
	moves = append(moves, m)
	sameNeed := an.byNeed[an.Classes[first].Need]
	partners := [][]int{nil, an.movable, sameNeed, sameNeed}[an.random.IntN(4)]
	for range min(len(partners), 2*len(cells)) {
		class := partners[an.random.IntN(len(partners))]
		from, mayLeave := slices.BinarySearch(an.Classes[class].Sites, an.vars[m.to].site)
		to, mayEnter := slices.BinarySearch(an.Classes[class].Sites, an.vars[m.from].site)
		if !mayLeave || !mayEnter {
			continue
		}
		if back := (move{an.cells[class][from], an.cells[class][to]}); back.to != m.from && an.canMove(back) {
			return append(moves, back)
		}
	}
	return moves
}

// anneal minimises energy until the budget reaches step end, or done returns true. The temperature falls
// quadratically over the given number of steps. beforeUphill is called before each accepted move that raises the
// energy.
func (an *annealer) anneal(end, steps int64, energy func() int64, done func() bool, beforeUphill func()) {
	// A move that raises the energy by n is accepted with probability (chance/scale)^n, where chance falls from hot to
	// cold.
	const scale, hot, cold = 1 << 16, 20_000, 200
	var moves []move
	apply := func(by int32) {
		for _, m := range moves {
			an.shift(m.from, -by)
			an.shift(m.to, by)
		}
	}
	for tries := 0; an.budget.used < end && len(an.movable) > 0 && !done(); tries++ {
		if tries%4096 == 0 && an.budget.Exhausted() {
			return
		}
		moves = an.propose(moves[:0])
		before := energy()
		apply(1)
		rise := energy() - before
		if rise <= 0 {
			continue
		}
		apply(-1)
		left := max(0, end-an.budget.used)
		chance := cold + (hot-cold)*left/steps*left/steps
		for rise > 0 && an.random.Int64N(scale) < chance {
			rise--
		}
		if rise == 0 {
			beforeUphill()
			apply(1)
		}
	}
}

// improve anneals from the search's best solution, and records a cheaper one if it finds any.
func (an *annealer) improve(steps int64) {
	// The penalty for any violation exceeds every possible gain in cost.
	const violationPenalty = 1 << 44
	for range 4 {
		an.reset(an.best)
		found, cost := an.best, an.totalCost
		keep := func() {
			if an.violation == 0 && an.totalCost < cost {
				an.budget.used += int64(len(an.vars))
				found = slices.Clone(an.x[:len(an.vars)])
				cost = an.totalCost
			}
		}
		energy := func() int64 { return an.totalCost + violationPenalty*min(1, an.violation) }
		done := func() bool { return an.totalCost <= an.rootBound }
		an.anneal(an.budget.used+steps, steps, energy, done, keep)
		keep()
		if an.matchable(found) {
			an.recordSolution(found, cost)
			return
		}
	}
}
