package relocation

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// construct leaves at home the hosts that have one, and places the others greedily. It returns nil if one finds no room.
func construct(p *Problem, budget *search.Budget) *state {
	s := newState(p, budget)
	var homeless []int
	for class := range p.Classes {
		home, found := p.home(class)
		if !found {
			homeless = append(homeless, class)
			continue
		}
		for range p.Classes[class].Size {
			s.add(class, home)
		}
	}
	slices.SortStableFunc(homeless, p.largestFirst)
	for _, class := range homeless {
		for range p.Classes[class].Size {
			option, _, found := s.cheapest(class)
			if !found {
				return nil
			}
			s.add(class, option)
		}
	}
	return s
}

// cheapest is the best option that has room for one more host of a class. Of like members it takes the emptiest.
func (s *state) cheapest(class int) (best Option, least Score, found bool) {
	for _, option := range s.Classes[class].Options {
		if !s.hasRoom(class, option.Slot) {
			continue
		}
		cost := s.costOf(class, option)
		if !found || cmp.Or(cost.compare(&least), slices.Compare(s.left[best.Slot][1:], s.left[option.Slot][1:])) < 0 {
			best, least, found = option, cost, true
		}
	}
	return best, least, found
}

// shift is a move of one host, and what it would add to the score.
type shift struct {
	class    int
	from, to Option
	change   Score
}

// bestShift finds where a host of a class should go from one of its options. It is false if the host should stay.
func (s *state) bestShift(class int, from Option) (_ shift, gains bool) {
	if s.hostsAt(class, from.Slot) == 0 {
		return shift{}, false
	}
	before := s.score
	s.remove(class, from)
	to, change, _ := s.cheapest(class)
	change.add(&s.score, 1)
	change.add(&before, -1)
	s.add(class, from)
	return shift{class, from, to, change}, change.compare(&Score{}) < 0
}

// descend moves single hosts while that helps, the one that helps most first. It is lazy greedy: a gain seldom grows
// when another host moves, so only the best is worked out again.
func (s *state) descend() {
	worstFirst := func(a, b shift) int { return b.change.compare(&a.change) }
	for !s.budget.Exhausted() {
		var queue []shift
		for class := range slices.Backward(s.Classes) {
			for _, from := range s.occupied(class) {
				if move, gains := s.bestShift(class, from); gains {
					queue = append(queue, move)
				}
			}
		}
		if len(queue) == 0 {
			return
		}
		slices.SortStableFunc(queue, worstFirst)
		for len(queue) > 0 && !s.budget.Exhausted() {
			stale := queue[len(queue)-1]
			queue = queue[:len(queue)-1]
			move, gains := s.bestShift(stale.class, stale.from)
			if !gains {
				continue
			}
			if len(queue) == 0 || worstFirst(move, queue[len(queue)-1]) >= 0 {
				s.remove(move.class, move.from)
				s.add(move.class, move.to)
				queue = append(queue, move)
				continue
			}
			at, _ := slices.BinarySearchFunc(queue, move, worstFirst)
			queue = slices.Insert(queue, at, move)
		}
	}
}

// exchange moves two hosts at once while that helps: one takes the place of a host that has moved, which goes on to its best option.
func (s *state) exchange() {
	for improved := true; improved; {
		improved = false
		for class := range s.Classes {
			for _, at := range s.occupied(class) {
				if s.budget.Exhausted() {
					return
				}
				if s.Slots[at.Slot].Kind != Home && s.displace(class, at) {
					improved = true
				}
			}
		}
		if improved {
			s.descend()
		}
	}
}

// displace gives one host's place to another, if that helps.
func (s *state) displace(class int, at Option) bool {
	before := s.score
	s.remove(class, at)
	for other := range s.Classes {
		to, fits := s.Classes[other].option(at.Slot)
		if !fits || other == class || !s.hasRoom(other, at.Slot) || s.budget.Exhausted() {
			continue
		}
		for _, from := range s.occupied(other) {
			if from.Slot == at.Slot {
				continue
			}
			s.remove(other, from)
			s.add(other, to)
			next, after, found := s.cheapest(class)
			after.add(&s.score, 1)
			if found && after.compare(&before) < 0 {
				s.add(class, next)
				return true
			}
			s.remove(other, to)
			s.add(other, from)
		}
	}
	s.add(class, at)
	return false
}
