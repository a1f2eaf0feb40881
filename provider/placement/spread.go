package placement

import (
	"context"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// causeSteps is the budget for finding out why applications are uneven.
const causeSteps = 10_000_000

// spreads reports how each application is distributed over its zones. causes explains those that this placement
// left uneven; any other is uneven because of its existing units.
func (mv *modelView) spreads(causes map[string]provider.Cause) []provider.ZoneSpread {
	spreads := make([]provider.ZoneSpread, 0, len(mv.apps))
	for _, a := range mv.apps {
		if len(a.unitHosts) == 0 {
			continue
		}
		report := provider.ZoneSpread{Application: a.Name, Spread: a.Policy(), Multiple: a.Multiple, Zones: make([]provider.ZoneCount, 0, len(a.zones))}
		counts := make([]int, len(mv.fleet.zones))
		outside := map[string]int{}
		for _, h := range a.unitHosts {
			if zone := mv.zone(h); a.spreadsOver(zone) {
				counts[zone]++
			} else {
				outside[inventory.ZoneName(h.Zone)]++
			}
		}
		own := a.inOwnZones(counts)
		for i, zone := range a.zones {
			report.Zones = append(report.Zones, provider.ZoneCount{Zone: mv.fleet.zones[zone], Units: own[i]})
		}
		for _, zone := range slices.Sorted(maps.Keys(outside)) {
			report.Outside = append(report.Outside, provider.ZoneCount{Zone: zone, Units: outside[zone]})
		}
		if !spreadHolds(a.Policy(), own) || !multipleHolds(a.Multiple, own) || len(outside) > 0 && a.Policy() != provider.SpreadNone {
			report.Uneven = causes[a.Name]
			if report.Uneven == "" {
				report.Uneven = provider.CauseExisting
			}
			least := len(a.unitHosts)
			most := 0
			for _, units := range own {
				least, most = min(least, units), max(most, units)
			}
			for _, z := range report.Zones {
				if z.Units < most-1 || len(outside) > 0 && z.Units == least {
					report.Short = append(report.Short, z.Zone)
				}
			}
		}
		spreads = append(spreads, report)
	}
	if len(spreads) == 0 {
		return nil
	}
	return spreads
}

// imbalance gives, for each application that is to be balanced, the sum of its squared counts. A unit outside the
// application's zones adds more than any such sum.
func (enc *encoding) imbalance(counts search.Counts) (sums map[*appInfo]int, uneven []*appInfo) {
	sums = map[*appInfo]int{}
	for i, rule := range enc.Rules {
		if !rule.Balance {
			continue
		}
		a := enc.rules.list[i].app
		units := enc.unitsByZone(rule, counts)
		own := a.inOwnZones(units)
		outside := sum(units) - sum(own)
		sums[a] = outside * len(a.unitHosts) * len(a.unitHosts)
		for _, n := range own {
			sums[a] += n * n
		}
		if outside > 0 || !spreadHolds(provider.SpreadEven, own) {
			uneven = append(uneven, a)
		}
	}
	return sums, uneven
}

func (enc *encoding) unitsByZone(rule search.Rule, counts search.Counts) []int {
	units := slices.Clone(rule.Fixed)
	for _, member := range rule.Members {
		for at, zone := range enc.Classes[member.Class].Sites {
			units[zone] += member.Units * counts[member.Class][at]
		}
	}
	return units
}

// explainUneven finds what keeps each application, by name, from being more even over zones.
func (pl *placer) explainUneven(ctx context.Context, out *outcome) map[string]provider.Cause {
	if !out.optimal {
		pl.notice("the search stopped before it had shown that no plan is more even")
	}
	causes := pl.explainZones(ctx, out.enc, out.zones)
	for _, a := range pl.apps {
		switch {
		case a.floatingUnits > 0 && causes[a.Name] == provider.CauseMachines:
			causes[a.Name] = provider.CauseHosts
		case pl.fleet.hasDomains && pl.squares(a, out.Machines) > pl.squares(a, out.inZones.Machines) && out.optimal:
			causes[a.Name] = provider.CausePolicies
		case pl.fleet.hasDomains && pl.squares(a, out.Machines) > pl.squares(a, out.inZones.Machines):
			causes[a.Name] = provider.CauseLimit
		}
	}
	return causes
}

// squares is an application's imbalance over zones, if its pending hosts get some machines.
func (pl *placer) squares(a *appInfo, machines []int) (squares int) {
	counts, _, _ := pl.countUnits(a)
	for _, h := range a.unitHosts {
		if h.pending && h.floatsOn == nil {
			counts[pl.fleet.zone[machines[h.index]]]++
		}
	}
	for _, n := range counts {
		squares += n * n
	}
	return squares
}

// explainZones gives the causes for a solution that heeds only zones. It solves again with unlimited machines: for the
// application alone, and then together with the others' policies.
func (pl *placer) explainZones(ctx context.Context, enc *encoding, solution *search.Solution) map[string]provider.Cause {
	causes := map[string]provider.Cause{}
	for _, a := range pl.apps {
		if a.newUnits > 0 {
			causes[a.Name] = pl.intrinsicCause(a)
		}
	}
	actual, uneven := enc.imbalance(solution.Counts)
	if len(uneven) == 0 {
		return causes
	}
	budget := search.NewBudget(ctx, causeSteps)
	imbalanceIf := func(opts encodeOptions) map[*appInfo]int {
		opts.unlimited = true
		relaxed := pl.encode(opts)
		solution, err := search.Solve(&relaxed.Problem, budget)
		if err != nil {
			return actual
		}
		sums, _ := relaxed.imbalance(solution.Counts)
		return sums
	}
	var together map[*appInfo]int
	for _, a := range uneven {
		alone := imbalanceIf(encodeOptions{}.withOnly(a.spreadPolicy(inventory.KindZone), policy{app: a, annotation: multiplePolicy}))
		if alone[a] >= actual[a] {
			if causes[a.Name] == provider.CauseMachines {
				causes[a.Name] = provider.CauseHosts
			}
			continue
		}
		if together == nil {
			budget.WithLimit(causeSteps/2, func() { together = imbalanceIf(encodeOptions{}) })
		}
		switch {
		case together[a] < actual[a] && (solution.Optimal || pl.lacksMachines(enc, solution, a)):
			causes[a.Name] = provider.CauseMachines
		case solution.Optimal:
			causes[a.Name] = provider.CausePolicies
		default:
			causes[a.Name] = provider.CauseLimit
		}
	}
	return causes
}

// lacksMachines reports whether some zone has no machine left for one of an application's hosts.
func (pl *placer) lacksMachines(enc *encoding, solution *search.Solution, a *appInfo) bool {
	if pl.scope.createsGuests {
		return false
	}
	spare := pl.free.Clone()
	for _, machines := range solution.Machines {
		for _, machine := range machines {
			spare.Clear(uint(machine))
		}
	}
	return slices.ContainsFunc(enc.Rules[enc.rules.of[a][0]].Members, func(m search.Member) bool {
		fit := enc.Needs[enc.Classes[m.Class].Need].Intersection(spare)
		return slices.ContainsFunc(a.zones, func(zone int) bool { return fit.IntersectionCardinality(pl.fleet.inZone[zone]) == 0 })
	})
}

// intrinsicCause is why an application would be uneven even alone and with unlimited machines. If there is no such
// reason, it is CauseMachines.
func (pl *placer) intrinsicCause(a *appInfo) provider.Cause {
	placed, existing, pending := pl.countUnits(a)
	spreadUnattainable, multipleUnattainable := pl.unattainable(a)
	switch {
	case spreadUnattainable || multipleUnattainable:
		pl.notice("application %s cannot meet its zone policy, because existing units never move: new units are placed to come as close to the policy as possible", a.Name)
		return provider.CauseExisting
	case !canBeEven(existing, sum(placed)+pending, max(1, len(a.zones))) || sum(existing) < len(a.unitHosts)-a.newUnits:
		return provider.CauseExisting
	case a.Multiple > 1:
		return provider.CauseMultiple
	case pending == 0:
		return provider.CauseHosts
	}
	return provider.CauseMachines
}
