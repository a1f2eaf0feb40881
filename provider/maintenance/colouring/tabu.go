package colouring

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// tabuSteps bounds the search for one count of colours.
const tabuSteps = 10_000_000

// tabuSearch is TabuCol (Hertz and de Werra), with a rule's excess in place of an edge's conflict. It finds
// colourings, and proves nothing.
type tabuSearch struct {
	*graph
	k       int
	colours []int
	load    []int // by rule and colour
	// cost and tabuUntil are by item and colour. cost is the excess that the item adds by having that colour.
	cost, tabuUntil []int
	excess          int
	steps           int
}

// tabu looks for a colouring with k colours, from one with more. It returns nil if it finds none.
func (g *graph) tabu(from []int, k int, budget *search.Budget) []int {
	// Small problems are soon left to the solver.
	limit := min(2*g.Items*g.Items*g.Items*k, tabuSteps)
	t := &tabuSearch{graph: g, k: k, steps: (len(g.Rules) + 2*g.Items) * k}
	if t.steps > limit || budget.Exhausted() {
		return nil
	}
	defer func() { budget.Spend(t.steps) }()
	t.colours = slices.Repeat([]int{uncoloured}, g.Items)
	t.load, t.cost, t.tabuUntil = make([]int, len(g.Rules)*k), make([]int, g.Items*k), make([]int, g.Items*k)
	random := rand.New(rand.NewPCG(1, 1)) // fixed, so that a problem always has the same answer
	for item, colour := range from {
		if t.steps > limit {
			return nil
		}
		if colour >= k {
			colour = random.IntN(k)
		}
		t.change(item, colour, 1)
	}
	for iteration, least := 1, t.excess; t.excess > 0; iteration++ {
		if t.steps > limit {
			return nil
		}
		item, colour, conflicted := t.bestMove(iteration, least, random)
		if item < 0 {
			continue
		}
		t.tabuUntil[item*k+t.colours[item]] = iteration + random.IntN(10) + conflicted*3/5 + 1
		t.change(item, t.colours[item], -1)
		t.change(item, colour, 1)
		least = min(least, t.excess)
	}
	return g.start().firstFit(byColour(t.colours)...).colours
}

// bestMove picks among the moves of items in conflict. A tabu one counts only if it beats the least excess so far.
func (t *tabuSearch) bestMove(iteration, least int, random *rand.Rand) (item, colour, conflicted int) {
	item = -1
	best, ties := math.MaxInt, 0
	t.steps += t.Items
	for i, own := range t.colours {
		costs := t.cost[i*t.k:][:t.k]
		if costs[own] == 0 {
			continue
		}
		conflicted++
		t.steps += t.k
		for c, cost := range costs {
			delta := cost - costs[own]
			if delta > best || c == own || t.tabuUntil[i*t.k+c] > iteration && t.excess+delta >= least {
				continue
			}
			if delta < best {
				best, ties = delta, 0
			}
			ties++
			if random.IntN(ties) == 0 {
				item, colour = i, c
			}
		}
	}
	return item, colour, conflicted
}

// change adds an item to a colour, or with a sign of -1 takes it out.
func (t *tabuSearch) change(item, colour, sign int) {
	t.excess += sign * t.cost[item*t.k+colour]
	t.colours[item] = colour
	for _, m := range t.memberships[item] {
		rule, load := &t.Rules[m.rule], &t.load[m.rule*t.k+colour]
		t.steps += len(rule.Members)
		for _, other := range rule.Members {
			cost := &t.cost[other.Item*t.k+colour]
			switch {
			case other.Item == item:
			case rule.Capacity > 0:
				over := *load - rule.Capacity
				if t.colours[other.Item] != colour {
					over += other.Weight
				}
				*cost += min(max(over+sign*m.Weight, 0), other.Weight) - min(max(over, 0), other.Weight)
			case other.Label != m.Label:
				*cost += sign
			}
		}
		*load += sign * m.Weight
	}
}

// byColour lists one colour's items after another's. First fit in that order needs no more colours, and leaves no gap in their numbers.
func byColour(colours []int) []int {
	items := make([]int, len(colours))
	for item := range items {
		items[item] = item
	}
	slices.SortStableFunc(items, func(a, b int) int { return colours[a] - colours[b] })
	return items
}
