package search

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

const (
	// cliqueSteps is the budget for finding cliques in each partition.
	cliqueSteps = 3_000_000
	// maxCliqueClasses bounds the size of the conflict graph, which is quadratic.
	maxCliqueClasses = 5000
)

// clique is a set of classes whose hosts all need different domains.
type clique struct {
	partition *Partition
	classes   []int
	// spare is how many more domains are open to them than they have hosts.
	spare int
}

// isDistinct reports whether a rule leaves room for at most one unit in each domain.
func (r *Rule) isDistinct() bool {
	for domain, most := range r.Max {
		if most-r.Fixed[domain] > 1 && domain != r.Partition.Unruled {
			return false
		}
	}
	return true
}

// findCliques returns maximal cliques that no one rule holds, those with the fewest domains to spare first.
func (m *intModel) findCliques() []clique {
	if len(m.Classes) > maxCliqueClasses {
		return nil
	}
	var cliques []clique
	done := map[*Partition]bool{}
	for _, r := range m.Rules {
		if !done[r.Partition] {
			done[r.Partition] = true
			m.budget.WithLimit(cliqueSteps, func() { cliques = append(cliques, m.cliquesIn(r.Partition)...) })
		}
	}
	slices.SortStableFunc(cliques, func(a, b clique) int { return a.spare - b.spare })
	return cliques
}

// conflictGraph joins each class to those that it may share no domain with. A class whose own hosts may share one has
// no edges.
func (m *intModel) conflictGraph(partition *Partition) []*bitset.BitSet {
	classes := uint(len(m.Classes))
	graph := make([]*bitset.BitSet, classes)
	exclusive := bitset.New(classes)
	for class, c := range m.Classes {
		graph[class] = bitset.New(classes)
		exclusive.SetTo(uint(class), c.Size == 1)
	}
	join := func(r, other *Rule) {
		m.budget.used += int64(len(r.Members) * len(other.Members))
		for _, a := range r.Members {
			for _, b := range other.Members {
				graph[a.Class].Set(uint(b.Class))
			}
		}
	}
	for i := range m.Rules {
		r := &m.Rules[i]
		if r.Partition != partition {
			continue
		}
		if r.isDistinct() {
			join(r, r)
			for _, member := range r.Members {
				exclusive.Set(uint(member.Class))
			}
		}
		for _, other := range r.Excludes {
			join(r, &m.Rules[other])
		}
	}
	for class, neighbours := range graph {
		neighbours.Clear(uint(class)).InPlaceIntersection(exclusive)
		if !exclusive.Test(uint(class)) {
			neighbours.ClearAll()
		}
	}
	return graph
}

// cliquesIn grows a clique from each class, greedily: it adds the candidate that keeps the most candidates.
func (m *intModel) cliquesIn(partition *Partition) []clique {
	graph := m.conflictGraph(partition)
	starts := make([]int, len(graph))
	degrees := make([]int, len(graph))
	for class := range starts {
		starts[class], degrees[class] = class, int(graph[class].Count())
	}
	slices.SortStableFunc(starts, func(a, b int) int { return degrees[b] - degrees[a] })
	var cliques []clique
	for _, start := range starts {
		classes := []int{start}
		for candidates := graph[start].Clone(); candidates.Any() && !m.budget.Exhausted(); {
			best, most := 0, -1
			for class := range candidates.EachSet() {
				m.budget.used += 4 + int64(len(candidates.Words()))
				if kept := int(graph[class].IntersectionCardinality(candidates)); kept > most {
					best, most = int(class), kept
				}
			}
			classes = append(classes, best)
			candidates.InPlaceIntersection(graph[best])
		}
		slices.Sort(classes)
		if len(classes) > 1 && !slices.ContainsFunc(cliques, func(c clique) bool { return slices.Equal(c.classes, classes) }) {
			cliques = append(cliques, clique{partition, classes, m.spareDomains(partition, classes)})
		}
	}
	return cliques
}

func (m *intModel) spareDomains(partition *Partition, classes []int) int {
	var open bitset.BitSet
	hosts := 0
	for _, class := range classes {
		hosts += m.Classes[class].Size
		for _, cell := range m.cells[class] {
			if v := &m.vars[cell]; v.hi > 0 {
				open.Set(uint(partition.Of[v.site]))
			}
		}
	}
	if partition.Unruled >= 0 && open.Test(uint(partition.Unruled)) {
		return NoMax
	}
	return int(open.Count()) - hosts
}

// refuteByClique returns a proof if some clique has more hosts than domains.
func (m *intModel) refuteByClique(cliques []clique) *Proof {
	if len(cliques) == 0 || cliques[0].spare >= 0 {
		return nil
	}
	proof := &Proof{}
	for i := range m.Rules {
		r := &m.Rules[i]
		hosts := 0
		for _, member := range r.Members {
			if slices.Contains(cliques[0].classes, member.Class) {
				hosts += m.Classes[member.Class].Size
			}
		}
		if r.Partition == cliques[0].partition && (hosts > 1 || hosts > 0 && len(r.Excludes) > 0) {
			proof.Rules = append(proof.Rules, i)
		}
	}
	return proof
}

// cliqueRows allows a clique one host in each domain, and requires one if it has no domain to spare.
func (m *intModel) cliqueRows(c clique) []equation {
	rows := make([]equation, c.partition.Domains)
	for _, class := range c.classes {
		for _, cell := range m.cells[class] {
			if v := &m.vars[cell]; v.hi > 0 && int(c.partition.Of[v.site]) != c.partition.Unruled {
				row := &rows[c.partition.Of[v.site]]
				row.terms = append(row.terms, term{cell, 1})
				row.lo, row.hi = max(0, 1-c.spare), 1
			}
		}
	}
	return slices.DeleteFunc(rows, func(row equation) bool { return row.terms == nil })
}
