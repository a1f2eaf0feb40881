package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
)

// clauses is a model as package cdcl has it, with the same numbers for its variables.
type clauses struct {
	model  *intModel
	solver *cdcl.Solver
	// guards, if set, gives each group a variable. Its counts follow its cells only where that is 1.
	guards       map[*group]cdcl.Var
	relabellings []relabelling
	terms        []cdcl.Term // scratch space for add
}

func newClauses(m *intModel) clauses {
	return clauses{model: m, solver: cdcl.New(&m.budget.used, len(m.vars)+len(m.groups)+len(m.Limits))}
}

// addModel adds the variables and constraints. The solver is to decide the cells of some classes and the counts of some
// groups, and tries the values of hints first.
func (c *clauses) addModel(classes []int, hints assignment, decides func(*group) bool) {
	m := c.model
	branch := make([]bool, len(m.vars))
	for _, class := range classes {
		for _, cell := range m.cells[class] {
			branch[cell] = true
		}
	}
	// A count that can only be 0 or 1 gives the search nothing to learn from that its cells do not.
	counted := make(map[*group]bool, len(m.groups))
	for _, g := range m.groups {
		counted[g] = g.inSide || slices.ContainsFunc(g.counts, func(id int32) bool { return m.vars[id].hi > 1 })
		for _, count := range g.counts {
			branch[count] = branch[count] || counted[g] && decides(g)
		}
	}
	for id, v := range m.vars {
		// Ruling choices out one at a time, with propagation, does better than starting from a flow that ignores the rules.
		if v.hi <= 1 {
			hints[id] = 0
		}
		c.solver.AddVar(v.lo, v.hi, hints[id], branch[id])
	}
	for i := 0; i < len(m.groups) && c.guards != nil; i++ {
		c.guards[m.groups[i]] = c.solver.AddVar(0, 1, 0, false)
	}
	for id, v := range m.vars {
		if v.step > 1 && v.lo < v.hi {
			steps := c.solver.AddVar(0, (v.hi-v.lo)/v.step, 0, false)
			c.add(equation{terms: []term{{int32(id), 1}, {steps, -int(v.step)}}, lo: int(v.lo), hi: int(v.lo)})
		}
	}
	for _, e := range m.equations {
		if e.group == nil || counted[e.group] {
			c.add(e)
		}
	}
	for _, g := range m.groups {
		for i := 0; i < len(g.counts) && !counted[g]; i++ {
			c.add(equation{terms: g.terms[i], lo: int(m.vars[g.counts[i]].lo), hi: int(m.vars[g.counts[i]].hi), group: g})
		}
	}
	if uses(totals) {
		c.addLimitTotals()
	}
}

func (c *clauses) add(equations ...equation) {
	for _, e := range equations {
		terms := c.terms[:0]
		for _, t := range e.terms {
			terms = append(terms, cdcl.Term{Var: t.variable, Factor: int64(t.factor)})
		}
		c.terms = terms
		if guard, guarded := c.guards[e.group]; guarded {
			c.solver.AddRangeIf(guard, terms, int64(e.lo), int64(e.hi))
		} else {
			c.solver.AddRange(terms, int64(e.lo), int64(e.hi))
		}
	}
}
