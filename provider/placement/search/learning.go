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
	clauses
	net      *network
	cliques  []clique
	symmetry symmetry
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
	l := &learner{branchAndBound: bb, net: newNetwork(bb.intModel, o), cliques: cliques}
	for _, class := range bb.coupled {
		l.decided = append(l.decided, bb.cells[class]...)
	}
	if uses(symmetryBreaking) {
		l.symmetry = bb.findSymmetry()
	}
	l.start(uses(relabel))
	return l
}

// start sets up a new solver.
func (l *learner) start(relabel bool) {
	l.clauses = newClauses(l.intModel)
	l.addModel(l.coupled, l.nets[0].assignment(), func(g *group) bool { return g.inSide || !l.net.exact[g] })
	for _, c := range l.cliques[:min(len(l.cliques), maxCliqueRows)] {
		if c.spare <= 1 {
			l.add(l.cliqueRows(c)...)
		}
	}
	l.add(l.symmetryRows(l.symmetry, l.addCapacity(l.symmetry, relabel), l.byPriority(l.coupled, l.cliques))...)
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
		values := l.cellValues(l.symmetry)
		for _, cell := range l.decided {
			l.net.setBounds(cell, values[cell], values[cell])
		}
		if !l.net.Solve() {
			if l.relabellings == nil {
				l.addCut()
			} else {
				l.start(false) // a cut is about sites, and would not hold of labels
			}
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
