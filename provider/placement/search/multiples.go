package search

import "slices"

// applyMultiples restricts one of a group's counts to the values that satisfy every rule's Multiple.
func (m *intModel) applyMultiples(g *group, domain int, v *variable) {
	// Those values form an arithmetic progression, so the first two determine the rest.
	var allowed []int32
	for value := v.lo; value <= v.hi && len(allowed) < 2; value++ {
		if !slices.ContainsFunc(g.rules, func(r scaledRule) bool {
			return r.Multiple > 1 && (r.Fixed[domain]+r.scale*int(value))%r.Multiple != 0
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
// They forbid nothing new, but let propagation see that the machines left over after a domain's last full multiple
// are unusable.
func impliedRules(p *Problem) []Rule {
	type key struct {
		partition      *Partition
		multiple, need int
	}
	const anyNeed = NoMachine - 1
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
			domains := len(r.Fixed)
			s = &sum{classes: map[int]bool{}, Partition: r.Partition,
				Fixed: make([]int, domains), Min: make([]int, domains), Max: slices.Repeat([]int{NoMax}, domains), Multiple: r.Multiple}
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
		for domain, fixed := range r.Fixed {
			s.Fixed[domain] += fixed
		}
	}
	for _, r := range p.Rules {
		if r.Multiple > 1 && len(r.Members) > 0 {
			add(key{r.Partition, r.Multiple, anyNeed}, r)
			add(key{r.Partition, r.Multiple, p.Classes[r.Members[0].Class].Need}, r)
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
