package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// takeMembers finds the hosts that are moved onto a member, and makes them pending: each is to be a new instance
// there. It returns their members, or a refusal if one takes no instances.
func takeMembers(fleet *Fleet, model *provider.Model) (map[string]string, error) {
	members := map[string]string{}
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
			name: fmt.Sprint("size of ", old.Name, "/", divisor),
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
	if !slices.ContainsFunc(a.unitHosts, func(h *hostInfo) bool { return h.left != nil }) {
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

// moveWishes is what one attempt requires of the hosts that move.
type moveWishes struct {
	sameZone, otherMachine bool
	// nearSize asks for at least half of all that the old machine had.
	nearSize bool
}

// solveMoves keeps the hosts that move in their zones and near their sizes, and takes guests off their physical
// machines, as far as the hard policies and the free machines allow.
func (pl *placer) solveMoves(ctx context.Context) (*outcome, error) {
	attempts := []moveWishes{{true, true, true}, {true, false, true}, {false, true, true}, {sameZone: true}}
	if pl.scope.createsGuests {
		// A cluster's members are often its zones, and an instance's size is its host's own.
		attempts = []moveWishes{{sameZone: true, otherMachine: true}, {otherMachine: true}, {sameZone: true}}
	}
	if !slices.ContainsFunc(pl.pending, func(group *pendingGroup) bool { return group.pending[0].moved }) {
		attempts = nil
	}
	for _, wishes := range attempts {
		out, err := pl.forMoves(wishes).solveWithinQuotas(ctx)
		if !errors.Is(err, search.ErrInfeasible) && !errors.Is(err, provider.ErrNoPlacement) {
			return out, err
		}
	}
	return pl.solveWithinQuotas(ctx)
}

// forMoves returns a placer in which the hosts that move require some wishes.
func (pl *placer) forMoves(wishes moveWishes) *placer {
	trial := *pl
	trial.free, trial.pending = pl.free.Clone(), slices.Clone(pl.pending)
	trial.queries, trial.guests = slices.Clip(pl.queries), slices.Clip(pl.guests)
	for i, group := range pl.pending {
		h := group.pending[0]
		if !h.moved || pl.members[h.ID] != "" {
			continue
		}
		physical := h.left.Domain(inventory.KindMachine).Name
		wished := predicate{key: "move", word: "move of " + h.ID, filter: func(m *inventory.Machine) (holds, known bool) {
			stays := wishes.otherMachine && strings.EqualFold(m.Domain(inventory.KindMachine).Name, physical)
			shrinks := wishes.nearSize && isSmaller(m, h.left, 2)
			return !stays && !shrinks, true
		}}
		trial.pending[i] = &pendingGroup{group.hostGroup, len(trial.queries), group.allowed}
		trial.queries = append(trial.queries, append(slices.Clip(pl.queries[group.query]), wished))
		trial.guests = append(trial.guests, pl.guests[group.query])
		if zone, known := pl.fleet.zoneIndex[inventory.ZoneKey(h.left.Zone)]; wishes.sameZone && known && slices.Contains(group.allowed, zone) {
			trial.pending[i].allowed = []int{zone}
		}
	}
	trial.findCandidates()
	return &trial
}

// noteMoves says how the new machine of each host that moved differs from its old one.
func (pl *placer) noteMoves() {
	for i := range pl.hosts {
		h := &pl.hosts[i]
		if !h.moved {
			continue
		}
		m := pl.machineOf(h)
		if inventory.ZoneKey(m.Zone) != inventory.ZoneKey(h.left.Zone) {
			why := ""
			if h.pending && pl.members[h.ID] == "" {
				why = ", where no free machine near its size fits it and keeps its policies"
			}
			pl.notice("host %s goes to zone %s, and leaves %s%s", h.ID, inventory.ZoneName(m.Zone), inventory.ZoneName(h.left.Zone), why)
		}
		if list := shortfalls(m, h.left); len(list) > 0 {
			pl.notice("host %s gets less than it had: beside %s, %s has %s", h.ID, h.left.Name, m.Name, spelling.And(list))
		}
		if physical := m.Domain(inventory.KindMachine); physical.Key() == h.left.Domain(inventory.KindMachine).Key() && pl.members[h.ID] == "" {
			pl.notice("host %s stays on the physical machine %s", h.ID, physical.Name)
		}
	}
}
