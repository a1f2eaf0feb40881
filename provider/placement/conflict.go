package placement

import (
	"errors"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// conflictSearch looks for a smallest set of policies that cannot hold together (an unsatisfiable core).
type conflictSearch struct {
	*placer
	options encodeOptions
	// packing, if set, decides in place of the exact search.
	packing *containerPacking
}

// fewPolicies is how many can be sorted through with a search from scratch for each test.
const fewPolicies = 12

// conflict names policies that cannot hold together in the problems that options describes. All of them were proved
// not to; clique, if set, holds those that the proof used. Each stage of making the set small gets the given steps.
func (pl *placer) conflict(opts encodeOptions, clique []policy, steps int64) *provider.Conflict {
	s := conflictSearch{placer: pl, options: opts}
	all := pl.hardPolicies()
	suspects, minimal := clique, len(clique) > fewPolicies
	if clique == nil && len(all) > fewPolicies {
		pl.budget.WithLimit(steps, func() { suspects, minimal = s.suspects() })
	}
	core := all
	pl.budget.WithLimit(steps, func() {
		if len(suspects) == len(all) || len(suspects) > 0 && s.provedInfeasible(suspects) {
			core = suspects
		}
		// Where a long proof has not led to a short list, testing each policy in turn would lead nowhere either.
		if len(core) <= 4*fewPolicies && (!minimal || len(core) > len(suspects)) || suspects == nil && steps == minPolishSteps {
			core = s.quickXplain(nil, core, false)
		}
		if len(all) <= fewPolicies {
			core = s.smallestConflict(all, core)
		}
	})
	return pl.explainCore(core, opts)
}

// packingConflict is conflict for a proof by the containers' packing, which then decides each test too.
func (pl *placer) packingConflict(packing *containerPacking, steps int64) *provider.Conflict {
	s := conflictSearch{placer: pl, packing: packing}
	var core []policy
	pl.budget.WithLimit(steps, func() { core = s.quickXplain(nil, packing.policies(), false) })
	conflict := pl.explainCore(core, packing.options)
	pl.notice("no arrangement of the containers fits in their hosts' memory")
	return conflict
}

// explainCore describes policies that cannot hold together, and notes what in the fleet bears on them.
func (pl *placer) explainCore(core []policy, opts encodeOptions) *provider.Conflict {
	conflict := pl.describeConflict(core)
	conflict.NeedsMachines = !opts.unlimited || slices.ContainsFunc(core, func(p policy) bool { return p.kind == inventory.KindMachine })
	if slices.ContainsFunc(conflict.Policies, lacksZones) {
		conflict.NeedsMachines = false
	}
	for i, p := range core {
		if p.kind != "" && p.kind != inventory.KindZone {
			conflict.Policies[i].Domains = pl.openDomains(p, opts)
		}
	}
	pl.noteGivenMachines(core)
	pl.noteContainerRoom(core)
	return conflict
}

// lacksZones reports whether a policy wants more zones than its application has, which no machine in those can mend.
func lacksZones(p provider.Policy) bool {
	return p.Spread == provider.SpreadDistinct && p.Units > len(p.Zones)
}

func (pl *placer) describeConflict(core []policy) *provider.Conflict {
	conflict := &provider.Conflict{}
	pinned := map[*hostInfo]bool{}
	for _, p := range core {
		conflict.Policies = append(conflict.Policies, pl.describePolicy(p))
		for _, h := range p.app.unitHosts {
			zones := []string{inventory.ZoneName(h.Zone)}
			if h.pending {
				zones = pl.fleet.zoneNames(slices.DeleteFunc(pl.zonesInScope(h.zones), func(zone int) bool { return !p.app.spreadsOver(zone) }))
			}
			if len(zones) < len(p.app.zones) && !pinned[h] && h.floatsOn == nil {
				pinned[h] = true
				conflict.Pinned = append(conflict.Pinned, provider.Pin{Host: h.ID, Zones: zones})
			}
		}
	}
	return conflict
}

// openDomains lists the domains of a policy's kind that its application's units are in, or could be.
func (pl *placer) openDomains(p policy, opts encodeOptions) []inventory.Domain {
	hosts := p.app.unitHosts
	for _, group := range pl.floating {
		if group.pending[0].unitsOf(p.app) > 0 {
			hosts = slices.Concat(hosts, group.hosts)
		}
	}
	open := map[inventory.Domain]inventory.Domain{}
	groups := map[*hostGroup]bool{}
	for _, h := range hosts {
		groups[h.hostGroup] = true
		if !h.pending {
			open[h.Domain(p.kind).Key()] = h.Domain(p.kind)
		}
	}
	machines := pl.fleet.emptySet()
	for _, group := range pl.pending {
		if !groups[group.hostGroup] {
			continue
		}
		fit := pl.candidates[group.query].Clone()
		if opts.unlimited {
			fit = pl.machinesInScope().Clone()
		}
		for _, member := range pl.fleet.members {
			if pl.scope.createsGuests && !pl.roomOf(member).Holds(pl.loadOf(group.query)) {
				fit.Clear(uint(member))
			}
		}
		machines.InPlaceUnion(fit.Intersection(pl.fleet.inZones(group.allowed)))
	}
	for machine := range machines.EachSet() {
		domain := pl.fleet.machines[machine].Domain(p.kind)
		open[domain.Key()] = domain
	}
	var domains []inventory.Domain
	for _, domain := range open {
		if domain.Known() {
			domains = append(domains, domain)
		}
	}
	slices.SortFunc(domains, compareDomains)
	return domains
}

// suspects returns policies that are likely to be enough, and whether each is known to be needed.
func (s conflictSearch) suspects() (list []policy, minimal bool) {
	enc := s.encode(s.options)
	if enc == nil {
		return nil, false
	}
	rules, minimal := search.Core(&enc.Problem, s.budget)
	list = s.policiesBehind(enc, rules)
	return list, minimal && len(list) == len(rules)
}

// provedInfeasible reports whether some policies were proved not to hold together.
func (s conflictSearch) provedInfeasible(list []policy) bool {
	// Setting a problem up costs about as much as this many steps.
	s.budget.Spend(2000 + 30*(len(s.pending)+len(s.apps)) + 300*len(list))
	if s.packing != nil {
		return s.packing.refutes(list)
	}
	enc := s.encode(s.options.withOnly(list...))
	return enc != nil && errors.Is(search.Feasible(&enc.Problem, s.budget), search.ErrInfeasible)
}

// quickXplain is Junker's QuickXplain. It returns a minimal subset of the candidates that conflicts together with
// background: one from which no policy can be left out.
func (s conflictSearch) quickXplain(background, candidates []policy, backgroundGrew bool) []policy {
	if s.budget.Exhausted() {
		return candidates
	}
	if backgroundGrew && s.provedInfeasible(background) {
		return nil
	}
	if len(candidates) <= 1 {
		return candidates
	}
	first := candidates[:len(candidates)/2]
	second := candidates[len(candidates)/2:]
	second = s.quickXplain(slices.Concat(background, first), second, true)
	return slices.Concat(s.quickXplain(slices.Concat(background, second), first, len(second) > 0), second)
}

// smallestConflict enumerates the subsets that are smaller than a known conflict, by increasing size, until one
// conflicts or the budget is exhausted.
func (s conflictSearch) smallestConflict(all, known []policy) []policy {
	var extend func(set, rest []policy, size int) []policy
	extend = func(set, rest []policy, size int) []policy {
		if len(set) == size {
			if s.provedInfeasible(set) {
				return set
			}
			return nil
		}
		for i := 0; i < len(rest) && !s.budget.Exhausted(); i++ {
			if found := extend(append(set, rest[i]), rest[i+1:], size); found != nil {
				return found
			}
		}
		return nil
	}
	for size := 1; size < len(known); size++ {
		if found := extend(nil, all, size); found != nil {
			return found
		}
	}
	return known
}
