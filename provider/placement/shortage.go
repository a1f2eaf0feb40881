package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// maxExplained is how many remedies get their near misses worked out.
	maxExplained = 20
	// maxNearest is how many near misses each of those has.
	maxNearest = 3
)

// refuse explains a request that was proved infeasible. It has a budget of its own, so that even a long proof gets
// an explanation.
func (pl *placer) refuse(ctx context.Context, limit int64) error {
	pl.budget = search.NewBudget(ctx, max(limit/4, minExplainSteps))
	refusal := &provider.Refusal{Notices: pl.notices}
	enc := pl.encode(encodeOptions{separateQueries: true})
	counts, shortages, err := search.Shortages(&enc.Problem, pl.budget)
	if err == nil {
		refusal.Shortages = pl.describeShortages(enc, counts, shortages)
	} else {
		refusal.Conflict = pl.conflict(errors.Is(err, search.ErrInfeasible))
	}
	return cmp.Or[error](ctx.Err(), refusal)
}

// competition is the hosts that compete in one shortage.
type competition struct {
	provider.Shortage
	zones    []int
	demandOf map[int]int // by query, an index into Demands
	// confined holds the applications of hosts whose own constraints would allow a zone outside the shortage.
	confined map[*appInfo]bool
	// zoneMatters is set if a zone constraint or a hard policy applies to any of the hosts.
	zoneMatters bool
}

func (pl *placer) describeShortages(enc *encoding, counts search.Counts, shortages []search.Shortage) []provider.Shortage {
	all := make([]*competition, len(shortages))
	at := map[search.Bucket]*competition{}
	for i, s := range shortages {
		comp := &competition{Machines: s.Machines, demandOf: map[int]int{}, confined: map[*appInfo]bool{}}
		for _, bucket := range s.Buckets {
			at[bucket] = comp
			comp.zones = append(comp.zones, bucket.Site)
		}
		slices.Sort(comp.zones)
		comp.zones = slices.Compact(comp.zones)
		all[i] = comp
	}
	enc.assignZones(counts, func(h *hostInfo, group *pendingGroup, bucket search.Bucket) {
		if comp := at[bucket]; comp != nil {
			pl.addCompetitor(comp, h, group)
		}
	})
	slices.SortStableFunc(shortages, func(a, b search.Shortage) int { return at[a.Buckets[0]].zones[0] - at[b.Buckets[0]].zones[0] })
	described := make([]provider.Shortage, len(shortages))
	explained := 0
	for i, s := range shortages {
		comp := at[s.Buckets[0]]
		for _, policy := range pl.hardPolicies() {
			if comp.confined[policy.app] {
				comp.Policies = append(comp.Policies, pl.describePolicy(policy))
			}
		}
		slices.SortStableFunc(comp.Policies, func(a, b provider.Policy) int { return b.Units - a.Units })
		// With nothing to tie hosts to a zone, a machine would help in any.
		anywhere := !comp.zoneMatters
		if !anywhere {
			comp.Zones = pl.fleet.zoneNames(comp.zones)
		}
		for _, deficit := range mergeDeficits(s.Missing, anywhere) {
			remedy := provider.Remedy{Count: deficit.Count, Room: pl.scope.createsGuests}
			query := enc.queries[deficit.Need]
			among := comp.zones
			remedy.Constraints = pl.describeQuery(query)
			if !anywhere {
				remedy.Zone = pl.fleet.zones[deficit.Site]
				among = []int{deficit.Site}
			}
			explained++
			if explained <= maxExplained {
				pl.explainRemedy(&remedy, query, pl.fleet.inZones(among))
			}
			if remedy.Room && pl.candidates[query].None() {
				// No member would do, however empty.
				remedy.Room = false
				remedy.Count = 1
				remedy.Constraints = pl.describePredicates(pl.queries[query])
			}
			comp.Missing += deficit.Count
			comp.Remedies = append(comp.Remedies, remedy)
		}
		described[i] = comp.Shortage
	}
	return described
}

func (pl *placer) addCompetitor(comp *competition, h *hostInfo, group *pendingGroup) {
	if _, known := comp.demandOf[group.query]; !known {
		comp.demandOf[group.query] = len(comp.Demands)
		comp.Demands = append(comp.Demands, provider.Demand{Constraints: pl.describeQuery(group.query), Units: []string{}})
	}
	demand := &comp.Demands[comp.demandOf[group.query]]
	demand.Hosts = append(demand.Hosts, h.ID)
	confined := slices.ContainsFunc(group.allowed, func(zone int) bool { return !slices.Contains(comp.zones, zone) })
	for _, u := range h.units {
		demand.Units = append(demand.Units, u.unit.Name)
		comp.confined[u.app] = comp.confined[u.app] || confined
		comp.zoneMatters = comp.zoneMatters || isHardSpread(u.app.Policy()) || u.app.Multiple > 1
	}
	comp.zoneMatters = comp.zoneMatters || group.zones != nil
}

// mergeDeficits adds up the deficits of one need, if their zones do not matter.
func mergeDeficits(deficits []search.Deficit, anywhere bool) []search.Deficit {
	var merged []search.Deficit
	for _, deficit := range deficits {
		if last := len(merged) - 1; anywhere && last >= 0 && merged[last].Need == deficit.Need {
			merged[last].Count += deficit.Count
		} else {
			merged = append(merged, deficit)
		}
	}
	return merged
}

// describeQuery writes what a host requires of its machine or, for an instance, its size and what it requires of a
// member.
func (pl *placer) describeQuery(query int) string {
	if g := pl.guests[query]; pl.scope.createsGuests {
		others := slices.DeleteFunc(slices.Clone(pl.queries[query]), func(pred predicate) bool { return pred.key == constraints.Cores })
		return strings.TrimSpace(g.describeSize() + " " + pl.describePredicates(others))
	}
	return pl.describePredicates(pl.queries[query])
}

// describePredicates leaves out the implicit predicates that every machine meets, such as the default
// architecture.
func (pl *placer) describePredicates(predicates []predicate) string {
	return formatPredicates(slices.DeleteFunc(slices.Clone(predicates), func(pred predicate) bool {
		implicit := pred.allowUnknown && pred.key != constraints.Disks || pred.key == keySource || pred.fromBinding && len(pl.fleet.knowsSpaces) == 0
		return implicit && pl.matcher.matching(&pred).All()
	}))
}
