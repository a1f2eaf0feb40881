package juju

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider"
)

// takeUnits adds the running units, and returns the planned ones that Juju does not have yet.
func (m *merger) takeUnits() (waiting []provider.Unit) {
	machineOf := make(map[string]string, len(m.Hosts))
	for i := range m.Hosts {
		machineOf[m.Hosts[i].ID] = m.Hosts[i].Machine
	}
	for _, u := range m.running.Units {
		if m.vacated[u.Name] = m.vacated[u.Host]; m.Kubernetes || m.present[u.Host] {
			u.Confirmed, u.Machine, m.present[u.Name] = true, machineOf[u.Host], true
			m.Units = append(m.Units, u)
		}
	}
	olds, paired := m.pairUnits()
	for i := range m.Units {
		u, old := &m.Units[i], olds[i]
		switch {
		case old == nil:
			m.change(provider.AddUnit, u.Name, u.Machine, "")
			m.differ(u.Application(), "has %s%s, which was not planned", u.Name, on(u.Machine, u))
		case m.hostIDs[old.Host] != u.Host || (old.Container == "") != (u.Container == ""):
			m.change(provider.ChangeUnit, u.Name, u.Machine, "confirmed elsewhere")
			m.differ(u.Application(), "has %s%s; it was planned%s", u.Name, on(u.Machine, u), on(m.oldHosts[old.Host].Machine, old))
		default:
			if old.Name != u.Name {
				m.change(provider.ChangeUnit, u.Name, u.Machine, "confirmed; was "+old.Name)
			} else if !old.Confirmed {
				m.change(provider.ChangeUnit, u.Name, u.Machine, "confirmed")
			}
			if u.OwnsHost = old.OwnsHost; old.Container != "" {
				m.containerIDs[old.Container] = u.Container
			}
		}
	}
	for i, u := range m.old.Units {
		host := m.oldHosts[u.Host]
		hostGone := host != nil && host.State == provider.Confirmed && m.hostIDs[u.Host] == ""
		switch {
		case paired[i]:
		case u.Confirmed || hostGone || m.removed[u.Application()]:
			m.change(provider.RemoveUnit, u.Name, u.Machine, "")
			m.differ(u.Application(), "no longer has %s", u.Name)
		default:
			waiting = append(waiting, u)
		}
	}
	return waiting
}

func on(machine string, u *provider.Unit) string {
	switch {
	case machine == "":
		return ""
	case u.Container != "":
		return " in a container on " + machine
	}
	return " on " + machine
}

// pairUnits gives the old unit, or nil, that each running one is, and says which
// old ones those are. Juju numbers units itself, so a planned one is known by its place.
func (m *merger) pairUnits() (olds []*provider.Unit, paired []bool) {
	olds, paired = make([]*provider.Unit, len(m.Units)), make([]bool, len(m.old.Units))
	type trait struct {
		name, host  string
		inContainer bool
	}
	match := func(confirmed bool, traitOf func(u *provider.Unit, host string) trait) {
		open := map[trait][]int{}
		for i := range m.old.Units {
			if u := &m.old.Units[i]; !paired[i] && u.Confirmed == confirmed {
				t := traitOf(u, m.hostIDs[u.Host])
				open[t] = append(open[t], i)
			}
		}
		for i := 0; i < len(m.Units) && len(open) > 0; i++ {
			if t := traitOf(&m.Units[i], m.Units[i].Host); olds[i] == nil && len(open[t]) > 0 {
				olds[i], paired[open[t][0]], open[t] = &m.old.Units[open[t][0]], true, open[t][1:]
			}
		}
	}
	match(true, func(u *provider.Unit, _ string) trait { return trait{name: u.Name} })
	match(false, func(u *provider.Unit, host string) trait { return trait{u.Application(), host, u.Container != ""} })
	match(false, func(u *provider.Unit, host string) trait { return trait{name: u.Application(), host: host} })
	// A unit that Juju put elsewhere still counts towards num_units.
	match(false, func(u *provider.Unit, _ string) trait { return trait{name: u.Application()} })
	return olds, paired
}

// keepUnits adds the waiting units, with their containers.
func (m *merger) keepUnits(waiting []provider.Unit) {
	containers := make(map[string]*provider.Container, len(m.old.Containers))
	for i := range m.old.Containers {
		containers[m.old.Containers[i].ID] = &m.old.Containers[i]
	}
	var kept []string
	for _, u := range waiting {
		was := u.Name
		if u.Name, u.Host = m.nameFor(was), m.hostIDs[u.Host]; u.Name != was {
			m.change(provider.ChangeUnit, u.Name, u.Machine, "not in Juju yet; was "+was)
		}
		if u.Container != "" {
			u.Container = m.keepContainer(*containers[u.Container])
		}
		m.Units, kept = append(m.Units, u), append(kept, u.Name)
	}
	if len(kept) > 0 {
		m.notice("these units stay planned, and are not in Juju yet: %s", list(kept))
	}
	slices.SortStableFunc(m.Differences, func(a, b provider.Difference) int { return cmp.Compare(a.Application, b.Application) })
}
