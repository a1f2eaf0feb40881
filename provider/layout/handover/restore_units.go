package handover

import (
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// restoreUnits restores those that Juju has again, and those that were only planned once all that they need is back.
func (m *merger) restoreUnits() {
	if len(m.archive.Units) == 0 {
		return
	}
	hostOn, hostOf := m.lastingPlaces()
	runs, containers := m.runningUnits(), containersByID(m.archive.Containers)
	ours, missing := jujumodel.ByName(m.old.Applications), m.missingApplications()
	bringsContainer := func(u *provider.Unit) bool {
		c := containers[u.Container]
		return !u.Confirmed && c != nil && c.State != provider.Confirmed
	}
	back := extract(&m.archive.Units, func(u provider.Unit) bool {
		app, host := u.Application(), hostOn[u.Machine]
		switch {
		case ours[app] == nil, missing[app], m.ofArchivedApplication(&u):
			return false
		case u.Host != "" && host == "":
			return false
		case u.Container != "" && hostOf[u.Container] != host && !bringsContainer(&u):
			return false
		}
		return !u.Confirmed || runs[placeOf(&u)] && host == u.Host
	})
	named := map[string]bool{}
	for _, u := range m.old.Units {
		named[u.Name] = true
	}
	brought := map[string]string{} // from a container's id in the archive to its id in old
	for _, u := range back {
		// The operator has planned the unit again.
		if named[u.Name] {
			continue
		}
		named[u.Name] = true
		u.Host = hostOn[u.Machine]
		if bringsContainer(&u) {
			if brought[u.Container] == "" {
				brought[u.Container] = m.restorePlannedContainer(*containers[u.Container], u.Host)
			}
			u.Container = brought[u.Container]
		}
		m.old.Units = append(m.old.Units, u)
		m.addChange(provider.AddUnit, u.Name, u.Machine, Restored)
	}
	needed := map[string]bool{}
	for _, u := range m.archive.Units {
		needed[u.Container] = true
	}
	m.archive.Containers = slices.DeleteFunc(m.archive.Containers, func(c provider.Container) bool { return c.State != provider.Confirmed && !needed[c.ID] })
}

// lastingPlaces gives the hosts by their machines, and the hosts of the containers, that the merge will keep.
// It leaves out one that only has the machine, or the id, of one that is still archived.
func (m *merger) lastingPlaces() (hostOn, hostOf map[string]string) {
	listed := layout.SetOf(containerIDs(m.running.Containers))
	for i := range m.running.Hosts {
		listed[m.running.Hosts[i].ID] = true
	}
	hostOn, hostOf = map[string]string{}, map[string]string{}
	for i := range m.old.Hosts {
		if h := &m.old.Hosts[i]; h.State != provider.Confirmed || listed[h.ID] {
			hostOn[h.Machine] = h.ID
		}
	}
	for _, c := range m.old.Containers {
		if c.State != provider.Confirmed || listed[c.ID] {
			hostOf[c.ID] = c.Host
		}
	}
	for i := range m.archive.Hosts {
		delete(hostOn, m.archive.Hosts[i].Machine)
	}
	for _, c := range m.archive.Containers {
		if c.State == provider.Confirmed {
			delete(hostOf, c.ID)
		}
	}
	return hostOn, hostOf
}

// restorePlannedContainer adds a container to a host of old, and returns its id.
func (m *merger) restorePlannedContainer(c provider.Container, host string) string {
	if c.Host != host || slices.Contains(containerIDs(m.old.Containers), c.ID) {
		c.Host = host
		c.ID = m.unusedContainerID(&c)
	}
	m.old.Containers = append(m.old.Containers, c)
	return c.ID
}
