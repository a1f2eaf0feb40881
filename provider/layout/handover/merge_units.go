package handover

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// importUnits adds the running units, and returns the planned ones that Juju does not have yet.
func (m *merger) importUnits() (pending []provider.Unit) {
	machineOf := make(map[string]string, len(m.Hosts))
	for i := range m.Hosts {
		machineOf[m.Hosts[i].ID] = m.Hosts[i].Machine
	}
	for _, u := range m.running.Units {
		m.vacated[u.Name] = m.vacated[u.Host]
		if m.Kubernetes || m.present[u.Host] {
			u.Confirmed = true
			u.Machine = machineOf[u.Host]
			m.present[u.Name] = true
			m.Units = append(m.Units, u)
		}
	}
	matches, matched := m.matchUnits()
	for i := range m.Units {
		u, old := &m.Units[i], matches[i]
		switch {
		case old == nil:
			m.addChange(provider.AddUnit, u.Name, u.Machine, "")
			m.addDifference(u.Application(), "has %s%s, which was not planned", u.Name, describeLocation(u.Machine, u))
		case m.hostIDs[old.Host] != u.Host || (old.Container == "") != (u.Container == ""):
			m.addChange(provider.ChangeUnit, u.Name, u.Machine, "confirmed elsewhere")
			m.addDifference(u.Application(), "has %s%s; it was planned%s", u.Name, describeLocation(u.Machine, u), describeLocation(m.oldHosts[old.Host].Machine, old))
		default:
			if old.Name != u.Name {
				m.addChange(provider.ChangeUnit, u.Name, u.Machine, "confirmed; was "+old.Name)
			} else if !old.Confirmed {
				m.addChange(provider.ChangeUnit, u.Name, u.Machine, "confirmed")
			}
			u.OwnsHost = old.OwnsHost
			if old.Container != "" {
				m.containerIDs[old.Container] = u.Container
			}
		}
	}
	containers, listed := containersByID(m.old.Containers), containersByID(m.running.Containers)
	for i, u := range m.old.Units {
		c := containers[u.Container]
		containerGone := c != nil && c.State == provider.Confirmed && m.hostIDs[c.Host] == c.Host && listed[c.ID] == nil
		host := m.oldHosts[u.Host]
		hostGone := host != nil && host.State == provider.Confirmed && m.hostIDs[u.Host] == ""
		switch {
		case matched[i]:
		case u.Confirmed || hostGone || containerGone || m.removed[u.Application()]:
			m.removedUnits = append(m.removedUnits, u)
			m.addChange(provider.RemoveUnit, u.Name, u.Machine, "")
			m.addDifference(u.Application(), "no longer has %s", u.Name)
		default:
			pending = append(pending, u)
		}
	}
	return pending
}

func describeLocation(machine string, u *provider.Unit) string {
	switch {
	case machine == "":
		return ""
	case u.Container != "":
		return " in a container on " + machine
	}
	return " on " + machine
}

// matchUnits finds the old unit, or nil, for each imported one, and reports which old units were matched.
// Juju numbers units itself, so an unconfirmed unit is matched by location, in passes from strict to loose.
func (m *merger) matchUnits() (matches []*provider.Unit, matched []bool) {
	matches, matched = make([]*provider.Unit, len(m.Units)), make([]bool, len(m.old.Units))
	type matchKey struct {
		name, host  string
		inContainer bool
	}
	match := func(confirmed bool, keyOf func(u *provider.Unit, host string) matchKey) {
		candidates := map[matchKey][]int{}
		for i := range m.old.Units {
			if u := &m.old.Units[i]; !matched[i] && u.Confirmed == confirmed {
				key := keyOf(u, m.hostIDs[u.Host])
				candidates[key] = append(candidates[key], i)
			}
		}
		for i := 0; i < len(m.Units) && len(candidates) > 0; i++ {
			key := keyOf(&m.Units[i], m.Units[i].Host)
			if matches[i] == nil && len(candidates[key]) > 0 {
				first := candidates[key][0]
				candidates[key] = candidates[key][1:]
				matches[i] = &m.old.Units[first]
				matched[first] = true
			}
		}
	}
	match(true, func(u *provider.Unit, _ string) matchKey { return matchKey{name: u.Name} })
	match(false, func(u *provider.Unit, host string) matchKey {
		return matchKey{u.Application(), host, u.Container != ""}
	})
	match(false, func(u *provider.Unit, host string) matchKey { return matchKey{name: u.Application(), host: host} })
	// A unit that Juju put elsewhere still counts towards num_units.
	match(false, func(u *provider.Unit, _ string) matchKey { return matchKey{name: u.Application()} })
	return matches, matched
}

// keepPendingUnits adds the pending units, with their containers.
func (m *merger) keepPendingUnits(pending []provider.Unit) {
	containers := containersByID(m.old.Containers)
	var kept []string
	for _, u := range pending {
		was := u.Name
		u.Name, u.Host = m.unusedID(was), m.hostIDs[u.Host]
		if u.Name != was {
			m.addChange(provider.ChangeUnit, u.Name, u.Machine, "not in Juju yet; was "+was)
		}
		if u.Container != "" {
			u.Container = m.keepPendingContainer(*containers[u.Container])
		}
		m.Units = append(m.Units, u)
		kept = append(kept, u.Name)
	}
	if len(kept) > 0 {
		m.addNotice("these units stay planned, and are not in Juju yet: %s", jujumodel.ListNames(kept))
	}
	slices.SortStableFunc(m.Differences, func(a, b provider.Difference) int { return cmp.Compare(a.Application, b.Application) })
}
