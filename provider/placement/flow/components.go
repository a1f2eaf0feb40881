package flow

// Components numbers the strongly connected components of the residual graph, by Tarjan's algorithm. The flow on an
// arc can change, in some other valid flow, only if both its ends are in one component.
func (n *Network) Components() []int32 {
	const unfinished = -1
	order, component := make([]int32, len(n.nodes)), make([]int32, len(n.nodes))
	var stack []Node
	visited := int32(0)
	// visit returns the least order of an unfinished node that v can reach.
	var visit func(v Node) int32
	visit = func(v Node) int32 {
		visited++
		order[v], component[v] = visited, unfinished
		stack = append(stack, v)
		low := visited
		*n.steps += int64(len(n.ResidualArcs(v)))
		for _, ra := range n.ResidualArcs(v) {
			switch to := n.Head(ra); {
			case n.residual(ra) == 0:
			case order[to] == 0:
				low = min(low, visit(to))
			case component[to] == unfinished:
				low = min(low, order[to])
			}
		}
		for low == order[v] && component[v] == unfinished {
			component[stack[len(stack)-1]] = v
			stack = stack[:len(stack)-1]
		}
		return low
	}
	for v := range Node(len(n.nodes)) {
		if order[v] == 0 {
			visit(v)
		}
	}
	return component
}
