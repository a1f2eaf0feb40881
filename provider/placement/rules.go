package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// rule is all that one application's policies ask of one kind of domain. Both searches are given the same rules.
type rule struct {
	localsearch.Rule
	app *appInfo
	// index is nil for the rule against doubling, whose domains are the hosts.
	index    *domainIndex
	distinct bool
}

// ruleSet is some rules, and those of each application among them.
type ruleSet struct {
	list []rule
	of   map[*appInfo][]int
}

// rules makes the rules that have any effect on the new units, of the kinds that include accepts.
func (pl *placer) rules(opts encodeOptions, include func(*appInfo, inventory.DomainKind) bool) ruleSet {
	set := ruleSet{list: make([]rule, 0, len(pl.apps)), of: make(map[*appInfo][]int, len(pl.apps))}
	for _, a := range pl.apps {
		for _, kind := range a.kinds {
			// Floating containers can share a machine, though hosts on a fleet without guests cannot.
			matters := pl.fleet.hasKind(kind) || kind == inventory.KindMachine && len(pl.floating) > 0
			if a.newUnits == 0 || !include(a, kind) || !matters || opts.only != nil && !opts.involved[a] {
				continue
			}
			if r, hasEffect := pl.ruleOver(a, kind, opts); hasEffect {
				set.add(r)
			}
		}
	}
	for i := range set.list {
		r := &set.list[i]
		for _, p := range r.app.apart {
			for _, other := range set.of[p.opposite(r.app)] {
				if p.kind == r.index.kind && set.list[other].index == r.index && opts.includes(p) && !slices.Contains(r.Excludes, other) {
					r.Excludes = append(r.Excludes, other)
				}
			}
		}
	}
	return set
}

func (set *ruleSet) add(r rule) {
	set.of[r.app] = append(set.of[r.app], len(set.list))
	set.list = append(set.list, r)
}

// shares lists a host's units under each rule, by ascending rule.
func (set *ruleSet) shares(h *hostInfo) []localsearch.Share {
	var shares []localsearch.Share
	for i, u := range h.units {
		rules := set.of[u.app]
		if i > 0 && h.units[i-1].app == u.app {
			for at := len(shares) - len(rules); at < len(shares); at++ {
				shares[at].Units++
			}
			continue
		}
		for _, rule := range rules {
			shares = append(shares, localsearch.Share{Rule: rule, Units: 1})
		}
	}
	return shares
}

func (pl *placer) ruleOver(a *appInfo, kind inventory.DomainKind, opts encodeOptions) (r rule, hasEffect bool) {
	d := pl.fleet.domainsOf(kind)
	r = rule{app: a, index: d, Kind: &d.Kind, Domains: d.Shared}
	if kind == inventory.KindMachine {
		r.Domains += len(pl.carriers)
	}
	if kind == inventory.KindZone {
		hasEffect = pl.addZoneSpread(&r, opts)
	} else if opts.includes(a.spreadPolicy(kind)) {
		hasEffect = pl.addSpread(&r, opts)
	}
	if a.floatingUnits > 0 && !opts.withContainers {
		// The containers could make up whatever the hosts leave.
		clear(r.Min)
		r.Multiple, r.Levels = 0, nil
	}
	for _, p := range a.apart {
		if p.kind == kind && opts.includes(p) {
			pl.keepApart(&r, p.opposite(a))
			hasEffect = true
		}
	}
	return r, hasEffect
}

// domainOf numbers the domain of a host that has a machine, as a rule does. It is -1 if no new unit could share it.
func (mv *modelView) domainOf(d *domainIndex, h *hostInfo) int {
	switch number, known := d.numberOf[h.Domain(d.kind).Key()]; {
	case d.kind == inventory.KindZone:
		return mv.zone(h)
	case known:
		return int(number)
	case h.machine < 0:
		return -1
	case d.Of[h.machine] != localsearch.Own:
		return int(d.Of[h.machine])
	case h.carrier >= 0:
		return d.Shared + h.carrier
	}
	return -1
}

// eachFixedUnit visits the units whose hosts have a machine in a domain that new units could share.
func (mv *modelView) eachFixedUnit(a *appInfo, d *domainIndex, visit func(domain int, isNew bool)) {
	for i, h := range a.unitHosts {
		if h.pending {
			continue
		}
		if domain := mv.domainOf(d, h); domain >= 0 {
			visit(domain, a.isNew[i])
		}
	}
}

func (mv *modelView) countFixed(r *rule) {
	mv.eachFixedUnit(r.app, r.index, func(domain int, _ bool) {
		if r.Fixed == nil {
			r.Fixed = make([]int, r.Domains)
		}
		r.Fixed[domain]++
	})
}

// makeHard gives a rule bounds that allow anything, unless it has some.
func (mv *modelView) makeHard(r *rule) {
	if r.Max != nil {
		return
	}
	r.Fixed, r.Min, r.Max = make([]int, r.Domains), make([]int, r.Domains), slices.Repeat([]int{search.NoMax}, r.Domains)
	mv.countFixed(r)
}

// isKnown reports whether a rule's domain is one that hard policies count.
func (r *rule) isKnown(domain int) bool {
	return domain >= r.index.Shared || r.index.domains[domain].Known()
}

// keepApart closes to a rule's new units the domains in which another application has units that cannot move.
func (mv *modelView) keepApart(r *rule, other *appInfo) {
	mv.makeHard(r)
	ownNew := map[int]int{}
	mv.eachFixedUnit(r.app, r.index, func(domain int, isNew bool) {
		if isNew {
			ownNew[domain]++
		}
	})
	mv.eachFixedUnit(other, r.index, func(domain int, _ bool) {
		if r.isKnown(domain) && (r.index.kind != inventory.KindZone || domain != mv.fleet.defaultZone || r.app.spreadsOver(domain)) {
			r.Max[domain] = min(r.Max[domain], r.Fixed[domain]-ownNew[domain])
		}
	})
}

// addSpread adds an application's spread over a kind other than zone, and reports whether that has any effect.
func (pl *placer) addSpread(r *rule, opts encodeOptions) bool {
	a, kind := r.app, r.index.kind
	spread := a.SpreadOver(kind)
	if spread == provider.SpreadNone || len(a.unitHosts) < 2 {
		return false
	}
	unattainable := spread.IsHard() && pl.isUnattainable(a, kind)
	switch {
	case spread == provider.SpreadBest || unattainable && (spread == provider.SpreadEven || !opts.mend):
		if !opts.withGoals || !pl.fleet.hasKind(kind) {
			return false
		}
		r.Goal = goalOf(kind)
		if unattainable {
			r.Goal = localsearch.Mending
		}
		pl.countFixed(r)
	case spread == provider.SpreadDistinct:
		pl.makeHard(r)
		r.distinct = true
		for domain := range r.Max {
			if r.isKnown(domain) {
				r.Max[domain] = 1
			}
			if unattainable {
				r.Max[domain] = max(r.Max[domain], r.Fixed[domain])
			}
		}
	default:
		pl.addEvenSpread(r, opts)
	}
	return true
}

func goalOf(kind inventory.DomainKind) localsearch.Goal {
	switch kind {
	case inventory.KindMachine:
		return localsearch.Machines
	case inventory.KindRack:
		return localsearch.Racks
	}
	return localsearch.OtherKinds
}

// isUnattainable reports whether an application's existing units alone prevent its spread over a kind other than
// zone. Such a spread is approached as far as possible instead of being enforced.
func (mv *modelView) isUnattainable(a *appInfo, kind inventory.DomainKind) bool {
	counts := mv.countsBeforeMoves(a, kind)
	if counts == nil && a.newUnits == len(a.unitHosts) {
		return false
	}
	if a.SpreadOver(kind) == provider.SpreadEven {
		d := mv.fleet.domainsOf(kind)
		wasUneven := func(set []int) bool { return !spreadHolds(provider.SpreadEven, d.countsIn(counts, set)) }
		return !mv.canBecomeEven(a, d) || counts != nil && slices.ContainsFunc(mv.comparedDomains(a, d), wasUneven)
	}
	if counts == nil {
		counts = map[inventory.Domain]int{}
		for i, h := range a.unitHosts {
			if !a.isNew[i] {
				counts[h.Domain(kind).Key()]++
			}
		}
	}
	for domain, units := range counts {
		if domain.Known() && units > 1 {
			return true
		}
	}
	return false
}
