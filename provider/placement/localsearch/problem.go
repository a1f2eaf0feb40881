// Package localsearch improves a placement by moving single hosts and containers. It spreads units over racks,
// physical machines and other domains, and chooses the hosts of floating containers. It meets hard rules quickly
// where that is easy, but proves nothing.
//
// Like package search, it works on numbers and sets. It uses only integers and a fixed seed, and counts its work in steps.
package localsearch

import (
	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider/placement/search"
)

// Problem is what a placement must meet, and what makes one better than another.
type Problem struct {
	// Zones has a site for each zone, and the machines' costs.
	Zones *search.Machines
	// Site is by machine. Machines of one site are in the same domain of every kind.
	Site []int32
	// Reluctance is by machine, and non-decreasing. No spread beyond zones is worth a machine that has more.
	Reluctance func(machine int) int64
	// Room is set if a machine can hold several hosts.
	Room  map[int]search.Load
	Rules []Rule

	Hosts      []Host
	Containers []*ContainerClass
}

// Kind divides the machines into domains.
type Kind struct {
	// Of is by machine. If it is nil, every machine's entry is Own.
	Of []int32
	// Shared is how many domains Of numbers. A host on a machine of its own is in domain Shared plus its Carrier.
	Shared int
	// InZone lists each zone's entries in Of.
	InZone [][]int32
}

// Own marks a machine that is a domain by itself.
const Own = -1

// Rule is a rule on one kind of domain. It has no Members or Partition, and its Fixed, Min and Max may be nil.
type Rule struct {
	search.Rule
	Kind    *Kind
	Domains int
	// Goal, if set, is the goal to which its imbalance counts.
	Goal Goal
}

// Share is a number of a rule's units.
type Share struct{ Rule, Units int }

// Host is a host that may move, or that may be given containers.
type Host struct {
	// Class is nil for a host that cannot move. Its units are then among the rules' Fixed.
	Class *HostClass
	// Machine is where a host that cannot move is.
	Machine int
	// Carrier numbers the hosts that may be given containers. It is -1 for others.
	Carrier int
	// Containers is how many it has already.
	Containers int
	// Room is the memory that a carrier would have for more containers, on a machine.
	Room func(machine int) int64
}

// HostClass is what interchangeable hosts have in common.
type HostClass struct {
	Machines *bitset.BitSet // the free ones that fit
	Zones    []int          // ascending
	Shares   []Share
	Load     search.Load
	// Reluctance, if set, adds to the problem's for these hosts.
	Reluctance        func(machine int) int64
	AvoidsDefaultZone bool
}

// ContainerClass is what interchangeable containers have in common.
type ContainerClass struct {
	// Hosts are those that they may go on, ascending. One that can move must be on one of Machines.
	Hosts             []int
	Machines          *bitset.BitSet
	Shares            []Share
	Mem               int64
	AvoidsDefaultZone bool
}

// Placement gives each host's machine, and each container's host or -1.
type Placement struct{ Machines, Hosts []int }

// Goal is one thing to minimise. Each counts for more than all that follow it.
type Goal int

// The goals.
const (
	violations Goal = iota
	inDefaultZone
	Zones          // imbalance, of the applications that have no floating containers
	Doubling       // containers of one application on one host
	ContainerZones // imbalance, of the other applications
	Mending        // imbalance, under the hard spreads that existing units have broken
	reluctance
	Machines
	Racks
	OtherKinds
	machineCost
	memoryLoad
	containerLoad
	goals
)

// score holds a value for each goal.
type score [goals]int64

func (s *score) less(other *score) bool {
	for goal := range s {
		if s[goal] != other[goal] {
			return s[goal] < other[goal]
		}
	}
	return false
}
