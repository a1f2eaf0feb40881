package search

import "slices"

// addSideConstraints adds the exclusions, levels and limits.
func (m *intModel) addSideConstraints() {
	m.firstSide = len(m.equations)
	for i := range m.Rules {
		r := &m.Rules[i]
		for _, other := range r.Excludes {
			if other > i {
				m.addExclusion(m.groupOf[i], m.groupOf[other])
			}
		}
		for _, level := range r.Levels {
			m.addLevel(m.groupOf[i], r, level)
		}
	}
	for _, limit := range m.Limits {
		row := m.rowOf(limit)
		unit := row.hi
		for _, t := range row.terms {
			unit = gcd(unit, max(t.factor, -t.factor))
		}
		for i := range row.terms {
			row.terms[i].factor /= unit
		}
		m.addAtMost(row.hi/unit, row.terms...)
	}
}

func (m *intModel) rowOf(limit Limit) equation {
	row := equation{terms: make([]term, len(limit.Weights)), hi: limit.Max}
	for i, w := range limit.Weights {
		row.terms[i] = term{m.cells[w.Class][w.Position], w.Factor}
	}
	return row
}

func (m *intModel) sideConstraints() []equation { return m.equations[m.firstSide:] }

func (m *intModel) addAtMost(limit int, terms ...term) {
	least, most := 0, 0
	for _, t := range terms {
		lo, hi := t.factor*int(m.vars[t.variable].lo), t.factor*int(m.vars[t.variable].hi)
		least += min(lo, hi)
		most += max(lo, hi)
	}
	if most > limit {
		m.addEquation(equation{terms: terms, lo: min(least, limit), hi: limit})
	}
}

// addExclusion keeps two groups out of each other's domains.
func (m *intModel) addExclusion(g, other *group) {
	g.inSide, other.inSide = true, true
	for i, a := range g.counts {
		b, shared := other.countIn(g.domains[i])
		if !shared || g.domains[i] == g.partition.Unruled {
			continue
		}
		switch mostA, mostB := int(m.vars[a].hi), int(m.vars[b].hi); {
		case a == b:
			m.addAtMost(0, term{a, 1})
		case mostA == 0 || mostB == 0:
		case mostA == 1 || mostB == 1:
			m.addAtMost(mostA*mostB, term{a, mostB}, term{b, mostA})
		default:
			hasA := m.addVariable(m.vars[a].site, 1)
			m.derived = append(m.derived, func(x assignment) { x[hasA] = min(1, x[a]) })
			m.addAtMost(0, term{a, 1}, term{hasA, -mostA})
			m.addAtMost(mostB, term{b, 1}, term{hasA, mostB})
		}
	}
}

// addLevel keeps a rule's count in each of some domains at a floor that they share, or one above it.
func (m *intModel) addLevel(g *group, r *Rule, domains []int) {
	g.inSide = true
	scale := g.rules[slices.IndexFunc(g.rules, func(s scaledRule) bool { return slices.Equal(s.Members, r.Members) })].scale
	most := scale * g.total
	for _, domain := range domains {
		most += r.Fixed[domain]
	}
	floor := m.addVariable(0, most/len(domains))
	for _, domain := range domains {
		e := equation{terms: []term{{floor, -1}}, lo: -r.Fixed[domain], hi: 1 - r.Fixed[domain]}
		if count, found := g.countIn(domain); found {
			e.terms = append(e.terms, term{count, scale})
		}
		m.addEquation(e)
	}
	m.derived = append(m.derived, func(x assignment) {
		x[floor] = NoMax
		for _, domain := range domains {
			units := int32(r.Fixed[domain])
			if count, found := g.countIn(domain); found {
				units += int32(scale) * x[count]
			}
			x[floor] = min(x[floor], units)
		}
	})
}

// meetsSideConstraints tests an assignment that is complete.
func (m *intModel) meetsSideConstraints(x assignment) bool {
	return !slices.ContainsFunc(m.sideConstraints(), func(e equation) bool {
		m.budget.used += int64(len(e.terms))
		sum := 0
		for _, t := range e.terms {
			sum += t.factor * int(x[t.variable])
		}
		return sum < e.lo || sum > e.hi
	})
}
