package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// network is the flow relaxation of a model. Each host is a unit of flow. It runs from its class, through a node for
// each domain of the groups that have that class alone, to a cell; then through one node per site for each group that
// has it with other classes, to a bucket, a block of machines and the sink. Only groups that nest can be expressed in
// this way; the others are left out.
type network struct {
	*flow.Network
	model *intModel
	sink  flow.Node
	// Bucket i is node firstBucket+i. The first hostArcs arcs lead towards buckets; the rest lead from buckets to the
	// sink.
	firstBucket flow.Node
	hostArcs    int
	links       []link // by variable
	// exact holds the groups whose counts equal the flow on their arcs.
	exact map[*group]bool
	// slackArcs holds, by bucket, the arc that stands for machines that the fleet lacks.
	slackArcs []int
}

// link ties a variable, which counts units, to an arc, which counts hosts.
type link struct {
	arc      int // -1 if there is none
	maxUnits int // the most units on one host
	extra    int // units beyond one a host
}

type networkOptions struct {
	// pooled also admits groups whose hosts have different needs, by forgetting which host has which. The flow is then
	// a valid bound, but not a placement.
	pooled bool
	// exactOnly leaves out the groups whose arcs would only bound their counts.
	exactOnly bool
	// noGroups leaves out all groups, which gives a plain bipartite matching.
	noGroups  bool
	withCosts bool
	// slackCost, if set, adds slack arcs and gives the cost of each missing machine.
	slackCost func(*bucket) int64
}

func newNetwork(m *intModel, o networkOptions) *network {
	n := &network{Network: flow.New(&m.budget.used), model: m, exact: map[*group]bool{}}
	n.links = slices.Repeat([]link{{arc: -1}}, len(m.vars))
	hosts := 0
	for _, c := range m.Classes {
		n.AddNode(int32(c.Size))
		hosts += c.Size
	}
	n.sink = n.AddNode(int32(-hosts))
	n.firstBucket = n.sink + 1
	for range m.buckets {
		n.AddNode(0)
	}
	n.addCells(n.addGroups(o), o)
	n.hostArcs = len(n.Arcs)
	n.addMachines(int32(hosts), o)
	n.Build()
	return n
}

func (n *network) bucketNode(cell int32) flow.Node {
	return n.firstBucket + flow.Node(n.model.cellBuckets[cell].index)
}

// groupNodes holds a group's node for each site.
type groupNodes struct{ bySite map[int]flow.Node }

// addGroups builds a laminar family greedily: it adds groups from the largest down, each if it nests within those
// already added. It returns, by class, the innermost group that contains it.
func (n *network) addGroups(o networkOptions) []*groupNodes {
	m := n.model
	inner := make([]*groupNodes, len(m.Classes))
	groups := slices.Clone(m.groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return b.hosts - a.hosts })
	for _, g := range groups {
		if len(g.members) <= 1 || !g.perSite || o.exactOnly && g.total != g.hosts {
			continue
		}
		outer := inner[g.members[0].Class]
		oneNeed := m.oneNeed(g)
		if o.noGroups || !oneNeed && !o.pooled || slices.ContainsFunc(g.members, func(c Member) bool { return inner[c.Class] != outer }) {
			continue
		}
		n.exact[g] = g.total == g.hosts
		own := &groupNodes{map[int]flow.Node{}}
		maxUnits := 1
		for _, member := range g.members {
			inner[member.Class] = own
			maxUnits = max(maxUnits, member.Units)
		}
		for i, count := range g.counts {
			site := m.vars[count].site
			var to flow.Node
			switch {
			case outer != nil:
				to = outer.bySite[site]
			case oneNeed:
				to = n.bucketNode(g.terms[i][0].variable)
			default:
				to = n.addPool(g.terms[i])
			}
			own.bySite[site] = n.AddNode(0)
			n.addLink(count, own.bySite[site], to, link{maxUnits: maxUnits, extra: g.total - g.hosts}, o.withCosts && n.exact[g])
		}
	}
	return inner
}

func (m *intModel) oneNeed(g *group) bool {
	return !slices.ContainsFunc(g.members, func(c Member) bool { return m.Classes[c.Class].Need != m.Classes[g.members[0].Class].Need })
}

// addPool adds a node from which the hosts of some cells in one site go to any of their needs.
func (n *network) addPool(cells []term) flow.Node {
	pool := n.AddNode(0)
	arcs := map[flow.Node]int{}
	for _, cell := range cells {
		to := n.bucketNode(cell.variable)
		if _, made := arcs[to]; !made {
			arcs[to] = n.AddArc(flow.Arc{From: pool, To: to})
		}
		n.Arcs[arcs[to]].Hi += n.model.vars[cell.variable].hi
	}
	return pool
}

func (n *network) addCells(inner []*groupNodes, o networkOptions) {
	from := n.addOwnGroups(o)
	for class, c := range n.model.Classes {
		for i, cell := range n.model.cells[class] {
			to := n.bucketNode(cell)
			if inner[class] != nil {
				to = inner[class].bySite[c.Sites[i]]
			}
			n.addLink(cell, from[cell], to, link{maxUnits: 1}, o.withCosts)
		}
	}
}

// addOwnGroups adds the groups of one class, as a tree of domains under that class's node. It returns, by cell, the
// node from which the cell's hosts come.
func (n *network) addOwnGroups(o networkOptions) []flow.Node {
	m := n.model
	from := make([]flow.Node, m.cellCount)
	for class, cells := range m.cells {
		for _, cell := range cells {
			from[cell] = flow.Node(class)
		}
	}
	// The coarsest go first. A balanced group goes before all, since its costs may be on cells.
	order := func(g *group) int {
		if g.balance {
			return 0
		}
		return len(g.counts)
	}
	groups := slices.DeleteFunc(slices.Clone(m.groups), func(g *group) bool { return len(g.members) > 1 || o.noGroups })
	slices.SortStableFunc(groups, func(a, b *group) int { return order(a) - order(b) })
	for _, g := range groups {
		crosses := func(cells []term) bool {
			return slices.ContainsFunc(cells, func(t term) bool { return from[t.variable] != from[cells[0].variable] })
		}
		if slices.ContainsFunc(g.terms, crosses) {
			continue
		}
		n.exact[g] = true
		for i, cells := range g.terms {
			if len(cells) == 1 {
				continue
			}
			node := n.AddNode(0)
			n.addLink(g.counts[i], from[cells[0].variable], node, link{maxUnits: 1}, o.withCosts)
			for _, cell := range cells {
				from[cell.variable] = node
			}
		}
	}
	return from
}

func (n *network) addLink(id int32, from, to flow.Node, l link, withCosts bool) {
	v := &n.model.vars[id]
	arc := flow.Arc{From: from, To: to}
	arc.Lo, arc.Hi = l.hostBounds(v.lo, v.hi)
	if withCosts {
		arc.Quad, arc.Lin = v.quad, v.lin
	}
	l.arc = n.AddArc(arc)
	n.links[id] = l
}

// hostBounds converts bounds on units to bounds on the hosts that carry them.
func (l link) hostBounds(lo, hi int32) (int32, int32) {
	return int32(max(int(lo)-l.extra, ceilDiv(int(lo), l.maxUnits))), hi
}

func (n *network) addMachines(hosts int32, o networkOptions) {
	arcs := len(n.model.blocks) + len(n.model.buckets)
	firstBlock := flow.Node(n.Nodes())
	for _, bkt := range n.model.buckets {
		arcs += len(bkt.blocks)
	}
	n.Arcs = slices.Grow(n.Arcs, arcs)
	for _, size := range n.model.blocks {
		n.AddArc(flow.Arc{From: n.AddNode(0), To: n.sink, Hi: size})
	}
	// Uncapacitated arcs get a bound above the total flow, so that they are never saturated.
	unbounded := hosts + 1
	for _, bkt := range n.model.buckets {
		from := n.firstBucket + flow.Node(bkt.index)
		if bkt.abundant {
			n.AddArc(flow.Arc{From: from, To: n.sink, Hi: unbounded})
		}
		for _, block := range bkt.blocks {
			n.AddArc(flow.Arc{From: from, To: firstBlock + block, Hi: unbounded})
		}
	}
	if o.slackCost != nil {
		for _, bkt := range n.model.buckets {
			slack := flow.Arc{From: n.firstBucket + flow.Node(bkt.index), To: n.sink}
			if !bkt.abundant {
				slack.Hi, slack.Lin = unbounded, o.slackCost(bkt)
			}
			n.slackArcs = append(n.slackArcs, n.AddArc(slack))
		}
	}
}

func (n *network) setBounds(id, lo, hi int32) {
	if l := n.links[id]; l.arc >= 0 {
		lo, hi = l.hostBounds(lo, hi)
		n.SetBounds(l.arc, lo, hi)
	}
}

// assignment reads the variables' values from the flow.
func (n *network) assignment() assignment {
	x := make(assignment, len(n.links))
	for cell := range n.model.cellCount {
		x[cell] = n.Arcs[n.links[cell].arc].Flow
	}
	return n.model.complete(x)
}

// cost is the total cost of the flow.
func (n *network) cost() int64 {
	var sum int64
	add := func(a *flow.Arc) { sum += (a.Quad*int64(a.Flow) + a.Lin) * int64(a.Flow) }
	for arc := range n.hostArcs {
		add(&n.Arcs[arc])
	}
	for _, arc := range n.slackArcs {
		add(&n.Arcs[arc])
	}
	n.model.budget.used += int64(n.hostArcs)
	return sum
}

// bucketAt is the bucket that a node stands for, or nil.
func (n *network) bucketAt(v flow.Node) *bucket {
	if i := int(v - n.firstBucket); 0 <= i && i < len(n.model.buckets) {
		return n.model.buckets[i]
	}
	return nil
}
