// Package binpack solves vector bin packing: whether items fit in bins that differ in room, where each item may use
// only some of the bins. It is exact and deterministic, and counts its work in steps. docs/development/solver.md has an overview.
package binpack

import "math"

// Vector is an amount of each resource. None is negative.
type Vector [8]int64

// FitCount is how many copies of size fit in v.
func (v *Vector) FitCount(size *Vector) int { return v.fitCount(size, len(v), math.MaxInt32) }

// fitCount is FitCount for the first resources only, and at most limit.
func (v *Vector) fitCount(size *Vector, resources, limit int) int {
	count := int64(limit)
	for r, amount := range size[:resources] {
		if amount > v[r] {
			return 0
		}
		if amount > 0 {
			count = min(count, v[r]/amount)
		}
	}
	return int(count)
}

// Add adds size to v a number of times, which may be negative.
func (v *Vector) Add(size *Vector, times int) {
	for r := range v {
		v[r] += size[r] * int64(times)
	}
}

// Item is Count copies of one size.
type Item struct {
	Size  Vector
	Count int
	Bins  []int // those that it may use, as indexes into Rooms, ascending
}

// Problem is the bins, and the items to put in them. The heuristics take the items in order, so the largest should
// be first.
type Problem struct {
	Rooms []Vector
	Items []Item
}

// Packing holds, by item, the bin of each copy.
type Packing [][]int

// Verdict is what is known of a problem.
type Verdict int

// The verdicts.
const (
	Inconclusive Verdict = iota // the steps ran out
	Packed
	Infeasible
)

// Budget limits the work. A step takes a few nanoseconds.
type Budget interface {
	Spend(steps int)
	Exhausted() bool
}

// Solve packs the items, or proves that they do not fit. If there is plenty of room, it spreads them over the bins.
// The heuristics and the volume bound run even on an exhausted budget.
func Solve(p Problem, budget Budget) (Packing, Verdict) { return solve(p, budget, allMethods) }

// methods selects the parts of the solver, so that a test can show what each is for.
type methods uint

const (
	useRounding methods = 1 << iota
	useDropping
	useRepair
	useDiving
	useCompletion
	useMemo
	useMaximality
	useBranchAndPrice

	allMethods = ^methods(0)
)

func solve(p Problem, budget Budget, use methods) (Packing, Verdict) {
	if packing := worstFit(p, budget); packing != nil {
		return packing, Packed
	}
	if len(p.Rooms) == 1 {
		return nil, Infeasible
	}
	s := &solver{reduced: presolve(p, budget, use), budget: budget, use: use, failed: map[string]bool{}}
	verdict := s.run()
	s.flush()
	if verdict != Packed {
		return nil, verdict
	}
	return s.expand(p, s.filled), Packed
}

// solver is a partial packing of a reduced problem, which its methods extend and undo. The reduced problem's demand
// and supply count what is left.
type solver struct {
	*reduced
	meter
	use    methods
	filled []*pattern
	// failed holds the keys of the states that are proved to have no packing.
	failed map[string]bool
}

// run gives each method a turn, with four times the steps in each round.
func (s *solver) run() Verdict {
	if !s.hasVolume() {
		return Infeasible
	}
	repair := newRepairer(s)
	if repair.run() == Packed { // with no steps allowed, that is first-fit decreasing
		return Packed
	}
	lp := &patternLP{solver: s}
	turns := []struct {
		method methods
		share  int64
		take   func() Verdict
	}{
		{useCompletion, 1, func() Verdict { return s.complete(nil) }},
		{useRepair, 4, repair.run},
		{useBranchAndPrice, 16, lp.branchAndPrice},
		{useDiving, 32, lp.diveRepeatedly},
	}
	for steps := int64(12_000); !s.budget.Exhausted(); steps *= 4 {
		for _, turn := range turns {
			s.allow(turn.share * steps)
			if s.use&turn.method == 0 {
				continue
			}
			if verdict := turn.take(); verdict != Inconclusive {
				return verdict
			}
		}
	}
	return Inconclusive
}

// pattern is the contents of one bin.
type pattern struct {
	kind  int
	items []copies
}

// copies is a number of one item.
type copies struct{ item, count int }

// repeats is how many more bins can be filled with a pattern.
func (s *solver) repeats(p *pattern) int {
	n := s.supply[p.kind]
	for _, c := range p.items {
		if s.demand[c.item] < n*c.count {
			n = s.demand[c.item] / c.count
		}
	}
	return n
}

func (s *solver) fill(p *pattern) {
	s.filled = append(s.filled, p)
	s.supply[p.kind]--
	for _, c := range p.items {
		s.demand[c.item] -= c.count
	}
}

// undo empties all but the first bins that were filled.
func (s *solver) undo(keep int) {
	for _, p := range s.filled[keep:] {
		s.supply[p.kind]++
		for _, c := range p.items {
			s.demand[c.item] += c.count
		}
	}
	s.filled = s.filled[:keep]
}

// meter counts steps, and passes them on to the budget in batches.
type meter struct {
	budget Budget
	steps  int64
	spent  int64 // the steps that the budget knows of
	limit  int64 // where the current turn ends
}

func (m *meter) spend(steps int) { m.steps += int64(steps) }

func (m *meter) allow(steps int64) {
	m.limit = m.steps + steps
	m.flush()
}

func (m *meter) flush() {
	m.budget.Spend(int(m.steps - m.spent))
	m.spent = m.steps
	if m.budget.Exhausted() {
		m.limit = 0
	}
}

// stopped reports whether the turn or the budget has ended.
func (m *meter) stopped() bool {
	if m.steps-m.spent > 4096 {
		m.flush()
	}
	return m.steps >= m.limit
}
