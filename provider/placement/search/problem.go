// Package search decides how many hosts of each class go in each zone, and
// which machines they get. It knows numbers and sets, not names.
//
// With the counts fixed, what remains is a matching, and so is most of choosing
// them: a flow network decides any request whose zone rules nest. Rules that
// overlap make it graph colouring. For those, a complete search branches on the
// counts, with the flow as its bound. It takes turns with a local search, which
// finds solutions sooner, and a linear relaxation, which refutes sooner.
package search

import (
	"context"
	"errors"
	"math"

	"github.com/bits-and-blooms/bitset"
)

// Problem is a request, reduced to what the search needs.
type Problem struct {
	// Machines are numbered from the most to the least wanted.
	Machines *Machines
	// Needs holds the sets of free machines that fit. If nil, machines are unlimited.
	Needs   []*bitset.BitSet
	Classes []Class
	Rules   []Rule
	// Packing, if set, lets a machine hold several hosts.
	Packing *Packing
}

// Machines is what the search knows of a fleet.
type Machines struct {
	Zone   []int32          // by machine
	Cost   []int64          // by machine, never falling
	InZone []*bitset.BitSet // by zone
	// Stray is the zone that reluctant classes avoid, or -1.
	Stray int
}

// Class is some hosts that are interchangeable.
type Class struct {
	Size  int
	Need  int
	Zones []int // where they may be, ascending
	// Reluctant hosts go to the stray zone only as a last resort.
	Reluctant bool
}

// Rule limits how many units of one application each zone has.
type Rule struct {
	Members []Member // by ascending class
	// Fixed counts the units on hosts that have their zone already. It and the
	// limits, which include it, go by zone.
	Fixed, Min, Max []int
	// Multiple, if above 1, divides the count of each zone.
	Multiple int
	// Level asks for the least sum of squared counts.
	Level bool
}

// Member is a class whose hosts each carry Units of a rule's units.
type Member struct{ Class, Units int }

// NoMax is a Max that limits nothing.
const NoMax = math.MaxInt32

// Counts holds, by class, the number of its hosts in each of its Zones.
type Counts [][]int

// Solution is a placement.
type Solution struct {
	Counts Counts
	// Machines holds, by need and zone, the machines taken, ascending.
	Machines map[Spot][]int
	// Proven is set if no placement is more level.
	Proven bool
}

// Spot is a need in a zone.
type Spot struct{ Need, Zone int }

// The ways in which a search fails, besides its context's.
var (
	ErrImpossible = errors.New("no solution exists")
	ErrLimit      = errors.New("search limit reached")
)

// Meter counts a search's work. A step is one look at an arc, a term or a word
// of a set, so a limit gives the same answer on any computer.
type Meter struct {
	ctx   context.Context
	used  int64
	limit int64
	// doubts counts the failures that were only for want of steps, and so prove nothing.
	doubts int
}

// NewMeter allows limit steps, unless ctx ends first.
func NewMeter(ctx context.Context, limit int64) *Meter { return &Meter{ctx: ctx, limit: limit} }

// Add counts work that was done outside the search.
func (m *Meter) Add(steps int) { m.used += int64(steps) }

// Spent reports whether the work must stop.
func (m *Meter) Spent() bool { return m.used >= m.limit || m.ctx.Err() != nil }

func (m *Meter) err() error {
	if err := m.ctx.Err(); err != nil {
		return err
	}
	return ErrLimit
}

// Within runs work with at most so many further steps allowed.
func (m *Meter) Within(steps int64, work func()) {
	whole := m.limit
	m.limit = min(whole, m.used+steps)
	work()
	m.limit = whole
}

func (m *Meter) left() int64 { return m.limit - m.used }
