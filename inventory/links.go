package inventory

import (
	"slices"
	"strings"
)

// Link gives machines what follows from the others: VMs from their hosts, and LXD's instances, members and hosts from each other.
func Link(machines []Machine) {
	// A member may be a VM, and passes its domains on to its instances.
	LinkVMHosts(machines, nil)
	LinkMembers(machines)
}

// LinkKey is a name by which machines refer to each other. Link gives a machine the same result among all the
// machines as among just those that a chain of shared keys leads to.
type LinkKey string

const namePrefix = "name:"

// NameLink is the key by which others refer to the machine of a name.
func NameLink(name string) LinkKey { return LinkKey(namePrefix + NameKey(name)) }

// Name is the name that NameLink was given, in lower case, if the key is one of those.
func (k LinkKey) Name() (string, bool) { return strings.CutPrefix(string(k), namePrefix) }

// LinkKeys lists, once each, the keys by which the machine is known and those by which it refers to others.
func (m *Machine) LinkKeys() []LinkKey {
	keys := []LinkKey{NameLink(m.Name)}
	add := func(kind, source, name string) {
		if key := LinkKey(kind + ":" + source + ":" + name); name != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	addName := func(name string) {
		if name != "" && !slices.Contains(keys, NameLink(name)) {
			keys = append(keys, NameLink(name))
		}
	}
	add("id", m.Source, m.InstanceID)
	if m.HasVMHost() {
		addName(m.Domains[KindMachine])
		add("id", m.Source, m.VMHostID)
	}
	addName(m.Member)
	add("member", m.Source, m.Member)
	if m.LXD != nil {
		add("daemon", "", m.LXD.ID)
	}
	if m.LXD != nil && m.Capacity != nil {
		add("member", m.Source, m.LXD.Member)
	}
	// An instance takes room on both members while it moves.
	if m.Migration != nil {
		addName(m.Migration.To)
	}
	return keys
}
