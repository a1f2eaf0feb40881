package inventory

import (
	"cmp"
	"iter"
	"slices"
)

// Nesting says which machines go down with which. It speaks of computers: an LXD member, and the machine that an agent
// shows to run its daemon, are two records of one computer. A computer's key is the NameKey of one of its records.
type Nesting struct {
	computerOf map[string]string   // for the records that share one
	runsOn     map[string][]string // by computer, the keys of the records that carry it
}

// NewNesting reads machines that LinkVMHosts and LinkMembers have linked.
func NewNesting(linked iter.Seq[*Machine]) *Nesting {
	n := &Nesting{computerOf: map[string]string{}, runsOn: map[string][]string{}}
	byDaemon := map[string]string{}
	for m := range linked {
		if m.Capacity != nil && m.LXD != nil && m.LXD.ID != "" {
			byDaemon[m.LXD.ID] = cmp.Or(byDaemon[m.LXD.ID], NameKey(m.Name))
		}
	}
	for m := range linked {
		if m.LXD != nil && byDaemon[m.LXD.ID] != "" {
			n.computerOf[NameKey(m.Name)] = byDaemon[m.LXD.ID]
		}
		if host := cmp.Or(m.Member, m.Domains[KindMachine]); host != "" {
			n.Add(m.Name, host)
		}
		if m.OuterVM != "" {
			n.Add(m.Name, m.OuterVM)
		}
	}
	return n
}

// Add records that one machine runs on another.
func (n *Nesting) Add(guest, host string) {
	key := n.Computer(guest)
	n.runsOn[key] = append(n.runsOn[key], NameKey(host))
}

// Computer is the key of the computer that a machine is.
func (n *Nesting) Computer(machine string) string {
	key := NameKey(machine)
	return cmp.Or(n.computerOf[key], key)
}

// Needs lists the computers without any one of which a machine is down, starting with its own.
func (n *Nesting) Needs(machine string) []string {
	needs := []string{n.Computer(machine)}
	for i := 0; i < len(needs); i++ {
		for _, host := range n.runsOn[needs[i]] {
			if key := n.Computer(host); !slices.Contains(needs, key) {
				needs = append(needs, key)
			}
		}
	}
	return needs
}
