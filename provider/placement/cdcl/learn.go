package cdcl

import (
	"cmp"
	"slices"
)

// analysis is the scratch space of conflict analysis.
type analysis struct {
	conflict, reasons []literal
	factors           []int64
	marks             []mark  // by position on the trail
	marked            []int32 // the positions whose marks are set
	causes            []int32
	levelSeen         []bool
	viewSeen          []bool
}

// mark says what an analysis knows of one raise.
type mark struct {
	state markState
	// needed is the bound of the raised view that the conflict rests on, which may be less than the raise gave.
	needed int32
}

type markState uint8

const (
	unmarked markState = iota
	inConflict
	redundant // implied by raises that are in the conflict
	irredundant
)

func (a *analysis) unmarkAll() {
	for _, at := range a.marked {
		a.marks[at] = mark{}
	}
	a.marked = a.marked[:0]
}

// cause is the position of the raise that made a literal true, or -1 if it holds at level 0.
func (s *Solver) cause(l literal) int32 {
	if s.root[l.view] >= l.bound {
		return -1
	}
	at := s.last[l.view]
	for s.trail[at].was >= l.bound {
		at = s.trail[at].previous
	}
	return at
}

// explain appends literals that held before a raise, and imply that its view is at least bound.
func (s *Solver) explain(reasons []literal, at, bound int32) []literal {
	r := &s.trail[at]
	if r.linear != nil {
		return s.explainLinear(reasons, r.linear, literal{r.view, bound}, at)
	}
	*s.steps += int64(len(r.clause.literals))
	return r.clause.explain(reasons, 1)
}

// learn resolves a conflict back to its first unique implication point, keeps the result as a clause, and jumps back
// to the level at which that clause has a consequence.
func (s *Solver) learn(conflict []literal) {
	a := &s.analysis
	a.conflict = conflict
	// A weakened explanation may rest on earlier levels alone.
	level := int32(0)
	for _, l := range conflict {
		if at := s.cause(l); at >= 0 {
			level = max(level, s.trail[at].level)
		}
	}
	if level == 0 {
		s.infeasible = true
		return
	}
	a.marks = append(a.marks, make([]mark, max(0, len(s.trail)-len(a.marks)))...)
	if level == 1 && len(s.assumed) > 0 {
		s.findCore(conflict)
		return
	}
	at := int32(len(s.trail))
	for open, reasons := 0, conflict; ; {
		open += s.markCauses(reasons, level)
		for at--; a.marks[at].state != inConflict; {
			at--
		}
		open--
		if open == 0 {
			break
		}
		a.marks[at].state = unmarked
		a.reasons = s.explain(a.reasons[:0], at, a.marks[at].needed)
		reasons = a.reasons
	}
	c, backTo := s.clauseOf(at)
	a.unmarkAll()
	s.order.decay()
	s.backtrack(int(backTo))
	if len(c.literals) > 1 {
		s.attach(c)
		s.learnt = append(s.learnt, c)
	}
	s.assign(c.literals[0], c, nil)
}

// markCauses puts the causes of some literals in the conflict, and returns how many new ones are on a level.
func (s *Solver) markCauses(literals []literal, level int32) (onLevel int) {
	a := &s.analysis
	*s.steps += 3 * int64(len(literals))
	for _, l := range literals {
		switch at := s.cause(l); {
		case at < 0:
		case a.marks[at].state == inConflict:
			a.marks[at].needed = max(a.marks[at].needed, l.bound)
		default:
			a.marks[at] = mark{inConflict, l.bound}
			a.marked = append(a.marked, at)
			s.order.bump(l.view >> 1)
			if s.trail[at].level == level {
				onLevel++
			}
		}
	}
	return onLevel
}

// clauseOf forbids the raises that are in the conflict, of which last is the latest. It also returns the highest
// level among the others.
func (s *Solver) clauseOf(last int32) (c *clause, level int32) {
	a := &s.analysis
	causes := a.causes[:0]
	a.levelSeen = append(a.levelSeen[:0], make([]bool, len(s.levels)+1)...)
	for _, at := range a.marked {
		if a.marks[at].state == inConflict {
			causes = append(causes, at)
			a.levelSeen[s.trail[at].level] = true
		}
	}
	causes = slices.DeleteFunc(causes, func(at int32) bool { return at != last && s.isImplied(at, a.marks[at].needed, 0) })
	causes = s.latestOfEachView(causes)
	a.causes = causes
	*s.steps += 16 * int64(len(causes))
	c = &clause{literals: make([]literal, len(causes)), glue: 1, used: true}
	for i, at := range causes {
		c.literals[i] = literal{s.trail[at].view, a.marks[at].needed}.not()
		if i > 0 && s.trail[at].level != s.trail[causes[i-1]].level {
			c.glue++
		}
	}
	if len(causes) > 1 {
		level = s.trail[causes[1]].level
	}
	return c, level
}

// latestOfEachView orders raises from the latest back. Of several on one view it keeps the latest, which implies the rest.
func (s *Solver) latestOfEachView(raises []int32) []int32 {
	a := &s.analysis
	a.viewSeen = append(a.viewSeen, make([]bool, len(s.lower)-len(a.viewSeen))...)
	slices.Sort(raises)
	slices.Reverse(raises)
	kept := raises[:0]
	for _, at := range raises {
		if v := s.trail[at].view; !a.viewSeen[v] {
			a.viewSeen[v] = true
			kept = append(kept, at)
		}
	}
	for _, at := range kept {
		a.viewSeen[s.trail[at].view] = false
	}
	return kept
}

// isImplied reports whether a bound that a raise gave follows from earlier raises in the conflict (recursive clause
// minimisation).
func (s *Solver) isImplied(at, bound int32, depth int) bool {
	const maxDepth = 20
	a := &s.analysis
	if r := &s.trail[at]; r.clause == nil && r.linear == nil || !a.levelSeen[r.level] || depth > maxDepth {
		return false
	}
	first := len(a.reasons)
	a.reasons = s.explain(a.reasons, at, bound)
	implied := true
	for i, end := first, len(a.reasons); i < end && implied; i++ {
		cause := s.cause(a.reasons[i])
		if cause < 0 {
			continue
		}
		m := &a.marks[cause]
		if m.state == unmarked {
			a.marked = append(a.marked, cause)
			m.state = irredundant
			if s.isImplied(cause, s.trail[cause].bound, depth+1) {
				m.state = redundant
			}
		}
		implied = m.state == redundant || m.state == inConflict && m.needed >= a.reasons[i].bound
	}
	a.reasons = a.reasons[:first]
	return implied
}

// forget drops the less useful half of the learnt clauses, once there are too many. It runs at level 0.
func (s *Solver) forget() {
	if len(s.learnt) < s.maxLearnt {
		return
	}
	s.maxLearnt += 300
	score := func(c *clause) int32 {
		if c.used {
			return c.glue
		}
		return 3 * c.glue
	}
	slices.SortStableFunc(s.learnt, func(a, b *clause) int { return cmp.Compare(score(a), score(b)) })
	for i, c := range s.learnt {
		c.forgotten = i >= len(s.learnt)/2
		c.used = false
	}
	s.learnt = slices.Delete(s.learnt, len(s.learnt)/2, len(s.learnt))
	for v, watches := range s.watches {
		*s.steps += 1 + 2*int64(len(watches))
		s.watches[v] = slices.DeleteFunc(watches, func(w watch) bool { return w.clause.forgotten })
	}
}
