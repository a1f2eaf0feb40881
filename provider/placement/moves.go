package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// takeMembers finds the hosts that are moved onto a member, and makes them pending: each is to be a new instance
// there. It returns their members, or a refusal if one takes no instances.
func takeMembers(fleet *Fleet, model *provider.Model) (map[string]string, error) {
	members := map[string]string{}
	if len(fleet.members) == 0 {
		return members, nil
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if at, known := fleet.find(h.Machine); known && fleet.machines[at].Capacity != nil {
			if !fleet.acceptsGuests(at) {
				miss := provider.Miss{Constraint: provider.Free, Has: cmp.Or(fleet.machines[at].Unavailable, "cordoned")}
				return nil, &provider.Refusal{Unfit: []provider.Unfit{{Host: h.ID, Machine: h.Machine, Misses: []provider.Miss{miss}}}}
			}
			members[h.ID], h.Machine = fleet.machines[at].Name, ""
		}
	}
	return members, nil
}

// preferNoSmaller makes a host that leaves a machine prefer one that is as large, or failing that half as large.
func (b *requirementsBuilder) preferNoSmaller(old *inventory.Machine) {
	for kind, divisor := range map[int]uint64{preferNoSmaller: 1, preferHalfAsLarge: 2} {
		b.preferences[kind] = &preference{
			name: fmt.Sprint("size of ", amountsOf(old), "/", divisor),
			test: func(m *inventory.Machine) (holds, known bool) { return !isSmaller(m, old, divisor), true },
		}
	}
}

// measure is one amount in which a machine can be smaller than another.
type measure struct {
	what   string
	isSize bool
	of     func(*inventory.Machine) uint64
}

var measures = []measure{
	{"CPUs", false, func(m *inventory.Machine) uint64 { return uint64(m.Cores) }},
	{"memory", true, func(m *inventory.Machine) uint64 { return uint64(m.Mem) }},
	{"root disk", true, func(m *inventory.Machine) uint64 { return uint64(m.RootDisk) }},
	{"spare disks", true, func(m *inventory.Machine) (total uint64) {
		for _, size := range m.Disks {
			total += uint64(size)
		}
		return total
	}},
	{"GPUs", false, func(m *inventory.Machine) uint64 { return uint64(len(m.GPUs)) }},
}

func amountsOf(m *inventory.Machine) (amounts []uint64) {
	for _, amount := range measures {
		amounts = append(amounts, amount.of(m))
	}
	return amounts
}

// appendLeft adds to the key of a host's group all that its query and preferences take from the machine that it leaves.
func (h *hostInfo) appendLeft(key []byte) []byte {
	key = fmt.Append(key, amountsOf(h.left))
	if h.migrates {
		key = fmt.Appendln(key, h.left.Source, h.left.Arch, h.left.Platform, h.left.StoragePool, h.Owned)
	}
	return key
}

// isSmaller reports whether a machine has less of anything than a share of another's, or is not known to have that much.
func isSmaller(m, old *inventory.Machine, divisor uint64) bool {
	return slices.ContainsFunc(measures, func(amount measure) bool { return amount.of(m)*divisor < amount.of(old) })
}

// shortfalls says in what a machine has less than another.
func shortfalls(m, old *inventory.Machine) (list []string) {
	for _, amount := range measures {
		switch has, had := amount.of(m), amount.of(old); {
		case has >= had:
		case has == 0:
			list = append(list, "no known "+amount.what)
		case amount.isSize:
			list = append(list, fmt.Sprintf("%s of %s against %s", inventory.Size(has), amount.what, inventory.Size(had)))
		default:
			list = append(list, fmt.Sprintf("%d %s against %d", has, amount.what, had))
		}
	}
	return list
}

// countsBeforeMoves counts an application's existing units by domain, with those on hosts that change machines where
// they were. It returns nil if it has none such. A policy that these counts break is no reason to refuse a move.
func (mv *modelView) countsBeforeMoves(a *appInfo, kind inventory.DomainKind) map[inventory.Domain]int {
	if mv.rebalances || !slices.ContainsFunc(a.unitHosts, func(h *hostInfo) bool { return h.left != nil }) {
		return nil
	}
	counts := map[inventory.Domain]int{}
	for i, h := range a.unitHosts {
		if h.left != nil {
			counts[h.left.Domain(kind).Key()]++
		} else if !a.isNew[i] {
			counts[h.Domain(kind).Key()]++
		}
	}
	return counts
}

// countsIn picks the counts of some domains.
func (d *domainIndex) countsIn(counts map[inventory.Domain]int, domains []int) []int {
	picked := make([]int, len(domains))
	for i, domain := range domains {
		picked[i] = counts[d.keys[domain]]
	}
	return picked
}

// difference is how a host's new machine differs from the one that it leaves.
type difference struct {
	zone string // its new one, if that is another
	less []string
	// physical names the physical machine, if it stays on that.
	physical string
}

func (pl *placer) differenceOf(h *hostInfo) (d difference) {
	m := pl.machineOf(h)
	if inventory.ZoneKey(m.Zone) != inventory.ZoneKey(h.left.Zone) {
		d.zone = inventory.ZoneName(m.Zone)
	}
	if !h.migrates {
		d.less = shortfalls(m, h.left)
	}
	if physical := m.Domain(inventory.KindMachine); physical.Key() == h.left.Domain(inventory.KindMachine).Key() && pl.members[h.ID] == "" {
		d.physical = physical.Name
	}
	return d
}

// noteMoves says how the new machine of each host that moved differs from its old one.
func (pl *placer) noteMoves() {
	for i := range pl.hosts {
		h := &pl.hosts[i]
		if !h.moved {
			continue
		}
		d := pl.differenceOf(h)
		if d.zone != "" {
			why := ""
			if h.pending && pl.members[h.ID] == "" {
				why = ", where no free machine near its size fits it and keeps its policies"
			}
			pl.notice("host %s goes to zone %s, and leaves %s%s", h.ID, d.zone, inventory.ZoneName(h.left.Zone), why)
		}
		if len(d.less) > 0 {
			pl.notice("host %s gets less than it had: beside %s, %s has %s", h.ID, h.left.Name, h.Machine, spelling.And(d.less))
		}
		if d.physical != "" {
			pl.notice("host %s stays on the physical machine %s", h.ID, d.physical)
		}
	}
}

// describeMove is for a host that has its new machine.
func (pl *placer) describeMove(h *hostInfo) provider.Move {
	move := provider.Move{Model: pl.model.Name, Host: h.ID, From: h.left.Name, To: h.Machine}
	switch {
	case h.migrates:
		move.Instance, move.From, move.To = h.Machine, h.left.Member, h.Guest.Member
	case h.Guest != nil:
		move.Member = h.Guest.Member
	}
	for _, u := range h.units {
		move.Units = append(move.Units, u.unit.Name)
	}
	d := pl.differenceOf(h)
	if d.zone != "" {
		move.Differs = append(move.Differs, fmt.Sprintf("zone %s, not %s", d.zone, inventory.ZoneName(h.left.Zone)))
	}
	move.Differs = append(move.Differs, d.less...)
	if d.physical != "" {
		move.Differs = append(move.Differs, "still on the physical machine "+d.physical)
	}
	return move
}
