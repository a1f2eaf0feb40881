package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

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
