package cdcl

// order ranks the variables by how much they have taken part in recent conflicts (VSIDS). Its heap is written out
// because container/heap's calls through an interface would be a large part of the solver's time.
type order struct {
	activity  []float64
	increment float64
	heap      []Var
	position  []int32 // by variable: in heap, or else one of the two below
}

const (
	outOfHeap     = -1
	neverBranched = -2
)

func (o *order) add(branch bool) {
	o.activity = append(o.activity, 0)
	o.position = append(o.position, neverBranched)
	if v := Var(len(o.position) - 1); branch {
		o.position[v] = outOfHeap
		o.push(v)
	}
}

func (o *order) before(a, b Var) bool {
	return o.activity[a] > o.activity[b] || o.activity[a] == o.activity[b] && a < b
}

func (o *order) put(v Var, at int32) {
	o.heap[at] = v
	o.position[v] = at
}

func (o *order) push(v Var) {
	if o.position[v] == outOfHeap {
		o.heap = append(o.heap, v)
		o.siftUp(v, int32(len(o.heap)-1))
	}
}

func (o *order) siftUp(v Var, at int32) {
	for ; at > 0 && o.before(v, o.heap[(at-1)/2]); at = (at - 1) / 2 {
		o.put(o.heap[(at-1)/2], at)
	}
	o.put(v, at)
}

// pop removes the most active variable.
func (o *order) pop() {
	o.position[o.heap[0]] = outOfHeap
	size := int32(len(o.heap) - 1)
	v := o.heap[size]
	o.heap = o.heap[:size]
	if size == 0 {
		return
	}
	at := int32(0)
	for child := int32(1); child < size; child = 2*at + 1 {
		if child+1 < size && o.before(o.heap[child+1], o.heap[child]) {
			child++
		}
		if !o.before(o.heap[child], v) {
			break
		}
		o.put(o.heap[child], at)
		at = child
	}
	o.put(v, at)
}

func (o *order) bump(v Var) {
	o.activity[v] += o.increment
	if o.position[v] >= 0 {
		o.siftUp(v, o.position[v])
	}
}

// decay makes later bumps count for more.
func (o *order) decay() {
	const factor, tooLarge = 0.95, 1e100
	o.increment /= factor
	if o.increment > tooLarge {
		o.increment /= tooLarge
		for v := range o.activity {
			o.activity[v] /= tooLarge
		}
	}
}
