package search

import (
	"encoding/binary"
	"slices"
)

// model is a problem as variables and equations.
type model struct {
	store
	*supply
	// cells holds, by class, the variable for each of its Zones. They are the first variables.
	cells     [][]int32
	cellCount int
	groups    []*group
	// broken is set if building the model showed that it has no solution.
	broken bool
}

// group is the hosts under one or more rules. Rules on the same hosts in the
// same proportions share a group.
type group struct {
	members []Member // with Units in lowest terms
	rules   []scaledRule
	hosts   int
	total   int // units in lowest terms
	// counts holds a variable for each zone that a member may be in. A group of one class uses its cells.
	counts []int32
	terms  [][]term // for each of counts, the cells that add up to it
	level  bool

	failures int64
}

// scaledRule is a rule that has scale units for each of its group's.
type scaledRule struct {
	*Rule
	scale int
}

// options says which parts of a problem a model has.
type options struct {
	level bool // the rules that only ask for level counts, and the costs
	lend  bool // machines that the fleet lacks can be borrowed
}

func newModel(s *supply, meter *Meter, o options) *model {
	m := &model{meter: meter, supply: s, cells: make([][]int32, len(s.Classes))}
	// One host in the stray zone outweighs any sum of squares.
	units := int64(1)
	for _, r := range s.Rules {
		for _, member := range r.Members {
			units += int64(member.Units * s.Classes[member.Class].Size)
		}
		units += int64(slices.Max(r.Fixed))
	}
	for i, c := range s.Classes {
		sum := equation{total: c.Size}
		for _, zone := range c.Zones {
			most := c.Size
			if !o.lend {
				most = min(most, s.spots[Spot{c.Need, zone}].machines)
			}
			cell := m.addVariable(zone, most)
			if o.level && c.Reluctant && zone == s.Machines.Stray {
				m.vars[cell].lin = units * units
			}
			m.cells[i], sum.terms = append(m.cells[i], cell), append(sum.terms, term{cell, 1})
		}
		m.addEquation(sum)
	}
	m.cellCount = len(m.vars)
	m.gatherGroups(o)
	for _, g := range m.groups {
		m.addCounts(g, o)
		m.limitCounts(g, o)
	}
	return m
}

func (m *model) gatherGroups(o options) {
	byMembers := map[string]*group{}
	rules := slices.Concat(m.Rules, impliedRules(m.Problem))
	for i := range rules {
		r := &rules[i]
		if !o.level && !r.limits() {
			continue
		}
		scale := 0
		for _, member := range r.Members {
			scale = gcd(scale, member.Units)
		}
		g := &group{level: o.level && r.Level}
		var key []byte
		for _, member := range r.Members {
			member.Units /= scale
			g.members = append(g.members, member)
			g.hosts += m.Classes[member.Class].Size
			g.total += m.Classes[member.Class].Size * member.Units
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(member.Class)), uint64(member.Units))
		}
		if same := byMembers[string(key)]; same != nil {
			same.level, g = same.level || g.level, same
		} else {
			byMembers[string(key)], m.groups = g, append(m.groups, g)
		}
		g.rules = append(g.rules, scaledRule{r, max(scale, 1)})
	}
}

// limits reports whether a rule forbids anything.
func (r *Rule) limits() bool {
	return r.Multiple > 1 || slices.Max(r.Min) > 0 || slices.Min(r.Max) < NoMax
}

// addCounts gives a group its variables, and the equations that tie them to the cells.
func (m *model) addCounts(g *group, o options) {
	terms := make([][]term, len(m.Machines.InZone))
	spots := make([][]*spot, len(terms))
	heaviest := 1
	for _, member := range g.members {
		heaviest = max(heaviest, member.Units)
		for _, cell := range m.cells[member.Class] {
			zone := m.vars[cell].zone
			terms[zone] = append(terms[zone], term{cell, member.Units})
			if at := m.spots[Spot{m.Classes[member.Class].Need, zone}]; len(spots[zone]) == 0 || spots[zone][len(spots[zone])-1] != at {
				spots[zone] = append(spots[zone], at)
			}
		}
	}
	sum := equation{total: g.total, group: g}
	for zone, cells := range terms {
		if len(cells) == 0 {
			for _, r := range g.rules {
				m.broken = m.broken || r.Fixed[zone] < r.Min[zone] || r.Fixed[zone] > r.Max[zone] || r.Fixed[zone]%max(1, r.Multiple) != 0
			}
			continue
		}
		count := cells[0].variable
		if len(g.members) > 1 {
			most := g.total
			if !o.lend {
				most = min(most, heaviest*m.capacity(spots[zone]))
			}
			count = m.addVariable(zone, most)
			m.addEquation(equation{terms: append(slices.Clip(cells), term{count, -1}), group: g})
		}
		g.counts, g.terms, sum.terms = append(g.counts, count), append(g.terms, cells), append(sum.terms, term{count, 1})
	}
	if len(g.members) > 1 {
		m.addEquation(sum)
	}
}

// limitCounts gives a group's variables their rules' bounds, steps and costs.
func (m *model) limitCounts(g *group, o options) {
	for _, count := range g.counts {
		v := &m.vars[count]
		multiples := false
		for _, r := range g.rules {
			fixed := r.Fixed[v.zone]
			m.broken = m.broken || r.Max[v.zone] < fixed ||
				!m.narrow(count, ceilDiv(r.Min[v.zone]-fixed, r.scale), (r.Max[v.zone]-fixed)/r.scale)
			multiples = multiples || r.Multiple > 1
			if o.level && r.Level {
				v.quad += int64(r.scale * r.scale)
				v.lin += int64(2 * r.scale * fixed)
			}
		}
		if !multiples {
			continue
		}
		// The values that suit every multiple are evenly spaced, so the first two give them all.
		var values []int32
		for value := v.lo; value <= v.hi && len(values) < 2; value++ {
			if !slices.ContainsFunc(g.rules, func(r scaledRule) bool {
				return r.Multiple > 1 && (r.Fixed[v.zone]+r.scale*int(value))%r.Multiple != 0
			}) {
				values = append(values, value)
			}
		}
		switch len(values) {
		case 0:
			m.broken = true
		case 1:
			v.lo, v.hi = values[0], values[0]
		default:
			v.lo, v.step = values[0], values[1]-values[0]
			v.hi -= (v.hi - v.lo) % v.step
		}
	}
}

// impliedRules adds up rules that have the same multiple and no host in common.
// The sums forbid nothing new, but show at once that a zone's last few machines are of no use.
func impliedRules(p *Problem) []Rule {
	type key struct{ multiple, need int }
	const anyNeed = -1
	type sum struct {
		Rule
		parts   int
		classes map[int]bool
	}
	var order []*sum
	sums := map[key]*sum{}
	add := func(k key, r Rule) {
		s := sums[k]
		if s == nil {
			zones := len(r.Fixed)
			s = &sum{classes: map[int]bool{},
				Fixed: make([]int, zones), Min: make([]int, zones), Max: slices.Repeat([]int{NoMax}, zones), Multiple: r.Multiple}
			sums[k], order = s, append(order, s)
		}
		if slices.ContainsFunc(r.Members, func(m Member) bool { return s.classes[m.Class] }) {
			return
		}
		s.parts++
		s.Members = append(s.Members, r.Members...)
		for _, member := range r.Members {
			s.classes[member.Class] = true
		}
		for zone, fixed := range r.Fixed {
			s.Fixed[zone] += fixed
		}
	}
	for _, r := range p.Rules {
		if r.Multiple > 1 && len(r.Members) > 0 {
			add(key{r.Multiple, anyNeed}, r)
			add(key{r.Multiple, p.Classes[r.Members[0].Class].Need}, r)
		}
	}
	var rules []Rule
	for _, s := range order {
		if s.parts > 1 {
			slices.SortFunc(s.Members, func(a, b Member) int { return a.Class - b.Class })
			rules = append(rules, s.Rule)
		}
	}
	return rules
}

// values is a value for each variable.
type values []int32

// complete works out the groups' counts from the cells.
func (m *model) complete(x values) values {
	for _, g := range m.groups {
		for i, cells := range g.terms {
			m.meter.used += int64(len(cells))
			sum := 0
			for _, t := range cells {
				sum += t.factor * int(x[t.variable])
			}
			x[g.counts[i]] = int32(sum)
		}
	}
	return x
}

// adopt takes over the cells of another model of the same problem.
func (m *model) adopt(other values) values {
	x := make(values, len(m.vars))
	copy(x, other[:m.cellCount])
	return m.complete(x)
}

func (m *model) cost(x values) int64 {
	var sum int64
	for id := range m.vars {
		sum += m.vars[id].cost(x[id])
	}
	return sum
}

func (m *model) counts(x values) Counts {
	counts := make(Counts, len(m.cells))
	for class, cells := range m.cells {
		for _, cell := range cells {
			counts[class] = append(counts[class], int(x[cell]))
		}
	}
	return counts
}
