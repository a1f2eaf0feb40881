package placement

import (
	"slices"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// Finding a machine by name and reading it misses the CPU's cache several times. For a large model that would be most of
// the cost of a small change, so a fleet and its later versions remember the rosters of the last few.
const (
	minRememberedHosts = 500
	rememberedRosters  = 8
)

// roster has an entry for each of a model's hosts whose machine the fleet has, in their order. It never changes.
type roster []*rosterEntry

// rosterEntry is a host that is up to date with its machine. It holds in any fleet that has the same machine in the same slot.
type rosterEntry struct {
	id      string
	slot    int32
	machine *inventory.Machine
	copied  copiedFields
	domains inventory.Domains
}

// copiedFields are those that updateHost sets, but for the domains.
type copiedFields struct{ machine, zone, pool, source, instanceID, sshUser, address, member string }

func copiedFieldsOf(h *provider.Host) copiedFields {
	fields := copiedFields{h.Machine, h.Zone, h.Pool, h.Source, h.InstanceID, h.SSHUser, h.Address, ""}
	if h.Guest != nil {
		fields.member = h.Guest.Member
	}
	return fields
}

// updateHost copies onto a host what a deploy tool needs to know of its machine.
func updateHost(h *provider.Host, m *inventory.Machine, zone string) {
	pool := m.Pool
	if inDefaultPool(m) {
		pool = ""
	}
	if m.Zone == "" {
		zone = ""
	}
	update(&h.Machine, m.Name)
	update(&h.Zone, zone)
	update(&h.Pool, pool)
	update(&h.Source, m.SourceName())
	update(&h.InstanceID, m.InstanceID)
	update(&h.SSHUser, m.SSHUser)
	if m.Address != "" {
		update(&h.Address, m.Address)
	}
	h.Domains = m.Domains
	if h.Guest != nil && m.Member != "" && m.Member != h.Guest.Member {
		h.Guest = new(*h.Guest)
		h.Guest.Member = m.Member
	}
}

// update leaves a string that is right as it is. Later comparisons with the stored model then need not read its bytes.
func update(field *string, value string) {
	if *field != value {
		*field = value
	}
}

// updateHosts calls updateHost for each of a model's hosts whose machine the fleet has. It returns those machines' numbers, or noMachine.
func (f *Fleet) updateHosts(model *provider.Model) []int32 {
	numbers := make([]int32, len(model.Hosts))
	remembered := f.rosters.get(model.Name)
	var next roster
	if len(model.Hosts) >= minRememberedHosts {
		next = make(roster, 0, len(model.Hosts))
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		entry := remembered.advanceTo(h.ID)
		at := f.numberOf(entry, h)
		numbers[i] = at
		switch {
		case at == noMachine:
			continue
		case entry != nil && entry.machine == f.machines[at] && entry.copied == copiedFieldsOf(h) && (h.Zone == "" || h.Zone == f.zones[f.zone[at]]):
			h.Domains = entry.domains
		case next == nil:
			updateHost(h, f.machines[at], f.zones[f.zone[at]])
		default:
			updateHost(h, f.machines[at], f.zones[f.zone[at]])
			slot, _ := f.slots.Get(inventory.NameKey(h.Machine))
			entry = &rosterEntry{h.ID, slot, f.machines[at], copiedFieldsOf(h), h.Domains}
		}
		if next != nil {
			next = append(next, entry)
		}
	}
	f.rosters.put(model.Name, next)
	return numbers
}

// MachinesOf gives the machine of each of a model's hosts, or nil where the fleet lacks it. The caller must not change them.
// They need not say which model holds them.
func (f *Fleet) MachinesOf(model *provider.Model) []*inventory.Machine {
	return f.machinesOf(model, func(int32) bool { return true })
}

// HeldMachinesOf is MachinesOf, with nil also for a machine that no model holds.
func (f *Fleet) HeldMachinesOf(model *provider.Model) []*inventory.Machine {
	return f.machinesOf(model, func(at int32) bool { return f.held.Test(uint(at)) })
}

func (f *Fleet) machinesOf(model *provider.Model, wanted func(at int32) bool) []*inventory.Machine {
	machines := make([]*inventory.Machine, len(model.Hosts))
	remembered := f.rosters.get(model.Name)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		switch at := f.numberOf(remembered.advanceTo(h.ID), h); {
		case at == noMachine || !wanted(at):
		case f.mayConceal(f.machines[at]):
			machines[i] = new(f.listed(int(at)))
		default:
			machines[i] = f.machines[at]
		}
	}
	return machines
}

// numberOf finds a host's machine, by its entry if that still holds, and else by name.
func (x *index) numberOf(entry *rosterEntry, h *provider.Host) int32 {
	if entry != nil && entry.copied.machine == h.Machine && int(entry.slot) < len(x.numbers) {
		if at := x.numbers[entry.slot]; at != noMachine && x.machines[at] == entry.machine {
			return at
		}
	}
	if at, known := x.find(h.Machine); known {
		return int32(at)
	}
	return noMachine
}

// advanceTo drops the entries up to a host's, and returns that, or nil. Hosts must be asked for in their order.
func (r *roster) advanceTo(id string) *rosterEntry {
	for len(*r) > 0 {
		entry := (*r)[0]
		order := layout.CompareIDs(entry.id, id)
		if order > 0 {
			break
		}
		*r = (*r)[1:]
		if order == 0 {
			return entry
		}
	}
	return nil
}

// rosterCache holds the rosters that were made last, by their models' names.
type rosterCache struct {
	mu     sync.Mutex
	recent []namedRoster // the latest last
}

type namedRoster struct {
	model string
	roster
}

func (c *rosterCache) get(model string) roster {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.recent {
		if r.model == model {
			return r.roster
		}
	}
	return nil
}

func (c *rosterCache) put(model string, r roster) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = slices.DeleteFunc(c.recent, func(old namedRoster) bool { return old.model == model })
	if len(r) > 0 {
		c.recent = append(slices.Delete(c.recent, 0, max(0, len(c.recent)+1-rememberedRosters)), namedRoster{model, r})
	}
}
