package cdcl

import (
	"cmp"
	"slices"
)

// clause says that one of its literals holds. The first two are watched.
type clause struct {
	literals []literal
	// glue is the number of decision levels among a learnt clause's literals. Low glue predicts that it will be of use.
	glue      int32
	used      bool // in a conflict, since clauses were last forgotten
	forgotten bool
}

// watch wakes a clause when a view reaches threshold, which makes a watched literal false.
type watch struct {
	clause    *clause
	threshold int32
	// blocker is another of its literals. While that holds, the clause need not be read.
	blocker literal
}

// linear says that its terms add up to at most limit.
type linear struct {
	terms []viewTerm // the widest first
	limit int64
	// slack is limit less the sum of the lower bounds. The constraint can narrow nothing while that is at least widest.
	slack, widest int64
	queued        bool
}

// viewTerm has a positive factor. width is the factor times the range that the view had when the term was made.
type viewTerm struct {
	view          view
	factor, width int64
}

type occurrence struct {
	linear *linear
	factor int64
}

// AddRange requires that terms on different variables add up to between lo and hi.
func (s *Solver) AddRange(terms []Term, lo, hi int64) {
	s.addAtMost(terms, 1, hi)
	s.addAtMost(terms, -1, -lo)
}

// AddRangeIf is AddRange, for when a variable that is 0 or 1 is 1.
func (s *Solver) AddRangeIf(guard Var, terms []Term, lo, hi int64) {
	s.backtrack(0)
	var least, most int64
	for _, t := range terms {
		a, b := t.Factor*int64(s.lower[2*t.Var]), t.Factor*int64(-s.lower[2*t.Var+1])
		least += min(a, b)
		most += max(a, b)
	}
	terms = append(slices.Clip(terms), Term{guard, max(0, most-hi)})
	s.addAtMost(terms, 1, max(most, hi))
	terms[len(terms)-1].Factor = -max(0, lo-least)
	s.addAtMost(terms, -1, -min(least, lo))
}

func (s *Solver) addAtMost(terms []Term, sign, limit int64) {
	s.backtrack(0)
	*s.steps += 8 * int64(len(terms))
	c := linear{terms: s.terms[:0], limit: limit, slack: limit}
	var width int64
	for _, t := range terms {
		vt := viewTerm{view: 2 * t.Var, factor: sign * t.Factor}
		if vt.factor < 0 {
			vt = viewTerm{view: vt.view ^ 1, factor: -vt.factor}
		}
		least := vt.factor * int64(s.lower[vt.view])
		c.slack -= least
		vt.width = vt.factor*int64(-s.lower[vt.view^1]) - least
		if vt.width == 0 {
			c.limit -= least
			continue
		}
		c.terms = append(c.terms, vt)
		width += vt.width
	}
	s.terms = c.terms
	switch {
	case c.slack < 0:
		s.infeasible = true
	case width <= c.slack:
	case !slices.ContainsFunc(c.terms, func(t viewTerm) bool { return width-t.factor > c.slack }):
		// It holds as soon as any one term is below its greatest value, so it is a clause.
		literals := make([]literal, len(c.terms))
		for i, t := range c.terms {
			literals[i] = literal{t.view ^ 1, s.lower[t.view^1] + 1}
		}
		s.addClause(literals)
	default:
		s.attachLinear(&linear{terms: slices.Clone(c.terms), limit: c.limit, slack: c.slack})
	}
}

func (s *Solver) attachLinear(c *linear) {
	slices.SortStableFunc(c.terms, func(a, b viewTerm) int { return cmp.Compare(b.width, a.width) })
	c.widest = c.terms[0].width
	for _, t := range c.terms {
		s.occurrences[t.view] = append(s.occurrences[t.view], occurrence{c, t.factor})
	}
	c.queued = true
	s.queue = append(s.queue, c)
}

// Forbid requires that some of the variables be less than their values in the solution that Solve has just found.
func (s *Solver) Forbid(vars []Var) {
	var literals []literal
	for _, v := range vars {
		if s.lower[2*v] > s.root[2*v] {
			literals = append(literals, literal{2 * v, s.lower[2*v]}.not())
		}
	}
	s.backtrack(0)
	s.addClause(literals)
}

// addClause takes literals that are all open, at level 0.
func (s *Solver) addClause(literals []literal) {
	switch len(literals) {
	case 0:
		s.infeasible = true
	case 1:
		s.assign(literals[0], nil, nil)
	default:
		s.attach(&clause{literals: literals})
	}
}

func (s *Solver) attach(c *clause) {
	s.watch(c, c.literals[0], c.literals[1])
	s.watch(c, c.literals[1], c.literals[0])
}

func (s *Solver) watch(c *clause, watched, blocker literal) {
	wake := watched.not()
	s.watches[wake.view] = append(s.watches[wake.view], watch{c, wake.bound, blocker})
}

// visitClauses gives each clause that a raise wakes another literal to watch, or assigns its last one. It returns a
// clause whose literals are all false, if it meets one. No clause has two literals on one view.
func (s *Solver) visitClauses(r raise) (failed *clause) {
	watches := s.watches[r.view]
	kept := 0
	*s.steps += int64(len(watches))
next:
	for _, w := range watches {
		if failed == nil && r.was < w.threshold && w.threshold <= r.bound && !s.holds(w.blocker) {
			literals := w.clause.literals
			*s.steps += 4
			if literals[0].view == r.view^1 {
				literals[0], literals[1] = literals[1], literals[0]
			}
			w.blocker = literals[0]
			if !s.holds(literals[0]) {
				for i := 2; i < len(literals); i++ {
					if !s.fails(literals[i]) {
						literals[1], literals[i] = literals[i], literals[1]
						s.watch(w.clause, literals[1], literals[0])
						continue next
					}
				}
				if s.fails(literals[0]) {
					failed = w.clause
				} else {
					s.assign(literals[0], w.clause, nil)
				}
			}
		}
		watches[kept] = w
		kept++
	}
	s.watches[r.view] = watches[:kept]
	return failed
}

// tighten lowers the upper bound of each term that could exceed a linear constraint's slack.
func (s *Solver) tighten(c *linear) {
	for _, t := range c.terms {
		if t.width <= c.slack {
			return
		}
		*s.steps++
		if lo := s.lower[t.view]; t.factor*int64(-s.lower[t.view^1]-lo) > c.slack {
			s.assign(literal{t.view ^ 1, -lo - int32(c.slack/t.factor)}, nil, c)
		}
	}
}

// explain appends the negations of the clause's literals, after skipping some.
func (c *clause) explain(reasons []literal, skip int) []literal {
	c.used = true
	for _, l := range c.literals[skip:] {
		reasons = append(reasons, l.not())
	}
	return reasons
}

// noLiteral asks explainLinear why its constraint has failed.
var noLiteral = literal{view: -2}

// explainLinear appends bounds from before a position on the trail that imply a literal. It leaves out, or weakens,
// those that the sum can spare, so that the learnt clause applies more widely.
func (s *Solver) explainLinear(reasons []literal, c *linear, implied literal, before int32) []literal {
	*s.steps += 2 * int64(len(c.terms))
	first := len(reasons)
	factors := s.analysis.factors[:0]
	spare := -c.limit - 1
	for _, t := range c.terms {
		if t.view == implied.view^1 {
			spare += t.factor * int64(implied.not().bound)
			continue
		}
		bound := s.lower[t.view]
		for at := s.last[t.view]; at >= before; at = s.trail[at].previous {
			bound = s.trail[at].was
		}
		spare += t.factor * int64(bound)
		if bound > s.root[t.view] {
			reasons = append(reasons, literal{t.view, bound})
			factors = append(factors, t.factor)
		}
	}
	for i := len(factors) - 1; i >= 0 && spare > 0; i-- {
		l := &reasons[first+i]
		drop := min(spare/factors[i], int64(l.bound-s.root[l.view]))
		l.bound -= int32(drop)
		spare -= drop * factors[i]
	}
	s.analysis.factors = factors
	return reasons
}
