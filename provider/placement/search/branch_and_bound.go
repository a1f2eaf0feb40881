package search

import (
	"math"
	"slices"
)

// branchAndBound is a complete depth-first search within the bounds that its model had when it was created.
type branchAndBound struct {
	*intModel
	nets []*network // the first is exact about needs; the second, if any, is a pooled relaxation
	root []bounds
	// coupled lists the classes under a rule that the first network cannot express. Only these are branched on.
	coupled []int
	packs   bool // solutions must also pass the packer
	// relax solves the relaxation at the current node. It returns a candidate, its cost, and a lower bound for the
	// node.
	relax func() (x assignment, cost, bound int64)

	best      assignment
	bestCost  int64
	rootBound int64 // the lower bound at the root

	failuresLeft int
	failures     []int64 // by class
	weights      []int64 // scratch space for chooseClass
	lastFailed   int     // a class, or -1
}

// newBranchAndBound returns a search for any solution, or nil if the root node is already infeasible.
func newBranchAndBound(m *intModel, o networkOptions) *branchAndBound {
	packs := m.packer != nil && o.slackCost == nil
	if m.infeasible || !m.propagate() || packs && !m.packer.hasTotalRoom() {
		return nil
	}
	bb := &branchAndBound{intModel: m, nets: []*network{newNetwork(m, o)}, packs: packs, bestCost: math.MaxInt64, lastFailed: -1}
	bb.relax = func() (assignment, int64, int64) { return bb.nets[0].assignment(), 0, 0 }
	if slices.ContainsFunc(m.groups, func(g *group) bool { return g.perSite && !m.oneNeed(g) }) {
		o.pooled = true
		bb.nets = append(bb.nets, newNetwork(m, o))
	}
	if !bb.propagateAll() {
		return nil
	}
	bb.failures = make([]int64, len(m.Classes))
	bb.weights = make([]int64, len(m.Classes))
	for id, v := range m.vars {
		bb.root = append(bb.root, bounds{int32(id), v.lo, v.hi})
	}
	isCoupled := make([]bool, len(m.Classes))
	for _, g := range m.groups {
		if !bb.nets[0].exact[g] || g.inSide || slices.ContainsFunc(g.counts, func(id int32) bool { return m.vars[id].step > 1 }) {
			for _, member := range g.members {
				isCoupled[member.Class] = true
			}
		}
	}
	for _, limit := range m.Limits {
		for _, w := range limit.Weights {
			isCoupled[w.Class] = true
		}
	}
	for class, coupled := range isCoupled {
		if coupled || packs && len(m.Needs) > 1 {
			bb.coupled = append(bb.coupled, class)
		}
	}
	return bb
}

// propagateAll propagates the equations, re-solves the flows and packs the hosts whose sites are decided. It
// reports whether the node is still feasible.
func (bb *branchAndBound) propagateAll() bool {
	if !bb.propagate() {
		return false
	}
	for _, id := range bb.dirty {
		v := &bb.vars[id]
		v.dirty = false
		for _, n := range bb.nets {
			n.setBounds(id, v.lo, v.hi)
		}
	}
	bb.dirty = bb.dirty[:0]
	for _, n := range bb.nets {
		if !n.Solve() {
			return false
		}
	}
	return !bb.packs || bb.packer.pack(func(class, i int) int32 { return bb.vars[bb.cells[class][i]].lo }) != nil
}

func (bb *branchAndBound) pack(x assignment) map[Bucket][]int {
	return bb.packer.pack(func(class, i int) int32 { return x[bb.cells[class][i]] })
}

// isSolution reports whether an assignment read from the flow also meets the constraints that the flow leaves out.
func (bb *branchAndBound) isSolution(x assignment) bool {
	bb.budget.used += int64(len(x))
	for id, b := range bb.root {
		if step := bb.vars[id].step; x[id] < b.lo || x[id] > b.hi || step > 1 && (x[id]-b.lo)%step != 0 {
			return false
		}
	}
	return bb.meetsSideConstraints(x) && (!bb.packs || bb.pack(x) != nil)
}

// recordSolution keeps a solution if it is the best so far.
func (bb *branchAndBound) recordSolution(x assignment, cost int64) {
	if cost < bb.bestCost {
		bb.best, bb.bestCost = x, cost
	}
}

// run searches from the root, and reports whether it has proved the best solution optimal, or that there is none.
// It gives up after the given number of failed nodes, or when the budget is exhausted.
func (bb *branchAndBound) run(failures int) bool {
	bb.failuresLeft = failures
	inconclusive := bb.budget.inconclusive
	return bb.searchNode(0) && (bb.budget.inconclusive == inconclusive || bb.bestCost <= bb.rootBound)
}

// searchNode searches the subtree under the current bounds, and reports whether it finished.
func (bb *branchAndBound) searchNode(depth int) bool {
	x, cost, bound := bb.relax()
	if depth == 0 {
		bb.rootBound = bound
	}
	if cost < bb.bestCost && bb.isSolution(x) {
		bb.recordSolution(x, cost)
	}
	if bound >= bb.bestCost {
		return true
	}
	id, split, class := bb.chooseBranch(x)
	v := bb.vars[id]
	branches := [2]bounds{{id, v.lo, split}, {id, split + 1, v.hi}}
	if x[id] > split {
		branches[0], branches[1] = branches[1], branches[0]
	}
	return bb.tryBranches(branches, class, bound, func() bool { return bb.searchNode(depth + 1) })
}

// tryBranches calls searchChild within each branch that is feasible and that bound does not prune. It reports
// whether both branches are finished. Failures are charged to class, unless that is -1.
func (bb *branchAndBound) tryBranches(branches [2]bounds, class int, bound int64, searchChild func() bool) bool {
	mark := len(bb.trail)
	for _, branch := range branches {
		if bound >= bb.bestCost || bb.bestCost <= bb.rootBound {
			break
		}
		if bb.failuresLeft <= 0 || bb.budget.Exhausted() {
			return false
		}
		finished := true
		if bb.narrow(branch.variable, int(branch.lo), int(branch.hi)) && bb.propagateAll() {
			finished = searchChild()
		} else {
			bb.failuresLeft--
			if class >= 0 {
				bb.failures[class]++
				bb.lastFailed = class
			}
		}
		bb.backtrack(mark)
		if !finished {
			return false
		}
	}
	return true
}

// chooseBranch picks a variable to split, and the greatest value of the lower branch. class is -1 unless the
// variable is a cell.
func (bb *branchAndBound) chooseBranch(x assignment) (id, split int32, class int) {
	// First split a count that breaks its multiple. The last variables are the largest sums, which constrain the most.
	for id := int32(len(bb.vars) - 1); id >= 0; id-- {
		if v := &bb.vars[id]; v.step > 1 && v.lo < x[id] && x[id] < v.hi && (x[id]-v.lo)%v.step != 0 {
			return id, x[id], -1
		}
	}
	class = bb.chooseClass()
	id = -1
	for _, cell := range bb.cells[class] {
		if v := &bb.vars[cell]; v.lo < v.hi && (id < 0 || x[cell]-v.lo > x[id]-bb.vars[id].lo) {
			id = cell
		}
	}
	return id, (bb.vars[id].lo + bb.vars[id].hi) / 2, class
}

// chooseClass picks the class to branch on: the one that failed last (last-conflict), or else the one with the
// fewest undecided sites relative to how often its rules have failed (dom/wdeg).
func (bb *branchAndBound) chooseClass() int {
	undecided := func(class int) (sites int64) {
		for _, cell := range bb.cells[class] {
			if bb.vars[cell].lo < bb.vars[cell].hi {
				sites++
			}
		}
		return sites
	}
	if bb.lastFailed >= 0 && undecided(bb.lastFailed) > 0 {
		return bb.lastFailed
	}
	bb.lastFailed = -1
	copy(bb.weights, bb.failures)
	for _, g := range bb.groups {
		for _, member := range g.members {
			bb.weights[member.Class] += g.failures + 1
		}
	}
	bb.budget.used += int64(bb.cellCount)
	best, bestChoices := -1, int64(0)
	for _, class := range bb.coupled {
		sites := undecided(class)
		if choices := (sites - 1) * (sites - 1); sites > 0 && (best < 0 || bb.weights[class]*bestChoices > bb.weights[best]*choices) {
			best, bestChoices = class, choices
		}
	}
	return best
}

// fixCoupled fixes the coupled classes to their values in x. What remains is a pure flow problem.
func (bb *branchAndBound) fixCoupled(x assignment) {
	for _, class := range bb.coupled {
		for _, cell := range bb.cells[class] {
			bb.narrow(cell, int(x[cell]), int(x[cell]))
		}
	}
	bb.propagateAll()
}
