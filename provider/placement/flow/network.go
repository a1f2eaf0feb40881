// Package flow maintains a min-cost flow with convex arc costs while the bounds of its arcs change.
//
// It uses the primal-dual method. Changing a bound leaves an excess at some nodes and a deficit at others, and
// Solve reroutes only that flow. A search can therefore tighten and loosen bounds without solving from scratch.
package flow

// Node numbers a node from 0.
type Node = int32

// Arc carries from Lo to Hi units. Carrying f costs Quad·f² + Lin·f.
type Arc struct {
	From, To     Node
	Flow, Lo, Hi int32
	Quad, Lin    int64
}

// ResidualArc is an arc of the residual graph: 2i follows arc i, and 2i+1 goes against it.
type ResidualArc int32

// Arc is the index of the arc.
func (ra ResidualArc) Arc() int { return int(ra >> 1) }

// Forward reports whether pushing along the residual arc increases the arc's flow.
func (ra ResidualArc) Forward() bool { return ra&1 == 0 }

// Network is a graph with a flow on it. Add all nodes and arcs, then call Build.
type Network struct {
	Arcs []Arc

	steps     *int64
	hasCosts  bool
	nodes     []node
	first     []int32 // by node, where its arcs begin in adjacency
	adjacency []ResidualArc

	active  []Node // holds every node with an excess
	visited []Node
	stamp   int32
}

type node struct {
	excess   int32
	isActive bool
	// potential keeps the reduced cost of every unsaturated residual arc at zero or more.
	potential int64

	stamp    int32 // the fields below are valid only if this equals Network.stamp
	level    int32 // breadth-first distance from an excess
	next     int32 // the first of its residual arcs that augment has not exhausted
	distance int64 // Dijkstra's distance from an excess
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
	n.hasCosts = n.hasCosts || a.Quad != 0 || a.Lin != 0
	return len(n.Arcs) - 1
}

// Nodes is how many nodes there are.
func (n *Network) Nodes() int { return len(n.nodes) }

// Build indexes the arcs by node. No node or arc may be added afterwards.
func (n *Network) Build() {
	n.first = make([]int32, len(n.nodes)+2)
	for i := range n.Arcs {
		n.first[n.Arcs[i].From+2]++
		n.first[n.Arcs[i].To+2]++
	}
	for v := 2; v < len(n.first); v++ {
		n.first[v] += n.first[v-1]
	}
	n.adjacency = make([]ResidualArc, 2*len(n.Arcs))
	for i := range n.Arcs {
		a := &n.Arcs[i]
		for side, v := range [2]Node{a.From, a.To} {
			n.adjacency[n.first[v+1]] = ResidualArc(2*i + side)
			n.first[v+1]++
		}
		n.SetBounds(i, a.Lo, a.Hi)
	}
	*n.steps += int64(len(n.adjacency))
}

// ResidualArcs lists the residual arcs that leave a node, in the order in which their arcs were added.
func (n *Network) ResidualArcs(v Node) []ResidualArc { return n.adjacency[n.first[v]:n.first[v+1]] }

// Head returns the node that a residual arc leads to.
func (n *Network) Head(ra ResidualArc) Node {
	if ra.Forward() {
		return n.Arcs[ra.Arc()].To
	}
	return n.Arcs[ra.Arc()].From
}

// SetBounds changes an arc's lower and upper bound. The flow is valid again after Solve.
func (n *Network) SetBounds(arc int, lo, hi int32) {
	a := &n.Arcs[arc]
	was := a.Flow
	a.Lo = lo
	a.Hi = hi
	a.Flow = min(max(a.Flow, lo), hi)
	// Saturate whatever has a negative reduced cost, so that the potentials stay valid.
	if n.hasCosts {
		for _, ra := range [2]ResidualArc{ResidualArc(2 * arc), ResidualArc(2*arc + 1)} {
			for n.residual(ra) > 0 && n.reducedCost(ra) < 0 {
				n.addFlow(ra, n.residualAtSameCost(ra))
			}
		}
	}
	n.addExcess(a.From, was-a.Flow)
	n.addExcess(a.To, a.Flow-was)
}

func (n *Network) addExcess(v Node, amount int32) {
	at := &n.nodes[v]
	at.excess += amount
	if at.excess > 0 && !at.isActive {
		at.isActive = true
		n.active = append(n.active, v)
	}
}

// residual is how much more flow can be pushed along a residual arc.
func (n *Network) residual(ra ResidualArc) int32 {
	a := &n.Arcs[ra.Arc()]
	if ra.Forward() {
		return a.Hi - a.Flow
	}
	return a.Flow - a.Lo
}

// residualAtSameCost is how much of the residual capacity has the same marginal cost as its first unit.
func (n *Network) residualAtSameCost(ra ResidualArc) int32 {
	if n.Arcs[ra.Arc()].Quad != 0 {
		return min(1, n.residual(ra))
	}
	return n.residual(ra)
}

// reducedCost is the marginal cost of one more unit along a residual arc, adjusted by the node potentials.
func (n *Network) reducedCost(ra ResidualArc) int64 {
	a := &n.Arcs[ra.Arc()]
	slope := a.Quad*2*int64(a.Flow) + a.Lin + n.nodes[a.From].potential - n.nodes[a.To].potential
	if ra.Forward() {
		return a.Quad + slope
	}
	return a.Quad - slope
}

func (n *Network) addFlow(ra ResidualArc, amount int32) {
	if !ra.Forward() {
		amount = -amount
	}
	n.Arcs[ra.Arc()].Flow += amount
}
