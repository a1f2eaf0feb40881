package placement

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// explainRemedy says why the other machines among some will not do, and which come nearest.
func (j *job) explainRemedy(remedy *provider.Remedy, clauses []clause, among *bitset.BitSet) {
	if j.scope.makesGuests {
		among = j.listRoom(remedy, clauses, among)
	}
	failOne, failMore := j.fleet.emptySet(), j.fleet.emptySet()
	ruleOut := func(constraint string, failing, known *bitset.BitSet) {
		if failing.Any() {
			remedy.RuledOut = append(remedy.RuledOut, provider.RuledOut{
				Constraint: constraint, Machines: int(failing.Count()), Unknown: int(failing.DifferenceCardinality(known)),
			})
		}
		failMore.InPlaceUnion(failOne.Intersection(failing))
		failOne.InPlaceUnion(failing)
	}
	for i := range clauses {
		c, known := &clauses[i], among
		if !c.lenient {
			known = j.fleet.labelIndex(c.key).known
		}
		ruleOut(c.String(), among.Difference(j.sieve.meeting(c)), known)
	}
	// Machines that the model's own hosts fill, or are leaving, are no near miss.
	ours := j.fleet.emptySet()
	for machine := range j.fleet.held.EachSet() {
		ours.SetTo(machine, j.fleet.holder(int(machine)) == j.model.Name)
	}
	for i := range j.sites {
		if machine := j.sites[i].machine; machine >= 0 {
			ours.Set(uint(machine))
		}
	}
	ruleOut(provider.Free, among.Difference(j.free), among)
	slices.SortStableFunc(remedy.RuledOut, func(a, b provider.RuledOut) int { return b.Machines - a.Machines })

	for _, set := range []*bitset.BitSet{failOne.Difference(failMore), failMore} {
		for _, machine := range j.nearest(set.Difference(ours), clauses, max(0, maxNearest-len(remedy.Nearest))) {
			m := j.fleet.machines[machine]
			misses := j.fleet.misses(clauses, m)
			if !j.free.Test(uint(machine)) {
				misses = append(misses, provider.Miss{Constraint: provider.Free, Has: j.fleet.whyNotFree(machine, false)})
			}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: m.Name, Misses: misses})
		}
	}
	// A machine that was never given a zone is the easiest of all to mend.
	if stray := j.fleet.Stray; stray >= 0 && !remedy.Room && remedy.Zone != "" && remedy.Zone != j.fleet.zones[stray] {
		if machine, found := j.sieve.fitting(j.free.Intersection(j.fleet.InZone[stray]), clauses).NextSet(0); found {
			m := j.fleet.machines[machine]
			miss := provider.Miss{Constraint: zonesTerm([]string{remedy.Zone}), Has: m.Zone}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: m.Name, Misses: []provider.Miss{miss}})
		}
	}
}

// listRoom says what room the suitable members among some machines have, and returns all the members.
func (j *job) listRoom(remedy *provider.Remedy, clauses []clause, among *bitset.BitSet) *bitset.BitSet {
	members := j.fleet.emptySet()
	for member := range j.fleet.room {
		members.SetTo(uint(member), among.Test(uint(member)))
	}
	for member := range j.sieve.fitting(members.Intersection(j.free), clauses).EachSet() {
		if len(remedy.Nearest) < maxNearest {
			miss := provider.Miss{Constraint: provider.Room, Has: describeLoad(j.fleet.room[int(member)])}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: j.fleet.machines[member].Name, Misses: []provider.Miss{miss}})
		}
	}
	return members
}

// nearest picks the few machines of a set that fall short by least.
func (j *job) nearest(set *bitset.BitSet, clauses []clause, few int) []int {
	if few == 0 {
		return nil
	}
	// Each miss counts 1000, and a number the thousandths that it lacks as well.
	const whole = 1000
	machines := set.AsSlice(make([]uint, set.Count()))
	gaps := make([]uint64, len(machines))
	for i := range clauses {
		c, meeting := &clauses[i], j.sieve.meeting(&clauses[i])
		var numbers []uint64
		if isNumber(c.key) {
			numbers = j.fleet.labelIndex(c.key).numbers
		}
		for at, machine := range machines {
			switch {
			case meeting.Test(machine):
			case numbers != nil:
				gaps[at] += 2*whole - whole*numbers[machine]/c.least
			case c.key == constraints.Arch:
				gaps[at] += 3 * whole
			default:
				gaps[at] += 2 * whole
			}
		}
	}
	var picked []int
	for len(picked) < min(few, len(machines)) {
		at := slices.Index(gaps, slices.Min(gaps))
		picked, gaps[at] = append(picked, int(machines[at])), ^uint64(0)
	}
	return picked
}
