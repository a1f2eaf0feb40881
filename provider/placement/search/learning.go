package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
	"github.com/berth-project/berth/provider/placement/flow"
)

// learner is the complete search for a solution. Clause learning decides the coupled cells. The flow then places the
// other hosts and matches all to machines, or else its minimum cut becomes a new constraint (Benders decomposition).
type learner struct {
	*branchAndBound
	solver *cdcl.Solver
	net    *network
	// decided lists the cells of the coupled classes.
	decided []int32
}

// maxCliqueRows bounds how many cliques become constraints.
const maxCliqueRows = 200

func newLearner(bb *branchAndBound, cliques []clique) *learner {
	o := networkOptions{exactOnly: true}
	if bb.elastic {
		o.slackCost = func(*bucket) int64 { return 0 }
	}
	l := &learner{branchAndBound: bb, solver: cdcl.New(&bb.budget.used), net: newNetwork(bb.intModel, o)}
	branch := make([]bool, len(bb.vars))
	for _, class := range bb.coupled {
		l.decided = append(l.decided, bb.cells[class]...)
	}
	for _, cell := range l.decided {
		branch[cell] = true
	}
	// A count that can only be 0 or 1 gives the search nothing to learn from that its cells do not.
	counted := map[*group]bool{}
	for _, g := range bb.groups {
		counted[g] = g.inSide || slices.ContainsFunc(g.counts, func(id int32) bool { return bb.vars[id].hi > 1 })
		for _, count := range g.counts {
			branch[count] = branch[count] || counted[g] && (g.inSide || !l.net.exact[g])
		}
	}
	hints := bb.nets[0].assignment()
	for id, v := range bb.vars {
		l.solver.AddVar(v.lo, v.hi, hints[id], branch[id])
	}
	for id, v := range bb.vars {
		if v.step > 1 && v.lo < v.hi {
			steps := l.solver.AddVar(0, (v.hi-v.lo)/v.step, 0, false)
			l.add(equation{terms: []term{{int32(id), 1}, {steps, -int(v.step)}}, lo: int(v.lo), hi: int(v.lo)})
		}
	}
	for _, e := range bb.equations {
		if e.group == nil || counted[e.group] {
			l.add(e)
		}
	}
	for _, g := range bb.groups {
		for i := 0; i < len(g.counts) && !counted[g]; i++ {
			l.add(equation{terms: g.terms[i], lo: int(bb.vars[g.counts[i]].lo), hi: int(bb.vars[g.counts[i]].hi)})
		}
	}
	l.add(bb.capacityRows()...)
	for _, c := range cliques[:min(len(cliques), maxCliqueRows)] {
		if c.spare <= 1 && uses(cliqueBounds) {
			l.add(bb.cliqueRows(c)...)
		}
	}
	if uses(symmetryBreaking) {
		l.add(bb.symmetryRows(l.classesByPriority(cliques))...)
	}
	return l
}

func (l *learner) add(equations ...equation) {
	var terms []cdcl.Term
	for _, e := range equations {
		terms = terms[:0]
		for _, t := range e.terms {
			terms = append(terms, cdcl.Term{Var: t.variable, Factor: int64(t.factor)})
		}
		l.solver.AddRange(terms, int64(e.lo), int64(e.hi))
	}
}

// classesByPriority orders the coupled classes for breaking symmetry: the tightest clique, which that pins down
// altogether, and then those under the most rules.
func (l *learner) classesByPriority(cliques []clique) []int {
	weights := make([]int, len(l.Classes))
	for _, g := range l.groups {
		for _, member := range g.members {
			weights[member.Class]++
		}
	}
	for _, c := range cliques[:min(1, len(cliques))] {
		for _, class := range c.classes {
			weights[class] += len(l.groups)
		}
	}
	return slices.SortedStableFunc(slices.Values(l.coupled), func(a, b int) int { return weights[b] - weights[a] })
}

// run searches for some steps, and records the solution if it finds one.
func (l *learner) run(steps int64) cdcl.Result {
	end := l.budget.used + steps
	stop := func() bool { return l.budget.used >= end || l.budget.Exhausted() }
	for {
		result := l.solver.Solve(stop)
		if result != cdcl.Satisfied {
			return result
		}
		l.budget.used += 4 * int64(len(l.decided))
		for _, cell := range l.decided {
			l.net.setBounds(cell, l.solver.Value(cell), l.solver.Value(cell))
		}
		if !l.net.Solve() {
			l.addCut()
			continue
		}
		x := l.net.assignment()
		if !l.packs {
			l.recordSolution(x, 0)
			return cdcl.Satisfied
		}
		inconclusive := l.budget.inconclusive
		site, fits := l.packsBySite(x)
		switch {
		case fits:
			l.recordSolution(x, 0)
			return cdcl.Satisfied
		case l.budget.inconclusive > inconclusive:
			return cdcl.Stopped
		}
		l.solver.Forbid(slices.DeleteFunc(slices.Clone(l.decided), func(cell int32) bool { return l.vars[cell].site != site }))
	}
}

// addCut takes a set of nodes from which the flow's excess cannot escape. The decided cells that lead into it must
// have that many fewer hosts.
func (l *learner) addCut() {
	nodes, excess := l.net.Cut()
	inCut := make(map[flow.Node]bool, len(nodes))
	for _, v := range nodes {
		inCut[v] = true
	}
	cut := equation{lo: -NoMax, hi: -int(excess)}
	for _, cell := range l.decided {
		arc := &l.net.Arcs[l.net.links[cell].arc]
		if from, to := inCut[arc.From], inCut[arc.To]; from != to {
			factor := 1
			if from {
				factor = -1
			}
			cut.terms = append(cut.terms, term{cell, factor})
			cut.hi += factor * int(arc.Flow)
		}
	}
	l.add(cut)
}

// packsBySite reports whether the hosts of x fit their members, or else the first site in which they do not.
func (l *learner) packsBySite(x assignment) (site int, fits bool) {
	for site := range l.Machines.InSite {
		inSite := func(class, i int) int32 {
			if l.Classes[class].Sites[i] != site {
				return 0
			}
			return x[l.cells[class][i]]
		}
		if l.packer.pack(inSite) == nil {
			return site, false
		}
	}
	return 0, true
}
