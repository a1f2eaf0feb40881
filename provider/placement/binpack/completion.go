package binpack

import (
	"encoding/binary"
	"slices"
)

// maxFailed bounds the memory of the failed states.
const maxFailed = 1 << 18

// spare is the room that would be left over if every item were packed.
func (s *solver) spare() (spare Vector) {
	for kind := range s.rooms {
		spare.Add(&s.rooms[kind], s.supply[kind])
	}
	for item := range s.sizes {
		spare.Add(&s.sizes[item], -s.demand[item])
	}
	s.spend(2 * (len(s.rooms) + len(s.sizes)))
	return spare
}

// hasVolume reports whether the bins together have room for each item alone, and enough of each resource for all.
func (s *solver) hasVolume() bool {
	s.spend(2 * len(s.rooms) * len(s.sizes))
	for item, left := range s.demand {
		for kind := 0; kind < len(s.rooms) && left > 0; kind++ {
			if s.permits[kind][item] {
				left -= s.supply[kind] * s.rooms[kind].fitCount(&s.sizes[item], s.resources, left)
			}
		}
		if left > 0 {
			return false
		}
	}
	spare := s.spare()
	return slices.Min(spare[:]) >= 0
}

func (s *solver) stateKey() string {
	key := make([]byte, 0, len(s.demand)+len(s.supply))
	for _, counts := range [][]int{s.demand, s.supply} {
		for _, n := range counts {
			key = binary.AppendUvarint(key, uint64(n))
		}
	}
	s.spend(20 + len(key))
	return string(key)
}

// complete is bin completion: a complete search that fills one bin at a time, in each way that is maximal and
// wastes no more than can be spared. Unless it packs everything, it leaves the state as it was. If lp is not nil, it
// prunes the states whose relaxation is infeasible.
func (s *solver) complete(lp *patternLP) Verdict {
	largest := slices.IndexFunc(s.demand, func(n int) bool { return n > 0 })
	if largest < 0 {
		return Packed
	}
	key := s.stateKey()
	if s.failed[key] {
		return Infeasible
	}
	c := completion{solver: s, lp: lp, kind: -1, spare: s.spare()}
	choices := 0
	for kind, n := range s.supply {
		if n > 0 && s.permits[kind][largest] {
			choices++
			if c.kind < 0 {
				c.kind = kind
			}
		}
	}
	if choices == 0 || slices.Min(c.spare[:]) < 0 {
		return Infeasible
	}
	if lp != nil && lp.solve() == Infeasible {
		return Infeasible
	}
	// If the largest item must be in a bin of this kind, it may as well be in this one.
	c.needsFirst = choices == 1
	c.room = s.rooms[c.kind]
	var rest Vector
	for item, n := range s.demand {
		if n > 0 && s.permits[c.kind][item] {
			c.candidates = append(c.candidates, item)
			rest.Add(&s.sizes[item], n)
		}
	}
	s.spend(40 + 3*len(c.candidates))
	verdict := c.extend(0, rest)
	if verdict == Infeasible && len(s.failed) < maxFailed && s.use&useMemo != 0 {
		s.failed[key] = true
	}
	return verdict
}

// completion enumerates the ways to fill one bin.
type completion struct {
	*solver
	lp         *patternLP
	kind       int
	candidates []int
	needsFirst bool // the bin must have the first candidate
	spare      Vector
	room       Vector
	chosen     []copies
}

// extend tries each way to add the candidates from the given one on, whose sizes add up to rest.
func (c *completion) extend(from int, rest Vector) Verdict {
	for at := from; at < len(c.candidates); at++ {
		c.spend(3)
		if c.stopped() {
			return Inconclusive
		}
		if c.wastesTooMuch(&rest) {
			return Infeasible
		}
		item := c.candidates[at]
		size := &c.sizes[item]
		rest.Add(size, -c.demand[item])
		for n := c.room.fitCount(size, c.resources, c.demand[item]); n > 0; n-- {
			c.spend(6)
			c.room.Add(size, -n)
			c.chosen = append(c.chosen, copies{item, n})
			verdict := c.extend(at+1, rest)
			c.chosen = c.chosen[:len(c.chosen)-1]
			c.room.Add(size, n)
			if verdict != Infeasible {
				return verdict
			}
		}
		if at == 0 && c.needsFirst {
			return Infeasible
		}
	}
	if c.wastesTooMuch(&rest) || c.use&useMaximality != 0 && c.couldTakeMore() {
		return Infeasible
	}
	keep := len(c.filled)
	c.fill(&pattern{c.kind, slices.Clone(c.chosen)})
	verdict := c.complete(c.lp)
	if verdict != Packed {
		c.undo(keep)
	}
	return verdict
}

// wastesTooMuch reports whether the bin would have more room left than can be spared, even with rest added.
func (c *completion) wastesTooMuch(rest *Vector) bool {
	for r := range c.resources {
		if c.room[r]-rest[r] > c.spare[r] {
			return true
		}
	}
	return false
}

// couldTakeMore reports whether an item that is left out would fit. Such a bin is dominated by the fuller one.
func (c *completion) couldTakeMore() bool {
	c.spend(2 * len(c.candidates))
	chosen := c.chosen
	for _, item := range c.candidates {
		left := c.demand[item]
		if len(chosen) > 0 && chosen[0].item == item {
			left -= chosen[0].count
			chosen = chosen[1:]
		}
		if left > 0 && c.room.fitCount(&c.sizes[item], c.resources, 1) > 0 {
			return true
		}
	}
	return false
}
