package search

import (
	"math"
	"slices"
)

// The steps spent on improving a placement that is valid already.
const (
	levelSteps   = 40_000_000
	economySteps = 1_000_000
)

// Solve finds a placement: as level as can be, and then on the cheapest machines.
func Solve(p *Problem, meter *Meter) (*Solution, error) {
	s := newSupply(p, meter)
	t, proven, err := solveLevel(s, meter)
	if err != nil {
		return nil, err
	}
	if p.Needs == nil {
		return &Solution{Counts: t.counts(t.best), Proven: proven}, nil
	}
	if s.packer != nil {
		return &Solution{t.counts(t.best), t.pack(t.best), proven}, nil
	}
	x, machines := t.economise()
	return &Solution{t.counts(x), machines, proven}, meter.ctx.Err()
}

// Possible returns nil if the rules that forbid something can all hold.
func Possible(p *Problem, meter *Meter) error {
	_, err := findAny(newModel(newSupply(p, meter), meter, options{}))
	return err
}

func findAny(m *model) (*tree, error) {
	doubts := m.meter.doubts
	if m.packer != nil {
		m.packer.patience = NoMax // a doubt here would end the search
	}
	t := newTree(m, networkOptions{})
	if t == nil && m.meter.doubts > doubts {
		return nil, m.meter.err()
	} else if t == nil {
		return nil, ErrImpossible
	}
	_, err := t.find()
	return t, err
}

// solveLevel returns a tree whose best is as level as it found, and, unless it packs, all of whose solutions are just as level.
func solveLevel(s *supply, meter *Meter) (t *tree, proven bool, err error) {
	m := newModel(s, meter, options{level: true})
	if m.broken || !m.propagate() {
		return nil, false, ErrImpossible
	}
	mark := len(m.trail)
	if !slices.ContainsFunc(m.groups, func(g *group) bool { return g.level }) && len(m.strayCells()) == 0 {
		t, err = findAny(m)
		return t, true, err
	}
	if err = ErrImpossible; m.demandLevel() {
		meter.Within(meter.left()/3, func() { t, err = findAny(m) })
	}
	if err == nil {
		return t, true, nil
	}
	m.undo(mark)

	valid, err := findAny(newModel(s, meter, options{}))
	if err != nil {
		return nil, false, err
	}
	x, proven := level(m, m.adopt(valid.best))
	if s.packer != nil {
		valid.best = valid.adopt(x)
		return valid, proven, nil
	}
	m.keepLevel(x)
	t = newTree(m, networkOptions{})
	t.best = x
	return t, proven, nil
}

// level makes a solution as level as it can, and reports whether none is more so.
func level(m *model, x values) (values, bool) {
	t := newTree(m, networkOptions{costed: true})
	if t == nil {
		return x, false // the steps ran out while packing
	}
	t.relax = func() (values, int64, int64) {
		var bound int64
		for _, n := range t.nets {
			cost := n.cost()
			for _, g := range m.groups {
				if g.level && !n.carried[g] {
					cost += m.levelest(g, nil)
				}
			}
			bound = max(bound, cost)
		}
		x := t.nets[0].read()
		return x, m.cost(x), bound
	}
	t.offer(x, m.cost(x))
	var w *walk
	proven := false
	for steps := int64(levelSteps >> 10); steps <= levelSteps && !proven && (w == nil || !m.meter.Spent()); steps *= 4 {
		m.meter.Within(steps, func() { proven = t.explore(math.MaxInt) })
		if t.consistent(); !proven {
			if w == nil {
				w = newWalk(t)
			}
			w.polish(steps)
			proven = t.bestCost <= t.floor
		}
	}
	return t.best, proven
}

// economise picks the machines. Unless rules overlap they are the cheapest
// there are; else they are the cheapest for the best counts that a short search finds.
func (t *tree) economise() (values, map[Spot][]int) {
	mark := len(t.trail)
	t.pin(t.best)
	x, machines, cost := t.nets[0].cheapest()
	t.undo(mark)
	if len(t.coupled) == 0 {
		return x, machines
	}
	t.best, t.bestCost = x, cost
	t.relax = func() (values, int64, int64) {
		x, picked, cost := t.nets[0].cheapest()
		if cost < t.bestCost && t.valid(x) {
			machines = picked
		}
		return x, cost, cost
	}
	t.consistent()
	t.meter.Within(economySteps, func() { t.explore(math.MaxInt) })
	return t.best, machines
}
