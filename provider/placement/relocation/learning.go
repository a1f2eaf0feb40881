package relocation

import (
	"math"

	"github.com/berth-project/berth/provider/placement/cdcl"
	"github.com/berth-project/berth/provider/placement/search"
)

// program is a problem as linear constraints.
type program struct {
	*Problem
	*cdcl.Solver
	best  *state
	cells [][]cdcl.Var // by class and option
	// counts holds, by rule and domain, the units that are not fixed.
	counts [][]count
	sums   [goals][]cdcl.Term
	// constant is what each goal has besides its sum.
	constant Score
}

type count struct {
	cdcl.Var
	most int
}

// improve looks by clause learning for an answer that is better than best in a goal, and no worse in those before it.
// It returns one, or proves that there is none, unless the steps run out.
func (p *Problem) improve(best *state, goal Goal, budget *search.Budget) (slots [][]int, proved bool) {
	cells := p.cells()
	if int64(cells)*learningStepsPerCell > p.Effort {
		return nil, false
	}
	var steps int64
	g := &program{Problem: p, Solver: cdcl.New(&steps, 2*cells), best: best}
	g.addCells(goal)
	for rule, members := range p.members() {
		g.addRule(rule, members, goal)
	}
	g.addExclusions()
	for earlier := Missing; earlier <= goal; earlier++ {
		most := best.score[earlier] - g.constant[earlier]
		if earlier == goal {
			most--
		}
		g.atMost(most, g.sums[earlier]...)
	}
	result := g.Solve(func() bool {
		budget.Spend(int(steps))
		steps = 0
		return budget.Exhausted()
	})
	if result != cdcl.Satisfied {
		return nil, result == cdcl.Infeasible
	}
	slots = make([][]int, len(p.Classes))
	for class, cells := range g.cells {
		for at, cell := range cells {
			for range g.Value(cell) {
				slots[class] = append(slots[class], p.Classes[class].Options[at].Slot)
			}
		}
	}
	return slots, false
}

func (g *program) atMost(limit int64, terms ...cdcl.Term) { g.AddRange(terms, math.MinInt64/4, limit) }

func (g *program) variable(most, hint int) cdcl.Var {
	return g.AddVar(0, int32(most), int32(hint), true)
}

func term[N int | int64](factor N, v cdcl.Var) cdcl.Term {
	return cdcl.Term{Var: v, Factor: int64(factor)}
}

// addCells places each host once, within the slots' room.
func (g *program) addCells(last Goal) {
	loads := make([][len(search.Load{})][]cdcl.Term, len(g.Slots))
	g.cells = make([][]cdcl.Var, len(g.Classes))
	for class, c := range g.Classes {
		var hosts []cdcl.Term
		for _, option := range c.Options {
			cell := g.variable(c.Size, g.best.hostsAt(class, option.Slot))
			g.cells[class], hosts = append(g.cells[class], cell), append(hosts, term(1, cell))
			for resource, amount := range c.Load {
				if amount > 0 && g.Slots[option.Slot].isLimited() {
					loads[option.Slot][resource] = append(loads[option.Slot][resource], term(amount, cell))
				}
			}
			cost := *option.Cost
			for _, share := range c.Shares {
				if r := &g.Rules[share.Rule]; int(r.Partition.Of[option.Slot]) == r.Partition.Unruled {
					cost[r.Goal] += pairs(share.Units)
				}
			}
			for goal := Missing; goal <= last; goal++ {
				if cost[goal] > 0 {
					g.sums[goal] = append(g.sums[goal], term(cost[goal], cell))
				}
			}
		}
		g.AddRange(hosts, int64(c.Size), int64(c.Size))
	}
	for slot := range loads {
		for resource, terms := range loads[slot] {
			g.atMost(g.Slots[slot].Room[resource], terms...)
		}
	}
}

func (g *program) addRule(rule int, members []search.Member, last Goal) {
	r := &g.Rules[rule]
	counted := r.Goal != violations && r.Goal <= last
	if !counted && !r.IsHard() {
		g.counts = append(g.counts, nil)
		return
	}
	terms, most, units := make([][]cdcl.Term, len(r.Fixed)), make([]int, len(r.Fixed)), 0
	for _, m := range members {
		c := &g.Classes[m.Class]
		units += c.Size * m.Units
		for at, option := range c.Options {
			domain := r.Partition.Of[option.Slot]
			terms[domain] = append(terms[domain], term(m.Units, g.cells[m.Class][at]))
			most[domain] += c.Size * m.Units
		}
	}
	counts := make([]count, len(r.Fixed))
	var all []cdcl.Term
	for domain, fixed := range r.Fixed {
		n := &counts[domain]
		n.most = max(0, min(most[domain], units, r.Max[domain]-fixed))
		n.Var = g.variable(n.most, g.best.tallies[rule].units[domain]-fixed)
		g.AddRange(append(terms[domain], term(-1, n.Var)), 0, 0)
		all = append(all, term(1, n.Var))
		if domain == r.Partition.Unruled {
			continue
		}
		g.AddRange([]cdcl.Term{term(1, n.Var)}, int64(r.Min[domain]-fixed), int64(r.Max[domain]-fixed))
		if r.Multiple > 1 {
			times := g.variable((fixed+n.most)/r.Multiple, 0)
			g.AddRange([]cdcl.Term{term(r.Multiple, times), term(-1, n.Var)}, int64(fixed), int64(fixed))
		}
		if counted {
			g.addPairs(r, domain, *n)
		}
	}
	// The cells imply this, but propagation does not see it.
	g.AddRange(all, int64(units), int64(units))
	for _, domains := range r.Levels {
		floor := g.variable(units+r.Fixed[domains[0]], 0)
		for _, domain := range domains {
			g.AddRange([]cdcl.Term{term(1, counts[domain].Var), term(-1, floor)}, int64(-r.Fixed[domain]), int64(1-r.Fixed[domain]))
		}
	}
	g.counts = append(g.counts, counts)
}

// addPairs adds a domain's pairs to its rule's goal, as a variable that lies above each chord of that convex function.
func (g *program) addPairs(r *Rule, domain int, n count) {
	fixed := r.Fixed[domain]
	least := max(fixed, r.Min[domain])
	g.constant[r.Goal] += pairs(least)
	if fixed+n.most <= max(least, 1) {
		return
	}
	more := g.AddVar(0, int32(min(math.MaxInt32-1, pairs(fixed+n.most)-pairs(least))), 0, false)
	for units := least; units < fixed+n.most; units++ {
		slope := pairs(units+1) - pairs(units)
		g.atMost(slope*int64(units-fixed)-pairs(units)+pairs(least), term(slope, n.Var), term(-1, more))
	}
	g.sums[r.Goal] = append(g.sums[r.Goal], term(1, more))
}

func (g *program) addExclusions() {
	for rule, r := range g.Rules {
		for _, other := range r.Excludes {
			for domain, a := range g.counts[rule] {
				if b := g.counts[other][domain]; other > rule && domain != r.Partition.Unruled && a.most > 0 && b.most > 0 {
					hasA := g.variable(1, min(1, g.best.tallies[rule].units[domain]-r.Fixed[domain]))
					g.atMost(0, term(1, a.Var), term(-a.most, hasA))
					g.atMost(int64(b.most), term(1, b.Var), term(b.most, hasA))
				}
			}
		}
	}
}
