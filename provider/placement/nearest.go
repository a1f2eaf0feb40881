package placement

import (
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// explainRemedy records which constraints rule out the machines in among, and the nearest misses.
func (pl *placer) explainRemedy(remedy *provider.Remedy, query int, among *bitset.BitSet) {
	predicates := pl.queries[query]
	if pl.scope.createsGuests {
		among = pl.listRoom(remedy, query, among)
	}
	failOne, failMore := pl.fleet.emptySet(), pl.fleet.emptySet()
	ruleOut := func(constraint string, failing *bitset.BitSet, unknown int) {
		if failing.Any() {
			remedy.RuledOut = append(remedy.RuledOut, provider.RuledOut{
				Constraint: constraint, Machines: int(failing.Count()), Unknown: unknown,
			})
		}
		failMore.InPlaceUnion(failOne.Intersection(failing))
		failOne.InPlaceUnion(failing)
	}
	for i := range predicates {
		pred := &predicates[i]
		failing := among.Difference(pl.matcher.matching(pred))
		ruleOut(pred.String(), failing, pl.matcher.unknownAmong(failing, pred))
	}
	// Machines that the model's own hosts fill, or are leaving, are no near miss. Nor are the instances that the caller does not see.
	ours := pl.fleet.emptySet()
	for machine := range pl.fleet.held.EachSet() {
		ours.SetTo(machine, pl.fleet.holder(int(machine)) == pl.model.Name || pl.fleet.hides(int(machine)))
	}
	for i := range pl.hosts {
		if machine := pl.hosts[i].machine; machine >= 0 {
			ours.Set(uint(machine))
		}
	}
	ruleOut(provider.Free, among.Difference(pl.free), 0)
	slices.SortStableFunc(remedy.RuledOut, func(a, b provider.RuledOut) int { return b.Machines - a.Machines })

	for _, set := range []*bitset.BitSet{failOne.Difference(failMore), failMore} {
		for _, machine := range pl.nearestMisses(set.Difference(ours), predicates, max(0, maxNearest-len(remedy.Nearest))) {
			m := pl.fleet.machines[machine]
			misses := pl.fleet.misses(predicates, m)
			if !pl.free.Test(uint(machine)) {
				misses = append(misses, provider.Miss{Constraint: provider.Free, Has: pl.fleet.whyNotFree(machine, false, pl.model.Settings.Ephemeral)})
			}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: m.Name, Misses: misses})
		}
	}
	// A suitable machine in the default zone is the easiest fix: it only needs a zone.
	if defaultZone := pl.fleet.defaultZone; defaultZone >= 0 && !remedy.Room && remedy.Zone != "" && remedy.Zone != pl.fleet.zones[defaultZone] {
		if machine, found := pl.matcher.filter(pl.free.Intersection(pl.fleet.inZone[defaultZone]), predicates).NextSet(0); found {
			m := pl.fleet.machines[machine]
			miss := provider.Miss{Constraint: zonesTerm([]string{remedy.Zone}), Has: m.Zone}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: m.Name, Misses: []provider.Miss{miss}})
		}
	}
}

// listRoom records how much room the suitable members in among have, and returns all the members in among.
func (pl *placer) listRoom(remedy *provider.Remedy, query int, among *bitset.BitSet) *bitset.BitSet {
	members := pl.fleet.emptySet()
	for member := range pl.fleet.room {
		members.SetTo(uint(member), among.Test(uint(member)))
	}
	for member := range pl.matcher.filter(members.Intersection(pl.free), pl.queries[query]).EachSet() {
		if len(remedy.Nearest) < maxNearest {
			miss := provider.Miss{Constraint: provider.Room, Has: pl.fleet.room[int(member)].describe(pl.guests[query].pool)}
			remedy.Nearest = append(remedy.Nearest, provider.NearMiss{Machine: pl.fleet.machines[member].Name, Misses: []provider.Miss{miss}})
		}
	}
	return members
}

// nearestMisses picks up to limit machines of a set that miss the predicates by least.
func (pl *placer) nearestMisses(set *bitset.BitSet, predicates []predicate, limit int) []int {
	if limit == 0 {
		return nil
	}
	// A miss costs 2 points, a wrong architecture 3, and a number that is too small 1 to 2, by the share that it
	// lacks.
	const point = 1000
	machines := set.AsSlice(make([]uint, set.Count()))
	gaps := make([]uint64, len(machines))
	for i := range predicates {
		pred := &predicates[i]
		matching := pl.matcher.matching(&predicates[i])
		var numbers []uint64
		if isNumber(pred.key) {
			numbers = pl.fleet.labelIndex(pred.key).numbers
		}
		for at, machine := range machines {
			switch {
			case matching.Test(machine):
			case numbers != nil:
				gaps[at] += 2*point - point*numbers[machine]/pred.number
			case pred.key == constraints.Arch:
				gaps[at] += 3 * point
			default:
				gaps[at] += 2 * point
			}
		}
	}
	var picked []int
	for len(picked) < min(limit, len(machines)) {
		at := slices.Index(gaps, slices.Min(gaps))
		picked = append(picked, int(machines[at]))
		gaps[at] = ^uint64(0)
	}
	return picked
}
