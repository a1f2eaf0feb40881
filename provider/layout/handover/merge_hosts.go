package handover

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/lifecycle"
)

// importHosts adds Juju's hosts. One on a machine that the model already holds
// is that same host, and takes Juju's number.
func (m *merger) importHosts() {
	onMachine := make(map[string]*provider.Host, len(m.old.Hosts))
	for _, h := range m.oldHosts {
		onMachine[h.Machine] = h
	}
	left := map[string]bool{}
	for _, machine := range m.old.Vacated() {
		left[machine.Name] = true
	}
	for _, h := range m.running.Hosts {
		machine := provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID}
		switch old := onMachine[h.Machine]; {
		case h.Machine == "":
			continue
		case left[h.Machine]:
			m.vacated[h.ID] = true
			m.archiveReplaced(machine)
			machine.Host = ""
			m.Deployment.Machines = append(m.Deployment.Machines, machine)
			m.addDifference("", "Juju still has machine %s (%s), which was replaced: remove it there with juju remove-machine", h.ID, h.Machine)
			continue
		case old == nil:
			m.addChange(provider.AddHost, h.ID, h.Machine, "")
			m.addDifference("", "machine %s (%s) was not planned, and is now a host", h.ID, h.Machine)
		default:
			h = m.confirm(*old, h)
		}
		lifecycle.Confirm(&h.Instance)
		h.Named = true
		m.present[h.ID] = true
		m.Hosts = append(m.Hosts, h)
		m.Deployment.Machines = append(m.Deployment.Machines, machine)
	}
}

// linkVacated keeps each replaced machine that Juju still has tied to its host, while that host's units have yet to
// arrive on their new machine. It runs when all hosts and units are in.
func (m *merger) linkVacated() {
	awaited, hostOf := m.HostsAwaitingUnits(), map[string]string{}
	for _, machine := range m.old.Vacated() {
		if id := m.hostIDs[machine.Host]; awaited[id] {
			hostOf[machine.Name] = id
		}
	}
	for i := range m.Deployment.Machines {
		machine := &m.Deployment.Machines[i]
		machine.Host = cmp.Or(machine.Host, hostOf[machine.Name])
	}
}

func (m *merger) confirm(h, running provider.Host) provider.Host {
	m.hostIDs[h.ID] = running.ID
	if h.ID != running.ID {
		m.addChange(provider.ChangeHost, running.ID, h.Machine, "confirmed; was "+h.ID)
	} else if h.State != provider.Confirmed {
		m.addChange(provider.ChangeHost, running.ID, h.Machine, "confirmed")
	}
	if h.Base != "" && running.Base != "" && h.Base != running.Base {
		m.addDifference("", "machine %s (%s) runs %s, not %s", running.ID, h.Machine, running.Base, h.Base)
	}
	renumber(&h, running.ID)
	h.Base = cmp.Or(running.Base, h.Base)
	h.KnownAs = running.KnownAs
	return h
}

// renumber changes a host's ID. The old one becomes its key, so that the bundle that named it still finds it.
func renumber(h *provider.Host, id string) {
	if h.ID != id && h.Named {
		h.Key = cmp.Or(h.Key, h.ID)
		h.Named = false
	}
	h.ID = id
}

// importContainers adds Juju's containers. It runs after importUnits, which matches them to the planned ones.
func (m *merger) importContainers() {
	known := make(map[string]*provider.Container, len(m.old.Containers))
	for i := range m.old.Containers {
		c := &m.old.Containers[i]
		if c.State == provider.Confirmed && m.hostIDs[c.Host] == c.Host {
			known[c.ID] = c
		} else if id := m.containerIDs[c.ID]; id != "" {
			known[id] = c
		}
	}
	for _, c := range m.running.Containers {
		if !m.present[c.Host] {
			continue
		}
		if old := known[c.ID]; old == nil {
			m.addChange(provider.AddContainer, c.ID, "", "")
		} else {
			m.containerIDs[old.ID] = c.ID
			c.Profiles = old.Profiles
		}
		prefix, number := jujumodel.SplitNumber(c.ID)
		m.next[prefix] = max(m.next[prefix], number+1)
		lifecycle.Confirm(&c.Instance)
		m.present[c.ID] = true
		m.Containers = append(m.Containers, c)
	}
	for _, c := range m.old.Containers {
		if c.State == provider.Confirmed && !m.present[m.containerIDs[c.ID]] {
			m.addChange(provider.RemoveContainer, c.ID, "", "")
		}
	}
}

// keepPendingHosts adds the planned hosts that Juju does not have yet. pending lists such units.
func (m *merger) keepPendingHosts(pending []provider.Unit) {
	emptied := map[string]bool{}
	for _, u := range m.old.Units {
		emptied[u.Host] = true
	}
	// A host whose units were removed stays, as they may be restored.
	for _, u := range slices.Concat(pending, m.removedUnits) {
		delete(emptied, u.Host)
	}
	var kept []string
	for _, h := range m.old.Hosts {
		switch was := h.ID; {
		case m.hostIDs[was] != "":
		case h.State == provider.Confirmed:
			m.addChange(provider.RemoveHost, was, h.Machine, "")
			m.addDifference("", "machine %s (%s) is not in the status, and stays in use", was, h.Machine)
			m.archiveHost(h)
		// A host that berth provisions is kept even when empty: only a release may give its machine back.
		case emptied[was] && h.Guest == nil && (h.State == provider.Reserved || h.State == provider.HandedOver):
			m.addChange(provider.RemoveHost, was, h.Machine, "")
			m.addDifference("", "%s was planned as host %s, but Juju has its units elsewhere", h.Machine, was)
		default:
			renumber(&h, m.unusedID(was))
			if h.ID != was {
				m.addChange(provider.ChangeHost, h.ID, h.Machine, "not in Juju yet; was "+was)
			}
			if h.State == provider.HandedOver {
				m.Deployment.Machines = append(m.Deployment.Machines, provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID})
				m.addDifference("", "%s was handed over as host %s, and is not in the status", h.Machine, h.ID)
			}
			m.hostIDs[was] = h.ID
			m.Hosts = append(m.Hosts, h)
			kept = append(kept, h.ID)
		}
	}
	if len(kept) > 0 {
		m.addNotice("these hosts stay planned, and are not in Juju yet: %s", jujumodel.ListNames(kept))
	}
}

// keepPendingContainer returns the id of a pending unit's container, which is added unless Juju has it.
func (m *merger) keepPendingContainer(c provider.Container) string {
	if id := m.containerIDs[c.ID]; id != "" {
		return id
	}
	was := c.ID
	c.Host = m.hostIDs[c.Host]
	prefix := c.Host + "/" + string(c.Type) + "/"
	_, number := jujumodel.SplitNumber(was)
	number = max(number, m.next[prefix])
	for m.present[prefix+strconv.Itoa(number)] {
		number++
	}
	c.ID = prefix + strconv.Itoa(number)
	if c.State == provider.Confirmed {
		c.Instance = lifecycle.New(c.Base, c.Profiles)
		lifecycle.Reserve(&c.Instance)
	}
	m.containerIDs[was] = c.ID
	m.present[c.ID] = true
	m.Containers = append(m.Containers, c)
	return c.ID
}
