package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// network is the part of a model that is a flow. Hosts run from their class,
// through the zone of each nested group that they are in, to a spot, a lot of
// machines and the sink. Groups that do not nest are left out.
type network struct {
	*flow.Network
	model *model
	sink  flow.Node
	// Spot i is node firstSpot+i. Arcs below upperArcs lead to spots; the rest lead on from them.
	firstSpot flow.Node
	upperArcs int
	links     []link // by variable
	// carried holds the groups whose counts are exactly the flow on their arcs.
	carried map[*group]bool
	// loans holds, by spot, the arc that stands for machines that the fleet lacks.
	loans []int
}

// link ties a variable, which counts units, to an arc, which counts hosts.
type link struct {
	arc      int // -1 if there is none
	heaviest int // the most units on one host
	extra    int // units beyond one a host
}

type networkOptions struct {
	// pooled lets in groups whose hosts differ in need, by forgetting which host
	// has which. That bounds the search, but its flow is no placement.
	pooled bool
	// bare leaves out all groups.
	bare   bool
	costed bool
	// loanCost, if set, is the cost of a machine that the fleet lacks.
	loanCost func(*spot) int64
}

func newNetwork(m *model, o networkOptions) *network {
	n := &network{Network: flow.New(&m.meter.used), model: m, carried: map[*group]bool{}}
	n.links = slices.Repeat([]link{{arc: -1}}, len(m.vars))
	hosts := 0
	for _, c := range m.Classes {
		n.AddNode(int32(c.Size))
		hosts += c.Size
	}
	n.sink = n.AddNode(int32(-hosts))
	n.firstSpot = n.sink + 1
	for range m.list {
		n.AddNode(0)
	}
	n.addCells(n.addGroups(o), o)
	n.upperArcs = len(n.Arcs)
	n.addMachines(int32(hosts), o)
	n.Start()
	return n
}

func (n *network) spotNode(need, zone int) flow.Node {
	return n.firstSpot + flow.Node(n.model.spots[Spot{need, zone}].index)
}

// entrances holds a group's node for each zone.
type entrances struct{ byZone map[int]flow.Node }

// addGroups takes groups from the largest down, each if it nests within those
// taken, and returns by class the innermost that holds it.
func (n *network) addGroups(o networkOptions) []*entrances {
	m := n.model
	inner := make([]*entrances, len(m.Classes))
	groups := slices.Clone(m.groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return b.hosts - a.hosts })
	for _, g := range groups {
		if len(g.members) <= 1 {
			n.carried[g] = true
			continue
		}
		outer, oneNeed := inner[g.members[0].Class], m.oneNeed(g)
		if o.bare || !oneNeed && !o.pooled || slices.ContainsFunc(g.members, func(c Member) bool { return inner[c.Class] != outer }) {
			continue
		}
		n.carried[g] = g.total == g.hosts
		own, heaviest := &entrances{map[int]flow.Node{}}, 1
		for _, member := range g.members {
			inner[member.Class], heaviest = own, max(heaviest, member.Units)
		}
		for _, count := range g.counts {
			zone := m.vars[count].zone
			var to flow.Node
			switch {
			case outer != nil:
				to = outer.byZone[zone]
			case oneNeed:
				to = n.spotNode(m.Classes[g.members[0].Class].Need, zone)
			default:
				to = n.addPool(g, zone)
			}
			own.byZone[zone] = n.AddNode(0)
			n.addLink(count, own.byZone[zone], to, link{heaviest: heaviest, extra: g.total - g.hosts}, o.costed && n.carried[g])
		}
	}
	return inner
}

func (m *model) oneNeed(g *group) bool {
	return !slices.ContainsFunc(g.members, func(c Member) bool { return m.Classes[c.Class].Need != m.Classes[g.members[0].Class].Need })
}

// addPool adds a node from which a group's hosts in a zone go to any of its needs.
func (n *network) addPool(g *group, zone int) flow.Node {
	pool, arcs := n.AddNode(0), map[int]int{}
	for _, member := range g.members {
		c := n.model.Classes[member.Class]
		at, allowed := slices.BinarySearch(c.Zones, zone)
		if !allowed {
			continue
		}
		if _, made := arcs[c.Need]; !made {
			arcs[c.Need] = n.AddArc(flow.Arc{From: pool, To: n.spotNode(c.Need, zone)})
		}
		n.Arcs[arcs[c.Need]].Hi += n.model.vars[n.model.cells[member.Class][at]].hi
	}
	return pool
}

func (n *network) addCells(inner []*entrances, o networkOptions) {
	for class, c := range n.model.Classes {
		for i, zone := range c.Zones {
			to := n.spotNode(c.Need, zone)
			if inner[class] != nil {
				to = inner[class].byZone[zone]
			}
			n.addLink(n.model.cells[class][i], flow.Node(class), to, link{heaviest: 1}, o.costed)
		}
	}
}

func (n *network) addLink(id int32, from, to flow.Node, l link, costed bool) {
	v := &n.model.vars[id]
	arc := flow.Arc{From: from, To: to}
	arc.Lo, arc.Hi = l.hosts(v.lo, v.hi)
	if costed {
		arc.Quad, arc.Lin = v.quad, v.lin
	}
	l.arc = n.AddArc(arc)
	n.links[id] = l
}

// hosts bounds the hosts that carry from lo to hi units.
func (l link) hosts(lo, hi int32) (int32, int32) {
	return int32(max(int(lo)-l.extra, ceilDiv(int(lo), l.heaviest))), hi
}

func (n *network) addMachines(hosts int32, o networkOptions) {
	arcs, firstLot := len(n.model.lots)+len(n.model.list), flow.Node(n.Nodes())
	for _, at := range n.model.list {
		arcs += len(at.lots)
	}
	n.Arcs = slices.Grow(n.Arcs, arcs)
	for _, size := range n.model.lots {
		n.AddArc(flow.Arc{From: n.AddNode(0), To: n.sink, Hi: size})
	}
	// Arcs that stand for no limit get one that no flow reaches, so that they never look full.
	endless := hosts + 1
	for _, at := range n.model.list {
		from := n.firstSpot + flow.Node(at.index)
		if at.plenty {
			n.AddArc(flow.Arc{From: from, To: n.sink, Hi: endless})
		}
		for _, lot := range at.lots {
			n.AddArc(flow.Arc{From: from, To: firstLot + lot, Hi: endless})
		}
	}
	if o.loanCost != nil {
		for _, at := range n.model.list {
			n.loans = append(n.loans, n.AddArc(flow.Arc{From: n.firstSpot + flow.Node(at.index), To: n.sink, Hi: endless, Lin: o.loanCost(at)}))
		}
	}
}

func (n *network) setBounds(id, lo, hi int32) {
	if l := n.links[id]; l.arc >= 0 {
		lo, hi = l.hosts(lo, hi)
		n.SetBounds(l.arc, lo, hi)
	}
}

// read gives the variables the values of the flow.
func (n *network) read() values {
	x := make(values, len(n.links))
	for cell := range n.model.cellCount {
		x[cell] = n.Arcs[n.links[cell].arc].Flow
	}
	return n.model.complete(x)
}

// cost is that of the flow.
func (n *network) cost() int64 {
	var sum int64
	add := func(a *flow.Arc) { sum += (a.Quad*int64(a.Flow) + a.Lin) * int64(a.Flow) }
	for arc := range n.upperArcs {
		add(&n.Arcs[arc])
	}
	for _, arc := range n.loans {
		add(&n.Arcs[arc])
	}
	n.model.meter.used += int64(n.upperArcs)
	return sum
}

// spotAt is the spot that a node stands for, or nil.
func (n *network) spotAt(v flow.Node) *spot {
	if i := int(v - n.firstSpot); 0 <= i && i < len(n.model.list) {
		return n.model.list[i]
	}
	return nil
}
