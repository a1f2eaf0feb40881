package search

// variable is a count: of a class's hosts in a site, or of a group's in a domain.
type variable struct {
	lo, hi int32
	step   int32 // its values are lo, lo+step and so on
	// site is that of a cell, or of the first cell that a count adds up.
	site int
	// A value v costs quad·v² + lin·v.
	quad, lin int64
	equations []int32
	dirty     bool
}

func (v *variable) cost(value int32) int64 { return (v.quad*int64(value) + v.lin) * int64(value) }

// equation says that its terms add up to between lo and hi.
type equation struct {
	terms  []term
	lo, hi int
	group  *group // if it ties that group's counts to its cells, or to each other
	queued bool
}

type term struct {
	variable int32
	factor   int
}

// propagator holds the variables' bounds and narrows them by bounds propagation over the equations. Its trail
// records every change, for backtracking.
type propagator struct {
	budget    *Budget
	vars      []variable
	equations []equation
	queue     []int32
	trail     []bounds
	dirty     []int32 // variables whose new bounds the flow networks do not have yet
}

type bounds struct{ variable, lo, hi int32 }

func (p *propagator) addVariable(site, hi int) int32 {
	p.vars = append(p.vars, variable{hi: int32(hi), step: 1, site: site})
	return int32(len(p.vars) - 1)
}

func (p *propagator) addEquation(e equation) {
	id := int32(len(p.equations))
	e.queued = true
	p.equations = append(p.equations, e)
	p.budget.used += 6 * int64(len(e.terms))
	p.queue = append(p.queue, id)
	for _, t := range e.terms {
		p.vars[t.variable].equations = append(p.vars[t.variable].equations, id)
	}
}

// narrow restricts a variable to [lo, hi], and reports whether it has a value left.
func (p *propagator) narrow(id int32, lo, hi int) bool {
	v := &p.vars[id]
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
	p.trail = append(p.trail, bounds{id, v.lo, v.hi})
	p.set(bounds{id, int32(lo), int32(hi)})
	for _, e := range v.equations {
		if !p.equations[e].queued {
			p.equations[e].queued = true
			p.queue = append(p.queue, e)
		}
	}
	return true
}

func (p *propagator) set(b bounds) {
	v := &p.vars[b.variable]
	v.lo, v.hi = b.lo, b.hi
	if !v.dirty {
		v.dirty = true
		p.dirty = append(p.dirty, b.variable)
	}
}

// backtrack restores the bounds from when the trail had the given length. They must have been fully propagated
// then.
func (p *propagator) backtrack(length int) {
	for i := len(p.trail) - 1; i >= length; i-- {
		p.set(p.trail[i])
	}
	for _, e := range p.queue {
		p.equations[e].queued = false
	}
	p.trail = p.trail[:length]
	p.queue = p.queue[:0]
}

// propagate narrows the bounds to a fixed point, and reports whether every variable has a value left.
func (p *propagator) propagate() bool {
	for i := 0; i < len(p.queue); i++ {
		e := &p.equations[p.queue[i]]
		e.queued = false
		if !p.enforce(e) {
			if e.group != nil {
				e.group.failures++
			}
			return false
		}
	}
	p.queue = p.queue[:0]
	return true
}

// enforce narrows the variables of one equation, and reports whether it can still hold.
func (p *propagator) enforce(e *equation) bool {
	p.budget.used += 2 * int64(len(e.terms))
	// rise is how far hi is above the sum's least value, and fall how far lo is below its greatest. widest is the
	// largest range of one term, and the sum changes only by multiples of stride.
	rise := e.hi
	fall := -e.lo
	widest := 0
	stride := 0
	for _, t := range e.terms {
		v := &p.vars[t.variable]
		a := t.factor * int(v.lo)
		b := t.factor * int(v.hi)
		rise -= min(a, b)
		fall += max(a, b)
		widest = max(widest, a-b, b-a)
		if a != b && stride != 1 {
			stride = gcd(stride, max(t.factor, -t.factor)*int(v.step))
		}
	}
	if rise < 0 || fall < 0 || stride > 1 && rise%stride > e.hi-e.lo {
		return false
	}
	if widest <= min(rise, fall) {
		return true
	}
	for _, t := range e.terms {
		v := &p.vars[t.variable]
		up, down, factor := rise, fall, t.factor
		if factor < 0 {
			up, down = fall, rise
			factor = -factor
		}
		if v.lo < v.hi && !p.narrow(t.variable, int(v.hi)-down/factor, int(v.lo)+up/factor) {
			return false
		}
	}
	return true
}

// gcd is the greatest common divisor.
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
