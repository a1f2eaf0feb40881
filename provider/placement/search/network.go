package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// network is the flow relaxation of a model. Each host is a unit of flow. It runs from its class, through one node
// per site for each group that contains it, to a bucket, a block of machines and the sink. Only a laminar family
// of groups can be expressed in this way; the others are left out.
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

func (n *network) bucketNode(need, site int) flow.Node {
	return n.firstBucket + flow.Node(n.model.bucketOf[Bucket{need, site}].index)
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
		if len(g.members) <= 1 {
			n.exact[g] = true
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
		for _, count := range g.counts {
			site := m.vars[count].site
			var to flow.Node
			switch {
			case outer != nil:
				to = outer.bySite[site]
			case oneNeed:
				to = n.bucketNode(m.Classes[g.members[0].Class].Need, site)
			default:
				to = n.addPool(g, site)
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

// addPool adds a node from which a group's hosts in a site go to any of its needs.
func (n *network) addPool(g *group, site int) flow.Node {
	pool := n.AddNode(0)
	arcs := map[int]int{}
	for _, member := range g.members {
		c := n.model.Classes[member.Class]
		at, allowed := slices.BinarySearch(c.Sites, site)
		if !allowed {
			continue
		}
		if _, made := arcs[c.Need]; !made {
			arcs[c.Need] = n.AddArc(flow.Arc{From: pool, To: n.bucketNode(c.Need, site)})
		}
		n.Arcs[arcs[c.Need]].Hi += n.model.vars[n.model.cells[member.Class][at]].hi
	}
	return pool
}

func (n *network) addCells(inner []*groupNodes, o networkOptions) {
	for class, c := range n.model.Classes {
		for i, site := range c.Sites {
			to := n.bucketNode(c.Need, site)
			if inner[class] != nil {
				to = inner[class].bySite[site]
			}
			n.addLink(n.model.cells[class][i], flow.Node(class), to, link{maxUnits: 1}, o.withCosts)
		}
	}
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
			n.slackArcs = append(n.slackArcs, n.AddArc(flow.Arc{From: n.firstBucket + flow.Node(bkt.index), To: n.sink, Hi: unbounded, Lin: o.slackCost(bkt)}))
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
	return n.model.fillGroupCounts(x)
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
