package placement

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/health"
)

// clashes lists the hosts that no machine could fill, in this fleet's zones and pools.
func (pl *placer) clashes() []provider.Clash {
	var clashes []provider.Clash
	for _, group := range pl.groups {
		clash := provider.Clash{Asks: group.clash}
		if clash.Asks == nil && len(group.pending) > 0 && len(pl.zonesInScope(group.zones)) == 0 {
			fleetZones := zonesTerm(pl.fleet.zoneNames(pl.zonesInScope(nil)))
			clash.Asks = append(slices.Clip(group.zoneLimits), provider.Ask{Constraint: fleetZones, By: provider.TheFleet})
		}
		if clash.Asks == nil {
			clash.Asks = pl.missingPool(group)
		}
		if clash.Asks == nil {
			continue
		}
		for _, h := range group.members {
			if h.changed {
				clash.Hosts = append(clash.Hosts, h.ID)
			}
		}
		if clash.Hosts == nil {
			continue
		}
		sameAsks := func(c provider.Clash) bool { return slices.Equal(c.Asks, clash.Asks) }
		if at := slices.IndexFunc(clashes[:min(len(clashes), maxExplained)], sameAsks); at >= 0 {
			clashes[at].Hosts = append(clashes[at].Hosts, clash.Hosts...)
		} else {
			clashes = append(clashes, clash)
		}
	}
	return clashes
}

func zonesTerm(zones []string) string {
	return constraints.Term{Key: constraints.Zones, Words: zones}.String()
}

// checkGivenMachines checks the mapped machines, and those of existing hosts
// that gain something. The operator chose them, so an unknown value is only a notice.
func (pl *placer) checkGivenMachines() []provider.Unfit {
	var unfit []provider.Unfit
	for i := range pl.hosts {
		h := &pl.hosts[i]
		if h.pending || !h.changed || h.clash != nil {
			continue
		}
		var misses []provider.Miss
		var unknown []string
		// A machine that the operator names may be taken even if something else uses it.
		for _, miss := range pl.allMisses(h, true) {
			if miss.Unknown {
				unknown = append(unknown, miss.Constraint)
			} else {
				misses = append(misses, miss)
			}
		}
		misses = append(misses, pl.fleet.misses(pl.containerRules(h), pl.machineOf(h))...)
		if len(unknown) > 0 {
			pl.notice("host %s is on %s, of which it is unknown whether it meets %s", h.ID, h.Machine, strings.Join(unknown, " "))
		}
		if len(misses) > 0 {
			unfit = append(unfit, provider.Unfit{Host: h.ID, Machine: h.Machine, Misses: misses})
		} else if h.newMachine && h.machine >= 0 && pl.machineOf(h).InUse != "" {
			pl.notice("host %s takes %s as told, though it is in use: %s", h.ID, h.Machine, pl.fleet.listed(h.machine).InUse)
		}
	}
	return unfit
}

// allMisses lists why a host cannot have its machine: unmet requirements, the default zone under a hard spread, or
// a machine that is not free.
func (mv *modelView) allMisses(h *hostInfo, freed bool) []provider.Miss {
	m := mv.machineOf(h)
	misses := mv.requirementMisses(h)
	for _, u := range h.units {
		if u.isNew && u.app.Policy().IsHard() && mv.zone(h) == mv.fleet.defaultZone &&
			mv.fleet.defaultZone >= 0 && !u.app.spreadsOver(mv.fleet.defaultZone) {
			misses = append(misses, provider.Miss{Constraint: zonesTerm(mv.fleet.zoneNames(u.app.zones)), Has: m.Zone})
			break
		}
	}
	why := ""
	if h.newMachine && h.machine >= 0 {
		why = mv.fleet.whyNotFree(h.machine, freed, mv.model.Settings.Ephemeral)
	} else if m.Cordoned {
		why = "cordoned"
	}
	if why != "" {
		misses = append(misses, provider.Miss{Constraint: provider.Free, Has: why})
	}
	if !h.newMachine {
		if finding := health.OfHost(mv.model, h.Host, m); finding.Lost() {
			misses = append(misses, finding.Miss())
		}
	}
	return misses
}

// requirementMisses lists the host's requirements that its machine does not meet.
func (mv *modelView) requirementMisses(h *hostInfo) []provider.Miss {
	m := mv.machineOf(h)
	predicates := h.standingPredicates(m)
	if h.Guest != nil {
		predicates = slices.DeleteFunc(slices.Clone(predicates), func(pred predicate) bool { return mv.fleet.memberMeets(&pred, m) })
	}
	misses := mv.fleet.misses(predicates, m)
	if h.zones != nil && !containsFold(h.zones, inventory.ZoneKey(m.Zone)) {
		misses = append(misses, provider.Miss{Constraint: zonesTerm(h.zones), Has: m.Zone, Unknown: m.Zone == ""})
	}
	return misses
}
