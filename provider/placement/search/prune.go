package search

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/flow"
)

// presolveAndPrune is presolve, for a problem whose hosts must all have machines.
func presolveAndPrune(p *Problem, budget *Budget) *presolved {
	s := presolve(p, budget)
	if len(s.blocks) > 0 && s.packer == nil && s.rulesOverlap() && uses(pruning) {
		s.pruneBlocks(budget)
	}
	return s
}

// rulesOverlap reports whether some class shares rules with others, and is under several.
func (p *Problem) rulesOverlap() bool {
	rules := make([]int, len(p.Classes))
	for i := range p.Rules {
		for _, member := range p.Rules[i].Members {
			if len(p.Rules[i].Members) > 1 {
				rules[member.Class]++
			}
		}
	}
	return slices.ContainsFunc(rules, func(n int) bool { return n > 1 })
}

// pruneBlocks takes from each bucket the blocks that it has in no matching of all the hosts (Régin's filtering). On a
// fleet with no large machine to spare, a small host then no longer seems able to take one, and the capacity rows
// become much tighter. The buckets' counts of machines stay, so that the bounds of like sites stay alike.
func (s *presolved) pruneBlocks(budget *Budget) {
	n := flow.New(&budget.used)
	hosts := int32(0)
	for _, c := range s.Classes {
		n.AddNode(int32(c.Size))
		hosts += int32(c.Size)
	}
	sink := n.AddNode(-hosts)
	firstBucket := sink + 1
	firstBlock := firstBucket + flow.Node(len(s.buckets))
	for range len(s.buckets) + len(s.blocks) {
		n.AddNode(0)
	}
	for _, bkt := range s.buckets {
		for _, block := range bkt.blocks {
			n.AddArc(flow.Arc{From: firstBucket + flow.Node(bkt.index), To: firstBlock + block, Hi: hosts + 1})
		}
	}
	for _, bkt := range s.buckets {
		if bkt.abundant {
			n.AddArc(flow.Arc{From: firstBucket + flow.Node(bkt.index), To: sink, Hi: hosts + 1})
		}
	}
	for block, size := range s.blocks {
		n.AddArc(flow.Arc{From: firstBlock + flow.Node(block), To: sink, Hi: size})
	}
	cell := 0
	for class, c := range s.Classes {
		for range c.Sites {
			n.AddArc(flow.Arc{From: flow.Node(class), To: firstBucket + flow.Node(s.cellBuckets[cell].index), Hi: hosts + 1})
			cell++
		}
	}
	n.Build()
	if !n.Solve() {
		return
	}
	components := n.Components()
	arcs := n.Arcs
	for _, bkt := range s.buckets {
		if bkt.abundant {
			continue
		}
		usable := bkt.blocks[:0]
		for _, block := range bkt.blocks {
			if arcs[0].Flow > 0 || components[arcs[0].From] == components[arcs[0].To] {
				usable = append(usable, block)
			}
			arcs = arcs[1:]
		}
		bkt.blocks = usable
	}
}
