package search

import (
	"encoding/binary"
	"slices"
)

// signatures describes each site as a list of numbers, so that sites with the same description are alike.
type signatures struct {
	budget *Budget
	bySite [][]byte
}

// Each entry of a signature starts with one of these, so that different entries never read the same.
const (
	cellEntry = -1 - iota
	bucketEntry
	domainEntry
	countEntry
	levelEntry
	limitEntry
)

func (m *intModel) newSignatures() signatures {
	return signatures{m.budget, make([][]byte, len(m.Machines.InSite))}
}

func (s signatures) note(site int, numbers ...int) {
	s.budget.used += 2 * int64(len(numbers))
	for _, n := range numbers {
		s.bySite[site] = binary.AppendVarint(s.bySite[site], int64(n))
	}
}

// split divides some sites into those with the same signature.
func (s signatures) split(sites []int) (sets [][]int) {
	setOf := map[string]int{}
	for _, site := range sites {
		at, known := setOf[string(s.bySite[site])]
		if !known {
			at = len(sets)
			setOf[string(s.bySite[site])] = at
			sets = append(sets, nil)
		}
		sets[at] = append(sets[at], site)
	}
	return sets
}

// symmetry is what a model's sites have in common.
type symmetry struct {
	// cells holds each site's cells, in the order of their classes.
	cells [][]int32
	// likeRules holds the sets of two or more sites that the rules treat alike: swapping what two of them hold keeps
	// every rule. Each is split into the sets that also have like machines.
	likeRules [][][]int
}

func (m *intModel) findSymmetry() symmetry {
	sym := symmetry{cells: make([][]int32, len(m.Machines.InSite))}
	if m.packer != nil {
		return sym
	}
	rules := m.newSignatures()
	rank := make([]int, m.cellCount) // a cell's index among those of its site
	for class := range m.Classes {
		for _, cell := range m.cells[class] {
			v := &m.vars[cell]
			rules.note(v.site, cellEntry, class, int(v.lo), int(v.hi), int(v.step))
			rank[cell] = len(sym.cells[v.site])
			sym.cells[v.site] = append(sym.cells[v.site], cell)
		}
	}
	m.noteGroups(rules)
	for _, limit := range m.Limits {
		rules.note(limit.Site, limitEntry, limit.Max, len(limit.Weights))
		for _, w := range limit.Weights {
			rules.note(limit.Site, rank[m.cells[w.Class][w.Position]], w.Factor)
		}
	}
	var sites []int
	for site, cells := range sym.cells {
		if len(cells) > 0 {
			sites = append(sites, site)
		}
	}
	machines := m.machineSignatures()
	for _, set := range rules.split(sites) {
		if len(set) > 1 {
			sym.likeRules = append(sym.likeRules, machines.split(set))
		}
	}
	return sym
}

// noteGroups notes the bounds of each site that is a domain by itself, and the domain of each other one.
func (m *intModel) noteGroups(s signatures) {
	soleSites := map[*Partition][]int{}
	for i, g := range m.groups {
		if soleSites[g.partition] == nil {
			soleSites[g.partition] = g.partition.soleSites()
			for site, domain := range g.partition.Of {
				if soleSites[g.partition][domain] < 0 {
					s.note(site, domainEntry, i, int(domain))
				}
			}
		}
		sole := soleSites[g.partition]
		for at, domain := range g.domains {
			if v := &m.vars[g.counts[at]]; sole[domain] >= 0 {
				s.note(sole[domain], countEntry, i, int(v.lo), int(v.hi), int(v.step))
			}
		}
		for _, r := range g.rules {
			for level, domains := range r.Levels {
				for _, domain := range domains {
					if sole[domain] >= 0 {
						s.note(sole[domain], levelEntry, i, r.scale, level, r.Fixed[domain])
					}
				}
			}
		}
	}
}

func (m *intModel) machineSignatures() signatures {
	s := m.newSignatures()
	for site, buckets := range bySite(m.buckets, len(m.Machines.InSite)) {
		localBlock := map[int32]int{}
		for _, bkt := range buckets {
			if bkt.abundant || m.elastic {
				continue
			}
			s.note(site, bucketEntry, bkt.Need, len(bkt.blocks))
			// Blocks are numbered by the buckets that they fit, so those of like sites come in the same order.
			for _, block := range slices.Sorted(slices.Values(bkt.blocks)) {
				if _, seen := localBlock[block]; !seen {
					localBlock[block] = len(localBlock)
				}
				s.note(site, localBlock[block], int(m.blocks[block]))
			}
		}
	}
	return s
}

// soleSites gives each domain's site, or -1 if it has several, or none, or is the unruled one.
func (p *Partition) soleSites() []int {
	sole := slices.Repeat([]int{-1}, p.Domains)
	sites := make([]int, p.Domains)
	for site, domain := range p.Of {
		sites[domain]++
		sole[domain] = site
		if sites[domain] > 1 || int(domain) == p.Unruled {
			sole[domain] = -1
		}
	}
	return sole
}

// symmetryRows puts the sites of each set in descending lexicographic order of what they hold, so that a refutation need not
// try them in every order. priority ranks the classes; a row reads as many cells as fit the digits of one number.
func (m *intModel) symmetryRows(sym symmetry, sets [][]int, priority []int) []equation {
	const maxWeight = 1 << 40
	rankOf := slices.Repeat([]int{len(priority)}, m.cellCount)
	for rank, class := range priority {
		for _, cell := range m.cells[class] {
			rankOf[cell] = rank
		}
	}
	var rows []equation
	cells := make([][]int32, len(sym.cells))
	for _, set := range sets {
		for _, site := range set {
			cells[site] = slices.DeleteFunc(slices.Clone(sym.cells[site]), func(cell int32) bool {
				return rankOf[cell] == len(priority) || m.vars[cell].lo == m.vars[cell].hi
			})
			slices.SortStableFunc(cells[site], func(a, b int32) int { return rankOf[a] - rankOf[b] })
		}
		digits := cells[set[0]]
		used := 0
		for product := 1; used < len(digits) && product < maxWeight/int(m.vars[digits[used]].hi+1); used++ {
			product *= int(m.vars[digits[used]].hi + 1)
		}
		for i := 1; i < len(set); i++ {
			row := equation{lo: -maxWeight}
			for at, weight := used-1, 1; at >= 0; at-- {
				row.terms = append(row.terms, term{cells[set[i]][at], weight}, term{cells[set[i-1]][at], -weight})
				weight *= int(m.vars[digits[at]].hi + 1)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// byPriority orders some classes for breaking symmetry: the tightest clique, which that pins down altogether, and then
// those under the most rules.
func (m *intModel) byPriority(classes []int, cliques []clique) []int {
	weights := make([]int, len(m.Classes))
	for _, g := range m.groups {
		for _, member := range g.members {
			weights[member.Class]++
		}
	}
	for _, c := range cliques[:min(1, len(cliques))] {
		for _, class := range c.classes {
			weights[class] += len(m.groups)
		}
	}
	return slices.SortedStableFunc(slices.Values(classes), func(a, b int) int { return weights[b] - weights[a] })
}
