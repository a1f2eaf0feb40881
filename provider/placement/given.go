package placement

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// clashes lists the hosts that no machine could fill, in this fleet's zones.
func (j *job) clashes() []provider.Clash {
	var clashes []provider.Clash
	for _, sh := range j.shapes {
		clash := provider.Clash{Asks: sh.clash}
		if clash.Asks == nil && len(sh.open) > 0 && len(j.zonesInScope(sh.zones)) == 0 {
			clash.Asks = append(slices.Clip(sh.zoneLimits), provider.Ask{Constraint: zonesTerm(j.fleet.zoneNames(j.zonesInScope(nil))), By: provider.TheFleet})
		}
		if clash.Asks == nil {
			continue
		}
		for _, h := range sh.sites {
			if h.checked {
				clash.Hosts = append(clash.Hosts, h.ID)
			}
		}
		if clash.Hosts == nil {
			continue
		}
		if at := slices.IndexFunc(clashes[:min(len(clashes), maxExplained)], func(c provider.Clash) bool { return slices.Equal(c.Asks, clash.Asks) }); at >= 0 {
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
func (j *job) checkGivenMachines() []provider.Unfit {
	var unfit []provider.Unfit
	for i := range j.sites {
		h := &j.sites[i]
		if h.open || !h.checked || h.clash != nil {
			continue
		}
		var misses []provider.Miss
		var unknown []string
		// Naming a machine is the operator's word that it may be taken from what else uses it.
		for _, miss := range j.shortfalls(h, true) {
			if miss.Unknown {
				unknown = append(unknown, miss.Constraint)
			} else {
				misses = append(misses, miss)
			}
		}
		if len(unknown) > 0 {
			j.notice("host %s is on %s, of which it is unknown whether it meets %s", h.ID, h.Machine, strings.Join(unknown, " "))
		}
		if len(misses) > 0 {
			unfit = append(unfit, provider.Unfit{Host: h.ID, Machine: h.Machine, Misses: misses})
		} else if use := j.machineOf(h).InUse; h.taken && use != "" {
			j.notice("host %s takes %s as told, though it is in use: %s", h.ID, h.Machine, use)
		}
	}
	return unfit
}

// shortfalls lists every way in which a host's machine does not suit what is new on it.
func (s *survey) shortfalls(h *site, freed bool) []provider.Miss {
	m := s.machineOf(h)
	misses := s.misfits(h)
	for _, t := range h.tenants {
		if t.isNew && isStrict(t.app.Policy()) && s.zone(h) == s.fleet.Stray && s.fleet.Stray >= 0 && !t.app.counts(s.fleet.Stray) {
			misses = append(misses, provider.Miss{Constraint: zonesTerm(s.fleet.zoneNames(t.app.zones)), Has: m.Zone})
			break
		}
	}
	why := ""
	if h.taken && h.machine >= 0 {
		why = s.fleet.whyNotFree(h.machine, freed)
	} else if m.Cordoned {
		why = "cordoned"
	}
	if why != "" {
		misses = append(misses, provider.Miss{Constraint: provider.Free, Has: why})
	}
	return misses
}

// misfits lists the parts of a host's need that its machine does not meet.
func (s *survey) misfits(h *site) []provider.Miss {
	m := s.machineOf(h)
	misses := s.fleet.misses(h.clauses, m)
	if h.zones != nil && !containsFold(h.zones, inventory.ZoneKey(m.Zone)) {
		misses = append(misses, provider.Miss{Constraint: zonesTerm(h.zones), Has: m.Zone, Unknown: m.Zone == ""})
	}
	return misses
}
