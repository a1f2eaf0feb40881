package placement

import (
	"github.com/berth-project/berth/provider/placement/search"
)

// seat is a pending host's place in a solution.
type seat struct {
	group   *pendingGroup
	machine *int // points into the solution
}

// swapWithinZones meets preferences by changing hosts' machines but not their zones, which leaves every policy as it
// is. It serves when the zone policies are too hard to solve again. Each step is an augmenting path of a bipartite
// matching.
func (s *preferenceSearch) swapWithinZones() {
	seats := s.seats(s.enc, s.solution)
	sitting := make(map[int]*seat, len(seats))
	for i := range seats {
		sitting[*seats[i].machine] = &seats[i]
	}
	for kind := range preferenceKinds {
		type attempt struct {
			group *pendingGroup
			zone  int32
		}
		failed := map[attempt]bool{}
		for i := range seats {
			st := &seats[i]
			try := attempt{st.group, s.fleet.zone[*st.machine]}
			if !st.group.preferences[kind].metBy(s.fleet.machines[*st.machine]) && !failed[try] && !s.steps.Exhausted() {
				failed[try] = !s.reseat(st, kind, sitting)
			}
		}
	}
}

// seats lists the pending hosts of a solution.
func (pl *placer) seats(enc *encoding, solution *search.Solution) []seat {
	var seats []seat
	taken := map[search.Bucket]int{}
	enc.eachHost(solution.Counts, func(_ *hostInfo, group *pendingGroup, c cell) {
		at := enc.bucketOf(c)
		seats = append(seats, seat{group, &solution.Machines[at][taken[at]]})
		taken[at]++
	})
	return seats
}

// reseat moves a host to a machine that meets one kind of its preferences, and others along to make room. None loses
// a preference of that kind or a more important one.
func (s *preferenceSearch) reseat(first *seat, kind int, sitting map[int]*seat) bool {
	left := *first.machine
	unseen := s.fleet.inZone[s.fleet.zone[left]].Clone()
	wantedBy := map[int]*seat{}
	for queue := []*seat{first}; len(queue) > 0; queue = queue[1:] {
		st := queue[0]
		fit := s.candidates[st.group.query].Intersection(unseen)
		for k, p := range st.group.preferences[:kind+1] {
			if p != nil && (st == first && k == kind || p.metBy(s.fleet.machines[*st.machine])) {
				fit.InPlaceIntersection(s.machinesMeeting(p))
			}
		}
		unseen.InPlaceDifference(fit)
		s.steps.Spend(4*len(fit.Words()) + int(fit.Count()))
		for bit := range fit.EachSet() {
			machine := int(bit)
			wantedBy[machine] = st
			if other := sitting[machine]; other != nil && other != first {
				queue = append(queue, other)
			} else if s.fleet.tier(machine) <= s.fleet.tier(left) {
				delete(sitting, left)
				for mover := (*seat)(nil); mover != first; {
					mover = wantedBy[machine]
					sitting[machine] = mover
					machine, *mover.machine = *mover.machine, machine
				}
				return true
			}
		}
	}
	return false
}
