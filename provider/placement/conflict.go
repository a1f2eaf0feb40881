package placement

import (
	"errors"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// minExplainSteps is the smallest budget that the explanation of a refusal gets.
	minExplainSteps = 10_000_000
	// subsetSteps is the budget for finding a conflict that is smaller than the first minimal one.
	subsetSteps = 50_000_000
)

// policy is one annotation that can refuse a plan: an application's multiple, or else its spread.
type policy struct {
	app      *appInfo
	multiple bool
}

func (pl *placer) hardPolicies() []policy {
	var list []policy
	for _, a := range pl.apps {
		if a.newUnits > 0 && isHardSpread(a.Policy()) {
			list = append(list, policy{a, false})
		}
		if a.newUnits > 0 && a.Multiple > 1 {
			list = append(list, policy{a, true})
		}
	}
	return list
}

func (pl *placer) describePolicy(p policy) provider.Policy {
	described := provider.Policy{Application: p.app.Name, Units: len(p.app.unitHosts), Zones: pl.fleet.zoneNames(p.app.zones)}
	if p.multiple {
		described.Multiple = p.app.Multiple
	} else {
		described.Spread = p.app.Policy()
	}
	for _, h := range p.app.unitHosts {
		described.Hosts = append(described.Hosts, h.ID)
	}
	return described
}

// conflict finds a smallest set of policies that cannot hold together (an unsatisfiable core). If the policies
// were not proved to conflict on unlimited machines, it names them all.
func (pl *placer) conflict(provedOnUnlimitedMachines bool) *provider.Conflict {
	core := pl.hardPolicies()
	if provedOnUnlimitedMachines {
		minimal := pl.quickXplain(nil, core, false)
		pl.budget.WithLimit(subsetSteps, func() { core = pl.smallestConflict(core, minimal) })
	}
	conflict := &provider.Conflict{NeedsMachines: !provedOnUnlimitedMachines}
	pinned := map[*hostInfo]bool{}
	for _, p := range core {
		conflict.Policies = append(conflict.Policies, pl.describePolicy(p))
		for _, h := range p.app.unitHosts {
			zones := []string{inventory.ZoneName(h.Zone)}
			if h.pending {
				zones = pl.fleet.zoneNames(slices.DeleteFunc(pl.zonesInScope(h.zones), func(zone int) bool { return !p.app.spreadsOver(zone) }))
			}
			if len(zones) < len(p.app.zones) && !pinned[h] {
				pinned[h] = true
				conflict.Pinned = append(conflict.Pinned, provider.Pin{Host: h.ID, Zones: zones})
			}
		}
	}
	return conflict
}

// provedInfeasible reports whether some policies were proved not to hold together, even on unlimited machines.
func (pl *placer) provedInfeasible(list []policy) bool {
	// Setting a problem up costs about as much as this many steps.
	pl.budget.Spend(2000 + 50*(len(pl.pending)+len(pl.apps)) + 1500*len(list))
	only := map[*appInfo]policySet{}
	for _, p := range list {
		set := only[p.app]
		if p.multiple {
			set.multiple = true
		} else {
			set.spread = true
		}
		only[p.app] = set
	}
	return errors.Is(search.Feasible(&pl.encode(encodeOptions{only: only, unlimited: true}).Problem, pl.budget), search.ErrInfeasible)
}

// quickXplain is Junker's QuickXplain. It returns a minimal subset of the candidates that conflicts together with
// background: one from which no policy can be left out.
func (pl *placer) quickXplain(background, candidates []policy, backgroundGrew bool) []policy {
	if pl.budget.Exhausted() {
		return candidates
	}
	if backgroundGrew && pl.provedInfeasible(background) {
		return nil
	}
	if len(candidates) <= 1 {
		return candidates
	}
	first := candidates[:len(candidates)/2]
	second := candidates[len(candidates)/2:]
	second = pl.quickXplain(slices.Concat(background, first), second, true)
	return slices.Concat(pl.quickXplain(slices.Concat(background, second), first, len(second) > 0), second)
}

// smallestConflict enumerates the subsets that are smaller than a known conflict, by increasing size, until one
// conflicts or the budget is exhausted.
func (pl *placer) smallestConflict(all, known []policy) []policy {
	var extend func(set, rest []policy, size int) []policy
	extend = func(set, rest []policy, size int) []policy {
		if len(set) == size {
			if pl.provedInfeasible(set) {
				return set
			}
			return nil
		}
		for i := 0; i < len(rest) && !pl.budget.Exhausted(); i++ {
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
