package inventory

import (
	"cmp"
	"strings"
)

// DomainKind is a kind of failure domain, in lower case: one of those below, or any key of a machine's Domains.
type DomainKind string

// The kinds that berth knows by name.
const (
	KindZone DomainKind = "zone"
	// KindMachine is the physical machine: the LXD member or VM host that a guest runs on, or else the machine itself.
	KindMachine DomainKind = "machine"
	// KindRack lies inside a zone, so one name in two zones is two racks.
	KindRack DomainKind = "rack"
)

// CompareKinds orders kinds by how much spreading over them counts: zone, machine, rack, and then the others by name.
func CompareKinds(a, b DomainKind) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a, b))
}

func (k DomainKind) rank() int {
	switch k {
	case KindZone:
		return 0
	case KindMachine:
		return 1
	case KindRack:
		return 2
	}
	return 3
}

// Domains names a machine's failure domains, by kind. Copies of a machine share it: replace it, do not edit it.
type Domains map[DomainKind]string

// Domain is a set of machines that can fail together.
type Domain struct {
	Kind DomainKind `json:"kind"`
	// Name is empty if the domain is unknown.
	Name string `json:"name"`
	// Zone is the zone that a rack is in. It is empty for other kinds.
	Zone string `json:"zone,omitzero"`
}

// DomainAt is the domain of one kind that a machine is in, given its zone and its other domains.
func DomainAt(kind DomainKind, machine, zone string, domains Domains) Domain {
	switch kind {
	case KindZone:
		return Domain{Kind: kind, Name: ZoneName(zone)}
	case KindMachine:
		return Domain{Kind: kind, Name: cmp.Or(domains[kind], machine)}
	case KindRack:
		return Domain{Kind: kind, Name: domains[kind], Zone: ZoneName(zone)}
	}
	return Domain{Kind: kind, Name: domains[kind]}
}

// Domain is the machine's domain of one kind.
func (m *Machine) Domain(kind DomainKind) Domain {
	if kind == KindMachine && m.Member != "" {
		return Domain{Kind: kind, Name: m.Member}
	}
	return DomainAt(kind, m.Name, m.Zone, m.Domains)
}

// Known reports whether the domain has a name.
func (d Domain) Known() bool { return d.Name != "" }

// Key is the domain for comparing, in which case does not count.
func (d Domain) Key() Domain {
	return Domain{d.Kind, strings.ToLower(d.Name), strings.ToLower(d.Zone)}
}

// String gives "az1", "rack r2 of az1" or "power feed-a".
func (d Domain) String() string {
	switch {
	case d.Kind == KindZone:
		return d.Name
	case d.Zone != "" && !strings.EqualFold(d.Zone, DefaultZone):
		return string(d.Kind) + " " + d.Name + " of " + d.Zone
	}
	return string(d.Kind) + " " + d.Name
}
