package placement

import (
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// tally counts, by zone, an application's units in its own zones: all whose
// host has a zone, and those among them that are not new. open counts the rest.
func (s *survey) tally(a *app) (placed, old []int, open int) {
	placed, old = make([]int, len(s.fleet.zones)), make([]int, len(s.fleet.zones))
	for i, h := range a.sites {
		switch zone := s.zone(h); {
		case h.Machine == "":
			open++
		case a.isNew[i] && zone >= 0 && (zone == s.fleet.Stray || a.counts(zone)):
			placed[zone]++
		case !a.isNew[i] && a.counts(zone):
			placed[zone]++
			old[zone]++
		}
	}
	return placed, old, open
}

func sum(counts []int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}

func isStrict(spread provider.Spread) bool {
	return spread == provider.SpreadEven || spread == provider.SpreadDistinct
}

// outOfReach reports whether an application's old units alone keep its spread,
// or its multiple, from holding. Such a policy is mended instead of enforced.
func (s *survey) outOfReach(a *app) (spread, multiple bool) {
	placed, old, open := s.tally(a)
	total, zones := sum(placed)+open, max(1, len(a.zones))
	switch a.Policy() {
	case provider.SpreadDistinct:
		spread = slices.Max(old) > 1
	case provider.SpreadEven:
		spread = !canBeEven(old, total, zones)
	}
	return spread, a.Multiple > 1 && sum(toMultiple(old, a.Multiple)) > total-sum(old)
}

// canBeEven reports whether adding units can bring counts to an even total.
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

// policies says which of an application's policies a problem has.
type policies struct{ spread, multiple bool }

// ruleOf turns an application's policies into limits on its counts, less their
// members. With mend, units are sent to finish the multiples that are nearest to done.
func (s *survey) ruleOf(a *app, active policies, mend bool) (rule search.Rule, matters bool) {
	placed, _, open := s.tally(a)
	total := sum(placed) + open
	rule = search.Rule{Fixed: placed, Min: make([]int, len(placed)), Max: slices.Repeat([]int{search.NoMax}, len(placed))}
	spreadLost, multipleLost := s.outOfReach(a)
	// One unit, or one zone, is spread as well as it can be.
	spreads := active.spread && total > 1 && len(a.zones) > 0
	switch policy := a.Policy(); {
	case !spreads || policy == provider.SpreadNone:
	case policy == provider.SpreadBest || spreadLost:
		rule.Level, matters = true, len(a.zones) > 1
	default:
		matters = true
		for _, zone := range a.zones {
			rule.Min[zone], rule.Max[zone] = total/len(a.zones), (total+len(a.zones)-1)/len(a.zones)
			if policy == provider.SpreadDistinct {
				rule.Min[zone], rule.Max[zone] = 0, 1
			}
		}
	}
	switch {
	case !active.multiple || a.Multiple <= 1:
	case !multipleLost:
		rule.Multiple, matters = a.Multiple, true
	case mend:
		lacking, nearest := toMultiple(placed, a.Multiple), slices.Clone(a.zones)
		slices.SortStableFunc(nearest, func(x, y int) int { return lacking[x] - lacking[y] })
		for _, zone := range nearest {
			if more := min(open, lacking[zone]); more > 0 {
				rule.Min[zone], open, matters = max(rule.Min[zone], placed[zone]+more), open-more, true
			}
		}
	}
	return rule, matters
}
