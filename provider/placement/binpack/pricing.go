package binpack

import (
	"math"
	"slices"
)

// maxTable bounds the entries of one resource's table of bounds.
const maxTable = 1 << 18

// pricer finds the most valuable patterns for a bin: a bounded, multidimensional knapsack. It is branch and bound,
// with a bound from dynamic programming on each resource alone, which is exact if there is only one.
type pricer struct {
	*solver
	// nodeLimit is how far to search for the patterns that start with one item.
	nodeLimit int
	tables    []table
	values    []int64
	items     []int // those that are left and have a value

	permits      []bool
	room         Vector
	chosen, best []copies
	bestValue    int64
	nodesLeft    int
}

// table holds, for each suffix of the items and each amount of a resource, the most that they are worth within it.
// Amounts are rounded down by a shift, which can only raise that.
type table struct {
	shift, width int
	worth        []int64
}

func newPricer(s *solver) *pricer {
	p := &pricer{solver: s, nodeLimit: 500}
	largest := s.largestRoom()
	for _, room := range largest[:s.resources] {
		var t table
		for room>>t.shift > int64(min(4096, maxTable/len(s.sizes))) {
			t.shift++
		}
		t.width = int(room>>t.shift) + 1
		t.worth = make([]int64, t.width*(len(s.sizes)+1))
		p.tables = append(p.tables, t)
	}
	return p
}

func (p *pricer) setValues(values []int64) {
	p.values, p.items = values, p.items[:0]
	for item, value := range values {
		if value > 0 && p.demand[item] > 0 {
			p.items = append(p.items, item)
		}
	}
	largest := p.largestRoom()
	for r, t := range p.tables {
		clear(t.worth[len(p.items)*t.width:][:t.width])
		for at, item := range slices.Backward(p.items) {
			row := t.worth[at*t.width:][:t.width]
			copy(row, t.worth[(at+1)*t.width:])
			for n := range binaryParts(int64(largest.fitCount(&p.sizes[item], p.resources, p.demand[item]))) {
				size, value := int(n*p.sizes[item][r]>>t.shift), n*values[item]
				for amount := len(row) - 1; amount >= size; amount-- {
					row[amount] = max(row[amount], row[amount-size]+value)
				}
				p.spend(4 + t.width/4)
			}
		}
	}
}

// bound is the most that the items from at on can add, after n of the one before.
func (p *pricer) bound(at, n int) int64 {
	item := p.items[at]
	most := int64(math.MaxInt64)
	for r := range p.tables {
		t := &p.tables[r]
		most = min(most, t.worth[(at+1)*t.width+int((p.room[r]-int64(n)*p.sizes[item][r])>>t.shift)])
	}
	return most + int64(n)*p.values[item]
}

// price reports some patterns that are worth more than threshold, at most one for each first item. It returns a
// value that no pattern of the kind exceeds.
func (p *pricer) price(kind int, threshold int64, found func([]copies)) (most int64) {
	p.permits, p.room = p.solver.permits[kind], p.rooms[kind]
	best := threshold
	most = threshold
	for first := range p.items {
		p.best, p.bestValue, p.nodesLeft = p.best[:0], (threshold+best)/2, p.nodeLimit
		bound := p.search(first, 1, 0)
		if len(p.best) > 0 {
			found(p.best)
			best = max(best, p.bestValue)
		}
		most = max(most, p.bestValue)
		if p.nodesLeft <= 0 {
			most = max(most, bound)
		}
	}
	return most
}

// search extends the chosen items, which are worth value, by at least so many of the item at an index, and any of
// those after it. It returns its bound on their worth.
func (p *pricer) search(at, least int, value int64) (bound int64) {
	if at == len(p.items) {
		if value > p.bestValue {
			p.best, p.bestValue = append(p.best[:0], p.chosen...), value
		}
		return value
	}
	item := p.items[at]
	most := 0
	if p.permits[item] {
		most = p.room.fitCount(&p.sizes[item], p.resources, p.demand[item])
	}
	p.nodesLeft--
	p.spend(3 + most*p.resources)
	if p.stopped() {
		p.nodesLeft = 0
	}
	favourite := least
	for n := least; n <= most; n++ {
		if b := value + p.bound(at, n); b >= bound {
			favourite, bound = n, b
		}
	}
	// The count with the highest bound goes first, and then the others, downwards.
	for turn := most + 1; turn >= least && bound > p.bestValue && p.nodesLeft > 0; turn-- {
		n := turn
		if turn > most {
			n = favourite
		} else if n == favourite || value+p.bound(at, n) <= p.bestValue {
			continue
		}
		if n == 0 {
			p.search(at+1, 0, value)
			continue
		}
		p.chosen = append(p.chosen, copies{item, n})
		p.room.Add(&p.sizes[item], -n)
		p.search(at+1, 0, value+int64(n)*p.values[item])
		p.room.Add(&p.sizes[item], n)
		p.chosen = p.chosen[:len(p.chosen)-1]
	}
	return bound
}
