package placement

import (
	"context"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// causeSteps is spent on finding out why applications are uneven.
const causeSteps = 10_000_000

// spreads reports how each application lies over its zones. causes explains
// those that this placement left uneven; for any other, it is its existing units.
func (s *survey) spreads(causes map[*app]provider.Cause) []provider.ZoneSpread {
	var spreads []provider.ZoneSpread
	for _, a := range s.apps {
		if len(a.sites) == 0 {
			continue
		}
		report := provider.ZoneSpread{Application: a.Name, Spread: a.Policy(), Multiple: a.Multiple, Zones: []provider.ZoneCount{}}
		counts, outside := make([]int, len(s.fleet.zones)), map[string]int{}
		for _, h := range a.sites {
			if zone := s.zone(h); a.counts(zone) {
				counts[zone]++
			} else {
				outside[inventory.ZoneName(h.Zone)]++
			}
		}
		own := a.inOwnZones(counts)
		for i, zone := range a.zones {
			report.Zones = append(report.Zones, provider.ZoneCount{Zone: s.fleet.zones[zone], Units: own[i]})
		}
		for _, zone := range slices.Sorted(maps.Keys(outside)) {
			report.Outside = append(report.Outside, provider.ZoneCount{Zone: zone, Units: outside[zone]})
		}
		if !spreadHolds(a.Policy(), own) || !multipleHolds(a.Multiple, own) || len(outside) > 0 && a.Policy() != provider.SpreadNone {
			if report.Uneven = causes[a]; report.Uneven == "" {
				report.Uneven = provider.CauseExisting
			}
			least, most := len(a.sites), 0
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
	return spreads
}

// squares gives, for each application that is to be level, the sum of its squared
// counts. Each unit in a zone that it does not count outweighs all of those.
func (p *framed) squares(counts search.Counts) (sums map[*app]int, uneven []*app) {
	sums = map[*app]int{}
	for i, rule := range p.Rules {
		if !rule.Level {
			continue
		}
		a, units := p.apps[i], slices.Clone(rule.Fixed)
		for _, member := range rule.Members {
			for at, zone := range p.Classes[member.Class].Zones {
				units[zone] += member.Units * counts[member.Class][at]
			}
		}
		own := a.inOwnZones(units)
		strays := sum(units) - sum(own)
		sums[a] = strays * len(a.sites) * len(a.sites)
		for _, n := range own {
			sums[a] += n * n
		}
		if strays > 0 || !spreadHolds(provider.SpreadEven, own) {
			uneven = append(uneven, a)
		}
	}
	return sums, uneven
}

// explainUneven finds what keeps each application from being more even, by
// lifting first the limit on machines and then the other applications' policies.
func (j *job) explainUneven(ctx context.Context, p *framed, solution *search.Solution) map[*app]provider.Cause {
	causes := map[*app]provider.Cause{}
	for _, a := range j.apps {
		if a.gains > 0 {
			causes[a] = j.ownCause(a)
		}
	}
	if !solution.Proven {
		j.notice("the search stopped before it had shown that no plan is more even")
	}
	actual, uneven := p.squares(solution.Counts)
	if len(uneven) == 0 {
		return causes
	}
	meter := search.NewMeter(ctx, causeSteps)
	squaresIf := func(f framing) map[*app]int {
		f.unlimited = true
		freer := j.frame(f)
		solution, err := search.Solve(&freer.Problem, meter)
		if err != nil {
			return actual
		}
		sums, _ := freer.squares(solution.Counts)
		return sums
	}
	var withMachines map[*app]int
	for _, a := range uneven {
		alone := squaresIf(framing{only: map[*app]policies{a: {true, true}}})
		if alone[a] >= actual[a] {
			if causes[a] == provider.CauseMachines {
				causes[a] = provider.CauseHosts
			}
			continue
		}
		if withMachines == nil {
			meter.Within(causeSteps/2, func() { withMachines = squaresIf(framing{}) })
		}
		switch {
		case withMachines[a] < actual[a] && (solution.Proven || j.lacksMachines(p, solution, a)):
			causes[a] = provider.CauseMachines
		case solution.Proven:
			causes[a] = provider.CausePolicies
		default:
			causes[a] = provider.CauseLimit
		}
	}
	return causes
}

// lacksMachines reports whether some zone has no machine left for one of an application's hosts.
func (j *job) lacksMachines(p *framed, solution *search.Solution, a *app) bool {
	if j.scope.makesGuests {
		return false
	}
	spare := j.free.Clone()
	for _, machines := range solution.Machines {
		for _, machine := range machines {
			spare.Clear(uint(machine))
		}
	}
	return slices.ContainsFunc(p.Rules[slices.Index(p.apps, a)].Members, func(m search.Member) bool {
		fit := p.Needs[p.Classes[m.Class].Need].Intersection(spare)
		return slices.ContainsFunc(a.zones, func(zone int) bool { return fit.IntersectionCardinality(j.fleet.InZone[zone]) == 0 })
	})
}

// ownCause is why an application would be uneven even alone and with endless
// machines. It is CauseMachines if nothing about the application itself says.
func (j *job) ownCause(a *app) provider.Cause {
	placed, old, open := j.tally(a)
	spreadLost, multipleLost := j.outOfReach(a)
	switch {
	case spreadLost || multipleLost:
		j.notice("application %s cannot meet its zone policy, since units never move: its new ones go where they mend it most", a.Name)
		return provider.CauseExisting
	case !canBeEven(old, sum(placed)+open, max(1, len(a.zones))) || sum(old) < len(a.sites)-a.gains:
		return provider.CauseExisting
	case a.Multiple > 1:
		return provider.CauseMultiple
	case open == 0:
		return provider.CauseHosts
	}
	return provider.CauseMachines
}
