// Package search decides how many hosts of each class go in each site, and which machines they get. It works on
// numbers and sets, and knows no names.
//
// If the site rules are laminar (any two cover disjoint or nested sets of hosts), a min-cost flow solves the
// problem. Rules that overlap make it as hard as graph colouring. Those are solved by branch and bound, with the
// flow as the bound, interleaved with simulated annealing, which finds solutions sooner, and an LP relaxation,
// which proves infeasibility sooner. docs/solver.md has an overview and a glossary.
package search

import (
	"errors"
	"math"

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
	// Packing, if set, lets a machine hold several hosts.
	Packing *Packing
}

// Machines is what the search knows of a fleet.
type Machines struct {
	Site   []int32          // by machine
	Cost   []int64          // by machine, non-decreasing
	InSite []*bitset.BitSet // by site
	// DefaultZone is the site of machines that were given none. It is -1 if there is no such site, or no other.
	DefaultZone int
}

// Class is a set of interchangeable hosts.
type Class struct {
	Size  int
	Need  int
	Sites []int // where they may be, ascending
	// AvoidsDefaultZone makes the default zone a last resort for these hosts.
	AvoidsDefaultZone bool
}

// Rule limits how many units of one application each site has.
type Rule struct {
	Members []Member // by ascending class
	// Fixed counts, by site, the units whose hosts already have a site. Min and Max bound each site's count, Fixed
	// included.
	Fixed, Min, Max []int
	// Multiple, if above 1, divides the count of each site.
	Multiple int
	// Balance asks for the least imbalance, measured as the sum of the squared counts.
	Balance bool
}

// Member is a class whose hosts each carry Units of a rule's units.
type Member struct{ Class, Units int }

// NoMax is a Max that limits nothing.
const NoMax = math.MaxInt32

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
