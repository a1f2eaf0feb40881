package binpack

import (
	"math/rand/v2"
	"slices"
)

// repairer is a local search. It starts from first-fit decreasing, and then trades the items that are left out for
// others in the bins. An item gains weight while it is left out, so the ones that are hard to place get in first.
type repairer struct {
	*solver
	random *rand.PCG
	bins   []openBin
	out    []int // an item for each copy that is left out
	weight []int64
	moves  int

	kept, offered, refused []int // scratch space for trade
}

type openBin struct {
	kind  int
	room  Vector
	items []int
}

func newRepairer(s *solver) *repairer {
	r := &repairer{solver: s, random: rand.NewPCG(1, 2), weight: slices.Clone(s.volume)}
	for kind, n := range s.supply {
		for range n {
			r.bins = append(r.bins, openBin{kind: kind, room: s.rooms[kind]})
		}
	}
	for item, left := range s.demand {
		for i := 0; i < len(r.bins) && left > 0; i++ {
			for b := &r.bins[i]; left > 0 && r.fits(b.kind, &b.room, item); left-- {
				b.room.Add(&s.sizes[item], -1)
				b.items = append(b.items, item)
			}
		}
		r.out = append(r.out, slices.Repeat([]int{item}, left)...)
		s.spend(len(r.bins) + 4*s.demand[item])
	}
	return r
}

func (r *repairer) fits(kind int, room *Vector, item int) bool {
	for resource, amount := range r.sizes[item][:r.resources] {
		if amount > room[resource] {
			return false
		}
	}
	return r.permits[kind][item]
}

func (r *repairer) pick(n int) int { return int(r.random.Uint64() >> 32 * uint64(n) >> 32) }

// run trades until the turn ends. If it gets every item in, it fills the solver's bins.
func (r *repairer) run() Verdict {
	for len(r.out) > 0 {
		if r.stopped() {
			return Inconclusive
		}
		r.trade(&r.bins[r.moves%len(r.bins)])
		r.moves++
		if r.moves%len(r.bins) == 0 {
			for _, item := range r.out {
				r.weight[item] += 1 + r.volume[item]/64
			}
		}
	}
	for _, b := range r.bins {
		p := &pattern{kind: b.kind}
		for _, item := range b.items {
			p.items = append(p.items, copies{item, 1})
		}
		r.fill(p)
	}
	return Packed
}

// trade puts one of the items that are left out in a bin, evicts others at random until it fits, and fills the bin
// up again. It keeps the result unless the bin has lost weight.
func (r *repairer) trade(b *openBin) {
	r.spend(10)
	at := r.pick(len(r.out))
	entering := r.out[at]
	if !r.permits[b.kind][entering] {
		return
	}
	room, gain := b.room, r.weight[entering]
	r.kept, r.offered = append(r.kept[:0], b.items...), r.offered[:0]
	for extra := r.pick(2); len(r.kept) > 0; {
		if r.fits(b.kind, &room, entering) {
			if extra == 0 {
				break
			}
			extra--
		}
		i := r.pick(len(r.kept))
		item := r.kept[i]
		r.kept[i] = r.kept[len(r.kept)-1]
		r.kept = r.kept[:len(r.kept)-1]
		r.offered = append(r.offered, item)
		room.Add(&r.sizes[item], 1)
		gain -= r.weight[item]
	}
	r.spend(4*len(r.offered) + 2*len(r.out) + len(r.kept)/4)
	r.kept = append(r.kept, entering)
	room.Add(&r.sizes[entering], -1)
	r.offered = slices.Insert(r.offered, 0, r.out[:at]...)
	r.offered = slices.Insert(r.offered, 0, r.out[at+1:]...)
	r.refused = r.refused[:0]
	for _, item := range r.offered {
		if r.fits(b.kind, &room, item) {
			r.kept = append(r.kept, item)
			room.Add(&r.sizes[item], -1)
			gain += r.weight[item]
		} else {
			r.refused = append(r.refused, item)
		}
	}
	if gain >= 0 {
		b.room = room
		b.items, r.kept = r.kept, b.items
		r.out, r.refused = r.refused, r.out
	}
}
