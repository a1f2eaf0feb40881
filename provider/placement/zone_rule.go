package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// countUnits counts an application's units by zone. placed has those whose host has a machine, and existing those
// of them that are not new. pending is the number whose host has no machine yet.
func (mv *modelView) countUnits(a *appInfo) (placed, existing []int, pending int) {
	placed = make([]int, len(mv.fleet.zones))
	existing = make([]int, len(mv.fleet.zones))
	for i, h := range a.unitHosts {
		switch zone := mv.zone(h); {
		case h.Machine == "":
			pending++
		case a.isNew[i] && zone >= 0 && (zone == mv.fleet.defaultZone || a.spreadsOver(zone)):
			placed[zone]++
		case !a.isNew[i] && a.spreadsOver(zone):
			placed[zone]++
			existing[zone]++
		}
	}
	return placed, existing, pending
}

func sum(counts []int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}

// unattainable reports whether an application's existing units alone prevent its spread, or its multiple, from
// holding. Such a policy is approached as far as possible instead of being enforced.
func (mv *modelView) unattainable(a *appInfo) (spread, multiple bool) {
	placed, existing, pending := mv.countUnits(a)
	total := sum(placed) + pending
	zones := max(1, len(a.zones))
	switch a.Policy() {
	case provider.SpreadDistinct:
		spread = slices.Max(existing) > 1
	case provider.SpreadEven:
		spread = !canBeEven(existing, total, zones)
	}
	multiple = a.Multiple > 1 && sum(toMultiple(existing, a.Multiple)) > total-sum(existing)
	if before := mv.countsBeforeMoves(a, inventory.KindZone); before != nil {
		counts := mv.fleet.domainsOf(inventory.KindZone).countsIn(before, a.zones)
		spread = spread || a.Policy().IsHard() && !spreadHolds(a.Policy(), counts)
		multiple = multiple || !multipleHolds(a.Multiple, counts)
	}
	return spread, multiple
}

// canBeEven reports whether adding units, up to total, can make the counts differ by at most 1.
func canBeEven(counts []int, total, zones int) bool {
	over := 0
	for _, n := range counts {
		if n > total/zones+1 {
			return false
		}
		over += max(0, n-total/zones)
	}
	return over <= total%zones
}

// toMultiple is how many units each zone lacks to reach a multiple.
func toMultiple(counts []int, multiple int) []int {
	lacking := make([]int, len(counts))
	for zone, n := range counts {
		lacking[zone] = (multiple - n%multiple) % multiple
	}
	return lacking
}

// addZoneSpread adds an application's spread over zones and its multiple, and reports whether they have any effect.
func (mv *modelView) addZoneSpread(r *rule, opts encodeOptions) (hasEffect bool) {
	r.Rule.Rule = mv.zoneBounds(r.app, opts)
	hasEffect = r.Balance || r.Multiple > 1 || slices.Max(r.Min) > 0 || slices.Min(r.Max) < search.NoMax
	if r.Balance {
		r.Goal = localsearch.Zones
		// Only the application's own zones can take its units from a crowded one.
		r.Kind = &localsearch.Kind{Of: r.Kind.Of, Shared: r.Kind.Shared, InZone: make([][]int32, r.Domains)}
		for _, zone := range r.app.zones {
			r.Kind.InZone[zone] = r.index.InZone[zone]
		}
	}
	if r.Balance && r.app.floatingUnits > 0 {
		r.Balance, r.Goal = false, localsearch.ContainerZones
	}
	return hasEffect
}

// zoneBounds turns an application's policies on zones into a rule without members. With mend, new units go
// first to the zones that are closest to a full multiple.
func (mv *modelView) zoneBounds(a *appInfo, opts encodeOptions) search.Rule {
	placed, _, pending := mv.countUnits(a)
	total := sum(placed) + pending
	rule := search.Rule{Fixed: placed, Min: make([]int, len(placed)), Max: slices.Repeat([]int{search.NoMax}, len(placed))}
	spreadUnattainable, multipleUnattainable := mv.unattainable(a)
	// One unit, or one zone, is spread as well as it can be.
	spreads := opts.includes(a.spreadPolicy(inventory.KindZone)) && total > 1 && len(a.zones) > 0
	switch policy := a.Policy(); {
	case !spreads || policy == provider.SpreadNone:
	case policy == provider.SpreadBest && !opts.bestIsEven || spreadUnattainable:
		rule.Balance = len(a.zones) > 1
	default:
		for _, zone := range a.zones {
			rule.Min[zone] = total / len(a.zones)
			rule.Max[zone] = (total + len(a.zones) - 1) / len(a.zones)
			if policy == provider.SpreadDistinct {
				rule.Min[zone], rule.Max[zone] = 0, 1
			}
		}
	}
	switch {
	case !opts.includes(policy{app: a, annotation: multiplePolicy}) || a.Multiple <= 1:
	case !multipleUnattainable:
		rule.Multiple = a.Multiple
	case opts.mend:
		lacking := toMultiple(placed, a.Multiple)
		nearest := slices.Clone(a.zones)
		slices.SortStableFunc(nearest, func(x, y int) int { return lacking[x] - lacking[y] })
		for _, zone := range nearest {
			if more := min(pending, lacking[zone]); more > 0 {
				rule.Min[zone] = max(rule.Min[zone], placed[zone]+more)
				pending -= more
			}
		}
	}
	return rule
}
