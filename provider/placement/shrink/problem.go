// Package shrink chooses which units to remove from some applications, so that their policies still hold.
//
// A greedy order says which units it would rather remove. An exact search says how far that order can be followed
// before the policies are out of reach, and is needed only where following it to the end breaks one.
package shrink

import "slices"

// Unit numbers a unit from 0. Of two units of an application, the higher is the newer.
type Unit = int

// Problem is some applications, and policies on the units of theirs that stay.
type Problem struct {
	// Cuts are made in order. A unit that is a candidate in none stays.
	Cuts []Cut
	// Policies are kept in order: one that is not required is given up if it cannot hold with those before it.
	Policies []Policy
}

// Cut is what one application gives up.
type Cut struct {
	Remove     int
	Candidates []Candidate // ascending
	// Spreads are the kinds of domain to keep even where there is a choice, the most important first.
	// Each lists the application's units by domain, candidates or not.
	Spreads [][][]Unit
}

// Candidate is a unit that may go.
type Candidate struct {
	Unit Unit
	// Lost units go first, and then Misplaced ones.
	Lost, Misplaced bool
}

// Policy is some conditions that are kept or given up together.
type Policy struct {
	// Required makes it a conflict to break the policy, if it holds with all the units.
	Required bool
	Bounds   []Bound
	Levels   []Level
	Ties     []Tie
}

// Bound limits how many of some units stay.
type Bound struct {
	Units    []Unit
	Min, Max int
	// Multiple, if above 1, divides the number.
	Multiple int
}

// Level keeps the counts of some domains within 1 of each other.
type Level struct {
	Domains [][]Unit
	// WhileUsed are more domains, each of which is compared only while it has a unit.
	WhileUsed [][]Unit
}

// Tie binds two sets of units. While any of Units stays, one of Others does too or, with Apart, none does.
type Tie struct {
	Units, Others []Unit
	Apart         bool
}

// Conflict is a smallest set of required policies that no choice keeps, as indexes into Policies.
type Conflict []int

func (Conflict) Error() string { return "no choice of units keeps the policies" }

// holds tests a policy on the units that are not gone.
func (p *Policy) holds(gone map[Unit]bool) bool {
	for _, b := range p.Bounds {
		if n := staying(b.Units, gone); n < b.Min || n > b.Max || b.Multiple > 1 && n%b.Multiple != 0 {
			return false
		}
	}
	for _, level := range p.Levels {
		if !level.holds(gone) {
			return false
		}
	}
	for _, tie := range p.Ties {
		if staying(tie.Units, gone) > 0 && (staying(tie.Others, gone) > 0) == tie.Apart {
			return false
		}
	}
	return true
}

func (level *Level) holds(gone map[Unit]bool) bool {
	var counts []int
	for _, units := range level.Domains {
		counts = append(counts, staying(units, gone))
	}
	for _, units := range level.WhileUsed {
		if n := staying(units, gone); n > 0 {
			counts = append(counts, n)
		}
	}
	return len(counts) == 0 || slices.Max(counts)-slices.Min(counts) <= 1
}

func staying(units []Unit, gone map[Unit]bool) (n int) {
	for _, u := range units {
		if !gone[u] {
			n++
		}
	}
	return n
}

// sets lists every set of units whose count the policy reads.
func (p *Policy) sets() (sets [][]Unit) {
	for _, b := range p.Bounds {
		sets = append(sets, b.Units)
	}
	for _, level := range p.Levels {
		sets = append(append(sets, level.Domains...), level.WhileUsed...)
	}
	for _, tie := range p.Ties {
		sets = append(sets, tie.Units, tie.Others)
	}
	return sets
}
