package search

import "slices"

// intModel is a problem as an integer program: bounded variables and linear equations.
type intModel struct {
	propagator
	*presolved
	// cells holds, by class, the variable for each of its Sites. They are the first variables.
	cells     [][]int32
	cellCount int
	groups    []*group
	// groupOf is by rule. It is nil for one that the model leaves out.
	groupOf []*group
	// The equations from firstSide on are the side constraints, which no flow expresses.
	firstSide int
	// derived computes the variables that only those use.
	derived []func(assignment)
	elastic bool
	// infeasible is set if building the model showed that it has no solution.
	infeasible bool
}

// modelOptions says which parts of a problem a model has.
type modelOptions struct {
	balance bool // the rules that only ask for balance, and the costs
	elastic bool // a bucket may use more machines than it has, to measure a shortage
	// ownCounts gives even a group of one class variables of its own, so that its bounds are not the cells'.
	ownCounts bool
}

func newIntModel(s *presolved, budget *Budget, o modelOptions) *intModel {
	m := &intModel{budget: budget, presolved: s, elastic: o.elastic, cells: make([][]int32, len(s.Classes))}
	// One host in the default zone costs units², which outweighs any sum of squares.
	units := int64(1)
	for _, r := range s.Rules {
		for _, member := range r.Members {
			units += int64(member.Units * s.Classes[member.Class].Size)
		}
		units += int64(slices.Max(r.Fixed))
	}
	m.buildGroups(o)
	m.makeRoom()
	for i, c := range s.Classes {
		sum := equation{terms: make([]term, 0, len(c.Sites)), lo: c.Size, hi: c.Size}
		m.cells[i] = make([]int32, 0, len(c.Sites))
		for _, site := range c.Sites {
			cell := m.addVariable(site, min(c.Size, m.supply(s.cellBuckets[len(m.vars)])))
			if o.balance && c.AvoidsDefaultZone && s.Machines.InDefaultZone[site] {
				m.vars[cell].lin = units * units
			}
			m.cells[i] = append(m.cells[i], cell)
			sum.terms = append(sum.terms, term{cell, 1})
		}
		m.addEquation(sum)
	}
	m.cellCount = len(m.vars)
	for _, g := range m.groups {
		m.addCounts(g, o)
		m.applyRules(g, o)
	}
	m.addSideConstraints()
	return m
}

// makeRoom sizes the lists once, since growing them would take much of a small search's time.
func (m *intModel) makeRoom() {
	counts := 0
	for _, g := range m.groups {
		if len(g.members) > 1 || g.partition.Domains < len(g.partition.Of) {
			counts += min(g.partition.Domains, m.cellsOf(g))
		}
	}
	m.vars = make([]variable, 0, len(m.cellBuckets)+counts)
	m.equations = make([]equation, 0, len(m.Classes)+len(m.groups)+counts+len(m.Limits))
	m.queue = make([]int32, 0, cap(m.equations))
	m.trail = make([]bounds, 0, counts)
	m.dirty = make([]int32, 0, counts)
}

// supply is the most hosts that some buckets of one site can have.
func (m *intModel) supply(buckets ...*bucket) int {
	switch {
	case m.elastic:
		return NoMax
	case len(buckets) == 1:
		return buckets[0].machines
	}
	return max(m.capacity(buckets), slices.MaxFunc(buckets, func(a, b *bucket) int { return a.machines - b.machines }).machines)
}

// assignment holds a value for each variable.
type assignment []int32

// complete computes the other variables from the cells of x, and returns x.
func (m *intModel) complete(x assignment) assignment {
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
	for _, derive := range m.derived {
		derive(x)
	}
	return x
}

// convert translates an assignment from another model of the same problem.
func (m *intModel) convert(other assignment) assignment {
	x := make(assignment, len(m.vars))
	copy(x, other[:m.cellCount])
	return m.complete(x)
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
