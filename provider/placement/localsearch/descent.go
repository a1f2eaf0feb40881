package localsearch

import (
	"cmp"
	"slices"
)

// The budget of one call to Descend, beyond a first pass: some steps, and more for each host.
const (
	descentSteps     = 6_000_000
	descentStepsEach = 2000
)

// Descend gives each container a host, and makes moves that improve the score until it finds no more. If the result
// is valid, no container shares a host with another of its application while some other host could take it.
func (s *Search) Descend() {
	repicked := s.repickAll()
	s.moveContainers()
	s.budget.WithLimit(descentSteps+descentStepsEach*int64(len(s.movable)), func() {
		for improved := true; improved && !s.budget.Exhausted(); {
			moved := s.moveCrowdedHosts()
			// A host that has moved may have left a machine that suits another better.
			repicked = (repicked || moved) && !s.budget.Exhausted() && s.repickAll()
			improved = s.moveContainers() || moved || repicked
		}
	})
	for moved := s.Valid(); moved; {
		moved = s.undouble()
	}
}

// repickAll repicks the hosts of each class in each zone.
func (s *Search) repickAll() (improved bool) {
	type key struct {
		class      *HostClass
		zone, host int
	}
	var order []key
	sets := map[key][]int{}
	for _, host := range s.movable {
		k := key{s.Hosts[host].Class, s.zoneOf(s.machineOf[host]), -1}
		if len(s.aboard[host]) > 0 {
			k.host = host
		}
		if sets[k] == nil {
			order = append(order, k)
		}
		sets[k] = append(sets[k], host)
	}
	for _, k := range order {
		improved = s.repick(sets[k], k.zone) || improved
	}
	return improved
}

func isAmiss(t *tally, domain int32) bool { return t.isCrowded(domain) || t.isAtFault(domain) }

// moveCrowdedHosts tries, for each host that some rule would rather see elsewhere, the free machines of every zone
// and then a swap with another host.
func (s *Search) moveCrowdedHosts() (improved bool) {
	s.findLeast()
	// Hosts of one class in one site fare alike, so one failure stands for all.
	type key struct {
		class *HostClass
		site  int32
	}
	type place struct {
		key
		zone int
	}
	failed, stuck := map[key]bool{}, map[place]bool{}
	for _, host := range s.movable {
		class := s.Hosts[host].Class
		k := key{class, s.Site[s.machineOf[host]]}
		if !s.anyShare(class.Shares, host, isAmiss) || failed[k] {
			continue
		}
		if s.budget.Exhausted() {
			break
		}
		moved := slices.ContainsFunc(class.Zones, func(zone int) bool {
			if stuck[place{k, zone}] {
				return false
			}
			stuck[place{k, zone}] = !s.repick([]int{host}, zone)
			return !stuck[place{k, zone}]
		}) || s.swapHost(host)
		failed[k] = !moved
		improved = improved || moved
	}
	return improved
}

// swapHost exchanges machines with the first host, from a random start, for which that improves the score.
func (s *Search) swapHost(host int) bool {
	before := s.score
	machine := s.machineOf[host]
	start := s.random.IntN(len(s.movable))
	for i := range s.movable {
		s.budget.Spend(3)
		other := s.movable[(start+i)%len(s.movable)]
		theirs := s.machineOf[other]
		if s.Hosts[other].Class == s.Hosts[host].Class || !s.isRoomier(host, theirs) || !s.fits(host, theirs) || !s.fits(other, machine) {
			continue
		}
		s.swapHosts(host, other)
		if s.score.less(&before) {
			return true
		}
		s.swapHosts(host, other)
	}
	return false
}

// isRoomier reports whether one of a host's rules would be better off with it on a machine.
func (s *Search) isRoomier(host, machine int) bool {
	for _, share := range s.Hosts[host].Class.Shares {
		t := &s.tallies[share.Rule]
		from, to := s.domainOf(t.Kind, host, s.machineOf[host]), s.domainOf(t.Kind, host, machine)
		if from >= 0 && from != to && (to < 0 || t.counts[to]+1 < t.counts[from] || t.isAtFault(from)) {
			return true
		}
	}
	return false
}

func (s *Search) swapHosts(a, b int) {
	first, second := s.machineOf[a], s.machineOf[b]
	s.liftHost(a)
	s.liftHost(b)
	s.putHost(a, second)
	s.putHost(b, first)
}

// maxHostsTried bounds how many hosts one container is tried on in a pass, except to end doubling.
const maxHostsTried = 1000

// moveContainers moves each container to its best host, the largest first.
func (s *Search) moveContainers() (improved bool) {
	order := make([]int, len(s.Containers))
	for container := range order {
		order[container] = container
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Containers[b].Mem, s.Containers[a].Mem) })
	tried := max(16, min(maxHostsTried, 300_000/max(1, len(order))))
	for _, container := range order {
		if s.hostOf[container] < 0 || !s.budget.Exhausted() {
			improved = s.moveContainer(container, tried) || improved
		}
	}
	return improved
}

// moveContainer puts a container on the best of so many of its hosts, and reports whether that is a new one.
func (s *Search) moveContainer(container, tried int) bool {
	hosts := s.Containers[container].Hosts
	was, best, bestScore := s.hostOf[container], s.hostOf[container], s.score
	if was >= 0 {
		s.liftContainer(container)
	}
	for i := range min(tried, len(hosts)) {
		host := hosts[i]
		if tried < len(hosts) {
			host = hosts[s.random.IntN(len(hosts))]
		}
		s.putContainer(container, host)
		if best < 0 || s.score.less(&bestScore) {
			best, bestScore = host, s.score
		}
		s.liftContainer(container)
	}
	s.putContainer(container, best)
	return best != was
}

// undouble moves containers from hosts that have several of one application to hosts that have none, wherever the
// hard rules allow. It reports whether it moved any.
func (s *Search) undouble() (moved bool) {
	for container, c := range s.Containers {
		at := slices.IndexFunc(c.Shares, func(share Share) bool { return s.tallies[share.Rule].Goal == Doubling })
		if at < 0 {
			continue
		}
		t := &s.tallies[c.Shares[at].Rule]
		units := func(host int) int32 { return t.counts[s.ownDomain(t.Kind, host)] }
		was, before := s.hostOf[container], s.score
		for i := 0; i < len(c.Hosts) && units(was) > 1 && s.hostOf[container] == was; i++ {
			if units(c.Hosts[i]) > 0 {
				continue
			}
			s.liftContainer(container)
			s.putContainer(container, c.Hosts[i])
			if !s.score.less(&before) {
				s.liftContainer(container)
				s.putContainer(container, was)
			}
		}
		moved = moved || s.hostOf[container] != was
	}
	return moved
}
