package flow

import "container/heap"

// Solve routes every excess to a deficit at least cost, and reports whether it could. It alternates Dinic's
// blocking flows over the admissible arcs with Dijkstra's algorithm, which makes the next shortest paths
// admissible. After a failure, loosen some bounds and call it again.
func (n *Network) Solve() bool {
	for {
		sources := n.active[:0]
		for _, v := range n.active {
			n.nodes[v].isActive = n.nodes[v].excess > 0
			if n.nodes[v].isActive {
				sources = append(sources, v)
			}
		}
		n.active = sources
		if len(sources) == 0 {
			return true
		}
		if n.buildLevelGraph() {
			for _, v := range sources {
				n.nodes[v].excess -= n.augment(v, n.nodes[v].excess)
			}
			continue
		}
		if !n.hasCosts || !n.updatePotentials() {
			return false
		}
	}
}

// Reachable lists the nodes that the excess could reach when Solve last failed: the source side of a minimum cut.
func (n *Network) Reachable() []Node { return n.visited }

// Cut returns the nodes that one excess could reach when Solve last failed, and the excess that they have together.
func (n *Network) Cut() (nodes []Node, excess int32) {
	n.stamp++
	n.visited = n.visited[:0]
	n.visit(n.active[0])
	for i := 0; i < len(n.visited); i++ {
		v := n.visited[i]
		excess += n.nodes[v].excess
		*n.steps += int64(len(n.ResidualArcs(v)))
		for _, ra := range n.ResidualArcs(v) {
			if to := n.Head(ra); n.nodes[to].stamp != n.stamp && n.residual(ra) > 0 {
				n.visit(to)
			}
		}
	}
	return n.visited, excess
}

// isAdmissible reports whether a residual arc has capacity left and a reduced cost of zero.
func (n *Network) isAdmissible(ra ResidualArc) bool {
	return n.residual(ra) > 0 && (!n.hasCosts || n.reducedCost(ra) == 0)
}

// startTraversal forgets the last traversal, and visits the nodes with an excess.
func (n *Network) startTraversal() {
	n.stamp++
	n.visited = n.visited[:0]
	for _, v := range n.active {
		n.visit(v)
	}
}

func (n *Network) visit(v Node) *node {
	at := &n.nodes[v]
	at.stamp = n.stamp
	at.level = 0
	at.next = 0
	at.distance = 0
	n.visited = append(n.visited, v)
	return at
}

// buildLevelGraph numbers nodes by their breadth-first distance from an excess, and reports whether it reached a
// deficit.
func (n *Network) buildLevelGraph() bool {
	n.startTraversal()
	for i := 0; i < len(n.visited); i++ {
		v := n.visited[i]
		if n.nodes[v].excess < 0 {
			return true
		}
		*n.steps += int64(len(n.ResidualArcs(v)))
		for _, ra := range n.ResidualArcs(v) {
			if to := n.Head(ra); n.nodes[to].stamp != n.stamp && n.isAdmissible(ra) {
				n.visit(to).level = n.nodes[v].level + 1
			}
		}
	}
	return false
}

// augment sends up to limit units from v through the level graph, and returns how many reached a deficit.
func (n *Network) augment(v Node, limit int32) int32 {
	at := &n.nodes[v]
	sent := min(limit, max(0, -at.excess))
	at.excess += sent
	for arcs := n.ResidualArcs(v); sent < limit && int(at.next) < len(arcs); {
		*n.steps++
		ra := arcs[at.next]
		if to := n.Head(ra); n.nodes[to].stamp == n.stamp && n.nodes[to].level == at.level+1 && n.isAdmissible(ra) {
			arrived := n.augment(to, min(limit-sent, n.residualAtSameCost(ra)))
			n.addFlow(ra, arrived)
			sent += arrived
			if sent == limit {
				break
			}
		}
		at.next++
	}
	return sent
}

// updatePotentials runs Dijkstra's algorithm on reduced costs, and shifts the potentials so that the shortest path
// to a deficit becomes admissible. It reports whether there is such a path.
func (n *Network) updatePotentials() bool {
	n.startTraversal()
	queue := make(distanceHeap, len(n.active))
	for i, v := range n.active {
		queue[i] = heapEntry{v, 0}
	}
	for len(queue) > 0 {
		entry := heap.Pop(&queue).(heapEntry)
		if entry.distance > n.nodes[entry.node].distance {
			continue
		}
		if n.nodes[entry.node].excess < 0 {
			for _, v := range n.visited {
				n.nodes[v].potential += min(0, n.nodes[v].distance-entry.distance)
			}
			return true
		}
		*n.steps += int64(len(n.ResidualArcs(entry.node)))
		for _, ra := range n.ResidualArcs(entry.node) {
			if n.residual(ra) == 0 {
				continue
			}
			to := n.Head(ra)
			distance := entry.distance + n.reducedCost(ra)
			if n.nodes[to].stamp != n.stamp {
				n.visit(to)
			} else if distance >= n.nodes[to].distance {
				continue
			}
			n.nodes[to].distance = distance
			heap.Push(&queue, heapEntry{to, distance})
		}
	}
	return false
}

type heapEntry struct {
	node     Node
	distance int64
}

// distanceHeap is a min-heap by distance.
type distanceHeap []heapEntry

func (q distanceHeap) Len() int           { return len(q) }
func (q distanceHeap) Less(i, j int) bool { return q[i].distance < q[j].distance }
func (q distanceHeap) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *distanceHeap) Push(entry any)    { *q = append(*q, entry.(heapEntry)) }

func (q *distanceHeap) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
