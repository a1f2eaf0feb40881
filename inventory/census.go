package inventory

// Traits are the few facts about a machine on which the plans for other machines depend, such as that its zone exists.
type Traits struct {
	Source string `json:"source"`
	Zone   string `json:"zone,omitzero"`
	Pool   string `json:"pool,omitzero"`
	Arch   Arch   `json:"arch,omitzero"`

	HasSpaces   bool `json:"has-spaces,omitzero"`
	HasDomains  bool `json:"has-domains,omitzero"`
	HasCapacity bool `json:"has-capacity,omitzero"`
	HasLXD      bool `json:"has-lxd,omitzero"`
	IsInstance  bool `json:"is-instance,omitzero"`
}

// Traits gives the machine's.
func (m *Machine) Traits() Traits {
	return Traits{
		Source: m.SourceName(), Zone: m.Zone, Pool: m.Pool, Arch: m.Arch,
		HasSpaces: len(m.Spaces) > 0, HasDomains: len(m.Domains) > 0, HasCapacity: m.Capacity != nil, HasLXD: m.LXD != nil, IsInstance: m.Member != "",
	}
}

// Census counts machines by their traits. It holds no zero.
type Census map[Traits]int

// Add counts some more machines, or fewer.
func (c Census) Add(traits Traits, machines int) {
	c[traits] += machines
	if machines < 0 && c[traits] == 0 {
		delete(c, traits)
	}
}

// Total is the number of machines.
func (c Census) Total() (machines int) {
	for _, count := range c {
		machines += count
	}
	return machines
}

// Linked is a census of machines that Link has not seen, with each instance that has no zone in that of one of its
// source's members. It then has the zones that a census of the linked machines has.
func (c Census) Linked() Census {
	memberZone := map[string]string{}
	for traits := range c {
		if traits.HasCapacity {
			memberZone[traits.Source] = max(memberZone[traits.Source], traits.Zone)
		}
	}
	linked := make(Census, len(c))
	for traits, count := range c {
		if traits.IsInstance && traits.Zone == "" {
			traits.Zone = memberZone[traits.Source]
		}
		linked.Add(traits, count)
	}
	return linked
}
