package search

import (
	"math/rand/v2"
	"slices"
)

// walk is a local search: simulated annealing over moves and swaps of hosts. It
// proves nothing, but finds solutions to large problems long before the tree does.
// It uses whole numbers and a fixed seed, so it too is the same on any computer.
type walk struct {
	*tree
	random *rand.Rand
	// A row is a variable or, after those, a limit on some spots.
	rows    []row
	rowsOf  [][]term // by cell, the other rows that it counts in
	movable []int    // classes with a choice of zone
	byNeed  [][]int  // those of them that have each need
	matcher *network

	x      values // by row
	excess int64  // how far the rows are outside their bounds
	price  int64
}

type row struct {
	lo, hi, step int32
	quad, lin    int64
	// weight is what each unit outside the bounds counts.
	weight int64
}

func newWalk(t *tree) *walk {
	w := &walk{tree: t, random: rand.New(rand.NewPCG(1, 2)), rowsOf: make([][]term, t.cellCount), byNeed: make([][]int, max(1, len(t.Needs)))}
	for id, b := range t.root {
		v := &t.vars[id]
		w.rows = append(w.rows, row{b.lo, b.hi, v.step, v.quad, v.lin, 1})
	}
	for _, g := range t.groups {
		for i, cells := range g.terms {
			for _, cell := range cells {
				if cell.variable != g.counts[i] {
					w.rowsOf[cell.variable] = append(w.rowsOf[cell.variable], term{g.counts[i], cell.factor})
				}
			}
		}
	}
	for class, cells := range t.cells {
		if slices.ContainsFunc(cells, func(cell int32) bool { return t.root[cell].lo < t.root[cell].hi }) {
			need := t.Classes[class].Need
			w.movable, w.byNeed[need] = append(w.movable, class), append(w.byNeed[need], class)
		}
	}
	if t.nets[0].loans == nil {
		w.matcher = newNetwork(t.model, networkOptions{bare: true})
		var scarce [][]*spot
		for _, at := range t.list {
			if !at.plenty {
				scarce = append(scarce, []*spot{at})
			}
		}
		w.limit(scarce)
		w.limitNested(slices.Concat(scarce...))
		w.limit(byZone(slices.Concat(scarce...), len(t.Machines.InZone)))
	}
	if t.packs {
		w.limitVolumes()
	}
	return w
}

func (w *walk) start(x values) {
	w.x, w.excess, w.price = make(values, len(w.rows)), 0, 0
	for id := range w.rows {
		w.excess += w.rows[id].weight * w.rows[id].distance(0)
	}
	for cell := range int32(w.cellCount) {
		w.shift(cell, x[cell])
	}
}

// distance is how far a value is from one that the row allows.
func (r *row) distance(value int32) int64 {
	if value < r.lo || value > r.hi || r.step == 1 {
		return int64(max(0, r.lo-value, value-r.hi))
	}
	over := (value - r.lo) % r.step
	return int64(min(over, r.step-over))
}

func (w *walk) shift(cell, by int32) {
	w.meter.used += 2 * int64(1+len(w.rowsOf[cell]))
	w.shiftRow(cell, by)
	for _, t := range w.rowsOf[cell] {
		w.shiftRow(t.variable, by*int32(t.factor))
	}
}

func (w *walk) shiftRow(id, by int32) {
	r, was, now := &w.rows[id], w.x[id], w.x[id]+by
	w.x[id] = now
	w.excess += r.weight * (r.distance(now) - r.distance(was))
	w.price += int64(by) * (r.quad*int64(was+now) + r.lin)
}

// move takes one host from a cell to another of its class.
type move struct{ from, to int32 }

func (w *walk) possible(m move) bool {
	return m.from != m.to && w.x[m.from] > w.rows[m.from].lo && w.x[m.to] < w.rows[m.to].hi
}

// propose returns a move and, mostly, one of another class the other way. On a
// full fleet, only a class of the same need is sure to have a machine to swap.
func (w *walk) propose(moves []move) []move {
	w.meter.used += 8
	first := w.movable[w.random.IntN(len(w.movable))]
	cells := w.cells[first]
	at := w.random.IntN(len(cells))
	m := move{to: cells[w.random.IntN(len(cells))]}
	for i := 0; i < len(cells) && (i == 0 || !w.possible(m)); i++ {
		m.from = cells[(at+i)%len(cells)]
	}
	if !w.possible(m) {
		return moves
	}
	moves = append(moves, m)
	alike := w.byNeed[w.Classes[first].Need]
	partners := [][]int{nil, w.movable, alike, alike}[w.random.IntN(4)]
	for range min(len(partners), 2*len(cells)) {
		class := partners[w.random.IntN(len(partners))]
		from, mayLeave := slices.BinarySearch(w.Classes[class].Zones, w.vars[m.to].zone)
		to, mayEnter := slices.BinarySearch(w.Classes[class].Zones, w.vars[m.from].zone)
		if !mayLeave || !mayEnter {
			continue
		}
		if back := (move{w.cells[class][from], w.cells[class][to]}); back.to != m.from && w.possible(back) {
			return append(moves, back)
		}
	}
	return moves
}

// anneal tries moves until step end, cooling over the last so many steps, or until done
// says to stop. energy is what it lowers; beforeRise is called ahead of each move that raises it.
func (w *walk) anneal(end, steps int64, energy func() int64, done func() bool, beforeRise func()) {
	// The chance, out of scale, of accepting each unit of a rise.
	const scale, hot, cold = 1 << 16, 20_000, 200
	var moves []move
	apply := func(by int32) {
		for _, m := range moves {
			w.shift(m.from, -by)
			w.shift(m.to, by)
		}
	}
	for tries := 0; w.meter.used < end && len(w.movable) > 0 && !done(); tries++ {
		if tries%4096 == 0 && w.meter.Spent() {
			return
		}
		moves = w.propose(moves[:0])
		before := energy()
		apply(1)
		rise := energy() - before
		if rise <= 0 {
			continue
		}
		apply(-1)
		left := max(0, end-w.meter.used)
		chance := cold + (hot-cold)*left/steps*left/steps
		for rise > 0 && w.random.Int64N(scale) < chance {
			rise--
		}
		if rise == 0 {
			beforeRise()
			apply(1)
		}
	}
}

// repair looks for a solution near x, and returns nil if it finds none.
func (w *walk) repair(x values, steps int64) values {
	steps = min(steps, w.meter.left())
	for end := w.meter.used + steps; w.meter.used < end && !w.meter.Spent(); {
		w.start(x)
		w.anneal(end, steps, func() int64 { return w.excess }, func() bool { return w.excess == 0 }, func() {})
		if x = w.x[:len(w.vars)]; w.excess > 0 {
			break
		}
		if w.matchable(x) {
			return x
		}
	}
	return nil
}

// polish offers the tree a cheaper solution than its best, if it finds one.
func (w *walk) polish(steps int64) {
	// No gain pays for breaking a rule.
	const breach = 1 << 44
	for range 4 {
		w.start(w.best)
		found, cost := w.best, w.price
		keep := func() {
			if w.excess == 0 && w.price < cost {
				w.meter.used += int64(len(w.vars))
				found, cost = slices.Clone(w.x[:len(w.vars)]), w.price
			}
		}
		w.anneal(w.meter.used+steps, steps, func() int64 { return w.price + breach*min(1, w.excess) }, func() bool { return w.price <= w.floor }, keep)
		if keep(); w.matchable(found) {
			w.offer(found, cost)
			return
		}
	}
}
