package cdcl

// Assume makes Solve look only for solutions in which some variables are at least 1, in place of any assumed before.
func (s *Solver) Assume(vars []Var) {
	s.backtrack(0)
	s.assumed, s.core = vars, nil
}

// Core lists the assumptions that were enough for Solve to return Infeasible.
func (s *Solver) Core() []Var { return s.core }

// assume makes all the assumptions, as one decision level.
func (s *Solver) assume() {
	s.levels = append(s.levels, int32(len(s.trail)))
	for _, v := range s.assumed {
		switch l := (literal{2 * v, 1}); {
		case s.fails(l):
			s.core = []Var{v}
			return
		case !s.holds(l):
			s.assign(l, nil, nil)
		}
	}
}

// findCore follows a conflict on the assumptions' level back to those that caused it.
func (s *Solver) findCore(conflict []literal) {
	a := &s.analysis
	s.markCauses(conflict, 1)
	for i := 0; i < len(a.marked); i++ {
		at := a.marked[i]
		if r := &s.trail[at]; r.clause == nil && r.linear == nil {
			s.core = append(s.core, r.view>>1)
			continue
		}
		a.reasons = s.explain(a.reasons[:0], at, s.trail[at].bound)
		s.markCauses(a.reasons, 1)
	}
	a.unmarkAll()
}
