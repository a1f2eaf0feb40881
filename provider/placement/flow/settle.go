package flow

import "container/heap"

// Settle moves every excess to where units are lacking, at least cost, and
// reports whether it could. After a failure, loosen some bounds and call it again.
func (n *Network) Settle() bool {
	for {
		sources := n.unsettled[:0]
		for _, v := range n.unsettled {
			if n.nodes[v].listed = n.nodes[v].excess > 0; n.nodes[v].listed {
				sources = append(sources, v)
			}
		}
		n.unsettled = sources
		switch {
		case len(sources) == 0:
			return true
		case n.level():
			for _, v := range sources {
				n.nodes[v].excess -= n.push(v, n.nodes[v].excess)
			}
		case !n.costed || !n.reprice():
			return false
		}
	}
}

// Stuck lists the nodes that the excess could reach when Settle last failed.
func (n *Network) Stuck() []Node { return n.visited }

// isFree reports whether a push along a half keeps the flow at its least cost.
func (n *Network) isFree(h Half) bool {
	return n.room(h) > 0 && (!n.costed || n.reducedCost(h) == 0)
}

// restart forgets the last traversal, and visits the nodes with an excess.
func (n *Network) restart() {
	n.stamp++
	n.visited = n.visited[:0]
	for _, v := range n.unsettled {
		n.visit(v)
	}
}

func (n *Network) visit(v Node) *node {
	at := &n.nodes[v]
	at.stamp, at.level, at.next, at.distance = n.stamp, 0, 0, 0
	n.visited = append(n.visited, v)
	return at
}

// level numbers nodes by their hops from an excess, as in Dinic's method, and
// reports whether it reached one that lacks units.
func (n *Network) level() bool {
	n.restart()
	for i := 0; i < len(n.visited); i++ {
		v := n.visited[i]
		if n.nodes[v].excess < 0 {
			return true
		}
		*n.steps += int64(len(n.Halves(v)))
		for _, h := range n.Halves(v) {
			if to := n.Across(h); n.nodes[to].stamp != n.stamp && n.isFree(h) {
				n.visit(to).level = n.nodes[v].level + 1
			}
		}
	}
	return false
}

// push sends up to limit units from v down the levels, and returns how many arrived.
func (n *Network) push(v Node, limit int32) int32 {
	at := &n.nodes[v]
	sent := min(limit, max(0, -at.excess))
	at.excess += sent
	for halves := n.Halves(v); sent < limit && int(at.next) < len(halves); {
		*n.steps++
		h := halves[at.next]
		if to := n.Across(h); n.nodes[to].stamp == n.stamp && n.nodes[to].level == at.level+1 && n.isFree(h) {
			arrived := n.push(to, min(limit-sent, n.roomAtCost(h)))
			n.carry(h, arrived)
			if sent += arrived; sent == limit {
				break
			}
		}
		at.next++
	}
	return sent
}

// reprice shifts the potentials so that the cheapest way to a node that lacks
// units becomes free, and reports whether there is any way.
func (n *Network) reprice() bool {
	n.restart()
	queue := make(nearest, len(n.unsettled))
	for i, v := range n.unsettled {
		queue[i] = reached{v, 0}
	}
	for len(queue) > 0 {
		r := heap.Pop(&queue).(reached)
		if r.distance > n.nodes[r.node].distance {
			continue
		}
		if n.nodes[r.node].excess < 0 {
			for _, v := range n.visited {
				n.nodes[v].potential += min(0, n.nodes[v].distance-r.distance)
			}
			return true
		}
		*n.steps += int64(len(n.Halves(r.node)))
		for _, h := range n.Halves(r.node) {
			if n.room(h) == 0 {
				continue
			}
			to, distance := n.Across(h), r.distance+n.reducedCost(h)
			if n.nodes[to].stamp != n.stamp {
				n.visit(to)
			} else if distance >= n.nodes[to].distance {
				continue
			}
			n.nodes[to].distance = distance
			heap.Push(&queue, reached{to, distance})
		}
	}
	return false
}

type reached struct {
	node     Node
	distance int64
}

// nearest is a heap with the shortest distance on top.
type nearest []reached

func (q nearest) Len() int           { return len(q) }
func (q nearest) Less(i, j int) bool { return q[i].distance < q[j].distance }
func (q nearest) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *nearest) Push(r any)        { *q = append(*q, r.(reached)) }

func (q *nearest) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
