package inventory

import (
	"cmp"
	"slices"
)

// LXD is the LXD daemon on a machine.
type LXD struct {
	// ID is the same whether the machine's agent or an LXD source reports the daemon.
	ID      string   `json:"id,omitzero" check:"name"`
	Version string   `json:"version,omitzero" check:"name"`
	Pools   []string `json:"pools,omitempty" check:"name"` // for storage
	VMs     bool     `json:"vms,omitzero" check:"none"`
	// Member is its name in a cluster.
	Member        string `json:"member,omitzero" check:"name"`
	FailureDomain string `json:"failure-domain,omitzero" check:"name"`
	// Restrictions are those of the projects that would have berth's profiles.
	Restrictions []Restrictions `json:"restrictions,omitempty" check:"none"`
	// Project is the one that the machine's agent works in, and RootPool the pool of its default profile. A source has
	// these in its members' Capacity.
	Project  *Project `json:"project,omitzero" check:"none"`
	RootPool string   `json:"root-pool,omitzero" check:"name"`
}

// LinkMembers works out what follows for machines from the members of LXD sources.
//
// A machine that is also such a member, under another name, is in use. The member has the features
// that it reports. An instance has its member's zone, domains, pool, tags, spaces and features, and is down if its member is.
func LinkMembers(machines []Machine) {
	byDaemon, byName := map[string][]*Machine{}, map[string]*Machine{}
	// LXD says where an instance is by its own name for the member, which another machine may have had first.
	type clusterName struct{ source, member string }
	byClusterName := map[clusterName]*Machine{}
	for i := range machines {
		if m := &machines[i]; m.Capacity != nil {
			byName[m.Name] = m
			if m.LXD != nil && m.LXD.Member != "" {
				byClusterName[clusterName{m.Source, m.LXD.Member}] = m
			}
			if m.LXD != nil && m.LXD.ID != "" {
				byDaemon[m.LXD.ID] = append(byDaemon[m.LXD.ID], m)
			}
		}
	}
	if len(byName) == 0 {
		return
	}
	for i := range machines {
		if m := &machines[i]; m.Capacity == nil && m.LXD != nil {
			for _, member := range byDaemon[m.LXD.ID] {
				linkHost(m, member)
			}
		}
	}
	for i := range machines {
		m := &machines[i]
		if m.Member == "" {
			continue
		}
		member := cmp.Or(byClusterName[clusterName{m.Source, m.Member}], byName[m.Member])
		if member != nil && member.Source == m.Source {
			linkInstance(m, member)
		}
	}
}

// linkInstance gives an instance what it inherits, where neither a report nor the operator says otherwise.
func linkInstance(m, member *Machine) {
	m.Member = member.Name
	m.Zone = cmp.Or(m.Zone, member.Zone)
	m.Domains = m.Domains.Over(m.inheritedFrom(member))
	m.Pool = cmp.Or(m.Pool, member.Pool)
	if m.Spaces == nil {
		m.Spaces = member.Spaces
	}
	if m.Features == nil {
		m.Features = member.Features
	}
	for _, tag := range member.Tags {
		if !slices.Contains(m.Tags, tag) && !slices.Contains(m.Overridden, "tags") {
			m.Tags = append(slices.Clip(m.Tags), tag)
		}
	}
	if m.Outage == "" && member.Down() != "" {
		m.Outage, m.Unavailable = Unreachable, "its member "+member.Name+" is down: "+member.Down()
	}
}

func linkHost(host, member *Machine) {
	host.InUse = "it is " + member.Name + " of LXD source " + member.Source
	host.Uses = joinUses(host.Uses, []Use{{Kind: UseLXDMember, Text: host.InUse}})
	// The two are one physical machine, which the instances know by the member's name. The member
	// takes none of the host's domains: only an agent's word links them, and that must not move another machine.
	host.Domains = host.Domains.Over(Domains{KindMachine: member.Name})
	if len(host.Features) >= len(member.Features) && host.Features != nil {
		member.Features = host.Features
	}
}

// KeepLinks gives a machine what LinkMembers has worked out for another reading of it.
func KeepLinks(m Machine, linked *Machine) Machine {
	for _, use := range linked.Uses {
		if use.Kind == UseLXDMember {
			m.InUse, m.Uses = use.Text, joinUses(m.Uses, []Use{use})
		}
	}
	if linked.Member != "" {
		m.Zone = cmp.Or(m.Zone, linked.Zone)
		m.Domains = m.Domains.Over(linked.Domains)
		if linked.Outage == Unreachable {
			m.Outage, m.Unavailable = linked.Outage, linked.Unavailable
		}
	}
	return m
}
