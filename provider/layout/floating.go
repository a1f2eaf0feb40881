package layout

import (
	"slices"
	"strconv"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// floatingMark starts the ID of a floating host. No real host's ID can have it.
const floatingMark = "~"

// addFloatingHost adds a placeholder for some host of the carrier, and returns its ID.
func (e *expansion) addFloatingHost(carrier string) string {
	if e.Floating == nil {
		e.Floating = map[string]string{}
	}
	host := e.addHost(floatingMark + strconv.Itoa(len(e.Floating)))
	host.Base = ""
	e.Floating[host.ID] = carrier
	return host.ID
}

// Settle moves what is on floating hosts to real ones, and removes the floating hosts. hosts maps the ID of each
// floating host to that of a real one; any that it omits stays as it is. The containers take the next numbers on
// their new hosts, in the order in which their units were added, and the units take those hosts' machines and zones.
func (d *Draft) Settle(hosts map[string]string) {
	if len(hosts) == 0 {
		return
	}
	m := d.Model
	Sort(m)
	next := map[string]int{} // by container ID without its number
	for i := range m.Containers {
		prefix, number := splitNumber(m.Containers[i].ID)
		next[prefix] = max(next[prefix], number+1)
	}
	renamed := make(map[string]string, len(hosts))
	for i := range m.Containers {
		c := &m.Containers[i]
		if host, moves := hosts[c.Host]; moves {
			prefix := host + "/" + string(c.Type) + "/"
			renamed[c.ID] = prefix + strconv.Itoa(next[prefix])
			next[prefix]++
			c.ID, c.Host = renamed[c.ID], host
		}
	}
	m.Hosts = slices.DeleteFunc(m.Hosts, func(h provider.Host) bool { return hosts[h.ID] != "" })
	byID := make(map[string]*provider.Host, len(m.Hosts))
	for i := range m.Hosts {
		byID[m.Hosts[i].ID] = &m.Hosts[i]
	}
	for i := range m.Units {
		u := &m.Units[i]
		if host := byID[hosts[u.Host]]; host != nil {
			u.Host, u.Container, u.Machine, u.Zone = host.ID, renamed[u.Container], host.Machine, host.Zone
		}
	}
	// Copies of the draft share the map.
	left := map[string]string{}
	for id, carrier := range d.Floating {
		if hosts[id] == "" {
			left[id] = carrier
		}
	}
	d.Floating = left
	Sort(m)
}

// LeaveUnsettled removes the floating hosts from a draft that is only to be shown, so that they are not counted as
// machines to find. Their containers and units stay, with no host, and a notice says where they will go.
func (d *Draft) LeaveUnsettled() {
	if len(d.Floating) == 0 {
		return
	}
	m := d.Model
	m.Hosts = slices.DeleteFunc(m.Hosts, func(h provider.Host) bool { return d.Floating[h.ID] != "" })
	for i := range m.Units {
		if u := &m.Units[i]; d.Floating[u.Host] != "" {
			u.Host = ""
		}
	}
	carriers := map[string]bool{}
	for i := range m.Containers {
		if c := &m.Containers[i]; d.Floating[c.Host] != "" {
			carriers[d.Floating[c.Host]] = true
			c.Host = ""
		}
	}
	d.Notices = append(d.Notices, "a container whose id starts with "+floatingMark+" has no host yet: a plan puts it on one of those of "+spelling.And(SortedKeys(carriers)))
	d.Floating = nil
}
