package inventory

// LXD is the LXD daemon on a machine.
type LXD struct {
	// ID is the same whether the machine's agent or an LXD source tells of the daemon.
	ID      string   `json:"id,omitzero"`
	Version string   `json:"version,omitzero"`
	Pools   []string `json:"pools,omitempty"` // for storage
	VMs     bool     `json:"vms,omitzero"`
	// Member is its name in a cluster.
	Member        string `json:"member,omitzero"`
	FailureDomain string `json:"failure-domain,omitzero"`
}

// LinkMembers finds the machines that are also, under another name, members of an LXD
// source. Such a machine is in use, and its member has the features that it reports.
func LinkMembers(machines []Machine) {
	members := map[string][]*Machine{}
	for i := range machines {
		if m := &machines[i]; m.Capacity != nil && m.LXD != nil && m.LXD.ID != "" {
			members[m.LXD.ID] = append(members[m.LXD.ID], m)
		}
	}
	for i := 0; len(members) > 0 && i < len(machines); i++ {
		if m := &machines[i]; m.Capacity == nil && m.LXD != nil {
			for _, member := range members[m.LXD.ID] {
				if m.InUse = "it is " + member.Name + " of LXD source " + member.Source; len(m.Features) >= len(member.Features) && m.Features != nil {
					member.Features = m.Features
				}
			}
		}
	}
}

func (l *LXD) check(f *faults) {
	if l == nil {
		return
	}
	if len(l.Pools) > MaxListLength {
		f.add("lxd has over %d pools", MaxListLength)
		return
	}
	for _, name := range append([]string{l.ID, l.Version, l.Member, l.FailureDomain}, l.Pools...) {
		f.name("lxd", name)
	}
}
