package search

// variable is a count: of a class's hosts in a zone, or of a group's.
type variable struct {
	lo, hi int32
	step   int32 // its values are lo, lo+step and so on
	zone   int
	// A value v costs quad·v² + lin·v.
	quad, lin int64
	equations []int32
	dirty     bool
}

func (v *variable) cost(value int32) int64 { return (v.quad*int64(value) + v.lin) * int64(value) }

// equation says that its terms add up to total.
type equation struct {
	terms  []term
	total  int
	group  *group // nil for a class's own
	queued bool
}

type term struct {
	variable int32
	factor   int
}

// store holds the variables' bounds, narrows them by the equations, and undoes that.
type store struct {
	meter     *Meter
	vars      []variable
	equations []equation
	queue     []int32
	trail     []bounds
	dirty     []int32 // variables that have changed since the networks last looked
}

type bounds struct{ variable, lo, hi int32 }

func (s *store) addVariable(zone, hi int) int32 {
	s.vars = append(s.vars, variable{hi: int32(hi), step: 1, zone: zone})
	return int32(len(s.vars) - 1)
}

func (s *store) addEquation(e equation) {
	id := int32(len(s.equations))
	e.queued = true
	s.equations, s.queue = append(s.equations, e), append(s.queue, id)
	for _, t := range e.terms {
		s.vars[t.variable].equations = append(s.vars[t.variable].equations, id)
	}
}

// narrow keeps a variable within lo and hi, and reports whether it has a value left.
func (s *store) narrow(id int32, lo, hi int) bool {
	v := &s.vars[id]
	base, step := int(v.lo), int(v.step)
	lo, hi = max(lo, base), min(hi, int(v.hi))
	if step > 1 && lo <= hi {
		lo, hi = base+ceilDiv(lo-base, step)*step, base+(hi-base)/step*step
	}
	if lo > hi {
		return false
	}
	if lo == base && hi == int(v.hi) {
		return true
	}
	s.trail = append(s.trail, bounds{id, v.lo, v.hi})
	s.set(bounds{id, int32(lo), int32(hi)})
	for _, e := range v.equations {
		if !s.equations[e].queued {
			s.equations[e].queued, s.queue = true, append(s.queue, e)
		}
	}
	return true
}

func (s *store) set(b bounds) {
	v := &s.vars[b.variable]
	v.lo, v.hi = b.lo, b.hi
	if !v.dirty {
		v.dirty, s.dirty = true, append(s.dirty, b.variable)
	}
}

// undo goes back to when the trail had the given length, and all was propagated.
func (s *store) undo(length int) {
	for i := len(s.trail) - 1; i >= length; i-- {
		s.set(s.trail[i])
	}
	for _, e := range s.queue {
		s.equations[e].queued = false
	}
	s.trail, s.queue = s.trail[:length], s.queue[:0]
}

// propagate narrows until nothing more follows, and reports whether values are left.
func (s *store) propagate() bool {
	for i := 0; i < len(s.queue); i++ {
		e := &s.equations[s.queue[i]]
		e.queued = false
		if !s.enforce(e) {
			if e.group != nil {
				e.group.failures++
			}
			return false
		}
	}
	s.queue = s.queue[:0]
	return true
}

func (s *store) enforce(e *equation) bool {
	s.meter.used += 2 * int64(len(e.terms))
	// How far the sum can rise from its least value, or fall from its greatest, before it passes the total.
	rise, fall, widest, stride := e.total, -e.total, 0, 0
	for _, t := range e.terms {
		v := &s.vars[t.variable]
		a, b := t.factor*int(v.lo), t.factor*int(v.hi)
		rise, fall, widest = rise-min(a, b), fall+max(a, b), max(widest, a-b, b-a)
		if a != b && stride != 1 {
			stride = gcd(stride, max(t.factor, -t.factor)*int(v.step))
		}
	}
	if rise < 0 || fall < 0 || stride > 1 && rise%stride != 0 {
		return false
	}
	if widest <= min(rise, fall) {
		return true
	}
	for _, t := range e.terms {
		v := &s.vars[t.variable]
		up, down, factor := rise, fall, t.factor
		if factor < 0 {
			up, down, factor = fall, rise, -factor
		}
		if v.lo < v.hi && !s.narrow(t.variable, int(v.hi)-down/factor, int(v.lo)+up/factor) {
			return false
		}
	}
	return true
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// ceilDiv rounds up, for a positive divisor.
func ceilDiv(a, b int) int {
	if a <= 0 {
		return a / b
	}
	return (a + b - 1) / b
}
