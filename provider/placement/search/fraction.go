package search

// fraction is a model in which hosts may be split among zones. If even that has
// no solution, the model has none. This settles at once the arguments by
// counting, over rules that overlap, that would take the tree for ever.
//
// It lowers the sum of the equations' squared errors, one variable at a time.
// What errors remain are weights under which the equations may add up to
// something impossible (Farkas's lemma), and that is checked exactly.
type fraction struct {
	*tree
	columns []column // the model's variables, then the machines'
	totals  []int64  // by equation
	errors  []int64
}

// unit is 1 in the fixed point of values and errors.
const unit = 1 << 30

type column struct {
	lo, hi int64 // whole
	value  int64
	uses   []use
	weight int64 // the sum of its squared factors
}

type use struct{ equation, factor int32 }

func newFraction(t *tree) *fraction {
	f := &fraction{tree: t, columns: make([]column, len(t.vars))}
	addEquation := func(total int) int32 {
		f.totals = append(f.totals, int64(total))
		return int32(len(f.totals) - 1)
	}
	for _, e := range t.equations {
		id := addEquation(e.total)
		for _, term := range e.terms {
			f.columns[term.variable].uses = append(f.columns[term.variable].uses, use{id, int32(term.factor)})
		}
	}
	// A scarce spot's hosts are shared among its lots, and a lot gives no more than it has.
	firstLot := int32(len(f.totals))
	for _, size := range t.lots {
		f.columns = append(f.columns, column{hi: int64(size), uses: []use{{addEquation(0), -1}}})
	}
	equationOf := map[Spot]int32{}
	for _, at := range t.list {
		if at.plenty {
			continue
		}
		equationOf[at.Spot] = addEquation(0)
		for _, lot := range at.lots {
			f.columns = append(f.columns, column{hi: int64(t.lots[lot]), uses: []use{{equationOf[at.Spot], -1}, {firstLot + lot, 1}}})
		}
	}
	for class, c := range t.Classes {
		for i, cell := range t.cells[class] {
			if id, scarce := equationOf[Spot{c.Need, c.Zones[i]}]; scarce && t.nets[0].loans == nil {
				f.columns[cell].uses = append(f.columns[cell].uses, use{id, 1})
			}
		}
	}
	for _, total := range f.totals {
		f.errors = append(f.errors, -total*unit)
	}
	for i := range f.columns {
		for _, u := range f.columns[i].uses {
			f.columns[i].weight += int64(u.factor) * int64(u.factor)
		}
	}
	return f
}

// refute works for so many steps at most, and reports whether it has shown that
// nothing within the present bounds is a solution. It starts where it last stopped.
func (f *fraction) refute(steps int64) bool {
	for id, v := range f.vars {
		f.columns[id].lo, f.columns[id].hi = int64(v.lo), int64(v.hi)
	}
	for sweeps, end := 1, f.meter.used+steps; f.meter.used < end && !f.meter.Spent(); sweeps++ {
		f.sweep()
		if sweeps%8 != 0 {
			continue
		}
		var worst int64
		for _, e := range f.errors {
			worst = max(worst, e, -e)
		}
		if worst < unit>>9 {
			return false
		}
		if f.contradicts(worst) {
			return true
		}
	}
	return false
}

func (f *fraction) sweep() {
	for i := range f.columns {
		c := &f.columns[i]
		f.meter.used += 2 + int64(len(c.uses))
		if c.lo == c.hi && c.value == c.lo*unit {
			continue
		}
		var slope int64
		for _, u := range c.uses {
			slope += int64(u.factor) * f.errors[u.equation]
		}
		// Going nine tenths too far gets there several times sooner.
		change := min(max(c.value-slope*19/(10*c.weight), c.lo*unit), c.hi*unit) - c.value
		c.value += change
		for _, u := range c.uses {
			f.errors[u.equation] += int64(u.factor) * change
		}
	}
}

// contradicts adds up the equations, each weighed by its error, and reports whether the sum cannot hold.
func (f *fraction) contradicts(worst int64) bool {
	scale := worst>>24 + 1 // keeps the sums far from overflow
	var least int64
	for i, total := range f.totals {
		least -= f.errors[i] / scale * total
	}
	for i := range f.columns {
		c := &f.columns[i]
		f.meter.used += 2 + int64(len(c.uses))
		var factor int64
		for _, u := range c.uses {
			factor += int64(u.factor) * (f.errors[u.equation] / scale)
		}
		least += min(factor*c.lo, factor*c.hi)
	}
	return least > 0
}

// dive searches as the tree does, but takes the way that the fractions point,
// and asks them at each step whether it is a dead end. It reports whether it finished.
func (f *fraction) dive(patience int64) bool {
	if x := f.nets[0].read(); f.valid(x) {
		f.offer(x, 0)
		return true
	}
	if f.refute(patience) {
		return true
	}
	id, split := f.surest()
	if id < 0 {
		return f.descend(1)
	}
	v := f.vars[id]
	return f.trySides([2]bounds{{id, split + 1, v.hi}, {id, v.lo, split}}, -1, 0, func() bool { return f.dive(patience) })
}

// surest picks the coupled cell that is nearest to being rounded up, and the value that it would be rounded down to.
func (f *fraction) surest() (id, split int32) {
	id = -1
	var most int64
	for _, class := range f.coupled {
		for _, cell := range f.cells[class] {
			c := &f.columns[cell]
			if c.value <= c.lo*unit {
				continue
			}
			below := (c.value - 1) / unit
			// Cells that are whole already need no decision until the others have had theirs.
			if part := (c.value-below*unit+unit/64)%unit + 1; part > most {
				id, split, most = cell, int32(below), part
			}
		}
	}
	return id, split
}
