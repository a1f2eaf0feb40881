package search

import (
	"math"
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// loanSteps is spent on making a list of missing machines shorter.
const loanSteps = 10_000_000

// Shortage is a set of spots whose hosts outnumber the machines that fit any of them.
type Shortage struct {
	Spots    []Spot
	Machines int
	Missing  []Loan
}

// Loan is some machines that the fleet lacks.
type Loan struct {
	Spot
	Count int
}

// Shortages explains a problem that has no solution. It solves it with as few
// borrowed machines as it can, and returns those counts and what was short.
// ErrImpossible means that no machines would help.
func Shortages(p *Problem, meter *Meter) (Counts, []Shortage, error) {
	s := newSupply(p, meter)
	m := newModel(s, meter, options{lend: true})
	stray := func(at *spot) int64 {
		if at.Zone == p.Machines.Stray {
			return 1
		}
		return 0
	}
	// Of the needs that would do, borrow for the one that most machines meet: it asks least.
	rank := make([]int64, len(p.Needs))
	for need, set := range p.Needs {
		rank[need] = int64(set.Len() - set.Count())
	}
	modest := networkOptions{loanCost: func(at *spot) int64 { return 1 + 2*rank[at.Need] + stray(at) }}
	t := newTree(m, modest)
	if t == nil {
		return nil, nil, ErrImpossible
	}
	if len(t.coupled) > 0 {
		x, err := fewestLoans(newTree(m, networkOptions{loanCost: func(at *spot) int64 { return 1 + stray(at) }}))
		if err != nil {
			return nil, nil, err
		}
		t.pin(x)
	}
	n := t.nets[0]
	if s.packer != nil {
		g := m.packGreedily(n.read())
		return m.counts(g.x), g.shortages(), nil
	}
	// The widest bounds show that no other choice of zones would do, where a flow can show it.
	shortages, closed := n.shortages(t.root)
	if !closed {
		shortages, _ = n.shortages(nil)
	}
	return m.counts(n.read()), shortages, nil
}

func fewestLoans(t *tree) (values, error) {
	x, err := t.find()
	if err != nil {
		return nil, err
	}
	mark := len(t.trail)
	t.pin(x)
	t.best, t.bestCost = t.nets[0].read(), t.nets[0].cost()
	t.undo(mark)
	t.consistent()
	t.relax = func() (values, int64, int64) {
		cost := t.nets[0].cost()
		return t.nets[0].read(), cost, max(cost, t.nets[len(t.nets)-1].cost())
	}
	t.meter.Within(loanSteps, func() { t.explore(math.MaxInt) })
	return t.best, nil
}

// shortages finds where the hosts on borrowed machines could go instead, within
// the given bounds or else the present ones. It reports false if one could reach a real machine.
func (n *network) shortages(within []bounds) ([]Shortage, bool) {
	arcs := slices.Clone(n.Arcs[:n.upperArcs])
	for _, b := range within {
		if l := n.links[b.variable]; l.arc >= 0 {
			arcs[l.arc].Lo, arcs[l.arc].Hi = l.hosts(b.lo, b.hi)
		}
	}
	// Each search marks what it reaches. One that meets an earlier one's mark joins it.
	marks := slices.Repeat([]int{-1}, n.Nodes())
	joined := make([]int, len(n.loans))
	leader := func(mark int) int {
		for joined[mark] != mark {
			joined[mark] = joined[joined[mark]]
			mark = joined[mark]
		}
		return mark
	}
	for i, loan := range n.loans {
		joined[i] = i
		start := n.firstSpot + flow.Node(i)
		if n.Arcs[loan].Flow == 0 || marks[start] >= 0 {
			continue
		}
		marks[start] = i
		for queue := []flow.Node{start}; len(queue) > 0; queue = queue[1:] {
			for _, h := range n.Halves(queue[0]) {
				a, to := &n.Arcs[h.Arc()], n.Across(h)
				if h.Arc() < n.upperArcs {
					a = &arcs[h.Arc()]
				}
				switch {
				case h.Arc() >= n.loans[0] || h.Forward() && a.Flow == a.Hi || !h.Forward() && a.Flow == a.Lo:
				case to == n.sink:
					return nil, false
				case marks[to] < 0:
					marks[to], queue = i, append(queue, to)
				default:
					joined[leader(marks[to])] = i
				}
			}
		}
	}
	var order []int
	spots := map[int][]*spot{}
	for i, at := range n.model.list {
		if mark := marks[n.firstSpot+flow.Node(i)]; mark >= 0 {
			if spots[leader(mark)] == nil {
				order = append(order, leader(mark))
			}
			spots[leader(mark)] = append(spots[leader(mark)], at)
		}
	}
	shortages := make([]Shortage, len(order))
	for i, mark := range order {
		s := &shortages[i]
		s.Machines = n.model.capacity(spots[mark])
		for _, at := range spots[mark] {
			s.Spots = append(s.Spots, at.Spot)
			if count := n.Arcs[n.loans[at.index]].Flow; count > 0 {
				s.Missing = append(s.Missing, Loan{at.Spot, int(count)})
			}
		}
	}
	return shortages, true
}
