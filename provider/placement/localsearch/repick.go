package localsearch

import (
	"container/heap"
	"math"
	"slices"
)

// repick chooses machines afresh for some hosts of one class, all in one zone, and keeps them if the score is better.
// Only a single host may have containers.
//
// It is the lazy greedy algorithm. Machines come cheapest first, and wait in a heap. The best one is taken as soon as
// no machine that is still to come could be better, so a large fleet is seldom read far.
func (s *Search) repick(hosts []int, zone int) bool {
	before := s.score
	old := make([]int, len(hosts))
	for i, host := range hosts {
		old[i] = s.machineOf[host]
		s.liftHost(host)
	}
	p := picker{Search: s, hosts: hosts, zone: zone, bySite: map[int32]*offer{}}
	p.findFloor()
	// A host that would change zones is often seen to gain nothing at once.
	if len(hosts) > 1 || p.mayBeat(&before) {
		p.pick()
	}
	if p.placed == len(hosts) && s.score.less(&before) {
		return true
	}
	for _, host := range hosts[:p.placed] {
		s.liftHost(host)
	}
	for i, host := range hosts {
		s.putHost(host, old[i])
	}
	return false
}

// maxSpareOffers ends the reading of machines if none comes near the floor.
const maxSpareOffers = 2000

// picker holds the state of one call to repick.
type picker struct {
	*Search
	hosts  []int
	zone   int
	placed int
	// lanes holds the offers, apart by their domains of the wide kinds: those with only a few, such as power feeds. What
	// these add is left out of the offers, since each host placed would outdate a whole lane's.
	lanes  []offerHeap
	wide   []*Kind
	offers int
	bySite map[int32]*offer
	// floor is a lower bound on what a host adds to the score on any machine. Finding it took floorSteps, and stale is
	// the number of machines read since a host was first placed after that.
	floor             score
	floorSteps, stale int
}

// offer is some machines of one site, of which the first is the best, and what that added to the score when last tried.
type offer struct {
	added    score
	machines []int
}

func (p *picker) pick() {
	class := p.Hosts[p.hosts[0]].Class
	p.makeLanes(class)
	for machine := range p.Zones.All(class.Machines, p.zone) {
		p.budget.Spend(2)
		if p.occupant[machine] != 0 {
			continue
		}
		if p.stale > 0 {
			p.stale++
		}
		if 4*p.stale > p.floorSteps {
			p.findFloor()
		} else if p.joinOffer(machine) {
			continue
		}
		p.floor.dropZones()
		// Those that are still to come cost no less than this one.
		if p.Room == nil {
			p.floor[reluctance], p.floor[machineCost] = p.Reluctance(machine), p.Zones.Cost[machine]
			p.floor[memoryLoad] = math.MaxInt64
		}
		if p.takeUpTo(&p.floor) {
			return
		}
		p.addOffer(machine)
		if p.offers > len(p.hosts)+maxSpareOffers {
			break
		}
	}
	p.takeUpTo(&score{violations: math.MaxInt64})
}

func (p *picker) makeLanes(class *HostClass) {
	const maxLanes = 16
	lanes := 1
	for _, share := range class.Shares {
		if t := &p.tallies[share.Rule]; t.Goal == OtherKinds && lanes <= maxLanes {
			p.wide = append(p.wide, t.Kind)
			lanes *= len(t.Kind.InZone[p.zone])
		}
	}
	if lanes > maxLanes {
		p.wide, lanes = nil, 1
	}
	p.lanes = make([]offerHeap, lanes)
}

func (p *picker) laneOf(machine int) *offerHeap {
	lane := 0
	for _, kind := range p.wide {
		lane = lane*len(kind.InZone[p.zone]) + slices.Index(kind.InZone[p.zone], kind.Of[machine])
	}
	return &p.lanes[lane]
}

// inLane leaves out of what a machine adds the part that all of its lane share.
func (p *picker) inLane(added score) score {
	if p.wide != nil {
		added[OtherKinds] = 0
	}
	return added
}

// joinOffer queues a machine behind a better one of its site, if there is one.
func (p *picker) joinOffer(machine int) bool {
	o := p.bySite[p.Site[machine]]
	if o == nil || len(o.machines) == 0 {
		return false
	}
	o.machines = append(o.machines, machine)
	return true
}

func (p *picker) addOffer(machine int) {
	if p.joinOffer(machine) {
		return
	}
	added, strained := p.try(machine)
	o := &offer{p.inLane(added), []int{machine}}
	heap.Push(p.laneOf(machine), o)
	p.offers++
	// A later machine of the site can be better only if this one is strained, or has room for several hosts.
	if !strained && p.Room == nil {
		p.bySite[p.Site[machine]] = o
	}
}

// try returns what the next host would add to the score on a machine. The levels' floors are left out, so that this
// only grows as hosts are placed.
func (p *picker) try(machine int) (added score, strained bool) {
	before, levelFloor, strain := p.score, p.levelFloor, p.strain
	p.countHost(p.hosts[p.placed], machine, 1)
	for goal := range added {
		added[goal] = p.score[goal] - before[goal]
	}
	added[violations] += p.levelFloor - levelFloor
	added.dropZones()
	strained = p.strain != strain
	p.countHost(p.hosts[p.placed], machine, -1)
	return added, strained
}

// dropZones clears the goals that all machines of a zone add to alike. Otherwise each host placed would outdate every offer.
func (s *score) dropZones() { s[inDefaultZone], s[Zones], s[ContainerZones] = 0, 0, 0 }

// takeUpTo places hosts while the best offer adds no more than a limit, and reports whether all are placed.
func (p *picker) takeUpTo(limit *score) bool {
	for p.placed < len(p.hosts) {
		var lane *offerHeap
		best := *limit
		for i := range p.lanes {
			if added, found := p.bestOf(&p.lanes[i], &best); found && (lane == nil || added.less(&best)) {
				lane, best = &p.lanes[i], added
			}
		}
		if lane == nil {
			break
		}
		o := (*lane)[0]
		p.putHost(p.hosts[p.placed], o.machines[0])
		p.placed++
		p.stale = max(p.stale, 1)
		if p.Room == nil {
			o.machines = o.machines[1:]
		}
		if len(o.machines) == 0 {
			heap.Pop(lane)
			p.offers--
		}
	}
	return p.placed == len(p.hosts)
}

// bestOf brings a lane's best offer to its top and returns what that adds, unless that is more than a limit.
func (p *picker) bestOf(lane *offerHeap, limit *score) (added score, found bool) {
	for len(*lane) > 0 && !limit.less(&(*lane)[0].added) {
		o := (*lane)[0]
		added, _ = p.try(o.machines[0])
		if now := p.inLane(added); o.added.less(&now) {
			o.added = now
			heap.Fix(lane, 0)
			continue
		}
		return added, !limit.less(&added)
	}
	return score{}, false
}

// findFloor adds up, for each rule, the least that the next host adds to it in any domain of the zone.
func (p *picker) findFloor() {
	host := p.hosts[p.placed]
	p.floor, p.floorSteps, p.stale = score{}, 0, 0
	p.addFloors(p.Hosts[host].Class.Shares)
	for _, container := range p.aboard[host] {
		p.addFloors(p.Containers[container].Shares)
	}
	if p.Hosts[host].Class.AvoidsDefaultZone && p.Zones.InDefaultZone[p.zone] {
		p.floor[inDefaultZone] = 1
	}
	p.budget.Spend(2 * p.floorSteps)
}

func (p *picker) addFloors(shares []Share) {
	for _, share := range shares {
		t := &p.tallies[share.Rule]
		var least [2]int64
		for i, domain := range t.Kind.InZone[p.zone] {
			p.floorSteps++
			if domain == Own {
				domain = p.ownDomain(t.Kind, p.hosts[p.placed])
			}
			var added [2]int64
			if domain >= 0 {
				own, excluded, imbalance := t.effect(domain, int32(share.Units))
				added = [2]int64{own + excluded, imbalance}
			}
			if i == 0 {
				least = added
			}
			least = [2]int64{min(least[0], added[0]), min(least[1], added[1])}
			if least == [2]int64{} && !t.hasMin {
				break
			}
		}
		p.floor[violations] += least[0]
		p.floor[t.Goal] += least[1]
	}
}

// mayBeat reports whether placing a single host could give a better score than before.
func (p *picker) mayBeat(before *score) bool {
	best := p.score
	for goal := range best {
		best[goal] += p.floor[goal]
	}
	// A hard rule may gain by a level's floor, and otherwise none is hoped for.
	best[violations] = min(best[violations], max(0, before[violations]-1))
	return best.less(before)
}

type offerHeap []*offer

func (h offerHeap) Len() int      { return len(h) }
func (h offerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *offerHeap) Push(o any)   { *h = append(*h, o.(*offer)) }

func (h offerHeap) Less(i, j int) bool {
	if h[i].added == h[j].added {
		return h[i].machines[0] < h[j].machines[0]
	}
	return h[i].added.less(&h[j].added)
}

func (h *offerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
