package juju

import (
	"cmp"
	"strconv"

	"github.com/berth-project/berth/provider"
)

// takeHosts adds the running hosts. One whose machine the model holds is that host, under Juju's number.
func (m *merger) takeHosts() {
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
			m.vacated[h.ID], machine.Host = true, ""
			m.Deployment.Machines = append(m.Deployment.Machines, machine)
			m.differ("", "Juju still has machine %s (%s), which was replaced: remove it there with juju remove-machine", h.ID, h.Machine)
			continue
		case old == nil:
			m.change(provider.AddHost, h.ID, h.Machine, "")
			m.differ("", "machine %s (%s) was not planned, and is now a host", h.ID, h.Machine)
		default:
			h = m.confirm(*old, h)
		}
		h.State, h.Named = provider.Confirmed, true
		m.present[h.ID], m.Hosts = true, append(m.Hosts, h)
		m.Deployment.Machines = append(m.Deployment.Machines, machine)
	}
}

func (m *merger) confirm(h, running provider.Host) provider.Host {
	m.hostIDs[h.ID] = running.ID
	if h.ID != running.ID {
		m.change(provider.ChangeHost, running.ID, h.Machine, "confirmed; was "+h.ID)
	} else if h.State != provider.Confirmed {
		m.change(provider.ChangeHost, running.ID, h.Machine, "confirmed")
	}
	if h.Base != "" && running.Base != "" && h.Base != running.Base {
		m.differ("", "machine %s (%s) runs %s, not %s", running.ID, h.Machine, running.Base, h.Base)
	}
	renumber(&h, running.ID)
	h.Base, h.KnownAs = cmp.Or(running.Base, h.Base), running.KnownAs
	return h
}

// renumber leaves a host a key by which the bundle that named it can find it again.
func renumber(h *provider.Host, id string) {
	if h.ID != id && h.Named {
		h.Key, h.Named = cmp.Or(h.Key, h.ID), false
	}
	h.ID = id
}

// takeContainers adds the containers of the running hosts, once takeUnits has shown which were planned.
func (m *merger) takeContainers() {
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
			m.change(provider.AddContainer, c.ID, "", "")
		} else {
			m.containerIDs[old.ID], c.Profiles = c.ID, old.Profiles
		}
		prefix, number := splitNumber(c.ID)
		c.State, m.next[prefix] = provider.Confirmed, max(m.next[prefix], number+1)
		m.present[c.ID], m.Containers = true, append(m.Containers, c)
	}
	for _, c := range m.old.Containers {
		if c.State == provider.Confirmed && !m.present[m.containerIDs[c.ID]] {
			m.change(provider.RemoveContainer, c.ID, "", "")
		}
	}
}

// keepHosts adds the hosts that Juju does not have yet. waiting are the units of which the same is true.
func (m *merger) keepHosts(waiting []provider.Unit) {
	emptied := map[string]bool{}
	for _, u := range m.old.Units {
		emptied[u.Host] = true
	}
	for _, u := range waiting {
		delete(emptied, u.Host)
	}
	var kept []string
	for _, h := range m.old.Hosts {
		switch was := h.ID; {
		case m.hostIDs[was] != "":
		case h.State == provider.Confirmed:
			m.change(provider.RemoveHost, was, h.Machine, "")
			m.differ("", "machine %s (%s) is gone from Juju; once it is clean: berth machines set %s --free", was, h.Machine, h.Machine)
		// What berth provisions, only a release may give back, so such a host stays.
		case emptied[was] && h.Guest == nil && (h.State == provider.Reserved || h.State == provider.HandedOver):
			m.change(provider.RemoveHost, was, h.Machine, "")
			m.differ("", "%s was planned as host %s, but Juju has its units elsewhere", h.Machine, was)
		default:
			if renumber(&h, m.nameFor(was)); h.ID != was {
				m.change(provider.ChangeHost, h.ID, h.Machine, "not in Juju yet; was "+was)
			}
			if h.State == provider.HandedOver {
				m.Deployment.Machines = append(m.Deployment.Machines, provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID})
				m.differ("", "%s was handed over as host %s, and is not in Juju", h.Machine, h.ID)
			}
			m.hostIDs[was], m.Hosts, kept = h.ID, append(m.Hosts, h), append(kept, h.ID)
		}
	}
	if len(kept) > 0 {
		m.notice("these hosts stay planned, and are not in Juju yet: %s", list(kept))
	}
}

// keepContainer returns the id of a waiting unit's container, which is added unless Juju has it.
func (m *merger) keepContainer(c provider.Container) string {
	if id := m.containerIDs[c.ID]; id != "" {
		return id
	}
	was := c.ID
	c.Host = m.hostIDs[c.Host]
	prefix := c.Host + "/" + string(c.Type) + "/"
	_, number := splitNumber(was)
	number = max(number, m.next[prefix])
	for m.present[prefix+strconv.Itoa(number)] {
		number++
	}
	c.ID = prefix + strconv.Itoa(number)
	if c.State == provider.Confirmed {
		c.Instance = provider.Instance{State: provider.Reserved, Base: c.Base, Profiles: c.Profiles}
	}
	m.containerIDs[was], m.present[c.ID], m.Containers = c.ID, true, append(m.Containers, c)
	return c.ID
}
