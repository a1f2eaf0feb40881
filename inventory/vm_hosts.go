package inventory

import (
	"cmp"
	"iter"
	"slices"
)

// HasVMHost reports whether the machine is known to run on another, other than as one of berth's LXD instances.
func (m *Machine) HasVMHost() bool { return m.Member == "" && m.Domains[KindMachine] != "" }

// HasUnknownHost reports whether the machine is known to be a guest, but not of which machine.
func (m *Machine) HasUnknownHost() bool { return m.IsVirtual() && m.Domain(KindMachine).Name == m.Name }

// IsVirtual reports whether the machine is known to be a VM or a container.
func (m *Machine) IsVirtual() bool {
	// MAAS gives that tag to every machine that it finds to be a guest.
	return m.Platform == VM || m.Platform == Container || m.Platform == "" && slices.Contains(m.Tags, "virtual")
}

// AnyHasVMHost reports whether LinkVMHosts could change any of the machines.
func AnyHasVMHost(machines []Machine) bool {
	for i := range machines {
		if machines[i].HasVMHost() {
			return true
		}
	}
	return false
}

// LinkVMHosts puts each VM in the domains of its host, has it call the host by the name that the host has here, and has it down if the host is.
// A host is looked for among the machines, and then among others, which may be nil.
func LinkVMHosts(machines []Machine, others iter.Seq[*Machine]) {
	if !AnyHasVMHost(machines) {
		return
	}
	hostOf := vmHostFinder(machines, others)
	// Every answer is worked out before any is stored, so that the order of the machines does not count.
	var pool DomainsPool
	linked, down, outer := map[*Machine]Domains{}, map[*Machine]string{}, map[*Machine]string{}
	for i := range machines {
		vm := &machines[i]
		domains := vm.Domains
		for host, depth := hostOf(vm), 0; host != nil && host != vm && depth < maxNesting; host, depth = hostOf(host), depth+1 {
			physical := Domains{KindMachine: cmp.Or(host.Member, host.Domains[KindMachine], host.Name)}
			domains = physical.Over(domains).Over(vm.inheritedFrom(host))
			linked[vm] = pool.Share(domains)
			if why := host.Down(); why != "" && vm.Down() == "" {
				down[vm] = "its VM host " + host.Name + " is down: " + why
			}
			if depth == 0 && physical[KindMachine] != host.Name {
				outer[vm] = host.Name
			}
		}
	}
	for vm, domains := range linked {
		vm.Domains, vm.OuterVM = domains, cmp.Or(outer[vm], vm.OuterVM)
	}
	for vm, why := range down {
		vm.Outage, vm.Unavailable = Unreachable, why
	}
}

// vmHostFinder returns a function that gives the machine which a VM runs on directly, or nil.
func vmHostFinder(machines []Machine, others iter.Seq[*Machine]) func(*Machine) *Machine {
	type instance struct{ source, id string }
	byName, byInstance := make(map[string]*Machine, len(machines)), map[instance]*Machine{}
	index := func(m *Machine) {
		byName[NameKey(m.Name)] = m
		if m.InstanceID != "" {
			byInstance[instance{m.Source, m.InstanceID}] = m
		}
	}
	if others != nil {
		for m := range others {
			index(m)
		}
	}
	for i := range machines {
		index(&machines[i])
	}
	return func(m *Machine) *Machine {
		if !m.HasVMHost() {
			return nil
		}
		named := byName[NameKey(m.Domains[KindMachine])]
		if m.VMHostID == "" || slices.Contains(m.Overridden, DomainOverrideKey(KindMachine)) {
			return named
		}
		return cmp.Or(byInstance[instance{m.Source, m.VMHostID}], named)
	}
}

// maxNesting bounds the chain of VMs in VMs, which a fleet file could make a circle.
const maxNesting = 4

// inheritedFrom gives the domains of a host that a machine on it can have: not those that the
// operator has set on the machine, nor a rack of another zone, whose name would mean another rack.
func (m *Machine) inheritedFrom(host *Machine) Domains {
	domains := host.Domains.Without(KindMachine)
	if ZoneKey(m.Zone) != ZoneKey(host.Zone) {
		domains = domains.Without(KindRack)
	}
	for kind := range host.Domains {
		if len(m.Overridden) > 0 && slices.Contains(m.Overridden, DomainOverrideKey(kind)) {
			domains = domains.Without(kind)
		}
	}
	return domains
}

// keepSourceDomains gives a file of a source's output what only the source's own report has: the domains
// from the tags that it was told to read, and the machine behind a VM host.
func (m *Machine) keepSourceDomains(last *Machine) {
	if m.HasVMHost() && m.VMHostID == "" && last.VMHostID != "" {
		m.Domains, m.VMHostID = m.Domains.Without(KindMachine), last.VMHostID
	}
	m.Domains = m.Domains.Over(last.Domains)
}
