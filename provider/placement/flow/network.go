// Package flow keeps a least-cost flow while the bounds of its arcs change.
//
// A change leaves units in excess at some nodes and lacking at others, and
// Settle moves only those. So a search can tighten and loosen bounds at will,
// and pay only for the difference.
package flow

// Node numbers a node from 0.
type Node = int32

// Arc carries from Lo to Hi units. Carrying f costs Quad·f² + Lin·f.
type Arc struct {
	From, To     Node
	Flow, Lo, Hi int32
	Quad, Lin    int64
}

// Half is an arc seen from one of its ends.
type Half int32

// Arc is the index of the arc.
func (h Half) Arc() int { return int(h >> 1) }

// Forward reports whether the arc leaves that end.
func (h Half) Forward() bool { return h&1 == 0 }

// Network is a graph with a flow on it. Add all nodes and arcs, then call Start.
type Network struct {
	Arcs []Arc

	steps  *int64
	costed bool
	nodes  []node
	first  []int32 // by node, where its halves begin
	halves []Half

	unsettled []Node // holds every node with an excess
	visited   []Node
	stamp     int32
}

type node struct {
	excess int32
	listed bool
	// potential keeps the reduced cost of every possible push at zero or more.
	potential int64

	stamp    int32 // the fields below hold only if this is the network's
	level    int32
	next     int32
	distance int64
}

// New returns an empty network that counts its work in steps.
func New(steps *int64) *Network { return &Network{steps: steps} }

// AddNode adds a node that must send out supply more units than it takes in.
func (n *Network) AddNode(supply int32) Node {
	n.nodes = append(n.nodes, node{})
	v := Node(len(n.nodes) - 1)
	n.addExcess(v, supply)
	return v
}

// AddArc adds an arc, which starts empty, and returns its index.
func (n *Network) AddArc(a Arc) int {
	n.Arcs = append(n.Arcs, a)
	n.costed = n.costed || a.Quad != 0 || a.Lin != 0
	return len(n.Arcs) - 1
}

// Nodes is how many nodes there are.
func (n *Network) Nodes() int { return len(n.nodes) }

// Start ends the building of the network.
func (n *Network) Start() {
	n.first = make([]int32, len(n.nodes)+2)
	for i := range n.Arcs {
		n.first[n.Arcs[i].From+2]++
		n.first[n.Arcs[i].To+2]++
	}
	for v := 2; v < len(n.first); v++ {
		n.first[v] += n.first[v-1]
	}
	n.halves = make([]Half, 2*len(n.Arcs))
	for i := range n.Arcs {
		a := &n.Arcs[i]
		for side, v := range [2]Node{a.From, a.To} {
			n.halves[n.first[v+1]] = Half(2*i + side)
			n.first[v+1]++
		}
		n.SetBounds(i, a.Lo, a.Hi)
	}
	*n.steps += int64(len(n.halves))
}

// Halves lists a node's arcs, in the order in which they were added.
func (n *Network) Halves(v Node) []Half { return n.halves[n.first[v]:n.first[v+1]] }

// Across returns the node at the far end of a half.
func (n *Network) Across(h Half) Node {
	if h.Forward() {
		return n.Arcs[h.Arc()].To
	}
	return n.Arcs[h.Arc()].From
}

// SetBounds changes what an arc may carry. The flow is valid again after Settle.
func (n *Network) SetBounds(arc int, lo, hi int32) {
	a := &n.Arcs[arc]
	was := a.Flow
	a.Lo, a.Hi, a.Flow = lo, hi, min(max(a.Flow, lo), hi)
	if n.costed {
		for _, h := range [2]Half{Half(2 * arc), Half(2*arc + 1)} {
			for n.room(h) > 0 && n.reducedCost(h) < 0 {
				n.carry(h, n.roomAtCost(h))
			}
		}
	}
	n.addExcess(a.From, was-a.Flow)
	n.addExcess(a.To, a.Flow-was)
}

func (n *Network) addExcess(v Node, amount int32) {
	at := &n.nodes[v]
	if at.excess += amount; at.excess > 0 && !at.listed {
		at.listed, n.unsettled = true, append(n.unsettled, v)
	}
}

// room is how much more can be pushed along a half.
func (n *Network) room(h Half) int32 {
	a := &n.Arcs[h.Arc()]
	if h.Forward() {
		return a.Hi - a.Flow
	}
	return a.Flow - a.Lo
}

// roomAtCost is how much of that room costs the same as its first unit.
func (n *Network) roomAtCost(h Half) int32 {
	if n.Arcs[h.Arc()].Quad != 0 {
		return min(1, n.room(h))
	}
	return n.room(h)
}

func (n *Network) reducedCost(h Half) int64 {
	a := &n.Arcs[h.Arc()]
	slope := a.Quad*2*int64(a.Flow) + a.Lin + n.nodes[a.From].potential - n.nodes[a.To].potential
	if h.Forward() {
		return a.Quad + slope
	}
	return a.Quad - slope
}

func (n *Network) carry(h Half, amount int32) {
	if !h.Forward() {
		amount = -amount
	}
	n.Arcs[h.Arc()].Flow += amount
}
