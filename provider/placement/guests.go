package placement

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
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

func loadOf(cores int, mem, disk inventory.Size) search.Load {
	return search.Load{int64(cores), int64(mem), int64(disk)}
}

func describeLoad(l search.Load) string {
	return fmt.Sprintf("cores=%d mem=%s root-disk=%s", l[0], inventory.Size(l[1]), inventory.Size(l[2]))
}

// indexCapacity works out the room on each machine that has capacity, less what berth's instances take.
func (x *index) indexCapacity() {
	x.room = map[int]search.Load{}
	var guests []*inventory.Machine
	for i, m := range x.machines {
		if m.Member != "" {
			guests = append(guests, m)
		}
		if c := m.Capacity; c != nil {
			x.room[i], x.sources[m.SourceName()].hasCapacity = loadOf(c.Cores, c.Mem, c.Disk), true
		}
	}
	for _, m := range guests {
		if member, known := x.find(m.Member); known && x.machines[member].Capacity != nil {
			room := x.room[member]
			for i, amount := range loadOf(m.Cores, m.Mem, m.RootDisk) {
				room[i] = max(0, room[i]-amount)
			}
			x.room[member] = room
		}
	}
}

// guestOf sizes the instance that a need would be, and says what that asks of the machine under it.
func (s *survey) guestOf(n *need) (provider.Guest, []clause) {
	guest, kind := provider.Guest{Type: provider.LXD}, string(inventory.Container)
	if n.vm {
		kind = string(inventory.VM)
	}
	var clauses []clause
	for _, c := range n.clauses {
		switch {
		case c.key == constraints.Platform:
			kind = c.word
		case c.key == constraints.Cores || !isNumber(c.key.Subject()) && !c.lenient:
			clauses = append(clauses, c)
		}
	}
	for _, profile := range s.model.Settings.Profiles {
		for _, feature := range s.model.ProfileFeatures(profile) {
			if !slices.ContainsFunc(clauses, func(c clause) bool { return c.key == constraints.Features && c.word == feature }) {
				clauses = append(clauses, clause{key: constraints.Features, word: feature})
			}
		}
	}
	if kind != string(inventory.Container) {
		guest.Type, clauses = provider.KVM, append(clauses, clause{key: keyGuests, word: kind})
	}
	guest.Cores = int(s.sizeOf(n, constraints.Cores, defaultCores))
	guest.Mem = inventory.Size(s.sizeOf(n, constraints.Mem, uint64(defaultMem)))
	guest.RootDisk = inventory.Size(s.sizeOf(n, constraints.RootDisk, uint64(defaultRootDisk)))
	return guest, clauses
}

// sizeOf is an instance's cores, memory or disk: the minimum that was asked,
// else the default, else the least named number that meets every bound and choice.
func (s *survey) sizeOf(n *need, key constraints.Key, first uint64) uint64 {
	var bearing []clause
	var named []uint64
	for _, c := range n.clauses {
		switch {
		case c.key == key:
			bearing, first = append(bearing, c), c.least
		case c.key.Subject() == key:
			bearing, named = append(bearing, c), append(named, constraints.MustParse(c.word).Terms()[0].Numbers()...)
		}
	}
	slices.Sort(named)
	for _, size := range append([]uint64{first}, named...) {
		if s.fleet.misses(bearing, &inventory.Machine{Cores: int(size), Mem: inventory.Size(size), RootDisk: inventory.Size(size)}) == nil {
			return size
		}
	}
	return first
}

// offers reports whether a machine will take new instances.
func (x *index) offers(i int) bool {
	m := x.machines[i]
	return m.Capacity != nil && !m.Cordoned && m.Unavailable == ""
}

var notInInstanceName = regexp.MustCompile(`[^a-z0-9]+`)

// makeGuest makes a host a new instance on a member. named holds the names given so far.
func (j *job) makeGuest(h *site, guest provider.Guest, member int, named map[string]bool) {
	m := j.fleet.machines[member]
	// LXD allows 63 letters, digits and hyphens.
	stem := notInInstanceName.ReplaceAllString(strings.ToLower("berth-"+j.model.Name+"-"+h.ID), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 55)], "-")
	name := stem
	for n := 2; named[name] || j.fleet.Has(name); n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	named[name], guest.Member = true, m.Name
	h.Guest, h.Machine = &guest, name
	instance := j.fleet.GuestMachine(h.Host)
	describeHost(h.Host, &instance, j.fleet.zones[j.fleet.Zone[member]])
	h.AddProfiles(j.model.Settings.Profiles)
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
		Arch: member.Arch, Zone: member.Zone, Pool: member.Pool, Tags: member.Tags, Spaces: member.Spaces, Features: member.Features,
		Source: member.Source, InstanceID: h.Machine, Member: h.Guest.Member,
	}
}

// checkGuests makes sure that the new instances have names of their own, and room on their members.
func (s *survey) checkGuests() error {
	wanted := map[int]search.Load{}
	for i := range s.sites {
		h := &s.sites[i]
		if !h.taken || h.Guest == nil {
			continue
		}
		member, known := s.fleet.find(h.Guest.Member)
		switch {
		case h.machine >= 0:
			return fmt.Errorf("host %s: there is a machine called %s already", h.ID, h.Machine)
		case !known || !s.fleet.offers(member):
			return fmt.Errorf("host %s: %s takes no instances", h.ID, h.Guest.Member)
		case inventory.ZoneKey(h.Zone) != inventory.ZoneKey(s.fleet.machines[member].Zone):
			return fmt.Errorf("host %s: %s is no longer in zone %s", h.ID, h.Guest.Member, h.Zone)
		}
		load := wanted[member]
		for i, amount := range loadOf(h.Guest.Cores, h.Guest.Mem, h.Guest.RootDisk) {
			if load[i] += amount; load[i] > s.fleet.room[member][i] {
				return fmt.Errorf("host %s: %s has room for only %s", h.ID, h.Guest.Member, describeLoad(s.fleet.room[member]))
			}
		}
		wanted[member] = load
	}
	return nil
}
