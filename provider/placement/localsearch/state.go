package localsearch

import (
	"math/rand/v2"
	"slices"

	"github.com/berth-project/berth/provider/placement/search"
)

// Search holds a placement, and keeps its score up to date as hosts and containers move.
type Search struct {
	*Problem
	budget  *search.Budget
	random  *rand.Rand
	tallies []tally
	score   score
	// levelFloor is the sum of what tally.add has returned. strain sums what is amiss with single machines, whatever
	// their domains: too little room, and containers or preferences that they do not suit.
	levelFloor, strain int64

	machineOf []int   // by host
	hostOf    []int   // by container
	movable   []int   // the hosts that have a class
	occupant  []int32 // by machine, its host plus 1, unless machines hold several
	used      map[int]*search.Load
	aboard    [][]int // by host, its containers
	memory    []int64 // by host, what they ask
	// The smallest amounts that a host and a container ask. Lack of room is counted in these.
	loadUnit   search.Load
	memoryUnit int64
}

// New starts from a placement in which each host has a machine that fits. Containers may have no host yet.
func New(p *Problem, start Placement, budget *search.Budget) *Search {
	s := &Search{
		Problem: p, budget: budget, random: rand.New(rand.NewPCG(1, 2)), tallies: make([]tally, len(p.Rules)),
		machineOf: make([]int, len(p.Hosts)), hostOf: slices.Repeat([]int{-1}, len(p.Containers)),
		occupant: make([]int32, len(p.Site)), used: map[int]*search.Load{}, aboard: make([][]int, len(p.Hosts)), memory: make([]int64, len(p.Hosts)),
	}
	for i := range p.Rules {
		s.tallies[i] = newTally(&p.Rules[i])
		s.score[violations] += s.tallies[i].broken
		for _, other := range p.Rules[i].Excludes {
			s.tallies[i].excludes = append(s.tallies[i].excludes, &s.tallies[other])
		}
		budget.Spend(p.Rules[i].Domains)
	}
	for host, h := range p.Hosts {
		if h.Class == nil {
			s.machineOf[host] = h.Machine
			continue
		}
		s.movable = append(s.movable, host)
		for i, amount := range h.Class.Load {
			s.loadUnit[i] = leastPositive(s.loadUnit[i], amount)
		}
	}
	for _, c := range p.Containers {
		s.memoryUnit = leastPositive(s.memoryUnit, c.Mem)
	}
	s.putAll(start)
	return s
}

func leastPositive(a, b int64) int64 {
	if a == 0 || 0 < b && b < a {
		return b
	}
	return a
}

func (s *Search) putAll(p Placement) {
	for _, host := range s.movable {
		s.putHost(host, p.Machines[host])
	}
	for container, host := range p.Hosts {
		if host >= 0 {
			s.putContainer(container, host)
		}
	}
}

// Placement returns a copy of the present placement.
func (s *Search) Placement() Placement {
	s.budget.Spend((len(s.machineOf) + len(s.hostOf)) / 4)
	return Placement{slices.Clone(s.machineOf), slices.Clone(s.hostOf)}
}

// Adopt goes to another placement, unless the present one is valid and better. It returns the other's cost over zones.
func (s *Search) Adopt(p Placement) ZoneCost {
	present, before := s.Placement(), s.score
	s.reset(p)
	cost := s.ZoneCost()
	s.Descend()
	if before[violations] == 0 && before.less(&s.score) {
		s.reset(present)
	}
	return cost
}

func (s *Search) reset(p Placement) {
	for container, host := range s.hostOf {
		if host >= 0 {
			s.liftContainer(container)
		}
	}
	for _, host := range s.movable {
		s.liftHost(host)
	}
	s.putAll(p)
}

// Valid reports whether the placement meets every hard rule.
func (s *Search) Valid() bool { return s.score[violations] == 0 }

// ZoneCost is what package search minimises: the hosts in a default zone that they avoid, and then the imbalance over
// zones of the applications that have no floating containers.
type ZoneCost [2]int64

// ZoneCost is that of the present placement.
func (s *Search) ZoneCost() ZoneCost { return ZoneCost{s.score[inDefaultZone], s.score[Zones]} }

// Exceeds reports whether c is the worse.
func (c ZoneCost) Exceeds(other ZoneCost) bool { return slices.Compare(c[:], other[:]) > 0 }

func (s *Search) zoneOf(machine int) int { return int(s.Zones.Site[machine]) }

// domainOf is a host's domain if it were on a machine, or -1 if nothing could share it.
func (s *Search) domainOf(kind *Kind, host, machine int) int32 {
	if kind.Of != nil && kind.Of[machine] != Own {
		return kind.Of[machine]
	}
	return s.ownDomain(kind, host)
}

func (s *Search) ownDomain(kind *Kind, host int) int32 {
	if carrier := s.Hosts[host].Carrier; carrier >= 0 {
		return int32(kind.Shared + carrier)
	}
	return -1
}

// The functions below add something to the score, or with a sign of -1 take it away.

func (s *Search) countShares(shares []Share, host, machine int, sign int64) {
	s.budget.Spend(3 + 3*len(shares))
	for _, share := range shares {
		t := &s.tallies[share.Rule]
		if domain := s.domainOf(t.Kind, host, machine); domain >= 0 {
			s.levelFloor += t.add(domain, int32(sign)*int32(share.Units), &s.score)
		}
	}
}

func (s *Search) countStrain(goal Goal, amount int64) {
	s.score[goal] += amount
	s.strain += amount
}

func (s *Search) countHost(host, machine int, sign int64) {
	c := s.Hosts[host].Class
	s.countShares(c.Shares, host, machine, sign)
	if c.AvoidsDefaultZone && s.Zones.InDefaultZone[s.zoneOf(machine)] {
		s.score[inDefaultZone] += sign
	}
	if s.Room == nil {
		s.score[reluctance] += sign * s.Reluctance(machine)
		s.score[machineCost] += sign * s.Zones.Cost[machine]
	} else {
		s.countLoad(machine, &c.Load, sign)
	}
	if c.Reluctance != nil {
		s.countStrain(reluctance, sign*c.Reluctance(machine))
	}
	for _, container := range s.aboard[host] {
		s.countContainer(container, host, machine, sign)
	}
	s.countMemory(host, machine, sign)
}

// countLoad counts what a host takes of a machine that holds several.
func (s *Search) countLoad(machine int, load *search.Load, sign int64) {
	s.budget.Spend(20)
	used, room := s.used[machine], s.Room[machine]
	if used == nil {
		used = new(search.Load)
		s.used[machine] = used
	}
	for i, amount := range load {
		if amount > 0 {
			s.countUse(used[i], room[i], s.loadUnit[i], -1)
			used[i] += sign * amount
			s.countUse(used[i], room[i], s.loadUnit[i], 1)
		}
	}
}

// countMemory counts what a host's containers take of its memory.
func (s *Search) countMemory(host, machine int, sign int64) {
	if s.memory[host] > 0 {
		s.countUse(s.memory[host], s.Hosts[host].Room(machine), s.memoryUnit, sign)
	}
	s.score[containerLoad] += sign * pairs(int64(s.Hosts[host].Containers+len(s.aboard[host])))
}

// countUse counts how far some room is overrun, and the square of the share that is used, which is least when loads are even.
func (s *Search) countUse(used, room, unit, sign int64) {
	const whole = 1 << 14
	if used > room {
		s.countStrain(violations, sign*((used-room+unit-1)/unit))
	}
	share := min(used*whole/max(room, 1), whole)
	s.score[memoryLoad] += sign * share * share
}

func (s *Search) countContainer(container, host, machine int, sign int64) {
	// One container in the default zone outweighs the imbalance that it could avoid.
	const defaultZoneWeight = 1 << 20
	c := s.Containers[container]
	s.countShares(c.Shares, host, machine, sign)
	if c.AvoidsDefaultZone && s.Zones.InDefaultZone[s.zoneOf(machine)] {
		s.score[ContainerZones] += sign * defaultZoneWeight
	}
	if !s.suits(c, host, machine) {
		s.countStrain(violations, sign)
	}
}

// suits reports whether one of a class's hosts, on a machine, can have its containers.
func (s *Search) suits(c *ContainerClass, host, machine int) bool {
	return s.Hosts[host].Class == nil || c.Machines.Test(uint(machine))
}

func (s *Search) putHost(host, machine int) {
	s.machineOf[host] = machine
	s.occupy(machine, host)
	s.countHost(host, machine, 1)
}

// liftHost takes a host off its machine, with its containers.
func (s *Search) liftHost(host int) {
	s.occupy(s.machineOf[host], -1)
	s.countHost(host, s.machineOf[host], -1)
}

func (s *Search) occupy(machine, host int) {
	if s.Room == nil {
		s.occupant[machine] = int32(host + 1)
	}
}

func (s *Search) putContainer(container, host int) {
	machine := s.machineOf[host]
	s.countMemory(host, machine, -1)
	s.hostOf[container] = host
	s.aboard[host] = append(s.aboard[host], container)
	s.memory[host] += s.Containers[container].Mem
	s.countMemory(host, machine, 1)
	s.countContainer(container, host, machine, 1)
}

func (s *Search) liftContainer(container int) {
	host := s.hostOf[container]
	machine := s.machineOf[host]
	s.countMemory(host, machine, -1)
	s.hostOf[container] = -1
	last := len(s.aboard[host]) - 1
	s.aboard[host][slices.Index(s.aboard[host], container)] = s.aboard[host][last]
	s.aboard[host] = s.aboard[host][:last]
	s.memory[host] -= s.Containers[container].Mem
	s.countMemory(host, machine, 1)
	s.countContainer(container, host, machine, -1)
}

// fits reports whether a host may be on a machine, free or not.
func (s *Search) fits(host, machine int) bool {
	c := s.Hosts[host].Class
	if !c.Machines.Test(uint(machine)) {
		return false
	}
	_, allowed := slices.BinarySearch(c.Zones, s.zoneOf(machine))
	return allowed
}

// anyShare reports whether a test holds for one of some shares, on a host where it is now.
func (s *Search) anyShare(shares []Share, host int, test func(*tally, int32) bool) bool {
	s.budget.Spend(2 + len(shares))
	for _, share := range shares {
		t := &s.tallies[share.Rule]
		if domain := s.domainOf(t.Kind, host, s.machineOf[host]); domain >= 0 && test(t, domain) {
			return true
		}
	}
	return false
}

func (s *Search) findLeast() {
	for i := range s.tallies {
		s.budget.Spend(s.tallies[i].findLeast())
	}
}
