package relocation

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
	"github.com/berth-project/berth/provider/placement/search"
)

// state is an answer, whole or in part, with its score.
type state struct {
	*Problem
	budget  *search.Budget
	seats   [][]seat // by class
	left    []search.Load
	tallies []tally // by rule
	score   Score
}

// seat is an option that some hosts of a class have.
type seat struct {
	Option
	hosts int
}

// tally counts a rule's units.
type tally struct {
	units []int // by domain
	// levelOf is by domain, or nil. It is -1 for a domain in none of the rule's Levels. inLevel is the units of each.
	levelOf, inLevel []int
}

func newState(p *Problem, budget *search.Budget) *state {
	s := &state{Problem: p, budget: budget, seats: make([][]seat, len(p.Classes)), tallies: make([]tally, len(p.Rules))}
	for _, slot := range p.Slots {
		s.left = append(s.left, slot.Room)
	}
	for i := range p.Rules {
		r, t := &p.Rules[i], &s.tallies[i]
		t.units = slices.Clone(r.Fixed)
		for domain, units := range r.Fixed {
			s.score[violations] += r.breach(domain, units)
			if r.Goal != violations {
				s.score[r.Goal] += pairs(units)
			}
		}
		if len(r.Levels) > 0 {
			t.levelOf, t.inLevel = slices.Repeat([]int{-1}, len(r.Fixed)), make([]int, len(r.Levels))
		}
		for level, domains := range r.Levels {
			for _, domain := range domains {
				t.levelOf[domain] = level
				t.inLevel[level] += r.Fixed[domain]
				s.score[violations] += pairs(r.Fixed[domain])
			}
			s.score[violations] -= leastPairs(t.inLevel[level], len(domains))
		}
		budget.Spend(len(r.Fixed))
	}
	return s
}

// stateOf scores an answer that has a slot for each host.
func stateOf(p *Problem, budget *search.Budget, slots [][]int) *state {
	s := newState(p, budget)
	for class := range slots {
		for _, slot := range slots[class] {
			option, _ := p.Classes[class].option(slot)
			s.add(class, option)
		}
	}
	return s
}

func (s *state) slots() [][]int {
	slots := make([][]int, len(s.seats))
	for class, seats := range s.seats {
		for _, st := range seats {
			slots[class] = append(slots[class], slices.Repeat([]int{st.Slot}, st.hosts)...)
		}
		slices.Sort(slots[class])
	}
	return slots
}

func (c *Class) option(slot int) (_ Option, found bool) {
	at, found := slices.BinarySearchFunc(c.Options, slot, func(o Option, slot int) int { return o.Slot - slot })
	if !found {
		return Option{}, false
	}
	return c.Options[at], true
}

func (p *Problem) home(class int) (_ Option, found bool) {
	// Homes are the last slots to be made.
	for _, option := range slices.Backward(p.Classes[class].Options) {
		if p.Slots[option.Slot].Kind == Home {
			return option, true
		}
	}
	return Option{}, false
}

// pairs measures imbalance as the sum of squares does, except that a unit which is alone costs nothing.
func pairs(units int) int64 { return int64(units) * int64(units-1) }

// leastPairs is what some units come to when they lie evenly over some domains.
func leastPairs(units, domains int) int64 {
	each, over := units/domains, units%domains
	return int64(over)*pairs(each+1) + int64(domains-over)*pairs(each)
}

// breach is by how many units a domain misses the rule's bounds and multiple.
func (r *Rule) breach(domain, units int) int64 {
	missed := max(0, r.Min[domain]-units) + max(0, units-r.Max[domain])
	if r.Multiple > 1 {
		missed += min(units%r.Multiple, r.Multiple-units%r.Multiple)
	}
	return int64(missed)
}

// costOf is what one more host of a class would add to the score.
func (s *state) costOf(class int, option Option) Score {
	cost := *option.Cost
	shares := s.Classes[class].Shares
	s.budget.Spend(8 + 4*len(shares))
	for _, share := range shares {
		r, t := &s.Rules[share.Rule], &s.tallies[share.Rule]
		domain := int(r.Partition.Of[option.Slot])
		had := t.units[domain]
		if domain == r.Partition.Unruled {
			had = 0
		}
		morePairs := pairs(had+share.Units) - pairs(had)
		if r.Goal != violations {
			cost[r.Goal] += morePairs
		}
		if domain == r.Partition.Unruled {
			continue
		}
		cost[violations] += r.breach(domain, had+share.Units) - r.breach(domain, had)
		for _, other := range r.Excludes {
			cost[violations] += int64(share.Units * (s.tallies[other].units[domain] - s.Rules[other].Fixed[domain]))
		}
		if t.levelOf != nil && t.levelOf[domain] >= 0 {
			inLevel, domains := t.inLevel[t.levelOf[domain]], len(r.Levels[t.levelOf[domain]])
			cost[violations] += morePairs - leastPairs(inLevel+share.Units, domains) + leastPairs(inLevel, domains)
		}
	}
	return cost
}

func (s *state) hasRoom(class, slot int) bool {
	return !s.Slots[slot].isLimited() || s.left[slot].Holds(s.Classes[class].Load)
}

func (s *state) add(class int, option Option) {
	cost := s.costOf(class, option)
	s.score.add(&cost, 1)
	s.count(class, option, 1)
}

func (s *state) remove(class int, option Option) {
	s.count(class, option, -1)
	cost := s.costOf(class, option)
	s.score.add(&cost, -1)
}

// count changes all but the score.
func (s *state) count(class int, option Option, hosts int) {
	c := &s.Classes[class]
	(*binpack.Vector)(&s.left[option.Slot]).Add((*binpack.Vector)(&c.Load), -hosts)
	for _, share := range c.Shares {
		t := &s.tallies[share.Rule]
		domain := s.Rules[share.Rule].Partition.Of[option.Slot]
		t.units[domain] += hosts * share.Units
		if t.levelOf != nil && t.levelOf[domain] >= 0 {
			t.inLevel[t.levelOf[domain]] += hosts * share.Units
		}
	}
	at := slices.IndexFunc(s.seats[class], func(st seat) bool { return st.Slot == option.Slot })
	if at < 0 {
		at = len(s.seats[class])
		s.seats[class] = append(s.seats[class], seat{Option: option})
	}
	s.seats[class][at].hosts += hosts
}

// occupied lists the options that a class's hosts have.
func (s *state) occupied(class int) (options []Option) {
	s.seats[class] = slices.DeleteFunc(s.seats[class], func(st seat) bool { return st.hosts == 0 })
	for _, st := range s.seats[class] {
		options = append(options, st.Option)
	}
	return options
}

func (s *state) hostsAt(class, slot int) int {
	if at := slices.IndexFunc(s.seats[class], func(st seat) bool { return st.Slot == slot }); at >= 0 {
		return s.seats[class][at].hosts
	}
	return 0
}
