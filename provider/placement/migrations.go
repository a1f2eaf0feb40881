package placement

import (
	"fmt"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// migrationQuery is queryFor for an instance that goes to another member as it is. Its project has allowed it already.
func (pl *placer) migrationQuery(h *hostInfo) ([]predicate, guest, error) {
	instance := pl.instanceOf(h)
	_, predicates := pl.guestOf(&h.requirements)
	predicates = slices.Concat(predicates, h.ofMember, pl.domainPredicates(h), groupRule(predicates))
	predicates = append(predicates, predicate{key: keySource, word: h.left.SourceName()})
	if h.left.Arch != "" {
		predicates = append(predicates, predicate{key: constraints.Arch, word: string(h.left.Arch), allowUnknown: true})
	}
	if instance.Type == provider.KVM {
		predicates = append(predicates, predicate{key: keyGuests, word: string(inventory.VM)})
	}
	predicates = append(predicates, lxdPredicate(func(m *inventory.Machine) error {
		if m.Capacity != nil && m.Capacity.Project != nil && m.Capacity.Project.ChoosesMember {
			return fmt.Errorf("the restricted.cluster.target of project %s lets berth move no instance to a member", m.Capacity.Project.Name)
		}
		return nil
	}, "target"))
	return predicates, instance, pl.notePool(instance.pool)
}

// instanceOf is what a host that has a Guest takes of its member.
func (mv *modelView) instanceOf(h *hostInfo) guest {
	if h.migrates {
		return guestOfMachine(h.left)
	}
	return mv.withPool(h, *h.Guest)
}

// migrate puts a host's instance on another member, in the plan only.
func (pl *placer) migrate(h *hostInfo, member int) {
	h.Guest = new(*h.Guest)
	h.Machine, h.Guest.Member = h.left.Name, pl.fleet.machines[member].Name
	instance := pl.fleet.GuestMachine(h.Host)
	updateHost(h.Host, &instance, pl.fleet.zones[pl.fleet.zone[member]])
}

// openMembers are those that will take new instances.
func (f *Fleet) openMembers() *bitset.BitSet {
	set := f.emptySet()
	for _, member := range f.members {
		set.SetTo(uint(member), f.acceptsGuests(member))
	}
	return f.inPools(set)
}

// Edited returns a fleet with the same holders, whose machines are what edit makes of a copy of these.
func (f *Fleet) Edited(edit func([]inventory.Machine) []inventory.Machine) *Fleet {
	machines, holders := make([]inventory.Machine, len(f.machines)), map[string]string{}
	for i, m := range f.machines {
		machines[i] = *m
		if model := f.holder(i); model != "" {
			holders[m.Name] = model
		}
	}
	return NewFleet(edit(machines)).WithHolders(holders).Limited(f.limits.pools, f.limits.sees)
}

// OnMember is an instance as it would be on a member.
func (f *Fleet) OnMember(instance *inventory.Machine, member string) inventory.Machine {
	g := guestOfMachine(instance)
	g.Member = member
	moved := f.GuestMachine(&provider.Host{Machine: instance.Name, Guest: &g.Guest})
	moved.StoragePool, moved.SSHUser, moved.Cordoned = instance.StoragePool, instance.SSHUser, instance.Cordoned
	return moved
}
