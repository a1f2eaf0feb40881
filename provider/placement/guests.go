package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// The size of an instance whose host asks for none.
const (
	defaultCores    = 1
	defaultMem      = inventory.GiB
	defaultRootDisk = 4 * inventory.GiB
)

// keyGuests is what a machine with capacity can run: containers, and perhaps VMs.
const keyGuests constraints.Key = "guests"

func guestKinds(m *inventory.Machine) []string {
	switch {
	case m.Capacity == nil:
		return nil
	case m.Capacity.VMs:
		return []string{string(inventory.Container), string(inventory.VM)}
	}
	return []string{string(inventory.Container)}
}

// askedOf returns what a host's constraints give for a key that only its instance obeys.
func (mv *modelView) askedOf(h *hostInfo, key constraints.Key) string {
	if mv.hostConstraints == nil {
		mv.hostConstraints = mv.model.HostConstraints()
	}
	return strings.Join(mv.hostConstraints[h.ID].Words(key), ",")
}

// memberMeets reports whether a predicate that a host's instance misses is met by its member, as its name may be.
func (x *index) memberMeets(pred *predicate, instance *inventory.Machine) bool {
	member, known := x.find(instance.Member)
	return known && pred.key != constraints.Platform && !isNumber(pred.key.Subject()) && !pred.allowUnknown && x.evaluate(pred, x.machines[member]) == met
}

// guestOf returns the instance that meets some requirements, and the predicates on the member that runs it.
func (mv *modelView) guestOf(n *requirements) (provider.Guest, []predicate) {
	guest := provider.Guest{Type: provider.LXD}
	kind := string(inventory.Container)
	if n.vm {
		kind = string(inventory.VM)
	}
	var predicates []predicate
	for _, pred := range n.predicates {
		switch {
		case pred.key == constraints.Platform:
			kind = pred.word
		case pred.key == constraints.Cores || !isNumber(pred.key.Subject()) && !pred.allowUnknown:
			predicates = append(predicates, pred)
		}
	}
	for _, profile := range mv.model.Settings.Profiles {
		for _, feature := range mv.model.ProfileFeatures(profile) {
			if !slices.ContainsFunc(predicates, func(pred predicate) bool { return pred.key == constraints.Features && pred.word == feature }) {
				predicates = append(predicates, predicate{key: constraints.Features, word: feature})
			}
		}
	}
	if kind != string(inventory.Container) {
		guest.Type = provider.KVM
		predicates = append(predicates, predicate{key: keyGuests, word: kind})
	}
	guest.Cores = int(mv.sizeOf(n, constraints.Cores, defaultCores))
	guest.Mem = inventory.Size(mv.sizeOf(n, constraints.Mem, uint64(defaultMem)))
	guest.RootDisk = inventory.Size(mv.sizeOf(n, constraints.RootDisk, uint64(defaultRootDisk)))
	return guest, predicates
}

// sizeOf chooses an instance's cores, memory or disk. It takes the requested minimum, or else the default. If that
// breaks an upper bound or a list of choices, it takes the smallest number named in those that meets them all.
func (mv *modelView) sizeOf(n *requirements, key constraints.Key, preferred uint64) uint64 {
	var relevant []predicate
	var named []uint64
	for _, pred := range n.predicates {
		switch {
		case pred.key == key:
			relevant = append(relevant, pred)
			preferred = pred.number
		case pred.key.Subject() == key:
			relevant = append(relevant, pred)
			named = append(named, constraints.MustParse(pred.word).Terms()[0].Numbers()...)
		}
	}
	slices.Sort(named)
	for _, size := range append([]uint64{preferred}, named...) {
		if mv.fleet.misses(relevant, &inventory.Machine{Cores: int(size), Mem: inventory.Size(size), RootDisk: inventory.Size(size)}) == nil {
			return size
		}
	}
	return preferred
}

// acceptsGuests reports whether a machine will take new instances.
func (x *index) acceptsGuests(i int) bool {
	m := x.machines[i]
	return m.Capacity != nil && !m.Cordoned && m.Unavailable == ""
}

var notInInstanceName = lazy.Regexp(`[^a-z0-9]+`)

// assignGuest plans a new instance for a host on a member. usedNames holds the instance names given so far.
func (pl *placer) assignGuest(h *hostInfo, guest provider.Guest, member int, usedNames map[string]bool) {
	m := pl.fleet.machines[member]
	// LXD allows 63 letters, digits and hyphens.
	stem := notInInstanceName().ReplaceAllString(strings.ToLower("berth-"+pl.model.Name+"-"+h.ID), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 55)], "-")
	name := stem
	for n := 2; usedNames[name] || pl.fleet.Has(name); n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	usedNames[name] = true
	guest.Member = m.Name
	h.Guest = &guest
	h.Machine = name
	instance := pl.fleet.GuestMachine(h.Host)
	updateHost(h.Host, &instance, pl.fleet.zones[pl.fleet.zone[member]])
	h.AddProfiles(pl.model.Settings.Profiles)
}

// GuestMachine is the instance that a host with a Guest is, as the inventory should list it.
func (f *Fleet) GuestMachine(h *provider.Host) inventory.Machine {
	member, _ := f.Machine(h.Guest.Member)
	platform := inventory.Container
	if h.Guest.Type == provider.KVM {
		platform = inventory.VM
	}
	return inventory.Machine{
		Name: h.Machine, Cores: h.Guest.Cores, Mem: h.Guest.Mem, RootDisk: h.Guest.RootDisk, Platform: platform,
		Arch: member.Arch, Zone: member.Zone, Domains: member.Domains, Pool: member.Pool, Tags: member.Tags, Spaces: member.Spaces, Features: member.Features,
		Source: member.Source, InstanceID: h.Machine, Member: h.Guest.Member, Hardware: guestHardware(&member),
	}
}

// checkGuests makes sure that the new instances have names of their own, and room on their members.
func (mv *modelView) checkGuests() error {
	left, need := map[int]*room{}, quotaUse{}
	for i := range mv.hosts {
		h := &mv.hosts[i]
		if !h.newMachine || h.Guest == nil {
			continue
		}
		member, known := mv.fleet.find(h.Guest.Member)
		switch {
		case h.machine >= 0:
			return fmt.Errorf("host %s: there is a machine called %s already", h.ID, h.Machine)
		case !known || !mv.fleet.acceptsGuests(member):
			return fmt.Errorf("host %s: %s takes no instances", h.ID, h.Guest.Member)
		case mv.fleet.whyOutsidePools(member) != "":
			return fmt.Errorf("host %s: %s is %s", h.ID, h.Guest.Member, mv.fleet.whyOutsidePools(member))
		case inventory.ZoneKey(h.Zone) != inventory.ZoneKey(mv.fleet.machines[member].Zone):
			return fmt.Errorf("host %s: %s is no longer in zone %s", h.ID, h.Guest.Member, h.Zone)
		}
		whole := mv.fleet.room[member]
		if left[member] == nil {
			left[member] = whole.clone()
		}
		g := mv.instanceOf(h)
		if !left[member].take(g) {
			return fmt.Errorf("host %s: %s has room for only %s", h.ID, h.Guest.Member, whole.describe(g.pool))
		}
		if !h.migrates {
			need.add(mv.fleet.machines[member], g)
		}
	}
	_, err := mv.fleet.overQuota(need)
	return err
}
