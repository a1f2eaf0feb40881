package search

import (
	"math"
	"slices"
)

// tree is a complete search, by branch and bound, within the bounds that its model had when it began.
type tree struct {
	*model
	nets []*network // the first is never pooled
	root []bounds
	// coupled lists the classes under a rule that the first network cannot keep.
	coupled []int
	packs   bool
	// relax gives a candidate, its cost, and a cost that nothing under the present bounds beats.
	relax func() (x values, cost, bound int64)

	best     values
	bestCost int64
	floor    int64 // no solution costs less

	failuresLeft int
	failures     []int64 // by class
	weights      []int64
	lastFailed   int
}

// newTree returns a search for any solution, or nil if the model plainly has none.
func newTree(m *model, o networkOptions) *tree {
	packs := m.packer != nil && o.loanCost == nil
	if m.broken || !m.propagate() || packs && !m.packer.roomEnough() {
		return nil
	}
	t := &tree{model: m, nets: []*network{newNetwork(m, o)}, packs: packs, bestCost: math.MaxInt64, lastFailed: -1}
	t.relax = func() (values, int64, int64) { return t.nets[0].read(), 0, 0 }
	if slices.ContainsFunc(m.groups, func(g *group) bool { return !m.oneNeed(g) }) {
		o.pooled = true
		t.nets = append(t.nets, newNetwork(m, o))
	}
	if !t.consistent() {
		return nil
	}
	t.failures, t.weights = make([]int64, len(m.Classes)), make([]int64, len(m.Classes))
	for id, v := range m.vars {
		t.root = append(t.root, bounds{int32(id), v.lo, v.hi})
	}
	isCoupled := make([]bool, len(m.Classes))
	for _, g := range m.groups {
		if !t.nets[0].carried[g] || slices.ContainsFunc(g.counts, func(id int32) bool { return m.vars[id].step > 1 }) {
			for _, member := range g.members {
				isCoupled[member.Class] = true
			}
		}
	}
	for class, is := range isCoupled {
		if is || packs && len(m.Needs) > 1 {
			t.coupled = append(t.coupled, class)
		}
	}
	return t
}

// consistent brings the equations and the flows up to date with the bounds, and reports whether they can hold.
func (t *tree) consistent() bool {
	if !t.propagate() {
		return false
	}
	for _, id := range t.dirty {
		v := &t.vars[id]
		v.dirty = false
		for _, n := range t.nets {
			n.setBounds(id, v.lo, v.hi)
		}
	}
	t.dirty = t.dirty[:0]
	return !slices.ContainsFunc(t.nets, func(n *network) bool { return !n.Settle() }) &&
		(!t.packs || t.packer.pack(func(class, i int) int32 { return t.vars[t.cells[class][i]].lo }) != nil)
}

func (t *tree) pack(x values) map[Spot][]int {
	return t.packer.pack(func(class, i int) int32 { return x[t.cells[class][i]] })
}

func (t *tree) valid(x values) bool {
	t.meter.used += int64(len(x))
	for id, b := range t.root {
		if step := t.vars[id].step; x[id] < b.lo || x[id] > b.hi || step > 1 && (x[id]-b.lo)%step != 0 {
			return false
		}
	}
	return !t.packs || t.pack(x) != nil
}

// offer keeps a solution if it is the best so far.
func (t *tree) offer(x values, cost int64) {
	if cost < t.bestCost {
		t.best, t.bestCost = x, cost
	}
}

// explore searches until it has seen all that could beat the best, and reports
// whether it has. It gives up after so many dead ends, or when the meter is spent.
func (t *tree) explore(failures int) bool {
	t.failuresLeft = failures
	doubts := t.meter.doubts
	return t.descend(0) && (t.meter.doubts == doubts || t.bestCost <= t.floor)
}

func (t *tree) descend(depth int) bool {
	x, cost, bound := t.relax()
	if depth == 0 {
		t.floor = bound
	}
	if cost < t.bestCost && t.valid(x) {
		t.offer(x, cost)
	}
	if bound >= t.bestCost {
		return true
	}
	id, split, class := t.branch(x)
	v := t.vars[id]
	sides := [2]bounds{{id, v.lo, split}, {id, split + 1, v.hi}}
	if x[id] > split {
		sides[0], sides[1] = sides[1], sides[0]
	}
	return t.trySides(sides, class, bound, func() bool { return t.descend(depth + 1) })
}

// trySides goes on within each of two bounds, unless their common bound on cost shows that to be useless.
func (t *tree) trySides(sides [2]bounds, class int, bound int64, onward func() bool) bool {
	mark := len(t.trail)
	for _, side := range sides {
		if bound >= t.bestCost || t.bestCost <= t.floor {
			break
		}
		if t.failuresLeft <= 0 || t.meter.Spent() {
			return false
		}
		finished := true
		if t.narrow(side.variable, int(side.lo), int(side.hi)) && t.consistent() {
			finished = onward()
		} else if t.failuresLeft--; class >= 0 {
			t.failures[class]++
			t.lastFailed = class
		}
		t.undo(mark)
		if !finished {
			return false
		}
	}
	return true
}

// branch picks a variable, and the greatest value of its lower half. class is -1 unless it is a cell.
func (t *tree) branch(x values) (id, split int32, class int) {
	// The last variables are the largest sums, which settle the most.
	for id := int32(len(t.vars) - 1); id >= 0; id-- {
		if v := &t.vars[id]; v.step > 1 && v.lo < x[id] && x[id] < v.hi && (x[id]-v.lo)%v.step != 0 {
			return id, x[id], -1
		}
	}
	class, id = t.tightestClass(), -1
	for _, cell := range t.cells[class] {
		if v := &t.vars[cell]; v.lo < v.hi && (id < 0 || x[cell]-v.lo > x[id]-t.vars[id].lo) {
			id = cell
		}
	}
	return id, (t.vars[id].lo + t.vars[id].hi) / 2, class
}

// tightestClass is the one with the fewest zones left, weighed by how often its rules have failed.
func (t *tree) tightestClass() int {
	open := func(class int) (zones int64) {
		for _, cell := range t.cells[class] {
			if t.vars[cell].lo < t.vars[cell].hi {
				zones++
			}
		}
		return zones
	}
	if t.lastFailed >= 0 && open(t.lastFailed) > 0 {
		return t.lastFailed
	}
	t.lastFailed = -1
	copy(t.weights, t.failures)
	for _, g := range t.groups {
		for _, member := range g.members {
			t.weights[member.Class] += g.failures + 1
		}
	}
	t.meter.used += int64(t.cellCount)
	best, bestChoices := -1, int64(0)
	for _, class := range t.coupled {
		zones := open(class)
		if choices := (zones - 1) * (zones - 1); zones > 0 && (best < 0 || t.weights[class]*bestChoices > t.weights[best]*choices) {
			best, bestChoices = class, choices
		}
	}
	return best
}

// pin fixes the coupled classes as a solution has them, which leaves a pure flow.
func (t *tree) pin(x values) {
	for _, class := range t.coupled {
		for _, cell := range t.cells[class] {
			t.narrow(cell, int(x[cell]), int(x[cell]))
		}
	}
	t.consistent()
}

// find looks for any solution. Restarts let the tree act on what it has
// learnt. Between them the walk and the fractions get their turns, in steps that grow with the tree's.
func (t *tree) find() (values, error) {
	if t.packs {
		if t.packer.patience = 0; !t.valid(t.nets[0].read()) {
			t.tryGreedy()
		}
	}
	var w *walk
	var f *fraction
	var steps int64
	for failures := 64; ; failures += failures / 2 {
		before, doubts := t.meter.used, t.meter.doubts
		if t.packs {
			t.packer.patience = int64(failures) * int64(failures) * 20
		}
		finished := t.explore(failures)
		steps = max(steps*3/2, t.meter.used-before)
		if !finished && !t.meter.Spent() {
			if t.consistent(); w == nil {
				w, f = newWalk(t), newFraction(t)
			}
			t.best = w.repair(t.nets[0].read(), 2*steps)
			finished = t.best != nil || f.refute(steps)
		}
		if !finished && !t.meter.Spent() {
			t.failuresLeft = math.MaxInt
			t.meter.Within(2*steps, func() { finished = f.dive(steps/32+1) && t.meter.doubts == doubts })
			t.consistent()
		}
		switch {
		case t.best != nil:
			return t.best, nil
		case finished:
			return nil, ErrImpossible
		case t.meter.Spent():
			return nil, t.meter.err()
		}
	}
}
