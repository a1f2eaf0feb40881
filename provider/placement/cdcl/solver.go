// Package cdcl decides whether linear constraints on bounded integers can hold, by conflict-driven clause learning.
//
// Its literals are bounds, such as x ≥ 3, so a variable needs no Boolean for each of its values. A linear constraint
// explains a bound only when a conflict asks for that (lazy clause generation).
package cdcl

// Var numbers a variable from 0.
type Var = int32

// Term is a variable times a factor.
type Term struct {
	Var    Var
	Factor int64
}

// view is a variable or its negation: 2v is v, and 2v+1 is -v. An upper bound is then a lower bound of the other view.
type view = int32

// literal says that a view is at least bound.
type literal struct {
	view  view
	bound int32
}

func (l literal) not() literal { return literal{l.view ^ 1, 1 - l.bound} }

// raise is an entry of the trail: one increase of a view's lower bound.
type raise struct {
	literal
	was      int32
	previous int32 // the view's last raise before this one, or -1
	level    int32
	// A decision has neither of these reasons.
	clause *clause
	linear *linear
}

// Solver holds a problem and the clauses that it has learnt. Constraints may be added between calls to Solve.
type Solver struct {
	steps *int64

	// By view: its lower bound now and at level 0, and its last raise.
	lower, root, last []int32
	watches           [][]watch
	occurrences       [][]occurrence

	trail      []raise
	levels     []int32 // where each decision level starts on the trail
	propagated int     // how much of the trail the clauses have seen
	queue      []*linear
	infeasible bool

	learnt    []*clause
	maxLearnt int
	restarts  int
	order     order
	phase     []int32 // by variable, the value that it had last
	analysis  analysis
	terms     []viewTerm // scratch space for addAtMost
	// assumed holds the variables that level 1 sets to 1, and core those of them that the last refutation used.
	assumed, core []Var
}

// New returns a solver with no variables and room for some, which counts its work in steps.
func New(steps *int64, vars int) *Solver {
	views := func() []int32 { return make([]int32, 0, 2*vars) }
	return &Solver{
		steps: steps, lower: views(), root: views(), last: views(), watches: make([][]watch, 0, 2*vars), occurrences: make([][]occurrence, 0, 2*vars),
		maxLearnt: 2000, order: order{increment: 1, activity: make([]float64, 0, vars), position: make([]int32, 0, vars)}, phase: make([]int32, 0, vars),
	}
}

// AddVar adds a variable. The search tries hint first. It decides only the variables that have branch set, so a
// solution may leave the others open.
func (s *Solver) AddVar(lo, hi, hint int32, branch bool) Var {
	s.lower = append(s.lower, lo, -hi)
	s.root = append(s.root, lo, -hi)
	s.last = append(s.last, -1, -1)
	s.watches = append(s.watches, nil, nil)
	s.occurrences = append(s.occurrences, nil, nil)
	s.phase = append(s.phase, hint)
	s.order.add(branch)
	return Var(len(s.phase) - 1)
}

// Value is a variable's value after Solve has returned Satisfied, and until the next call that changes the solver.
func (s *Solver) Value(v Var) int32 { return s.lower[2*v] }

// Result is what Solve has found out.
type Result int

// The results.
const (
	Stopped Result = iota
	Satisfied
	Infeasible
)

// restartUnit is how many conflicts each unit of the Luby sequence stands for.
const restartUnit = 100

// Solve searches until it has an answer or stop returns true. A later call goes on with what this one has learnt.
func (s *Solver) Solve(stop func() bool) Result {
	untilRestart := restartUnit * luby(s.restarts)
	for turn := 0; !s.infeasible && s.core == nil; turn++ {
		conflict, failed := s.propagate()
		if failed {
			s.learn(conflict)
			untilRestart--
			continue
		}
		if turn%16 == 0 && stop() {
			return Stopped
		}
		if untilRestart <= 0 {
			s.backtrack(0)
			s.forget()
			s.restarts++
			untilRestart = restartUnit * luby(s.restarts)
		}
		if len(s.levels) == 0 && len(s.assumed) > 0 {
			s.assume()
		} else if !s.decide() {
			return Satisfied
		}
	}
	return Infeasible
}

// luby returns a term of the sequence 1, 1, 2, 1, 1, 2, 4 and so on.
func luby(index int) int {
	size := 1
	for size <= index {
		size = 2*size + 1
	}
	for size-1 != index {
		size /= 2
		index %= size
	}
	return (size + 1) / 2
}

// decide moves the most active open variable towards its saved phase. It returns false if none is open.
func (s *Solver) decide() bool {
	for len(s.order.heap) > 0 {
		v := s.order.heap[0]
		lo, hi := s.lower[2*v], -s.lower[2*v+1]
		if lo == hi {
			*s.steps += 4
			s.order.pop()
			continue
		}
		s.levels = append(s.levels, int32(len(s.trail)))
		if target := min(s.phase[v], hi); target > lo {
			s.assign(literal{2 * v, target}, nil, nil)
		} else {
			s.assign(literal{2*v + 1, -lo}, nil, nil)
		}
		return true
	}
	return false
}

func (s *Solver) holds(l literal) bool { return s.lower[l.view] >= l.bound }
func (s *Solver) fails(l literal) bool { return s.lower[l.view^1] > -l.bound }

// assign makes an open literal true.
func (s *Solver) assign(l literal, byClause *clause, byLinear *linear) {
	was := s.lower[l.view]
	s.trail = append(s.trail, raise{l, was, s.last[l.view], int32(len(s.levels)), byClause, byLinear})
	s.last[l.view] = int32(len(s.trail) - 1)
	s.lower[l.view] = l.bound
	if len(s.levels) == 0 {
		s.root[l.view] = l.bound
	}
	*s.steps += 2 + int64(len(s.occurrences[l.view]))
	for _, o := range s.occurrences[l.view] {
		c := o.linear
		c.slack -= o.factor * int64(l.bound-was)
		if c.slack < c.widest && !c.queued {
			c.queued = true
			s.queue = append(s.queue, c)
		}
	}
}

// backtrack undoes the decision levels above the given one.
func (s *Solver) backtrack(level int) {
	if level >= len(s.levels) {
		return
	}
	start := int(s.levels[level])
	for i := len(s.trail) - 1; i >= start; i-- {
		r := &s.trail[i]
		v := r.view >> 1
		if s.lower[2*v] == -s.lower[2*v+1] {
			s.phase[v] = s.lower[2*v]
			s.order.push(v)
		}
		s.lower[r.view], s.last[r.view] = r.was, r.previous
		for _, o := range s.occurrences[r.view] {
			o.linear.slack += o.factor * int64(r.bound-r.was)
		}
	}
	for _, c := range s.queue {
		c.queued = false
	}
	s.queue = s.queue[:0]
	s.trail = s.trail[:start]
	s.levels = s.levels[:level]
	s.propagated = start
}

// propagate draws the consequences of the trail. On a conflict it returns literals that are true, and cannot all be.
func (s *Solver) propagate() (conflict []literal, failed bool) {
	for {
		for s.propagated < len(s.trail) {
			r := s.trail[s.propagated]
			s.propagated++
			broken := s.visitClauses(r)
			if broken != nil {
				return broken.explain(s.analysis.conflict[:0], 0), true
			}
		}
		if len(s.queue) == 0 {
			return nil, false
		}
		c := s.queue[len(s.queue)-1]
		s.queue = s.queue[:len(s.queue)-1]
		c.queued = false
		if c.slack < 0 {
			return s.explainLinear(s.analysis.conflict[:0], c, noLiteral, int32(len(s.trail))), true
		}
		s.tighten(c)
	}
}
