package search

import (
	"encoding/binary"
	"slices"
)

// group is the hosts under one or more rules. Rules on the same partition, and on the same hosts in the same
// proportions, share a group.
type group struct {
	members   []Member // with Units divided by their greatest common divisor
	partition *Partition
	rules     []scaledRule
	hosts     int
	total     int // the sum of the members' sizes times their Units
	// counts holds a variable for each of domains, which are those that a member may be in, ascending. In a group of
	// one class, a domain with one cell uses that.
	counts  []int32
	domains []int
	terms   [][]term // for each of counts, the cells that add up to it
	// perSite is set if the cells of each count are in one site, and inSide if a side constraint uses the counts.
	perSite, inSide bool
	balance         bool

	failures int64 // how often its equations have failed, which guides branching
}

// scaledRule is a rule that has scale units for each of its group's.
type scaledRule struct {
	*Rule
	scale int
}

// buildGroups makes one group for all the rules that have the same members in the same proportions.
func (m *intModel) buildGroups(o modelOptions) {
	type groupKey struct {
		partition *Partition
		members   string
	}
	byMembers := map[groupKey]*group{}
	rules := slices.Concat(m.Rules, impliedRules(m.Problem))
	m.groupOf = make([]*group, len(rules))
	for i := range rules {
		r := &rules[i]
		if !o.balance && !r.IsHard() {
			continue
		}
		scale := 0
		for _, member := range r.Members {
			scale = gcd(scale, member.Units)
		}
		g := &group{partition: r.Partition, balance: o.balance && r.Balance}
		var key []byte
		for _, member := range r.Members {
			member.Units /= scale
			g.members = append(g.members, member)
			g.hosts += m.Classes[member.Class].Size
			g.total += m.Classes[member.Class].Size * member.Units
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(member.Class)), uint64(member.Units))
		}
		if same := byMembers[groupKey{r.Partition, string(key)}]; same != nil {
			same.balance = same.balance || g.balance
			g = same
		} else {
			byMembers[groupKey{r.Partition, string(key)}] = g
			m.groups = append(m.groups, g)
		}
		g.rules = append(g.rules, scaledRule{r, max(scale, 1)})
		m.groupOf[i] = g
	}
}

// IsHard reports whether a rule forbids anything.
func (r *Rule) IsHard() bool {
	return r.Multiple > 1 || len(r.Levels)+len(r.Excludes) > 0 || slices.Max(r.Min) > 0 || slices.Min(r.Max) < NoMax
}

// addCounts gives a group its variables, and the equations that tie them to the cells.
func (m *intModel) addCounts(g *group, o modelOptions) {
	terms, occupied := m.cellsByDomain(g)
	g.counts, g.domains, g.terms = make([]int32, 0, occupied), make([]int, 0, occupied), terms[:0]
	g.perSite = true
	ownCounts := false
	sum := equation{terms: make([]term, 0, occupied), lo: g.total, hi: g.total, group: g}
	for domain, cells := range terms {
		if len(cells) == 0 {
			for _, r := range g.rules {
				if fixed := r.Fixed[domain]; fixed < r.Min[domain] || fixed > r.Max[domain] || fixed%max(1, r.Multiple) != 0 {
					m.infeasible = true
				}
			}
			continue
		}
		count := cells[0].variable
		if len(g.members) > 1 || len(cells) > 1 || o.ownCounts {
			count = m.addCount(g, cells)
			ownCounts = true
		}
		g.counts = append(g.counts, count)
		g.domains = append(g.domains, domain)
		g.terms = append(g.terms, slices.Clip(cells))
		sum.terms = append(sum.terms, term{count, 1})
	}
	if ownCounts {
		m.addEquation(sum)
	}
}

// addCount adds a variable for the sum of some of a group's cells.
func (m *intModel) addCount(g *group, cells []term) int32 {
	site := m.vars[cells[0].variable].site
	maxUnits := 1
	buckets := make([]*bucket, 0, 8)
	for _, t := range cells {
		maxUnits = max(maxUnits, t.factor)
		if bkt := m.cellBuckets[t.variable]; len(buckets) == 0 || buckets[len(buckets)-1] != bkt {
			buckets = append(buckets, bkt)
		}
	}
	most := g.total
	if slices.ContainsFunc(buckets, func(bkt *bucket) bool { return bkt.Site != site }) {
		g.perSite = false
	} else {
		most = min(most, maxUnits*m.supply(buckets...))
	}
	count := m.addVariable(site, most)
	m.vars[count].equations = make([]int32, 0, 2)
	m.addEquation(equation{terms: append(cells, term{count, -1}), group: g})
	return count
}

// countIn returns a group's variable for a domain, if a member may be there.
func (g *group) countIn(domain int) (int32, bool) {
	at, found := slices.BinarySearch(g.domains, domain)
	if !found {
		return 0, false
	}
	return g.counts[at], true
}

// applyRules gives a group's variables the bounds, strides and costs of its rules.
func (m *intModel) applyRules(g *group, o modelOptions) {
	for i, count := range g.counts {
		domain := g.domains[i]
		v := &m.vars[count]
		multiples := false
		for _, r := range g.rules {
			fixed := r.Fixed[domain]
			lo := ceilDiv(r.Min[domain]-fixed, r.scale)
			hi := (r.Max[domain] - fixed) / r.scale
			if m.infeasible || r.Max[domain] < fixed || !m.narrow(count, lo, hi) {
				m.infeasible = true
			}
			multiples = multiples || r.Multiple > 1
			if o.balance && r.Balance {
				v.quad += int64(r.scale * r.scale)
				v.lin += int64(2 * r.scale * fixed)
			}
		}
		if multiples {
			m.applyMultiples(g, domain, v)
		}
	}
}

func (m *intModel) cellsOf(g *group) (cells int) {
	for _, member := range g.members {
		cells += len(m.Classes[member.Class].Sites)
	}
	return cells
}

// cellsByDomain lists a group's cells in each domain. Each list has room for one more term.
func (m *intModel) cellsByDomain(g *group) (terms [][]term, occupied int) {
	sizes := make([]int32, g.partition.Domains)
	m.budget.used += int64(len(sizes))
	for _, member := range g.members {
		for _, site := range m.Classes[member.Class].Sites {
			if sizes[g.partition.Of[site]] == 0 {
				occupied++
			}
			sizes[g.partition.Of[site]]++
		}
	}
	terms = make([][]term, len(sizes))
	backing := make([]term, m.cellsOf(g)+occupied)
	for domain, size := range sizes {
		if size > 0 {
			terms[domain], backing = backing[:0:size+1], backing[size+1:]
		}
	}
	for _, member := range g.members {
		for _, cell := range m.cells[member.Class] {
			domain := g.partition.Of[m.vars[cell].site]
			terms[domain] = append(terms[domain], term{cell, member.Units})
		}
	}
	return terms, occupied
}
