package localsearch

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// walker is a focused Metropolis search: it makes random moves, mostly of the hosts and containers that a rule finds
// fault with, and accepts a worse placement with a chance that falls with the damage.
type walker struct {
	*Search
	// weighsZones makes it seek balance over zones as well as a valid placement.
	weighsZones bool
	target      ZoneCost
	// Those at fault, as of the last survey.
	hosts, containers []int
	machinesOf        map[*bitset.BitSet][]uint
	undo              []func()
}

// Anneal looks, for some steps, for a valid placement whose cost over zones is no more than target, and whose
// containers are neither doubled nor uneven over zones. Without weighsZones any valid one will do. It ends at the best
// valid placement that it met, or else at the last, and descends from there.
func (s *Search) Anneal(steps int64, weighsZones bool, target ZoneCost) {
	s.budget.Spend(100)
	first := s.score
	w := walker{Search: s, weighsZones: weighsZones, target: target, machinesOf: map[*bitset.BitSet][]uint{}}
	var best *Placement
	var bestScore score
	keep := func() {
		if s.Valid() && (best == nil || s.score.coarse().less(bestScore.coarse())) {
			best, bestScore = new(s.Placement()), s.score
		}
	}
	s.budget.WithLimit(steps, func() {
		for keep(); !s.budget.Exhausted() && w.survey(); {
			for range 8 + (len(s.movable)+len(s.Containers))/16 {
				if w.step() {
					keep()
				}
			}
		}
	})
	if best != nil && s.score != bestScore {
		s.reset(*best)
	}
	if s.score != first && s.Valid() {
		s.Descend()
	}
}

// coarse keeps the goals that annealing weighs.
func (s score) coarse() *score {
	clear(s[Mending:])
	return &s
}

func (w *walker) energy() int64 {
	if !w.weighsZones {
		return 2 * w.score[violations]
	}
	return 3*w.score[violations] + 2*w.score[inDefaultZone] + w.score[Zones] + w.score[Doubling] + w.score[ContainerZones]
}

// survey lists the hosts and containers that are at fault, and reports whether there are any.
func (w *walker) survey() bool {
	uneven := w.weighsZones && w.ZoneCost().Exceeds(w.target)
	isAmiss := func(t *tally, domain int32) bool {
		weighed := uneven && t.Goal == Zones || w.weighsZones && (t.Goal == Doubling || t.Goal == ContainerZones)
		return t.isAtFault(domain) || weighed && t.isCrowded(domain)
	}
	if w.weighsZones {
		w.findLeast()
	}
	w.hosts, w.containers = w.hosts[:0], w.containers[:0]
	for _, host := range w.movable {
		class := w.Hosts[host].Class
		inDefaultZone := uneven && class.AvoidsDefaultZone && w.Zones.InDefaultZone[w.zoneOf(w.machineOf[host])]
		if inDefaultZone || w.isOverloaded(w.machineOf[host]) || w.anyShare(class.Shares, host, isAmiss) {
			w.hosts = append(w.hosts, host)
		}
	}
	for container, c := range w.Containers {
		host := w.hostOf[container]
		machine := w.machineOf[host]
		if c.Mem > 0 && w.memory[host] > w.Hosts[host].Room(machine) || !w.suits(c, host, machine) || w.anyShare(c.Shares, host, isAmiss) {
			w.containers = append(w.containers, container)
		}
	}
	return len(w.hosts)+len(w.containers) > 0
}

func (s *Search) isOverloaded(machine int) bool {
	if s.Room == nil {
		return false
	}
	s.budget.Spend(10)
	room := s.Room[machine]
	for i, used := range s.used[machine] {
		if used > room[i] {
			return true
		}
	}
	return false
}

// step makes one random move, and reports whether it lowered the energy.
func (w *walker) step() bool {
	// A move that raises the energy by n is accepted with probability 1/odds^n.
	const odds = 16
	w.budget.Spend(10)
	before := w.energy()
	w.undo = w.undo[:0]
	w.propose()
	rise := w.energy() - before
	lowered := rise < 0
	for rise > 0 && w.random.IntN(odds) == 0 {
		rise--
	}
	for i := len(w.undo) - 1; i >= 0 && rise > 0; i-- {
		w.undo[i]()
	}
	return lowered
}

// propose moves something that is at fault or, one time in four, anything, which may make room for it.
func (w *walker) propose() {
	if w.random.IntN(4) == 0 {
		if at := w.random.IntN(len(w.movable) + len(w.Containers)); at < len(w.movable) {
			w.proposeHost(w.movable[at])
		} else {
			w.proposeContainer(at - len(w.movable))
		}
		return
	}
	at := w.random.IntN(len(w.hosts) + len(w.containers))
	if at < len(w.hosts) {
		w.proposeHost(w.hosts[at])
		return
	}
	container := w.containers[at-len(w.hosts)]
	if host := w.hostOf[container]; w.Hosts[host].Class != nil && w.random.IntN(8) == 0 {
		w.proposeHost(host)
	} else {
		w.proposeContainer(container)
	}
}

func (w *walker) randomMachine(host int) int {
	set := w.Hosts[host].Class.Machines
	if w.machinesOf[set] == nil {
		w.machinesOf[set] = set.AsSlice(make([]uint, set.Count()))
		w.budget.Spend(len(w.machinesOf[set]))
	}
	return int(w.machinesOf[set][w.random.IntN(len(w.machinesOf[set]))])
}

// proposeHost moves a host to a random machine. A host that is there takes its old machine, or else a free one.
func (w *walker) proposeHost(host int) {
	from, to := w.machineOf[host], w.randomMachine(host)
	other := int(w.occupant[to]) - 1
	if w.Room != nil && w.random.IntN(2) == 0 {
		other = w.movable[w.random.IntN(len(w.movable))]
		to = w.machineOf[other]
	}
	if to == from || !w.fits(host, to) {
		return
	}
	if other >= 0 && w.fits(other, from) {
		w.swapHosts(host, other)
		w.undo = append(w.undo, func() { w.swapHosts(host, other) })
		return
	}
	if other >= 0 {
		aside := w.randomMachine(other)
		if w.occupant[aside] != 0 || !w.fits(other, aside) {
			return
		}
		w.shiftHost(other, aside)
	}
	w.shiftHost(host, to)
}

func (w *walker) shiftHost(host, to int) {
	from := w.machineOf[host]
	w.liftHost(host)
	w.putHost(host, to)
	w.undo = append(w.undo, func() {
		w.liftHost(host)
		w.putHost(host, from)
	})
}

// proposeContainer moves a container to a random host. If that lacks room, some of its containers go the other way.
func (w *walker) proposeContainer(container int) {
	c := w.Containers[container]
	from, to := w.hostOf[container], c.Hosts[w.random.IntN(len(c.Hosts))]
	if to == from {
		return
	}
	excess := w.memory[to] + c.Mem - w.Hosts[to].Room(w.machineOf[to])
	for swaps := w.random.IntN(2); len(w.aboard[to]) > 0 && (swaps > 0 || excess > 0 && len(w.undo) < 3); swaps-- {
		other := w.aboard[to][w.random.IntN(len(w.aboard[to]))]
		if _, allowed := slices.BinarySearch(w.Containers[other].Hosts, from); !allowed {
			break
		}
		w.shiftContainer(other, from)
		excess -= w.Containers[other].Mem
	}
	w.shiftContainer(container, to)
}

func (w *walker) shiftContainer(container, to int) {
	from := w.hostOf[container]
	w.liftContainer(container)
	w.putContainer(container, to)
	w.undo = append(w.undo, func() {
		w.liftContainer(container)
		w.putContainer(container, from)
	})
}
