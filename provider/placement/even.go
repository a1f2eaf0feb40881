package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
)

// comparedDomains returns the sets of domains within which an even spread compares counts: for racks one for each of
// the fleet's zones, and otherwise just one. They are those in the application's zones that hold one of its units, or
// a machine, free or not, that meets its constraints.
func (mv *modelView) comparedDomains(a *appInfo, d *domainIndex) [][]int {
	mv.fleet.needWhole()
	if a.compared == nil {
		mv.findSuitable()
	}
	if a.compared[d] == nil {
		a.compared[d] = mv.findCompared(a, d)
	}
	return a.compared[d]
}

func (mv *modelView) findCompared(a *appInfo, d *domainIndex) [][]int {
	// The default zone is a last resort, and within it racks are compared as in any other.
	zones := a.zones
	if lastResort := mv.fleet.defaultZone; d.kind == inventory.KindRack && lastResort >= 0 && !a.isBoundOn(inventory.KindZone) {
		zones = append(slices.Clip(zones), lastResort)
	}
	suitable := a.suitable.Intersection(mv.fleet.inZones(zones))
	compared := make([]bool, d.Shared)
	for domain := range compared {
		for range d.machines().All(suitable, domain) {
			compared[domain] = true
			break
		}
	}
	for _, h := range a.unitHosts {
		if !h.pending && slices.Contains(zones, mv.zone(h)) && mv.domainOf(d, h) >= 0 {
			compared[mv.domainOf(d, h)] = true
		}
	}
	isCompared := func(domain int) bool { return compared[domain] && d.domains[domain].Known() }
	if d.kind != inventory.KindRack {
		var set []int
		for domain := range compared {
			if isCompared(domain) {
				set = append(set, domain)
			}
		}
		return [][]int{set}
	}
	sets := make([][]int, len(d.InZone))
	for zone, racks := range d.InZone {
		for _, rack := range racks {
			if isCompared(int(rack)) {
				sets[zone] = append(sets[zone], int(rack))
			}
		}
	}
	return sets
}

// findSuitable finds the machines that meet the constraints of each application that has an even spread beyond zones.
func (mv *modelView) findSuitable() {
	var apps []*appInfo
	var queries [][]predicate
	for _, a := range mv.apps {
		if slices.ContainsFunc(a.kinds[1:], func(kind inventory.DomainKind) bool { return a.SpreadOver(kind) == provider.SpreadEven }) {
			apps = append(apps, a)
			queries = append(queries, mv.ownPredicates(a))
		}
	}
	matcher := newMatcher(mv.fleet.index, queries)
	inScope := mv.machinesInScope()
	for i, a := range apps {
		a.suitable = matcher.filter(inScope, queries[i])
		a.compared = map[*domainIndex][][]int{}
	}
}

// ownPredicates are what an application asks of every machine that it is on: its constraints, or those of them that
// reach through a container, and the model's constraints and default architecture unless something overrides them.
func (mv *modelView) ownPredicates(a *appInfo) []predicate {
	governs := true
	for _, h := range a.unitHosts {
		governs = governs && !slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.app == a && !u.governsHost() })
	}
	var b requirementsBuilder
	for _, t := range a.Constraints.Terms() {
		if governs || slices.Contains(containerHostKeys, t.Key) {
			b.addTerm(t, "")
		}
	}
	// Containers count every host as theirs, so that the answer is the same before and after they are given one.
	overridden := map[constraints.Key]bool{}
	for _, group := range mv.groups {
		h := group.members[0]
		if governs && !slices.ContainsFunc(h.units, func(u hostedUnit) bool { return u.app == a }) {
			continue
		}
		terms := slices.Concat(a.Constraints.Terms(), h.Constraints.Terms())
		for _, u := range h.units {
			if u.governsHost() {
				terms = append(terms, u.app.Constraints.Terms()...)
			}
		}
		for _, t := range terms {
			overridden[t.Key.Subject()] = true
		}
	}
	for _, t := range mv.model.Settings.Constraints.Terms() {
		if !overridden[t.Key.Subject()] {
			b.addTerm(t, "")
		}
	}
	predicates := b.predicates
	if mv.scope.createsGuests {
		_, predicates = mv.guestOf(&b.requirements)
	}
	decidesArch := slices.ContainsFunc(predicates, func(pred predicate) bool { return pred.key == constraints.Arch })
	if mv.fleet.arch != "" && !decidesArch && !overridden[constraints.Arch] && !overridden[constraints.Name] {
		predicates = append(predicates, mv.fleet.defaultArch())
	}
	return predicates
}

// addEvenSpread bounds the count of each domain that is compared, and closes the others to new units.
func (pl *placer) addEvenSpread(r *rule, opts encodeOptions) {
	pl.makeHard(r)
	a := r.app
	sets := pl.comparedDomains(a, r.index)
	copy(r.Max, r.Fixed)
	pending := 0
	for _, h := range a.unitHosts {
		if h.pending {
			pending++
		}
	}
	inZones := pl.zoneBounds(a, opts)
	for zone, set := range sets {
		// So many of the pending units are in this set.
		least, most := pending, pending
		if len(sets) > 1 {
			least, most = max(0, inZones.Min[zone]-inZones.Fixed[zone]), min(pending, inZones.Max[zone]-inZones.Fixed[zone])
		}
		r.boundEvenly(set, least, most)
		if len(set) > 0 || !opts.imaginesMachines() {
			continue
		}
		// No machine suits, which is a shortage and not the policy's doing.
		for domain, d := range r.index.domains {
			if len(sets) == 1 || d.Zone == pl.fleet.zones[zone] {
				r.Max[domain] = search.NoMax
			}
		}
	}
}

// boundEvenly bounds the counts of some domains that get between least and most more units in all. If that total is
// too loosely known for bounds to keep them even, they become a level.
func (r *rule) boundEvenly(domains []int, least, most int) {
	if len(domains) == 0 {
		return
	}
	for _, domain := range domains {
		least += r.Fixed[domain]
		most += r.Fixed[domain]
	}
	lo, hi := least/len(domains), (most+len(domains)-1)/len(domains)
	for _, domain := range domains {
		r.Min[domain], r.Max[domain] = lo, hi
	}
	if hi-lo > 1 && len(domains) > 1 {
		r.Levels = append(r.Levels, domains)
	}
}

// canBecomeEven reports whether an application's new units are enough to fill the gaps that its existing ones leave,
// and its policies on zones let them.
func (mv *modelView) canBecomeEven(a *appInfo, d *domainIndex) bool {
	existing := make([]int, d.Shared)
	mv.eachFixedUnit(a, d, func(domain int, isNew bool) {
		if !isNew {
			existing[domain]++
		}
	})
	_, existingInZone, _ := mv.countUnits(a)
	inZones := mv.zoneBounds(a, encodeOptions{})
	sets := mv.comparedDomains(a, d)
	allGaps, needed := 0, 0
	for zone, set := range sets {
		most, gaps := 0, 0
		for _, domain := range set {
			most = max(most, existing[domain])
		}
		for _, domain := range set {
			gaps += max(0, most-1-existing[domain])
		}
		allGaps += gaps
		if len(sets) > 1 {
			if a.Multiple > 1 {
				gaps += toMultiple([]int{existingInZone[zone] + gaps}, a.Multiple)[0]
			}
			if allGaps > 0 && gaps > 0 && gaps > inZones.Max[zone]-existingInZone[zone] {
				return false
			}
			gaps = max(gaps, inZones.Min[zone]-existingInZone[zone])
		}
		needed += gaps
	}
	return allGaps == 0 || needed <= a.newUnits
}
