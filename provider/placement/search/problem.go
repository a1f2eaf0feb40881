// Package search decides how many hosts of each class go in each site, and which machines they get. A site is a set
// of machines that lie in the same domain of every kind that the rules speak of. The package works on numbers and
// sets, and knows no names.
//
// If the rules are laminar (any two cover disjoint or nested sets), a min-cost flow solves the problem. Rules that
// overlap make it as hard as graph colouring. For those, clause learning takes turns with a local search, which finds
// solutions sooner, and an LP relaxation, which refutes by counting. docs/development/solver.md has an overview and a glossary.
package search

import (
	"errors"
	"math"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// Problem is a request, reduced to what the search needs.
type Problem struct {
	// Machines are numbered from the most to the least preferred.
	Machines *Machines
	// Needs holds, by need, the free machines that meet it. If nil, machines are unlimited.
	Needs   []*bitset.BitSet
	Classes []Class
	Rules   []Rule
	Limits  []Limit
	// Packing, if set, lets a machine hold several hosts.
	Packing *Packing
	// BalanceSteps, if set, shortens the search for a better balanced solution, once one is known, to about so many steps.
	BalanceSteps int64
}

// Class is a set of interchangeable hosts.
type Class struct {
	Size int
	// Need may be NoMachine.
	Need  int
	Sites []int // where they may be, ascending
	// AvoidsDefaultZone makes the default zone a last resort for these hosts.
	AvoidsDefaultZone bool
}

// NoMachine is the need of a class that takes no machine of its own. Such a class may list a site more than once,
// for Limits to tell apart.
const NoMachine = -1

// Partition divides the sites into the domains of one kind.
type Partition struct {
	Of      []int32 // by site, its domain
	Domains int
	// Unruled, unless it is -1, is a domain that stands for many, and within which rules and exclusions do not hold.
	Unruled int
}

// Rule limits how many units of one application each domain of a partition has.
type Rule struct {
	Members   []Member // by ascending class
	Partition *Partition
	// Fixed counts, by domain, the units whose hosts already have a machine. Min and Max bound each domain's count,
	// Fixed included.
	Fixed, Min, Max []int
	// Multiple, if above 1, divides the count of each domain.
	Multiple int
	// Levels are sets of domains. Within each, the counts differ by at most 1.
	Levels [][]int
	// Excludes lists rules on the same partition, with whose members its own share no domain. They list it too.
	Excludes []int
	// Balance asks for the least imbalance, measured as the sum of the squared counts.
	Balance bool
}

// Member is a class whose hosts each carry Units of a rule's units.
type Member struct{ Class, Units int }

// NoMax is a Max that limits nothing.
const NoMax = math.MaxInt32

// Limit bounds a weighted sum of the hosts in one site.
type Limit struct {
	Site    int
	Weights []Weight
	Max     int
	// Resource, unless it is 0, numbers what the limit shares out. Each cell then has a positive weight in at most one of
	// that resource's limits, the same for all of a class.
	Resource int
}

// Weight applies to the hosts of a class at one position of its Sites.
type Weight struct{ Class, Position, Factor int }

// Counts holds, by class, the number of its hosts in each of its Sites.
type Counts [][]int

// Solution is a placement.
type Solution struct {
	Counts Counts
	// Machines holds, by need and site, the machines taken, ascending.
	Machines map[Bucket][]int
	// Optimal is set if it was proved that no placement is better balanced.
	Optimal bool
}

// Bucket is a need in a site. The hosts in a bucket can all use the same machines.
type Bucket struct{ Need, Site int }

// The errors of a search, besides those of its context.
var (
	ErrInfeasible = errors.New("no solution exists")
	ErrLimit      = errors.New("search limit reached")
)

// Proof is an ErrInfeasible that says what it rests on.
type Proof struct {
	// Rules, if set, were all the rules that it used.
	Rules []int
	// IgnoresMachines is set if more machines would not help.
	IgnoresMachines bool
}

func (p *Proof) Error() string { return ErrInfeasible.Error() }
func (p *Proof) Unwrap() error { return ErrInfeasible }

// Holds reports whether some room is enough for a load.
func (l Load) Holds(load Load) bool {
	l.add(load, -1)
	return slices.Min(l[:]) >= 0
}
