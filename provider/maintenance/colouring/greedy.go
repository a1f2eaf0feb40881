package colouring

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

const (
	// greedySteps bounds the work of DSATUR, and that of iterated greedy.
	greedySteps = 40_000_000
	// staleRounds of iterated greedy that gain nothing end it.
	staleRounds = 30
)

const uncoloured = -1

// partial is a colouring under way.
type partial struct {
	*graph
	colours []int
	// used holds, by rule and colour, the weight so far, or one more than the label.
	used [][]int32
	// firstOpen is, by rule, the first colour that is not full.
	firstOpen []int
	steps     int
}

func (g *graph) start() *partial {
	return &partial{graph: g, colours: slices.Repeat([]int{uncoloured}, g.Items), used: make([][]int32, len(g.Rules)), firstOpen: make([]int, len(g.Rules))}
}

func (p *partial) admits(rule int, m Member, colour int) bool {
	p.steps++
	if colour >= len(p.used[rule]) {
		return true
	}
	used := int(p.used[rule][colour])
	if capacity := p.Rules[rule].Capacity; capacity > 0 {
		return used+m.Weight <= capacity
	}
	return used == 0 || used == m.Label+1
}

func (p *partial) assign(item, colour int) {
	p.colours[item] = colour
	for _, m := range p.memberships[item] {
		used, capacity := p.used[m.rule], p.Rules[m.rule].Capacity
		if missing := colour + 1 - len(used); missing > 0 {
			used = append(used, make([]int32, missing)...)
			p.used[m.rule] = used
		}
		if capacity == 0 {
			used[colour] = int32(m.Label + 1)
			continue
		}
		used[colour] += int32(m.Weight)
		for p.firstOpen[m.rule] < len(used) && int(used[p.firstOpen[m.rule]]) == capacity {
			p.firstOpen[m.rule]++
		}
	}
}

// firstFit gives each of some items, in turn, the lowest colour that it can have.
func (p *partial) firstFit(items ...int) *partial {
	for _, item := range items {
		colour := 0
		for _, m := range p.memberships[item] {
			colour = max(colour, p.firstOpen[m.rule])
		}
		for slices.ContainsFunc(p.memberships[item], func(m membership) bool { return !p.admits(m.rule, m.Member, colour) }) {
			colour++
		}
		p.assign(item, colour)
	}
	return p
}

func (g *graph) greedy() Result {
	var result Result
	result.AtLeast, result.Critical = g.lowerBound()
	order := g.hardestFirst()
	best := g.start().firstFit(order...).colours
	if count(best) > result.AtLeast && g.dsaturSteps() <= greedySteps {
		if colours := g.dsatur(order); count(colours) < count(best) {
			best = colours
		}
	}
	if count(best) > result.AtLeast {
		if size, critical := g.clique(count(best)); size > result.AtLeast {
			result.AtLeast, result.Critical = size, critical
		}
	}
	result.Colours = g.iterate(best, result.AtLeast)
	result.Count = count(result.Colours)
	return result
}

// hardestFirst orders the items by the colours that their rules need, each weighed by the item's part of its capacity.
func (g *graph) hardestFirst() []int {
	const scale = 1 << 10
	order, difficulty := make([]int, g.Items), make([]int, g.Items)
	for item := range order {
		order[item] = item
		for _, m := range g.memberships[item] {
			difficulty[item] += (g.atLeast[m.rule] - 1) * scale * max(1, m.Weight) / max(1, g.Rules[m.rule].Capacity)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return difficulty[b] - difficulty[a] })
	return order
}

func (g *graph) dsaturSteps() int {
	steps := g.Items * g.Items / 2
	for _, rule := range g.Rules {
		steps += len(rule.Members) * len(rule.Members) / 2
	}
	return steps
}

// dsatur always colours next the item to which the most colours are closed, and the earliest in an order of those.
func (g *graph) dsatur(order []int) []int {
	p, left := g.start(), slices.Clone(order)
	closed, saturation := make([]bitset.BitSet, g.Items), make([]int, g.Items)
	for len(left) > 0 {
		next := 0
		for i, item := range left {
			if saturation[item] > saturation[left[next]] {
				next = i
			}
		}
		item := left[next]
		left = slices.Delete(left, next, next+1)
		colour := p.firstFit(item).colours[item]
		for _, m := range g.memberships[item] {
			for _, other := range g.Rules[m.rule].Members {
				if p.colours[other.Item] == uncoloured && !p.admits(m.rule, other, colour) && !closed[other.Item].Test(uint(colour)) {
					closed[other.Item].Set(uint(colour))
					saturation[other.Item]++
				}
			}
		}
	}
	return p.colours
}

// iterate is Culberson's iterated greedy: first fit again, on one colour's items after another's, which never needs more colours.
func (g *graph) iterate(colours []int, atLeast int) []int {
	random := rand.New(rand.NewPCG(1, 1)) // fixed, so that a problem always has the same answer
	for steps, stale := 0, 0; count(colours) > atLeast && steps < greedySteps && stale < staleRounds; stale++ {
		classes := make([][]int, count(colours))
		for item, colour := range colours {
			classes[colour] = append(classes[colour], item)
		}
		switch stale % 3 {
		case 0:
			slices.Reverse(classes)
		case 1:
			slices.SortStableFunc(classes, func(a, b []int) int { return cmp.Compare(len(b), len(a)) })
		default:
			random.Shuffle(len(classes), func(i, j int) { classes[i], classes[j] = classes[j], classes[i] })
		}
		p := g.start().firstFit(slices.Concat(classes...)...)
		colours, steps = p.colours, steps+p.steps+g.Items
		if count(colours) < len(classes) {
			stale = -1
		}
	}
	return colours
}
