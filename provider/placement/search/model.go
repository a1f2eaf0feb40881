package search

import (
	"encoding/binary"
	"slices"
)

// intModel is a problem as an integer program: bounded variables and linear equations.
type intModel struct {
	propagator
	*presolved
	// cells holds, by class, the variable for each of its Sites. They are the first variables.
	cells     [][]int32
	cellCount int
	groups    []*group
	// infeasible is set if building the model showed that it has no solution.
	infeasible bool
}

// group is the hosts under one or more rules. Rules on the same hosts in the
// same proportions share a group.
type group struct {
	members []Member // with Units divided by their greatest common divisor
	rules   []scaledRule
	hosts   int
	total   int // the sum of the members' sizes times their Units
	// counts holds a variable for each site that a member may be in. A group of one class uses its cells.
	counts  []int32
	terms   [][]term // for each of counts, the cells that add up to it
	balance bool

	failures int64 // how often its equations have failed, which guides branching
}

// scaledRule is a rule that has scale units for each of its group's.
type scaledRule struct {
	*Rule
	scale int
}

// modelOptions says which parts of a problem a model has.
type modelOptions struct {
	balance bool // the rules that only ask for balance, and the costs
	elastic bool // a bucket may use more machines than it has, to measure a shortage
}

func newIntModel(s *presolved, budget *Budget, o modelOptions) *intModel {
	m := &intModel{budget: budget, presolved: s, cells: make([][]int32, len(s.Classes))}
	// One host in the default zone costs units², which outweighs any sum of squares.
	units := int64(1)
	for _, r := range s.Rules {
		for _, member := range r.Members {
			units += int64(member.Units * s.Classes[member.Class].Size)
		}
		units += int64(slices.Max(r.Fixed))
	}
	for i, c := range s.Classes {
		sum := equation{total: c.Size}
		for _, site := range c.Sites {
			most := c.Size
			if !o.elastic {
				most = min(most, s.bucketOf[Bucket{c.Need, site}].machines)
			}
			cell := m.addVariable(site, most)
			if o.balance && c.AvoidsDefaultZone && site == s.Machines.DefaultZone {
				m.vars[cell].lin = units * units
			}
			m.cells[i] = append(m.cells[i], cell)
			sum.terms = append(sum.terms, term{cell, 1})
		}
		m.addEquation(sum)
	}
	m.cellCount = len(m.vars)
	m.buildGroups(o)
	for _, g := range m.groups {
		m.addCounts(g, o)
		m.applyRules(g, o)
	}
	return m
}

// buildGroups makes one group for all the rules that have the same members in the same proportions.
func (m *intModel) buildGroups(o modelOptions) {
	byMembers := map[string]*group{}
	rules := slices.Concat(m.Rules, impliedRules(m.Problem))
	for i := range rules {
		r := &rules[i]
		if !o.balance && !r.isHard() {
			continue
		}
		scale := 0
		for _, member := range r.Members {
			scale = gcd(scale, member.Units)
		}
		g := &group{balance: o.balance && r.Balance}
		var key []byte
		for _, member := range r.Members {
			member.Units /= scale
			g.members = append(g.members, member)
			g.hosts += m.Classes[member.Class].Size
			g.total += m.Classes[member.Class].Size * member.Units
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(member.Class)), uint64(member.Units))
		}
		if same := byMembers[string(key)]; same != nil {
			same.balance = same.balance || g.balance
			g = same
		} else {
			byMembers[string(key)] = g
			m.groups = append(m.groups, g)
		}
		g.rules = append(g.rules, scaledRule{r, max(scale, 1)})
	}
}

// isHard reports whether a rule forbids anything.
func (r *Rule) isHard() bool {
	return r.Multiple > 1 || slices.Max(r.Min) > 0 || slices.Min(r.Max) < NoMax
}

// addCounts gives a group its variables, and the equations that tie them to the cells.
func (m *intModel) addCounts(g *group, o modelOptions) {
	terms := make([][]term, len(m.Machines.InSite))
	buckets := make([][]*bucket, len(terms))
	maxUnits := 1
	for _, member := range g.members {
		maxUnits = max(maxUnits, member.Units)
		for _, cell := range m.cells[member.Class] {
			site := m.vars[cell].site
			terms[site] = append(terms[site], term{cell, member.Units})
			if bkt := m.bucketOf[Bucket{m.Classes[member.Class].Need, site}]; len(buckets[site]) == 0 || buckets[site][len(buckets[site])-1] != bkt {
				buckets[site] = append(buckets[site], bkt)
			}
		}
	}
	sum := equation{total: g.total, group: g}
	for site, cells := range terms {
		if len(cells) == 0 {
			for _, r := range g.rules {
				if fixed := r.Fixed[site]; fixed < r.Min[site] || fixed > r.Max[site] || fixed%max(1, r.Multiple) != 0 {
					m.infeasible = true
				}
			}
			continue
		}
		count := cells[0].variable
		if len(g.members) > 1 {
			most := g.total
			if !o.elastic {
				most = min(most, maxUnits*m.capacity(buckets[site]))
			}
			count = m.addVariable(site, most)
			m.addEquation(equation{terms: append(slices.Clip(cells), term{count, -1}), group: g})
		}
		g.counts = append(g.counts, count)
		g.terms = append(g.terms, cells)
		sum.terms = append(sum.terms, term{count, 1})
	}
	if len(g.members) > 1 {
		m.addEquation(sum)
	}
}

// applyRules gives a group's variables the bounds, strides and costs of its rules.
func (m *intModel) applyRules(g *group, o modelOptions) {
	for _, count := range g.counts {
		v := &m.vars[count]
		multiples := false
		for _, r := range g.rules {
			fixed := r.Fixed[v.site]
			lo := ceilDiv(r.Min[v.site]-fixed, r.scale)
			hi := (r.Max[v.site] - fixed) / r.scale
			if m.infeasible || r.Max[v.site] < fixed || !m.narrow(count, lo, hi) {
				m.infeasible = true
			}
			multiples = multiples || r.Multiple > 1
			if o.balance && r.Balance {
				v.quad += int64(r.scale * r.scale)
				v.lin += int64(2 * r.scale * fixed)
			}
		}
		if multiples {
			m.applyMultiples(g, v)
		}
	}
}

// applyMultiples restricts one of a group's counts to the values that satisfy every rule's Multiple.
func (m *intModel) applyMultiples(g *group, v *variable) {
	// Those values form an arithmetic progression, so the first two determine the rest.
	var allowed []int32
	for value := v.lo; value <= v.hi && len(allowed) < 2; value++ {
		if !slices.ContainsFunc(g.rules, func(r scaledRule) bool {
			return r.Multiple > 1 && (r.Fixed[v.site]+r.scale*int(value))%r.Multiple != 0
		}) {
			allowed = append(allowed, value)
		}
	}
	switch len(allowed) {
	case 0:
		m.infeasible = true
	case 1:
		v.lo, v.hi = allowed[0], allowed[0]
	default:
		v.lo = allowed[0]
		v.step = allowed[1] - allowed[0]
		v.hi -= (v.hi - v.lo) % v.step
	}
}

// impliedRules returns redundant constraints: the sums of rules that have the same multiple and no host in common.
// They forbid nothing new, but let propagation see that the machines left over after a site's last full multiple
// are unusable.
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
			sites := len(r.Fixed)
			s = &sum{classes: map[int]bool{},
				Fixed: make([]int, sites), Min: make([]int, sites), Max: slices.Repeat([]int{NoMax}, sites), Multiple: r.Multiple}
			sums[k] = s
			order = append(order, s)
		}
		if slices.ContainsFunc(r.Members, func(m Member) bool { return s.classes[m.Class] }) {
			return
		}
		s.parts++
		s.Members = append(s.Members, r.Members...)
		for _, member := range r.Members {
			s.classes[member.Class] = true
		}
		for site, fixed := range r.Fixed {
			s.Fixed[site] += fixed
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

// assignment holds a value for each variable.
type assignment []int32

// fillGroupCounts computes the groups' counts from the cells of x, and returns x.
func (m *intModel) fillGroupCounts(x assignment) assignment {
	for _, g := range m.groups {
		for i, cells := range g.terms {
			m.budget.used += int64(len(cells))
			sum := 0
			for _, t := range cells {
				sum += t.factor * int(x[t.variable])
			}
			x[g.counts[i]] = int32(sum)
		}
	}
	return x
}

// convert translates an assignment from another model of the same problem.
func (m *intModel) convert(other assignment) assignment {
	x := make(assignment, len(m.vars))
	copy(x, other[:m.cellCount])
	return m.fillGroupCounts(x)
}

func (m *intModel) cost(x assignment) int64 {
	var sum int64
	for id := range m.vars {
		sum += m.vars[id].cost(x[id])
	}
	return sum
}

func (m *intModel) counts(x assignment) Counts {
	counts := make(Counts, len(m.cells))
	for class, cells := range m.cells {
		for _, cell := range cells {
			counts[class] = append(counts[class], int(x[cell]))
		}
	}
	return counts
}
