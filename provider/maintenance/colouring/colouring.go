// Package colouring gives items the fewest colours under rules of capacity and of exclusion. It works on numbers, and
// knows no names.
//
// First fit, DSATUR and iterated greedy give an upper bound, and the rules and cliques a lower one. If a gap is left,
// tabu search looks for a colouring with one colour fewer. Failing that, the placement solver decides whether there is
// one, on the items that could stand in its way.
package colouring

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// Problem has items numbered from 0.
type Problem struct {
	Items int
	Rules []Rule
}

// Rule limits the members that have one colour: their weights add up to Capacity at most or, if that is 0, they have one label.
type Rule struct {
	Capacity int
	Members  []Member
}

// Member is an item under a rule, which lists it once. A weight is from 1 to the capacity, and a label is not negative.
type Member struct{ Item, Weight, Label int }

// AtLeast is a lower bound on the colours that the rule needs. It is above 1 if the rule forbids anything.
func (r Rule) AtLeast() int {
	if r.Capacity == 0 {
		labels := map[int]bool{}
		for _, m := range r.Members {
			labels[m.Label] = true
		}
		return len(labels)
	}
	if len(r.Members) == 0 {
		return 0
	}
	total, overHalf, lightest := 0, 0, r.Capacity
	for _, m := range r.Members {
		total += m.Weight
		lightest = min(lightest, m.Weight)
		if r.excludes(m) {
			overHalf++
		}
	}
	return max(ceilDiv(total, r.Capacity), overHalf, ceilDiv(len(r.Members), r.Capacity/lightest))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Result is a colouring, and what is known of how good it is.
type Result struct {
	// Colours is by item. It uses each number from 0 up to Count.
	Colours []int
	Count   int
	// AtLeast colours were proved necessary, by the rules in Critical.
	AtLeast  int
	Critical []int
}

// Greedy colours without searching.
func Greedy(p Problem) Result { return newGraph(p).greedy() }

// Fewest improves on Greedy until it has proved that no fewer colours will do, or has taken so many steps.
func Fewest(ctx context.Context, p Problem, steps int64) (Result, error) {
	g := newGraph(p)
	result := g.greedy()
	budget := search.NewBudget(ctx, steps)
	for result.Count > result.AtLeast {
		if colours := g.tabu(result.Colours, result.Count-1, budget); colours != nil {
			result.Colours, result.Count = colours, count(colours)
			continue
		}
		colours, critical, err := g.colourWith(result.Count-1, budget)
		switch {
		case err == nil:
			result.Colours, result.Count = colours, count(colours)
		case errors.Is(err, search.ErrInfeasible):
			result.AtLeast, result.Critical = result.Count, critical
		case errors.Is(err, search.ErrLimit):
			return result, nil
		default:
			return Result{}, err
		}
	}
	return result, nil
}

func count(colours []int) int {
	if len(colours) == 0 {
		return 0
	}
	return slices.Max(colours) + 1
}

// graph is a problem, indexed by item.
type graph struct {
	Problem
	memberships [][]membership
	atLeast     []int // by rule
}

type membership struct {
	Member
	rule int
}

func newGraph(p Problem) *graph {
	g := &graph{p, make([][]membership, p.Items), make([]int, len(p.Rules))}
	for i, rule := range p.Rules {
		g.atLeast[i] = rule.AtLeast()
		for _, m := range rule.Members {
			g.memberships[m.Item] = append(g.memberships[m.Item], membership{m, i})
		}
	}
	return g
}
