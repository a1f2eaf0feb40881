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

// refuse explains a job that has been shown to have no solution. The
// explanation gets steps of its own, so that a long proof still ends in one.
func (j *job) refuse(ctx context.Context, limit int64) error {
	j.meter = search.NewMeter(ctx, max(limit/4, conflictSteps))
	refusal := &provider.Refusal{Notices: j.notices}
	p := j.frame(framing{exact: true})
	counts, shortages, err := search.Shortages(&p.Problem, j.meter)
	if err == nil {
		refusal.Shortages = j.describeShortages(p, counts, shortages)
	} else {
		refusal.Conflict = j.conflict(errors.Is(err, search.ErrImpossible))
	}
	return cmp.Or[error](ctx.Err(), refusal)
}

// rivals is the hosts that compete in one shortage.
type rivals struct {
	provider.Shortage
	zones    []int
	demandOf map[int]int // by ask
	// confined holds the applications of hosts whose limits would let them be elsewhere.
	confined map[*app]bool
	// tied is set if a zone limit or a policy bears on any of them.
	tied bool
}

func (j *job) describeShortages(p *framed, counts search.Counts, shortages []search.Shortage) []provider.Shortage {
	all, at := make([]*rivals, len(shortages)), map[search.Spot]*rivals{}
	for i, s := range shortages {
		r := &rivals{Machines: s.Machines, demandOf: map[int]int{}, confined: map[*app]bool{}}
		for _, spot := range s.Spots {
			at[spot], r.zones = r, append(r.zones, spot.Zone)
		}
		slices.Sort(r.zones)
		r.zones, all[i] = slices.Compact(r.zones), r
	}
	p.deal(counts, func(h *site, sh *openShape, spot search.Spot) {
		if r := at[spot]; r != nil {
			j.addRival(r, h, sh)
		}
	})
	slices.SortStableFunc(shortages, func(a, b search.Shortage) int { return at[a.Spots[0]].zones[0] - at[b.Spots[0]].zones[0] })
	described, explained := make([]provider.Shortage, len(shortages)), 0
	for i, s := range shortages {
		r := at[s.Spots[0]]
		for _, policy := range j.hardPolicies() {
			if r.confined[policy.app] {
				r.Policies = append(r.Policies, j.describePolicy(policy))
			}
		}
		slices.SortStableFunc(r.Policies, func(a, b provider.Policy) int { return b.Units - a.Units })
		// With nothing to tie hosts to a zone, a machine would help in any.
		anywhere := !r.tied
		if !anywhere {
			r.Zones = j.fleet.zoneNames(r.zones)
		}
		for _, loan := range mergeLoans(s.Missing, anywhere) {
			remedy, ask := provider.Remedy{Count: loan.Count, Room: j.scope.makesGuests}, p.asks[loan.Need]
			among := r.zones
			if remedy.Constraints = j.describeAsk(ask); !anywhere {
				remedy.Zone, among = j.fleet.zones[loan.Zone], []int{loan.Zone}
			}
			if explained++; explained <= maxExplained {
				j.explainRemedy(&remedy, j.asks[ask], j.fleet.inZones(among))
			}
			if remedy.Room && j.fits[ask].None() {
				// No member would do, however empty.
				remedy.Room, remedy.Count, remedy.Constraints = false, 1, j.describeClauses(j.asks[ask])
			}
			r.Missing, r.Remedies = r.Missing+loan.Count, append(r.Remedies, remedy)
		}
		described[i] = r.Shortage
	}
	return described
}

func (j *job) addRival(r *rivals, h *site, sh *openShape) {
	if _, known := r.demandOf[sh.ask]; !known {
		r.demandOf[sh.ask] = len(r.Demands)
		r.Demands = append(r.Demands, provider.Demand{Constraints: j.describeAsk(sh.ask), Units: []string{}})
	}
	demand := &r.Demands[r.demandOf[sh.ask]]
	demand.Hosts = append(demand.Hosts, h.ID)
	confined := slices.ContainsFunc(sh.allowed, func(zone int) bool { return !slices.Contains(r.zones, zone) })
	for _, t := range h.tenants {
		demand.Units = append(demand.Units, t.unit.Name)
		r.confined[t.app] = r.confined[t.app] || confined
		r.tied = r.tied || isStrict(t.app.Policy()) || t.app.Multiple > 1
	}
	r.tied = r.tied || sh.zones != nil
}

// mergeLoans adds up the loans for one need, if their zones do not matter.
func mergeLoans(loans []search.Loan, anywhere bool) []search.Loan {
	var merged []search.Loan
	for _, loan := range loans {
		if last := len(merged) - 1; anywhere && last >= 0 && merged[last].Need == loan.Need {
			merged[last].Count += loan.Count
		} else {
			merged = append(merged, loan)
		}
	}
	return merged
}

// describeAsk writes what a host asks of its machine or, for an instance, its size and what it asks of a member.
func (j *job) describeAsk(ask int) string {
	if g := j.guests[ask]; j.scope.makesGuests {
		others := slices.DeleteFunc(slices.Clone(j.asks[ask]), func(c clause) bool { return c.key == constraints.Cores })
		return strings.TrimSpace(describeLoad(loadOf(g.Cores, g.Mem, g.RootDisk)) + " " + j.describeClauses(others))
	}
	return j.describeClauses(j.asks[ask])
}

// describeClauses leaves out what nobody wrote and no machine fails, such as the default architecture.
func (j *job) describeClauses(clauses []clause) string {
	return describe(slices.DeleteFunc(slices.Clone(clauses), func(c clause) bool {
		return (c.lenient && c.key != keyDisks || c.key == keySource || c.bound && len(j.fleet.knowsSpaces) == 0) && j.sieve.meeting(&c).All()
	}))
}
