package search

import (
	"encoding/binary"
	"slices"
)

// likeSites returns the sets of sites that are interchangeable: swapping what two of them hold turns a solution into
// another, though perhaps one of another cost. It also returns each site's cells, in the order of their classes.
func (m *intModel) likeSites() (sets [][]int, cells [][]int32) {
	if m.packer != nil {
		return nil, nil
	}
	sites := len(m.Machines.InSite)
	cells = make([][]int32, sites)
	signatures := make([][]byte, sites)
	note := func(site int, numbers ...int) {
		m.budget.used += 2 * int64(len(numbers))
		for _, n := range numbers {
			signatures[site] = binary.AppendVarint(signatures[site], int64(n))
		}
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
	rank := make([]int, m.cellCount) // a cell's index among those of its site
	for class := range m.Classes {
		for _, cell := range m.cells[class] {
			v := &m.vars[cell]
			note(v.site, cellEntry, class, int(v.lo), int(v.hi), int(v.step))
			rank[cell] = len(cells[v.site])
			cells[v.site] = append(cells[v.site], cell)
		}
	}
	for site, buckets := range bySite(m.buckets, sites) {
		localBlock := map[int32]int{}
		for _, bkt := range buckets {
			if bkt.abundant || m.elastic {
				continue
			}
			note(site, bucketEntry, bkt.Need, len(bkt.blocks))
			// Blocks are numbered by the buckets that they fit, so those of like sites come in the same order.
			for _, block := range slices.Sorted(slices.Values(bkt.blocks)) {
				if _, seen := localBlock[block]; !seen {
					localBlock[block] = len(localBlock)
				}
				note(site, localBlock[block], int(m.blocks[block]))
			}
		}
	}
	// soleSite holds, by domain, its site if it has just one, and otherwise -1.
	soleSite := map[*Partition][]int{}
	for i, g := range m.groups {
		if soleSite[g.partition] == nil {
			soleSite[g.partition] = g.partition.soleSites()
			for site, domain := range g.partition.Of {
				if soleSite[g.partition][domain] < 0 {
					note(site, domainEntry, i, int(domain))
				}
			}
		}
		sole := soleSite[g.partition]
		for at, domain := range g.domains {
			if v := &m.vars[g.counts[at]]; sole[domain] >= 0 {
				note(sole[domain], countEntry, i, int(v.lo), int(v.hi), int(v.step))
			}
		}
		for _, r := range g.rules {
			for level, domains := range r.Levels {
				for _, domain := range domains {
					if sole[domain] >= 0 {
						note(sole[domain], levelEntry, i, r.scale, level, r.Fixed[domain])
					}
				}
			}
		}
	}
	for _, limit := range m.Limits {
		note(limit.Site, limitEntry, limit.Max, len(limit.Weights))
		for _, w := range limit.Weights {
			note(limit.Site, rank[m.cells[w.Class][w.Position]], w.Factor)
		}
	}
	setOf := map[string]int{}
	for site, signature := range signatures {
		if _, known := setOf[string(signature)]; !known {
			setOf[string(signature)] = len(sets)
			sets = append(sets, nil)
		}
		sets[setOf[string(signature)]] = append(sets[setOf[string(signature)]], site)
	}
	return slices.DeleteFunc(sets, func(set []int) bool { return len(set) < 2 }), cells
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

// symmetryRows puts like sites in descending lexicographic order of what they hold, so that a refutation need not
// try them in every order. priority ranks the classes; a row reads as many cells as fit the digits of one number.
func (m *intModel) symmetryRows(priority []int) []equation {
	const maxWeight = 1 << 40
	rankOf := slices.Repeat([]int{len(priority)}, m.cellCount)
	for rank, class := range priority {
		for _, cell := range m.cells[class] {
			rankOf[cell] = rank
		}
	}
	var rows []equation
	sets, cells := m.likeSites()
	for _, set := range sets {
		for _, site := range set {
			cells[site] = slices.DeleteFunc(cells[site], func(cell int32) bool {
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
