package search

import (
	"math"
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// Shortage is a Hall violator: a set of buckets whose hosts outnumber the machines that fit any of them.
type Shortage struct {
	Buckets  []Bucket
	Machines int
	Missing  []Deficit
	// UpperBound is set, on all the shortages of a problem, unless it was proved that no fewer machines end them.
	UpperBound bool
}

// Deficit is a number of machines that a bucket lacks.
type Deficit struct {
	Bucket
	Count int
}

// Shortages explains an infeasible problem. It solves the elastic problem, in which buckets may use missing
// machines at a cost, and returns that solution's counts and what is short. ErrInfeasible means that more machines
// would not help. Where the flow alone does not find the fewest, polishSteps go to that.
func Shortages(p *Problem, budget *Budget, polishSteps int64) (Counts, []Shortage, error) {
	s := presolve(p, budget)
	m := newIntModel(s, budget, modelOptions{elastic: true})
	defaultZonePenalty := func(bkt *bucket) int64 {
		if p.Machines.InDefaultZone[bkt.Site] {
			return 1
		}
		return 0
	}
	// Among needs that would do equally, prefer the deficit in the one that most machines meet, which is the easiest
	// to supply.
	rank := make([]int64, len(p.Needs))
	for need, set := range p.Needs {
		rank[need] = int64(set.Len() - set.Count())
	}
	preferCommonNeeds := networkOptions{slackCost: func(bkt *bucket) int64 { return 1 + 2*rank[bkt.Need] + defaultZonePenalty(bkt) }}
	bb := newBranchAndBound(m, preferCommonNeeds)
	if bb == nil {
		return nil, nil, ErrInfeasible
	}
	// The flow alone is a relaxation, and the problem is infeasible, so at least so many are missing.
	least := max(1, bb.nets[0].deficit())
	if len(bb.coupled) > 0 {
		x, optimal, err := minimiseDeficit(newDecider(m, networkOptions{slackCost: func(bkt *bucket) int64 { return 1 + defaultZonePenalty(bkt) }}), polishSteps)
		if err != nil {
			return nil, nil, err
		}
		bb.fixCoupled(x)
		if optimal {
			least = max(least, bb.nets[0].deficit())
		}
	}
	n := bb.nets[0]
	if s.packer != nil {
		g := m.packGreedily(n.assignment())
		return m.counts(g.x), markBounds(g.shortages(), least), nil
	}
	// A violator under the root bounds also shows that no other choice of sites would do. If there is none, use the
	// current bounds.
	shortages, found := n.hallViolators(bb.root)
	if !found {
		shortages, _ = n.hallViolators(nil)
	}
	return m.counts(n.assignment()), markBounds(shortages, least), nil
}

// deficit is how many missing machines the flow uses.
func (n *network) deficit() (machines int) {
	for _, arc := range n.slackArcs {
		machines += int(n.Arcs[arc].Flow)
	}
	return machines
}

// markBounds sets UpperBound if the shortages add up to more than was proved.
func markBounds(shortages []Shortage, least int) []Shortage {
	missing := 0
	for _, s := range shortages {
		for _, deficit := range s.Missing {
			missing += deficit.Count
		}
	}
	for i := range shortages {
		shortages[i].UpperBound = missing > least
	}
	return shortages
}

// minimiseDeficit finds a solution of the elastic problem, and then spends some steps on using fewer missing
// machines. optimal is set if it proved that none uses fewer.
func minimiseDeficit(d *decider, steps int64) (_ assignment, optimal bool, _ error) {
	if err := d.decide(); err != nil {
		return nil, false, err
	}
	bb, x := d.branchAndBound, d.best
	mark := len(bb.trail)
	bb.fixCoupled(x)
	bb.best = bb.nets[0].assignment()
	bb.bestCost = bb.nets[0].cost()
	bb.backtrack(mark)
	bb.propagateAll()
	bb.relax = func() (assignment, int64, int64) {
		cost := bb.nets[0].cost()
		return bb.nets[0].assignment(), cost, max(cost, bb.nets[len(bb.nets)-1].cost())
	}
	bb.budget.WithLimit(steps, func() { optimal = bb.run(math.MaxInt) })
	return bb.best, optimal, nil
}

// hallViolators finds the buckets that are reachable in the residual graph from each bucket with a deficit, under
// the given bounds or else the current ones. It returns false if a free machine is reachable.
func (n *network) hallViolators(within []bounds) ([]Shortage, bool) {
	arcs := slices.Clone(n.Arcs[:n.hostArcs])
	for _, b := range within {
		if l := n.links[b.variable]; l.arc >= 0 {
			arcs[l.arc].Lo, arcs[l.arc].Hi = l.hostBounds(b.lo, b.hi)
		}
	}
	// One breadth-first search starts from each deficit, and marks what it reaches. Searches that meet are merged by
	// union-find.
	marks := slices.Repeat([]int{-1}, n.Nodes())
	parent := make([]int, len(n.slackArcs))
	findRoot := func(mark int) int {
		for parent[mark] != mark {
			parent[mark] = parent[parent[mark]]
			mark = parent[mark]
		}
		return mark
	}
	for i, slackArc := range n.slackArcs {
		parent[i] = i
		start := n.firstBucket + flow.Node(i)
		if n.Arcs[slackArc].Flow == 0 || marks[start] >= 0 {
			continue
		}
		marks[start] = i
		for queue := []flow.Node{start}; len(queue) > 0; queue = queue[1:] {
			for _, ra := range n.ResidualArcs(queue[0]) {
				a := &n.Arcs[ra.Arc()]
				to := n.Head(ra)
				if ra.Arc() < n.hostArcs {
					a = &arcs[ra.Arc()]
				}
				isSlack := ra.Arc() >= n.slackArcs[0]
				saturated := ra.Forward() && a.Flow == a.Hi || !ra.Forward() && a.Flow == a.Lo
				if isSlack || saturated {
					continue
				}
				switch {
				case to == n.sink:
					return nil, false
				case marks[to] < 0:
					marks[to] = i
					queue = append(queue, to)
				default:
					parent[findRoot(marks[to])] = i
				}
			}
		}
	}
	var order []int
	buckets := map[int][]*bucket{}
	for i, bkt := range n.model.buckets {
		if mark := marks[n.firstBucket+flow.Node(i)]; mark >= 0 {
			if buckets[findRoot(mark)] == nil {
				order = append(order, findRoot(mark))
			}
			buckets[findRoot(mark)] = append(buckets[findRoot(mark)], bkt)
		}
	}
	shortages := make([]Shortage, len(order))
	for i, mark := range order {
		s := &shortages[i]
		s.Machines = n.model.capacity(buckets[mark])
		for _, bkt := range buckets[mark] {
			s.Buckets = append(s.Buckets, bkt.Bucket)
			if count := n.Arcs[n.slackArcs[bkt.index]].Flow; count > 0 {
				s.Missing = append(s.Missing, Deficit{bkt.Bucket, int(count)})
			}
		}
	}
	return shortages, true
}
