package shrink

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/berth-project/berth/provider/placement/cdcl"
	"github.com/berth-project/berth/provider/placement/search"
)

var errInfeasible = errors.New("infeasible")

// cells groups the candidates that no policy tells apart. The exact search decides only how many go from each cell.
type cells struct {
	*part
	of    map[Unit]int
	sizes []int
}

// removal is how many units go from each cell.
type removal []int

func newCells(p *part) *cells {
	signatures := map[Unit][]byte{}
	sets := 0
	mark := func(units []Unit) {
		for _, u := range units {
			signatures[u] = binary.AppendUvarint(signatures[u], uint64(sets))
		}
		sets++
	}
	for _, cut := range p.cuts {
		mark(cut.units())
	}
	for _, i := range p.policies {
		for _, units := range p.Policies[i].sets() {
			mark(units)
		}
	}
	c := &cells{part: p, of: map[Unit]int{}}
	numbers := map[string]int{}
	for _, cut := range p.cuts {
		for _, u := range cut.units() {
			cell, known := numbers[string(signatures[u])]
			if !known {
				cell = len(c.sizes)
				numbers[string(signatures[u])] = cell
				c.sizes = append(c.sizes, 0)
			}
			c.of[u] = cell
			c.sizes[cell]++
		}
	}
	return c
}

func (cut *Cut) units() []Unit {
	units := make([]Unit, len(cut.Candidates))
	for i, c := range cut.Candidates {
		units[i] = c.Unit
	}
	return units
}

func (c *cells) count(removed []Unit) removal {
	counts := make(removal, len(c.sizes))
	for _, u := range removed {
		counts[c.of[u]]++
	}
	return counts
}

// covers reports whether a removal takes at least as many from each cell as another.
func (r removal) covers(least removal) bool {
	for cell, n := range least {
		if r[cell] < n {
			return false
		}
	}
	return true
}

// try is solve with a small share of the budget. It returns nil if it finds nothing.
func (c *cells) try(policies []int, least, hint removal, budget *search.Budget) (found removal) {
	budget.WithLimit(querySteps, func() { found, _ = c.solve(policies, least, hint, budget) })
	return found
}

// solve finds a removal that covers least, makes every cut, and keeps some policies.
func (c *cells) solve(policies []int, least, hint removal, budget *search.Budget) (removal, error) {
	var steps int64
	e := encoder{cells: c, solver: cdcl.New(&steps, 2*len(c.sizes)), steps: &steps, hint: hint, sums: map[string]cdcl.Var{}}
	for cell, size := range c.sizes {
		e.solver.AddVar(int32(least[cell]), int32(size), int32(hint[cell]), true)
	}
	for _, cut := range c.cuts {
		left := len(cut.Candidates) - cut.Remove
		e.require(left, left, e.staying(cut.units()))
	}
	for _, i := range policies {
		e.addPolicy(&c.Policies[i])
	}
	stop := func() bool {
		budget.Spend(int(steps))
		steps = 0
		return budget.Exhausted()
	}
	result := e.solver.Solve(stop)
	stop()
	switch result {
	case cdcl.Stopped:
		return nil, budget.Err()
	case cdcl.Infeasible:
		return nil, errInfeasible
	}
	found := make(removal, len(c.sizes))
	for cell := range found {
		found[cell] = int(e.solver.Value(cdcl.Var(cell)))
	}
	return found, nil
}

// encoder writes policies as linear constraints. Its first variables are the removals from the cells.
type encoder struct {
	*cells
	solver *cdcl.Solver
	steps  *int64
	hint   removal
	// sums holds a variable for the removals from each set of cells, so that policies which count the same units
	// narrow each other's bounds.
	sums map[string]cdcl.Var
}

// linear is a constant plus some terms, each on another variable.
type linear struct {
	constant int
	terms    []cdcl.Term
}

// plus adds a multiple of another expression.
func (l linear) plus(factor int, other linear) linear {
	sum := linear{l.constant + factor*other.constant, slices.Clip(l.terms)}
	for _, t := range other.terms {
		sum.terms = append(sum.terms, cdcl.Term{Var: t.Var, Factor: int64(factor) * t.Factor})
	}
	return sum
}

func variable(v cdcl.Var) linear { return linear{terms: []cdcl.Term{{Var: v, Factor: 1}}} }

func (e *encoder) newVariable(most, hint int) linear {
	return variable(e.solver.AddVar(0, int32(most), int32(hint), true))
}

func (e *encoder) require(lo, hi int, l linear) {
	e.solver.AddRange(l.terms, int64(lo-l.constant), int64(hi-l.constant))
}

// requireIf is require, for when a variable that is 0 or 1 is 1.
func (e *encoder) requireIf(guard linear, lo, hi int, l linear) {
	e.solver.AddRangeIf(guard.terms[0].Var, l.terms, int64(lo-l.constant), int64(hi-l.constant))
}

// staying is how many of some units stay. Each cell is wholly among them or not at all.
func (e *encoder) staying(units []Unit) linear {
	*e.steps += 8 * int64(len(units))
	var among []int
	for _, u := range units {
		if cell, isCandidate := e.of[u]; isCandidate {
			among = append(among, cell)
		}
	}
	slices.Sort(among)
	among = slices.Compact(among)
	all := linear{constant: len(units)}
	switch len(among) {
	case 0:
		return all
	case 1:
		return all.plus(-1, variable(cdcl.Var(among[0])))
	}
	var key []byte
	var terms []cdcl.Term
	size, hint := 0, 0
	for _, cell := range among {
		key = binary.AppendUvarint(key, uint64(cell))
		terms = append(terms, cdcl.Term{Var: cdcl.Var(cell), Factor: 1})
		size += e.sizes[cell]
		hint += e.hint[cell]
	}
	sum, known := e.sums[string(key)]
	if !known {
		sum = e.solver.AddVar(0, int32(size), int32(hint), true)
		e.sums[string(key)] = sum
		e.solver.AddRange(append(terms, cdcl.Term{Var: sum, Factor: -1}), 0, 0)
	}
	return all.plus(-1, variable(sum))
}

// anyStays is 1 if any of some units stays, and else 0.
func (e *encoder) anyStays(units []Unit) linear {
	used, count := e.newVariable(1, 1), e.staying(units)
	e.require(-len(units), 0, count.plus(-len(units), used))
	e.require(0, len(units), count.plus(-1, used))
	return used
}

func (e *encoder) addPolicy(p *Policy) {
	var bounded, levelled [][]Unit
	for _, b := range p.Bounds {
		count := e.staying(b.Units)
		e.require(b.Min, b.Max, count)
		if b.Multiple > 1 {
			e.require(0, 0, count.plus(-b.Multiple, e.newVariable(len(b.Units)/b.Multiple, 0)))
		}
		bounded = append(bounded, b.Units)
	}
	for _, level := range p.Levels {
		levelled = append(levelled, e.addLevel(&level))
	}
	e.addTotals(bounded)
	e.addTotals(levelled)
	for _, tie := range p.Ties {
		if tie.Apart {
			e.requireIf(e.anyStays(tie.Units), 0, 0, e.staying(tie.Others))
		} else {
			e.requireIf(e.anyStays(tie.Units), 1, len(tie.Others), e.staying(tie.Others))
		}
	}
}

// addLevel returns the level's units.
func (e *encoder) addLevel(level *Level) []Unit {
	domains := slices.Concat(level.Domains, level.WhileUsed)
	all := slices.Concat(domains...)
	least := e.newVariable(len(all), 0)
	for _, units := range level.Domains {
		e.require(0, 1, e.staying(units).plus(-1, least))
	}
	for _, units := range level.WhileUsed {
		e.requireIf(e.anyStays(units), 0, 1, e.staying(units).plus(-1, least))
	}
	e.addSum(all, domains)
	if len(level.WhileUsed) == 0 && len(domains) > 0 {
		// With this the total decides the level at once.
		e.require(0, len(domains)-1, e.staying(all).plus(-len(domains), least))
	}
	return all
}

// addTotals relates each cut's total to some sets of units that do not overlap.
func (e *encoder) addTotals(sets [][]Unit) {
	inSets := slices.Concat(sets...)
	isInSets := setOf(inSets)
	for _, cut := range e.cuts {
		rest := slices.DeleteFunc(cut.units(), func(u Unit) bool { return isInSets[u] })
		if len(rest) < len(cut.Candidates) {
			e.addSum(slices.Concat(inSets, rest), append(slices.Clip(sets), rest))
		}
	}
}

// addSum says that the count of some units is the sum of those of their parts. That follows from the cells, but
// propagation would not see it, and the search would have to count by enumeration.
func (e *encoder) addSum(whole []Unit, parts [][]Unit) {
	sum := e.staying(whole)
	var terms []cdcl.Term
	for _, units := range parts {
		part := e.staying(units)
		if len(part.terms) > 0 && slices.Equal(part.terms, sum.terms) {
			return // it has all the candidates
		}
		terms = append(terms, part.terms...)
	}
	e.require(0, 0, linear{terms: sum.terms}.plus(-1, linear{terms: terms}))
}
