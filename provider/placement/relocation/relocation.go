// Package relocation chooses which hosts move, and where to. The hosts of several models, whole machines and instances
// alike, are one problem. Like package search, it works on numbers, and counts its work in steps.
//
// Steepest descent gives a first answer, or packages binpack and search do, which also prove that there is none.
// Then each goal in turn is compared with a lower bound. Where a gap is left, moves of two hosts, the search, and at
// last clause learning try to close it.
package relocation

import (
	"slices"

	"github.com/berth-project/berth/provider/placement/binpack"
	"github.com/berth-project/berth/provider/placement/search"
)

// Problem gives each host one of its class's options.
type Problem struct {
	Slots   []Slot
	Classes []Class
	Rules   []Rule
	// Effort is how many steps each method may take to improve on a valid answer, for each goal.
	Effort int64
}

// Slot is a place for hosts. All of it is in one domain of every rule.
type Slot struct {
	Kind SlotKind
	// Room is for the loads of its hosts. A Home or an Imagined slot has room for all.
	Room search.Load
}

// SlotKind says what a slot stands for. The search takes the earlier kinds first.
type SlotKind int

// The kinds.
const (
	Home     SlotKind = iota // where hosts are already
	Spares                   // like free machines. A host's load is 1 of the first resource
	Member                   // a machine that runs instances
	Imagined                 // machines that the fleet lacks
)

func (s *Slot) isLimited() bool { return s.Kind == Spares || s.Kind == Member }

// Class is a set of interchangeable hosts.
type Class struct {
	Size   int
	Load   search.Load
	Shares []Share
	// Options are by ascending slot. At most one is a Home.
	Options []Option
}

// Share is a number of a rule's units on one host.
type Share struct{ Rule, Units int }

// Option is a slot that a host may have, and what that adds to each goal.
type Option struct {
	Slot int
	Cost *Score
}

// Rule is a search.Rule on a partition of the slots. It has no Members, and always has Fixed, Min and Max.
type Rule struct {
	search.Rule
	// Goal, if set, counts the ordered pairs of its units that share a domain.
	Goal Goal
	// Zones, unless it is -1, is the rule on the same units' zones.
	Zones int
}

// Goal is one thing to minimise. Each counts for more than all that follow it.
type Goal int

// The goals. Those from Differences on only break ties, and nothing is proved of them.
const (
	violations Goal = iota
	Missing         // hosts on imagined machines
	// These are a move's wishes, as the caller ranks them.
	FirstWish
	SecondWish
	ThirdWish
	Outside // hosts outside their applications' zones
	Zones
	Mending
	Reluctance
	Preferences
	Machines
	Racks
	OtherKinds
	Moves
	Differences
	LesserPreferences
	Size
	goals
)

// Score holds a value for each goal.
type Score [goals]int64

func (s *Score) compare(other *Score) int { return slices.Compare(s[:], other[:]) }

func (s *Score) add(other *Score, times int64) {
	for goal := range s {
		s[goal] += other[goal] * times
	}
}

// Solution is a valid answer.
type Solution struct {
	// Slots holds, by class, the slot of each of its hosts.
	Slots [][]int
	// Optimal is set if it was proved that no answer is better in any goal up to Moves.
	Optimal bool
	// FewestMissing is set if that was proved of the goal Missing.
	FewestMissing bool
}

// Solve fails with search.ErrInfeasible, or with the budget's error.
func Solve(p *Problem, budget *search.Budget) (*Solution, error) {
	s, err := p.firstAnswer(budget)
	if err != nil {
		return nil, err
	}
	o := optimiser{best: s, narrowed: p.clone(), budget: budget, optimal: true}
	o.minimise(Missing)
	fewestMissing := o.optimal
	for goal := Missing + 1; goal <= Moves; goal++ {
		o.minimise(goal)
	}
	o.exchange()
	return &Solution{o.best.slots(), o.optimal, fewestMissing}, nil
}

// firstAnswer takes the first of three methods that breaks no rule.
func (p *Problem) firstAnswer(budget *search.Budget) (*state, error) {
	s := construct(p, budget)
	if s == nil {
		switch slots, verdict := p.pack(budget); verdict {
		case binpack.Infeasible:
			return nil, search.ErrInfeasible
		case binpack.Packed:
			s = stateOf(p, budget, slots)
		}
	}
	if s != nil {
		s.descend()
	}
	if s != nil && s.score[violations] == 0 {
		return s, nil
	}
	slots, _, err := p.search(budget)
	if err != nil {
		return nil, err
	}
	s = stateOf(p, budget, slots)
	s.descend()
	return s, nil
}

// clone returns a problem whose options and bounds can be replaced.
func (p *Problem) clone() *Problem {
	return &Problem{p.Slots, slices.Clone(p.Classes), slices.Clone(p.Rules), p.Effort}
}

// A method is not tried unless the effort gives it so many steps for each option of each class.
const (
	searchStepsPerCell   = 100
	learningStepsPerCell = 1000
)

func (p *Problem) cells() (cells int) {
	for _, c := range p.Classes {
		cells += len(c.Options)
	}
	return cells
}

// optimiser improves a valid answer, goal by goal.
type optimiser struct {
	best *state
	// narrowed lacks the options and counts that are in no answer as good as best, in the goals that are done.
	narrowed *Problem
	budget   *search.Budget
	optimal  bool
	// exchanged is the last answer on which moves of two hosts were tried.
	exchanged Score
}

func (o *optimiser) minimise(goal Goal) {
	least, ideal := o.narrowed.bound(goal)
	if o.best.score[goal] > least {
		o.exchange()
	}
	if o.best.score[goal] > least {
		least = max(least, o.searchFor(goal, ideal))
	}
	for proved := false; !proved && o.best.score[goal] > least; {
		var slots [][]int
		o.budget.WithLimit(o.narrowed.Effort, func() { slots, proved = o.narrowed.improve(o.best, goal, o.budget) })
		if !proved && !o.adopt(slots) {
			o.optimal = false
			break
		}
	}
	if ideal != nil && o.best.score[goal] == ideal.least {
		o.narrowed = ideal.Problem
	}
}

func (o *optimiser) exchange() {
	if o.best.score != o.exchanged {
		o.budget.WithLimit(o.narrowed.Effort, o.best.exchange)
		o.exchanged = o.best.score
	}
}

// searchFor asks the search for a better answer, and returns a lower bound on the goal.
func (o *optimiser) searchFor(goal Goal, ideal *ideal) (least int64) {
	p := o.narrowed
	if goal != Zones && goal != Missing && goal != Moves {
		p = ideal.Problem
	}
	if int64(p.cells())*searchStepsPerCell > p.Effort {
		return 0
	}
	o.budget.WithLimit(p.Effort, func() {
		slots, balanced, err := p.search(o.budget)
		if err != nil {
			return
		}
		if goal == Zones && balanced {
			least = stateOf(o.best.Problem, o.budget, slots).score[Zones]
		}
		o.adopt(slots)
	})
	return least
}

// adopt keeps a valid answer if descent makes it better than the best.
func (o *optimiser) adopt(slots [][]int) bool {
	if slots == nil {
		return false
	}
	s := stateOf(o.best.Problem, o.budget, slots)
	s.descend()
	better := s.score.compare(&o.best.score) < 0
	if better {
		o.best = s
	}
	return better
}
