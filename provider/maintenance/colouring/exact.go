package colouring

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// stepsPerTerm is about what the solver spends, and does not count, on building its model for one member and one colour.
const stepsPerTerm = 200

// colourWith colours with so many colours at most. If none can, it returns search.ErrInfeasible and the rules that show it.
func (g *graph) colourWith(colours int, budget *search.Budget) (_, critical []int, _ error) {
	peeled, inCore := g.peel(colours, budget)
	found := make([]int, g.Items)
	components := g.components(inCore)
	for _, items := range components {
		if critical, err := g.solve(items, colours, found, budget); err != nil {
			return nil, critical, err
		}
	}
	// First fit on one colour's items after another's closes any gap in the numbers.
	order := slices.Concat(components...)
	slices.SortStableFunc(order, func(a, b int) int { return found[a] - found[b] })
	slices.Reverse(peeled)
	return g.start().firstFit(order...).firstFit(peeled...).colours, nil, nil
}

// peel removes, for as long as there is one, an item that finds a colour however those that are left are coloured.
// It generalises removing a graph's vertices of low degree.
func (g *graph) peel(colours int, budget *search.Budget) (peeled []int, inCore []bool) {
	inCore = slices.Repeat([]bool{true}, g.Items)
	members, weight := make([]int, len(g.Rules)), make([]int, len(g.Rules))
	type label struct{ rule, label int }
	labelled := map[label]int{}
	tally := func(item, sign int) {
		for _, m := range g.memberships[item] {
			members[m.rule] += sign
			weight[m.rule] += sign * m.Weight
			if g.Rules[m.rule].Capacity == 0 {
				labelled[label{m.rule, m.Label}] += sign
			}
		}
	}
	// closable bounds how many colours the others can close to an item.
	closable := func(item int) (closed int) {
		budget.Spend(1 + len(g.memberships[item]))
		for _, m := range g.memberships[item] {
			if capacity := g.Rules[m.rule].Capacity; capacity > 0 {
				closed += min(members[m.rule]-1, (weight[m.rule]-m.Weight)/(capacity-m.Weight+1))
			} else {
				closed += members[m.rule] - labelled[label{m.rule, m.Label}]
			}
		}
		return closed
	}
	for item := range g.Items {
		tally(item, 1)
	}
	for before := -1; before < len(peeled) && !budget.Exhausted(); {
		before = len(peeled)
		for item := range g.Items {
			if inCore[item] && closable(item) < colours {
				inCore[item], peeled = false, append(peeled, item)
				tally(item, -1)
			}
		}
	}
	return peeled, inCore
}

// components divides some items into sets that share no rule, the smallest first.
func (g *graph) components(include []bool) (components [][]int) {
	left, visited := slices.Clone(include), make([]bool, len(g.Rules))
	for first := range left {
		if !left[first] {
			continue
		}
		left[first] = false
		items := []int{first}
		for i := 0; i < len(items); i++ {
			for _, m := range g.memberships[items[i]] {
				if visited[m.rule] {
					continue
				}
				visited[m.rule] = true
				for _, other := range g.Rules[m.rule].Members {
					if left[other.Item] {
						left[other.Item], items = false, append(items, other.Item)
					}
				}
			}
		}
		slices.Sort(items)
		components = append(components, items)
	}
	slices.SortStableFunc(components, func(a, b []int) int { return len(a) - len(b) })
	return components
}

// classes groups the items that have the same place in the same rules.
func (g *graph) classes(items []int) (classes [][]int) {
	index := map[string]int{}
	for _, item := range items {
		var key []byte
		for _, m := range g.memberships[item] {
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(m.rule)), uint64(m.Weight+m.Label))
		}
		if _, seen := index[string(key)]; !seen {
			index[string(key)], classes = len(classes), append(classes, nil)
		}
		classes[index[string(key)]] = append(classes[index[string(key)]], item)
	}
	return classes
}

// solve has the placement solver colour some items, and writes their colours into found.
func (g *graph) solve(items []int, colours int, found []int, budget *search.Budget) (critical []int, err error) {
	classes := g.classes(items)
	for _, class := range classes {
		budget.Spend(stepsPerTerm * colours * len(g.memberships[class[0]]))
	}
	if budget.Exhausted() {
		return nil, budget.Err()
	}
	problem, origin := g.encode(classes, colours)
	solution, err := search.Solve(problem, budget)
	if proof, refuted := errors.AsType[*search.Proof](err); refuted && len(proof.Rules) > 0 {
		for _, rule := range proof.Rules {
			critical = append(critical, origin[rule])
		}
		return slices.Compact(critical), err
	}
	if err != nil {
		return slices.Compact(origin), err
	}
	for class, counts := range solution.Counts {
		left := classes[class]
		for colour, count := range counts {
			for _, item := range left[:count] {
				found[item] = colour
			}
			left = left[count:]
		}
	}
	return nil, nil
}

// encode makes each colour a site, and each label a rule that excludes the other labels'. origin is, by the solver's rule, ours.
func (g *graph) encode(classes [][]int, colours int) (p *search.Problem, origin []int) {
	sites, partition := make([]int, colours), &search.Partition{Of: make([]int32, colours), Domains: colours, Unruled: -1}
	for site := range sites {
		sites[site], partition.Of[site] = site, int32(site)
	}
	p = &search.Problem{Machines: search.NewMachines(nil, colours, nil)}
	members := map[int]map[int][]search.Member{} // by rule and label
	for class, items := range classes {
		p.Classes = append(p.Classes, search.Class{Size: len(items), Need: search.NoMachine, Sites: sites})
		for _, m := range g.memberships[items[0]] {
			if members[m.rule] == nil {
				members[m.rule] = map[int][]search.Member{}
			}
			members[m.rule][m.Label] = append(members[m.rule][m.Label], search.Member{Class: class, Units: max(1, m.Weight)})
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(members)) {
		most, first, labels := g.Rules[rule].Capacity, len(p.Rules), slices.Sorted(maps.Keys(members[rule]))
		if most == 0 {
			most = search.NoMax
		}
		for i, label := range labels {
			encoded := search.Rule{
				Members: members[rule][label], Partition: partition,
				Fixed: make([]int, colours), Min: make([]int, colours), Max: slices.Repeat([]int{most}, colours),
			}
			for other := range labels {
				if other != i {
					encoded.Excludes = append(encoded.Excludes, first+other)
				}
			}
			p.Rules, origin = append(p.Rules, encoded), append(origin, rule)
		}
	}
	return p, origin
}
