package colouring

import (
	"maps"
	"slices"
)

// lowerBound is a count of colours that cannot be beaten, with the rules that show it.
func (g *graph) lowerBound() (atLeast int, critical []int) {
	atLeast = min(1, g.Items)
	for _, needs := range g.atLeast {
		atLeast = max(atLeast, needs)
	}
	for rule, needs := range g.atLeast {
		if needs == atLeast {
			critical = append(critical, rule)
		}
	}
	for rule := range g.Rules {
		if g.Rules[rule].Capacity == 0 && len(g.Rules[rule].Members) > atLeast {
			if sum, rules := g.sumOverLabels(rule); sum > atLeast {
				atLeast, critical = sum, rules
			}
		}
	}
	return atLeast, critical
}

// sumOverLabels adds up what the items of each label of a rule need, since no two labels share a colour.
func (g *graph) sumOverLabels(rule int) (sum int, critical []int) {
	parts := map[int]map[int][]Member{} // by label, the members of each other rule
	for _, member := range g.Rules[rule].Members {
		if parts[member.Label] == nil {
			parts[member.Label] = map[int][]Member{}
		}
		for _, m := range g.memberships[member.Item] {
			if m.rule != rule {
				parts[member.Label][m.rule] = append(parts[member.Label][m.rule], m.Member)
			}
		}
	}
	critical = []int{rule}
	for _, part := range parts {
		most, tightest := 1, rule
		for _, other := range slices.Sorted(maps.Keys(part)) {
			if needs := (Rule{g.Rules[other].Capacity, part[other]}).AtLeast(); needs > most {
				most, tightest = needs, other
			}
		}
		sum, critical = sum+most, append(critical, tightest)
	}
	slices.Sort(critical)
	return sum, slices.Compact(critical)
}
