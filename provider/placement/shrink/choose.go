package shrink

import (
	"errors"
	"slices"
	"sort"

	"github.com/berth-project/berth/provider/placement/search"
)

// The steps allowed for questions whose answer only improves a choice that is known to be good.
const (
	querySteps      = 20_000_000
	preferenceSteps = 200_000_000
)

// Choose returns the units to remove, ascending. The error is a Conflict, or the budget's.
func Choose(p *Problem, budget *search.Budget) ([]Unit, error) {
	var chosen []Unit
	for _, part := range split(p) {
		units, err := part.choose(budget)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, units...)
	}
	slices.Sort(chosen)
	return chosen, nil
}

// part is some cuts, with the policies that bear on them and on no others.
type part struct {
	*Problem
	cuts []*Cut
	// policies are indexes into Policies.
	policies []int
}

// split finds the connected components of the cuts.
func split(p *Problem) []*part {
	cutOf := map[Unit]int{}
	parent := make([]int, len(p.Cuts))
	for i := range p.Cuts {
		parent[i] = i
		for _, c := range p.Cuts[i].Candidates {
			cutOf[c.Unit] = i
		}
	}
	root := func(cut int) int {
		for parent[cut] != cut {
			parent[cut] = parent[parent[cut]]
			cut = parent[cut]
		}
		return cut
	}
	anyCut := map[int]int{} // by policy
	for i := range p.Policies {
		for _, u := range slices.Concat(p.Policies[i].sets()...) {
			cut, isCandidate := cutOf[u]
			if !isCandidate {
				continue
			}
			if earlier, found := anyCut[i]; found {
				parent[root(cut)] = root(earlier)
			}
			anyCut[i] = cut
		}
	}
	var parts []*part
	partOf := map[int]*part{}
	for i := range p.Cuts {
		if partOf[root(i)] == nil {
			partOf[root(i)] = &part{Problem: p}
			parts = append(parts, partOf[root(i)])
		}
		partOf[root(i)].cuts = append(partOf[root(i)].cuts, &p.Cuts[i])
	}
	for i := range p.Policies {
		if cut, found := anyCut[i]; found {
			partOf[root(cut)].policies = append(partOf[root(cut)].policies, i)
		}
	}
	return parts
}

func (p *part) choose(budget *search.Budget) ([]Unit, error) {
	order := p.greedy(nil, func(Unit) bool { return true }, budget)
	if p.allHold(p.policies, order) {
		return order, nil
	}
	cells := newCells(p)
	kept, witness, err := p.attainable(cells, order, budget)
	if err != nil {
		return nil, err
	}
	budget.WithLimit(preferenceSteps, func() { order = p.follow(cells, kept, witness, budget) })
	return order, nil
}

func (p *part) allHold(policies []int, removed []Unit) bool {
	gone := setOf(removed)
	return !slices.ContainsFunc(policies, func(i int) bool { return !p.Policies[i].holds(gone) })
}

func setOf(units []Unit) map[Unit]bool {
	set := make(map[Unit]bool, len(units))
	for _, u := range units {
		set[u] = true
	}
	return set
}

// attainable finds the policies to keep, and a choice that keeps them. hint is where the search starts.
func (p *part) attainable(cells *cells, hint []Unit, budget *search.Budget) (kept []int, witness removal, err error) {
	var optional []int
	for _, i := range p.policies {
		if p.Policies[i].Required && p.Policies[i].holds(nil) {
			kept = append(kept, i)
		} else {
			optional = append(optional, i)
		}
	}
	witness, err = cells.solve(kept, cells.count(nil), cells.count(hint), budget)
	if errors.Is(err, errInfeasible) {
		return nil, nil, p.smallestConflict(cells, kept, budget)
	} else if err != nil {
		return nil, nil, err
	}
	for _, i := range optional {
		more := append(slices.Clone(kept), i)
		if better := cells.try(more, cells.count(nil), witness, budget); better != nil {
			kept, witness = more, better
		}
	}
	return kept, witness, nil
}

// smallestConflict drops from some policies that cannot hold each one without which the rest still cannot.
func (p *part) smallestConflict(cells *cells, policies []int, budget *search.Budget) Conflict {
	for i := range slices.Backward(policies) {
		rest := slices.Delete(slices.Clone(policies), i, i+1)
		budget.WithLimit(querySteps, func() {
			if _, err := cells.solve(rest, cells.count(nil), cells.count(nil), budget); errors.Is(err, errInfeasible) {
				policies = rest
			}
		})
	}
	return policies
}

// follow takes the greedy order as far as some choice that keeps the policies goes with it, passes over the unit
// at which none does, and goes on. When the budget ends, it takes the rest from the last such choice that it found.
func (p *part) follow(cells *cells, policies []int, witness removal, budget *search.Budget) []Unit {
	var committed []Unit
	closed := make([]bool, len(witness))
	for {
		exhausted := budget.Exhausted()
		removed := cells.count(committed)
		order := p.greedy(committed, func(u Unit) bool {
			cell := cells.of[u]
			if (closed[cell] || exhausted) && removed[cell] >= witness[cell] {
				return false
			}
			removed[cell]++
			return true
		}, budget)
		if exhausted || len(order) == p.toRemove() && p.allHold(policies, order) {
			return order
		}
		// Bisection finds the first unit that is one too many. The whole order is known to be.
		rest := order[len(committed):]
		good := sort.Search(len(rest), func(i int) bool {
			least := cells.count(order[:len(committed)+i+1])
			if witness.covers(least) {
				return false
			}
			better := cells.try(policies, least, witness, budget)
			if better != nil {
				witness = better
			}
			return better == nil
		})
		committed = order[:len(committed)+good]
		if good < len(rest) {
			closed[cells.of[rest[good]]] = true
		}
	}
}

func (p *part) toRemove() (units int) {
	for _, cut := range p.cuts {
		units += cut.Remove
	}
	return units
}
