package placement

import (
	"errors"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// conflictSteps is the least that explaining a refusal may take.
	conflictSteps = 10_000_000
	// subsetSteps bounds the hunt for a conflict that is smaller than a minimal one.
	subsetSteps = 50_000_000
)

// policy is one annotation that can refuse a plan: an application's multiple, or else its spread.
type policy struct {
	app      *app
	multiple bool
}

func (j *job) hardPolicies() []policy {
	var list []policy
	for _, a := range j.apps {
		if a.gains > 0 && isStrict(a.Policy()) {
			list = append(list, policy{a, false})
		}
		if a.gains > 0 && a.Multiple > 1 {
			list = append(list, policy{a, true})
		}
	}
	return list
}

func (j *job) describePolicy(p policy) provider.Policy {
	described := provider.Policy{Application: p.app.Name, Units: len(p.app.sites), Zones: j.fleet.zoneNames(p.app.zones)}
	if p.multiple {
		described.Multiple = p.app.Multiple
	} else {
		described.Spread = p.app.Policy()
	}
	for _, h := range p.app.sites {
		described.Hosts = append(described.Hosts, h.ID)
	}
	return described
}

// conflict finds a smallest set of policies that cannot hold together. Unless
// that is known to be so whatever the machines, it names them all.
func (j *job) conflict(whateverTheMachines bool) *provider.Conflict {
	core := j.hardPolicies()
	if whateverTheMachines {
		minimal := j.minimalConflict(nil, core, false)
		j.meter.Within(subsetSteps, func() { core = j.smallerConflict(core, minimal) })
	}
	conflict := &provider.Conflict{NeedsMachines: !whateverTheMachines}
	pinned := map[*site]bool{}
	for _, p := range core {
		conflict.Policies = append(conflict.Policies, j.describePolicy(p))
		for _, h := range p.app.sites {
			zones := []string{inventory.ZoneName(h.Zone)}
			if h.open {
				zones = j.fleet.zoneNames(slices.DeleteFunc(j.zonesInScope(h.zones), func(zone int) bool { return !p.app.counts(zone) }))
			}
			if len(zones) < len(p.app.zones) && !pinned[h] {
				pinned[h], conflict.Pinned = true, append(conflict.Pinned, provider.Pin{Host: h.ID, Zones: zones})
			}
		}
	}
	return conflict
}

// impossible reports whether some policies were shown not to hold together, with endless machines.
func (j *job) impossible(list []policy) bool {
	// Setting a problem up costs about as much as this many steps.
	j.meter.Add(2000 + 50*(len(j.open)+len(j.apps)) + 1500*len(list))
	only := map[*app]policies{}
	for _, p := range list {
		only[p.app] = policies{only[p.app].spread || !p.multiple, only[p.app].multiple || p.multiple}
	}
	return errors.Is(search.Possible(&j.frame(framing{only: only, unlimited: true}).Problem, j.meter), search.ErrImpossible)
}

// minimalConflict returns some of the candidates that conflict together with
// those given, and of which none can be left out. It halves them, as in QuickXplain.
func (j *job) minimalConflict(given, candidates []policy, givenGrew bool) []policy {
	if j.meter.Spent() {
		return candidates
	}
	if givenGrew && j.impossible(given) {
		return nil
	}
	if len(candidates) <= 1 {
		return candidates
	}
	first, second := candidates[:len(candidates)/2], candidates[len(candidates)/2:]
	second = j.minimalConflict(slices.Concat(given, first), second, true)
	return slices.Concat(j.minimalConflict(slices.Concat(given, second), first, len(second) > 0), second)
}

// smallerConflict tries the sets that are smaller than a known conflict, as far as the steps allow.
func (j *job) smallerConflict(all, known []policy) []policy {
	var extend func(set, rest []policy, size int) []policy
	extend = func(set, rest []policy, size int) []policy {
		if len(set) == size {
			if j.impossible(set) {
				return set
			}
			return nil
		}
		for i := 0; i < len(rest) && !j.meter.Spent(); i++ {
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
