package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
)

// preferenceSteps is the budget for meeting preferences by solving again, of which one attempt may take a quarter.
// Swapping machines afterwards gets as much again.
const preferenceSteps = 100_000_000

// preference is something that a host's machine should be known to have, but need not.
type preference struct {
	name string // the same for preferences with the same test
	test constraints.Filter
	// shortfall, if set, words a notice for a machine that does not pass.
	shortfall func(*inventory.Machine) string
}

// The kinds of preference, the most important first.
const (
	preferDisk = iota
	preferKVM
	preferMem
	preferRootDisk
	preferEveryDisk
	preferNoSmaller
	preferHalfAsLarge
	preferenceKinds
)

// metBy is true of a nil preference.
func (p *preference) metBy(m *inventory.Machine) bool {
	if p == nil {
		return true
	}
	holds, known := p.test(m)
	return holds && known
}

// preferenceSearch improves a solution by making preferences into requirements and solving again. It keeps each
// that leaves the plan as even as before, and takes no more of the machines that rank puts last.
type preferenceSearch struct {
	*placer
	steps    *search.Budget
	enc      *encoding
	solution *search.Solution
	narrowed map[narrowing]int // the queries that have been added
}

type narrowing struct {
	query      int
	preference string
}

// meetPreferences returns a solution in which no further host can have what it prefers, unless the steps ran out.
func (pl *placer) meetPreferences(ctx context.Context, enc *encoding, solution *search.Solution) (*encoding, *search.Solution) {
	if pl.scope.createsGuests || pl.meetsPreferences(enc, solution) {
		return enc, solution
	}
	// It narrows the groups and adds queries, which must not outlast it.
	narrowed := *pl
	narrowed.queries, narrowed.guests = slices.Clip(pl.queries), slices.Clip(pl.guests)
	narrowed.candidates, narrowed.canonical = slices.Clip(pl.candidates), slices.Clip(pl.canonical)
	s := preferenceSearch{&narrowed, search.NewBudget(ctx, min(pl.limit, preferenceSteps)), enc, solution, map[narrowing]int{}}
	// A plan that was hard to balance once would be as hard again.
	for kind := 0; kind < preferenceKinds && solution.Optimal; kind++ {
		s.meet(kind)
	}
	s.steps = search.NewBudget(ctx, preferenceSteps)
	s.swapWithinZones()
	return s.enc, s.solution
}

func (pl *placer) meetsPreferences(enc *encoding, solution *search.Solution) bool {
	if !slices.ContainsFunc(pl.pending, func(group *pendingGroup) bool { return group.preferences != [preferenceKinds]*preference{} }) {
		return true
	}
	return !slices.ContainsFunc(pl.seats(enc, solution), func(st seat) bool {
		return slices.ContainsFunc(st.group.preferences[:], func(p *preference) bool { return !p.metBy(pl.fleet.machines[*st.machine]) })
	})
}

// meet tries one kind of preference for all hosts at once. Failing that, it finds by bisection how many hosts of
// each group in turn can have it.
func (s *preferenceSearch) meet(kind int) {
	var groups []*pendingGroup
	most := map[*pendingGroup]int{}
	for _, group := range s.pending {
		if group.preferences[kind] == nil || s.steps.Exhausted() {
			continue
		}
		fit := s.candidates[s.narrow(group, kind)].Count()
		if 0 < fit && fit < s.candidates[group.query].Count() {
			groups = append(groups, group)
			most[group] = min(len(group.pending), int(fit))
		}
	}
	if len(groups) == 0 {
		return
	}
	if pending := s.split(kind, most); s.try(pending) {
		s.pending = pending
		return
	}
	for _, group := range groups {
		best := s.pending
		for low, high := 0, most[group]; low < high && !s.steps.Exhausted(); {
			hosts := (low + high + 1) / 2
			if pending := s.split(kind, map[*pendingGroup]int{group: hosts}); s.try(pending) {
				low = hosts
				best = pending
			} else {
				high = hosts - 1
			}
		}
		s.pending = best
	}
}

// narrow returns a query for those of a group's candidates that meet its preference.
func (s *preferenceSearch) narrow(group *pendingGroup, kind int) int {
	p := group.preferences[kind]
	key := narrowing{s.canonical[group.query], p.name}
	if query, known := s.narrowed[key]; known {
		return query
	}
	if s.meeting[p.name] == nil {
		s.steps.Spend(s.fleet.Len())
	}
	query := len(s.queries)
	s.narrowed[key] = query
	s.queries = append(s.queries, s.queries[group.query])
	s.guests = append(s.guests, s.guests[group.query])
	s.candidates = append(s.candidates, s.candidates[group.query].Intersection(s.machinesMeeting(p)))
	s.canonical = append(s.canonical, query)
	return query
}

// keyPreference tells the cached sets of preferences from those of constraints.
const keyPreference constraints.Key = "preference"

func (pl *placer) machinesMeeting(p *preference) *bitset.BitSet {
	if pl.meeting[p.name] == nil {
		pl.meeting[p.name] = pl.free.Intersection(pl.fleet.setOf(predicateKey{key: keyPreference, value: p.name}, p.metBy))
	}
	return pl.meeting[p.name]
}

// split returns the pending groups, with so many hosts of some set apart to require their preference.
func (s *preferenceSearch) split(kind int, hosts map[*pendingGroup]int) []*pendingGroup {
	var pending []*pendingGroup
	for _, group := range s.pending {
		add := func(part []*hostInfo, query int) {
			if len(part) > 0 {
				pending = append(pending, group.part(part))
				pending[len(pending)-1].query = query
			}
		}
		if n := hosts[group]; n > 0 {
			add(group.pending[:n], s.narrow(group, kind))
			add(group.pending[n:], group.query)
		} else {
			pending = append(pending, group)
		}
	}
	return pending
}

// try solves for other pending groups, and keeps the solution if it is no worse.
func (s *preferenceSearch) try(pending []*pendingGroup) bool {
	trial := *s.placer
	trial.pending = pending
	enc := trial.encode(s.enc.options)
	s.steps.Spend(10 * (len(s.hosts) + len(pending)*len(s.fleet.zones)))
	var solution *search.Solution
	var err error
	s.steps.WithLimit(preferenceSteps/4, func() { solution, err = search.Solve(&enc.Problem, s.steps) })
	if err != nil || slices.Compare(s.cost(enc, solution), s.cost(s.enc, s.solution)) > 0 {
		return false
	}
	solution.Optimal = s.solution.Optimal
	s.enc, s.solution = enc, solution
	return true
}

// cost gives what counts for more than preferences, in order: the hosts in a default zone that they should avoid,
// the imbalance, and the machines' tiers.
func (s *preferenceSearch) cost(enc *encoding, solution *search.Solution) []int {
	var inDefaultZone, squares, tiers int
	for i, class := range enc.Classes {
		if at := slices.Index(class.Sites, s.fleet.defaultZone); at >= 0 && class.AvoidsDefaultZone {
			inDefaultZone += solution.Counts[i][at]
		}
	}
	for _, rule := range enc.Rules {
		if rule.Balance {
			for _, units := range enc.unitsByZone(rule, solution.Counts) {
				squares += units * units
			}
		}
	}
	for _, machines := range solution.Machines {
		for _, machine := range machines {
			tiers += s.fleet.tier(machine)
		}
	}
	return []int{inDefaultZone, squares, tiers}
}

// noteUnmetPreferences gives one notice for each shortfall, which names its hosts.
func (pl *placer) noteUnmetPreferences() {
	var shortfalls []string
	hosts := map[string][]string{}
	for i := range pl.hosts {
		h := &pl.hosts[i]
		for _, p := range h.preferences {
			if p == nil || p.shortfall == nil || p.metBy(pl.machineOf(h)) {
				continue
			}
			shortfall := p.shortfall(pl.machineOf(h))
			if shortfall != "" && hosts[shortfall] == nil {
				shortfalls = append(shortfalls, shortfall)
			}
			hosts[shortfall] = append(hosts[shortfall], describeHost(h.Host))
		}
	}
	for _, shortfall := range shortfalls {
		pl.notice("on %s, %s", someOf(hosts[shortfall]), shortfall)
	}
}

func describeHost(h *provider.Host) string { return fmt.Sprintf("%s (host %s)", h.Machine, h.ID) }
