package search

import (
	"math/rand/v2"
	"slices"
)

// breakout is a local search with constraint weighting. Each step makes the best move that could mend one violated
// row. Where none helps, the violated rows gain weight, until the search breaks out of the local minimum.
type breakout struct {
	*branchAndBound
	random   *rand.Rand
	matching matching
	x        assignment
	rows     []weightedRow
	rowsOf   [][]occurrence // by variable
	classOf  []int32        // by variable, or -1 if it is no cell
	violated []int32
	raised   int // the weights raised since they last faded
	// A variable may not rise, or fall, before these steps.
	step             int32
	mayRise, mayFall []int32
}

// weightedRow is a linear constraint on the cells and the side constraints' own variables.
type weightedRow struct {
	sum, lo, hi, stride int32
	// weight is the penalty for each 1 of distance. It is raised by increment, which is less in a row of large factors.
	weight, increment int32
	violatedAt        int32 // its index in violated, or -1
	terms             []term
}

type occurrence struct{ row, factor int32 }

func (r *weightedRow) distance(sum int32) int32 {
	if r.stride > 1 && r.lo < sum && sum < r.hi {
		over := (sum - r.lo) % r.stride
		return min(over, r.stride-over)
	}
	return max(0, r.lo-sum, sum-r.hi)
}

func newBreakout(bb *branchAndBound) *breakout {
	vars := len(bb.vars)
	b := &breakout{
		branchAndBound: bb, random: rand.New(rand.NewPCG(3, 4)), matching: newMatching(bb), x: bb.nets[0].assignment(),
		rowsOf: make([][]occurrence, vars), classOf: slices.Repeat([]int32{-1}, vars), mayRise: make([]int32, vars), mayFall: make([]int32, vars),
	}
	for class, cells := range bb.cells {
		for _, cell := range cells {
			b.classOf[cell] = int32(class)
		}
	}
	cellsOf := make([][]term, vars)
	for _, g := range bb.groups {
		for i, count := range g.counts {
			cellsOf[count] = g.terms[i]
			if v := &bb.vars[count]; int(count) >= bb.cellCount || v.step > 1 {
				b.addRow(equation{terms: g.terms[i], lo: int(v.lo), hi: int(v.hi)}, v.step)
			}
		}
	}
	for _, e := range bb.sideConstraints() {
		b.addRow(inCells(e, cellsOf), 1)
	}
	for _, e := range bb.capacityRows() {
		b.addRow(e, 1)
	}
	return b
}

// inCells replaces the counts in an equation by the cells that they add up.
func inCells(e equation, cellsOf [][]term) equation {
	var terms []term
	for _, t := range e.terms {
		if cellsOf[t.variable] == nil {
			terms = append(terms, t)
		}
		for _, cell := range cellsOf[t.variable] {
			terms = append(terms, term{cell.variable, cell.factor * t.factor})
		}
	}
	return equation{terms: terms, lo: e.lo, hi: e.hi}
}

// fullIncrement is the increment of a row whose factors are 1.
const fullIncrement = 16

func (b *breakout) addRow(e equation, stride int32) {
	id := int32(len(b.rows))
	r := weightedRow{lo: int32(max(e.lo, -NoMax/2)), hi: int32(min(e.hi, NoMax/2)), stride: stride, violatedAt: -1}
	least := NoMax
	b.budget.used += 6 * int64(len(e.terms))
	for _, t := range e.terms {
		r.sum += int32(t.factor) * b.x[t.variable]
		if v := &b.vars[t.variable]; v.lo < v.hi && t.factor != 0 {
			r.terms = append(r.terms, t)
			b.rowsOf[t.variable] = append(b.rowsOf[t.variable], occurrence{id, int32(t.factor)})
			least = min(least, max(t.factor, -t.factor))
		}
	}
	r.increment = int32(max(1, fullIncrement/least))
	r.weight = r.increment
	b.rows = append(b.rows, r)
	b.track(id)
}

// track keeps a row's place in violated up to date.
func (b *breakout) track(id int32) {
	r := &b.rows[id]
	switch isViolated := r.distance(r.sum) > 0; {
	case isViolated && r.violatedAt < 0:
		r.violatedAt = int32(len(b.violated))
		b.violated = append(b.violated, id)
	case !isViolated && r.violatedAt >= 0:
		last := b.violated[len(b.violated)-1]
		b.violated[r.violatedAt], b.rows[last].violatedAt = last, r.violatedAt
		b.violated, r.violatedAt = b.violated[:len(b.violated)-1], -1
	}
}

// penalty is what changing a variable would add to the weighted distance of the rows.
func (b *breakout) penalty(id, by int32) (added int64) {
	b.budget.used += 1 + int64(len(b.rowsOf[id]))
	for _, o := range b.rowsOf[id] {
		r := &b.rows[o.row]
		added += int64(r.weight) * int64(r.distance(r.sum+by*o.factor)-r.distance(r.sum))
	}
	return added
}

// shift changes a variable and its rows' sums.
func (b *breakout) shift(id, by int32) {
	b.x[id] += by
	for _, o := range b.rowsOf[id] {
		b.rows[o.row].sum += by * o.factor
	}
}

func (b *breakout) canChange(id, by int32) bool {
	if by > 0 {
		return b.x[id] < b.vars[id].hi && b.mayRise[id] <= b.step
	}
	return b.x[id] > b.vars[id].lo && b.mayFall[id] <= b.step
}

// choice is the best move seen so far. A variable that is no cell changes alone, and the other end is -1.
type choice struct {
	from, to int32
	added    int64
	ties     int
}

func (b *breakout) consider(best *choice, from, to int32, added int64) {
	switch {
	case best.ties == 0 || added < best.added:
		*best = choice{from, to, added, 1}
	case added == best.added:
		best.ties++
		if b.random.IntN(best.ties) == 0 {
			best.from, best.to = from, to
		}
	}
}

// considerMoves considers each move that changes a variable in one direction.
func (b *breakout) considerMoves(best *choice, id, by int32) {
	const maxOthers = 64
	first := b.penalty(id, by)
	ends := func(other int32) (from, to int32) {
		if by > 0 {
			return other, id
		}
		return id, other
	}
	if b.classOf[id] < 0 {
		from, to := ends(-1)
		b.consider(best, from, to, first)
		return
	}
	b.shift(id, by)
	cells := b.cells[b.classOf[id]]
	tried := 0
	for i, at := 0, b.random.IntN(len(cells)); i < len(cells) && tried < maxOthers; i, at = i+1, at+1 {
		if at == len(cells) {
			at = 0
		}
		if other := cells[at]; other != id && b.canChange(other, -by) {
			from, to := ends(other)
			b.consider(best, from, to, first+b.penalty(other, -by))
			tried++
		}
	}
	b.budget.used += int64(len(cells)/2 + len(b.rowsOf[id]))
	b.shift(id, -by)
}

// considerRow considers the moves of some of a violated row's variables, towards its bounds.
func (b *breakout) considerRow(best *choice, r *weightedRow) {
	const maxVariables = 8
	towards := int32(1)
	if r.sum > r.hi || r.sum > r.lo && b.random.IntN(2) == 0 {
		towards = -1
	}
	tried := 0
	for i, at := 0, b.random.IntN(max(1, len(r.terms))); i < len(r.terms) && tried < maxVariables; i, at = i+1, at+1 {
		if at == len(r.terms) {
			at = 0
		}
		b.budget.used++
		by := towards
		if r.terms[at].factor < 0 {
			by = -by
		}
		if b.canChange(r.terms[at].variable, by) {
			b.considerMoves(best, r.terms[at].variable, by)
			tried++
		}
	}
}

func (b *breakout) apply(c choice) {
	tenure := b.step + 1 + b.random.Int32N(3)
	if c.from >= 0 {
		b.shift(c.from, -1)
		b.mayRise[c.from] = tenure
	}
	if c.to >= 0 {
		b.shift(c.to, 1)
		b.mayFall[c.to] = tenure
	}
	for _, id := range [2]int32{c.from, c.to} {
		for i := 0; id >= 0 && i < len(b.rowsOf[id]); i++ {
			b.budget.used += 2
			b.track(b.rowsOf[id][i].row)
		}
	}
}

// run searches until the budget is exhausted, or it has recorded a solution. It returns false if it can go no further.
func (b *breakout) run() bool {
	for ; b.step%16 != 0 || !b.budget.Exhausted(); b.step++ {
		b.budget.used += 10
		if len(b.violated) == 0 && b.finish() {
			return false
		}
		var best choice
		b.considerRow(&best, &b.rows[b.violated[b.random.IntN(len(b.violated))]])
		if best.added < 0 {
			b.apply(best)
		} else {
			b.reweigh()
		}
	}
	return true
}

// reweigh raises the weights of the violated rows. Once that has happened as many times as there are rows, all fade.
func (b *breakout) reweigh() {
	for _, id := range b.violated {
		b.rows[id].weight += b.rows[id].increment
	}
	b.raised += len(b.violated)
	b.budget.used += int64(len(b.violated))
	if b.raised <= len(b.rows) {
		return
	}
	b.raised = 0
	for i := range b.rows {
		r := &b.rows[i]
		r.weight = r.increment + (r.weight-r.increment)*3/4
	}
}

// finish records the solution if its hosts can have machines, and reports whether the search can go no further.
func (b *breakout) finish() bool {
	x := b.complete(slices.Clone(b.x))
	rows, matched := b.matching.test(x)
	if matched {
		b.recordSolution(x, 0)
	}
	for _, e := range rows {
		b.addRow(e, 1)
	}
	// Members that lack room give no row to go by.
	return len(b.violated) == 0
}
