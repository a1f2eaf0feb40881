package placement

import (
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
// there. It returns their members.
func takeMembers(fleet *Fleet, model *provider.Model) map[string]string {
	members := map[string]string{}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if at, known := fleet.find(h.Machine); known && fleet.machines[at].Capacity != nil {
			members[h.ID], h.Machine = fleet.machines[at].Name, ""
		}
	}
	return members
}

// preferNoSmaller makes a host that leaves a machine prefer one that is as large, or failing that half as large.
func (b *requirementsBuilder) preferNoSmaller(old *inventory.Machine) {
	for kind, divisor := range map[int]uint64{preferNoSmaller: 1, preferHalfAsLarge: 2} {
		b.preferences[kind] = &preference{
			name: fmt.Sprint("size of ", old.Name, "/", divisor),
			test: func(m *inventory.Machine) (holds, known bool) { return len(shortfalls(m, old, divisor)) == 0, true },
		}
	}
}

// shortfalls says in what a machine has less than another's share, or is not known to have it.
func shortfalls(m, old *inventory.Machine, divisor uint64) []string {
	sizes := func(m *inventory.Machine) (spare inventory.Size) {
		for _, size := range m.Disks {
			spare += size
		}
		return spare
	}
	var list []string
	for _, c := range []struct {
		what     string
		has, had uint64
		isSize   bool
	}{
		{"CPUs", uint64(m.Cores), uint64(old.Cores), false},
		{"memory", uint64(m.Mem), uint64(old.Mem), true},
		{"root disk", uint64(m.RootDisk), uint64(old.RootDisk), true},
		{"spare disks", uint64(sizes(m)), uint64(sizes(old)), true},
		{"GPUs", uint64(len(m.GPUs)), uint64(len(old.GPUs)), false},
	} {
		switch {
		case c.has*divisor >= c.had:
		case c.has == 0:
			list = append(list, "no known "+c.what)
		case c.isSize:
			list = append(list, fmt.Sprintf("%s of %s against %s", inventory.Size(c.has), c.what, inventory.Size(c.had)))
		default:
			list = append(list, fmt.Sprintf("%d %s against %d", c.has, c.what, c.had))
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

// solveMoves keeps the hosts that move in their zones, and takes their instances off their members, as far as the
// hard policies and the free machines allow.
func (pl *placer) solveMoves(ctx context.Context) (*outcome, error) {
	if !slices.ContainsFunc(pl.pending, func(group *pendingGroup) bool { return group.pending[0].moved }) {
		return pl.solveWithinQuotas(ctx)
	}
	for _, stay := range []bool{true, false} {
		trial := pl.forMoves(stay)
		out, err := trial.solveWithinQuotas(ctx)
		if !errors.Is(err, search.ErrInfeasible) && !errors.Is(err, provider.ErrNoPlacement) {
			return out, err
		}
	}
	return pl.solveWithinQuotas(ctx)
}

// forMoves returns a placer that cannot use the members which instances leave and, with stay, changes no host's zone.
func (pl *placer) forMoves(stay bool) *placer {
	trial := *pl
	trial.free, trial.pending = pl.free.Clone(), nil
	for _, group := range pl.pending {
		trial.pending = append(trial.pending, new(*group))
		h := group.pending[0]
		if !h.moved || pl.members[h.ID] != "" {
			continue
		}
		if member, known := pl.fleet.find(h.left.Member); known {
			trial.free.Clear(uint(member))
		}
		if zone, known := pl.fleet.zoneIndex[inventory.ZoneKey(h.left.Zone)]; stay && known && slices.Contains(group.allowed, zone) {
			trial.pending[len(trial.pending)-1].allowed = []int{zone}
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
				why = ", where nothing else that is free fits it and keeps its policies"
			}
			pl.notice("host %s goes to zone %s, and leaves %s%s", h.ID, inventory.ZoneName(m.Zone), inventory.ZoneName(h.left.Zone), why)
		}
		if list := shortfalls(m, h.left, 1); len(list) > 0 {
			pl.notice("host %s gets less than it had: beside %s, %s has %s", h.ID, h.left.Name, m.Name, spelling.And(list))
		}
		if m.Member != "" && strings.EqualFold(m.Member, h.left.Member) && pl.members[h.ID] == "" {
			pl.notice("host %s stays on member %s, since no other has room for it and keeps its policies", h.ID, m.Member)
		}
	}
}
