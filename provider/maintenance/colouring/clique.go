package colouring

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

const (
	// maxCliqueItems bounds the size of the conflict graph, which is quadratic.
	maxCliqueItems = 10_000
	cliqueSteps    = 2_000_000
)

// excludes reports whether a member fills over half of a capacity, and so shares no colour with another that does.
func (r Rule) excludes(m Member) bool { return r.Capacity > 0 && 2*m.Weight > r.Capacity }

// clique is a lower bound from items that exclude each other in pairs, with the rules under which they do. It grows
// a set from each item, by the candidate that keeps the most candidates, and stops at one of the size enough.
func (g *graph) clique(enough int) (size int, critical []int) {
	if g.Items > maxCliqueItems {
		return 0, nil
	}
	neighbours := g.conflicts()
	var best []int
	for start, steps := 0, 0; start < g.Items && steps < cliqueSteps && len(best) < enough; start++ {
		items := []int{start}
		for candidates := neighbours[start].Clone(); candidates.Any() && steps < cliqueSteps; {
			next, most := uint(0), -1
			for item := range candidates.EachSet() {
				steps += len(candidates.Words())
				if kept := int(neighbours[item].IntersectionCardinality(candidates)); kept > most {
					next, most = item, kept
				}
			}
			items = append(items, int(next))
			candidates.InPlaceIntersection(&neighbours[next])
		}
		if len(items) > len(best) {
			best = items
		}
	}
	members := make([]int, len(g.Rules))
	for _, item := range best {
		for _, m := range g.memberships[item] {
			members[m.rule]++
			if members[m.rule] == 2 {
				critical = append(critical, m.rule)
			}
		}
	}
	slices.Sort(critical)
	return len(best), critical
}

func (g *graph) conflicts() []bitset.BitSet {
	neighbours := make([]bitset.BitSet, g.Items)
	for _, rule := range g.Rules {
		var heavy bitset.BitSet
		for _, m := range rule.Members {
			heavy.SetTo(uint(m.Item), rule.excludes(m))
		}
		for item := range heavy.EachSet() {
			neighbours[item].InPlaceUnion(&heavy)
			neighbours[item].Clear(item)
		}
	}
	return neighbours
}
