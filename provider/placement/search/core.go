package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
)

// Core returns a few rules that are likely to be enough to make an infeasible problem so, or nil if it finds none
// within its budget. minimal says that each is needed.
//
// Clause learning refutes the problem with each group as an assumption, and tells which it used. Those are then left
// out one at a time, in the same solver, so that each test keeps what the others have learnt.
func Core(p *Problem, budget *Budget) (rules []int, minimal bool) {
	m := newIntModel(presolveAndPrune(p, budget), budget, modelOptions{ownCounts: true})
	// A group's own total narrows its counts, whatever the others do.
	for i := range m.equations {
		e := &m.equations[i]
		if e.group != nil && e.lo > 0 && !m.enforce(e) {
			m.infeasible = true
		}
	}
	if m.infeasible {
		return nil, false
	}
	classes := make([]int, len(m.Classes))
	for class := range classes {
		classes[class] = class
	}
	c := newClauses(m)
	c.guards = map[*group]cdcl.Var{}
	c.addModel(classes, make(assignment, len(m.vars)), func(*group) bool { return true })
	sym := m.findSymmetry()
	c.add(m.symmetryRows(sym, c.addCapacity(sym, true), m.byPriority(classes, m.findCliques()))...)
	var guards []cdcl.Var
	for _, g := range m.groups {
		guards = append(guards, c.guards[g])
	}
	c.solver.Assume(guards)
	if c.solver.Solve(budget.Exhausted) != cdcl.Infeasible {
		return nil, false
	}
	core, minimal := c.minimise(slices.Sorted(slices.Values(c.solver.Core())))
	for rule := range m.Rules {
		if g := m.groupOf[rule]; g != nil && slices.Contains(core, c.guards[g]) {
			rules = append(rules, rule)
		}
	}
	return rules, minimal
}

// minimise tries a core without each of its assumptions in turn, and goes on from the smaller core that each refutation gives.
func (c *clauses) minimise(core []cdcl.Var) (smaller []cdcl.Var, minimal bool) {
	for needed := 0; needed < len(core); {
		rest := slices.Delete(slices.Clone(core), needed, needed+1)
		c.solver.Assume(rest)
		switch c.solver.Solve(c.model.budget.Exhausted) {
		case cdcl.Stopped:
			return core, false
		case cdcl.Satisfied:
			needed++
		case cdcl.Infeasible:
			core = slices.Concat(core[:needed], slices.DeleteFunc(slices.Clone(core[needed+1:]), func(v cdcl.Var) bool { return !slices.Contains(c.solver.Core(), v) }))
		}
	}
	return core, true
}
