package placement

import (
	"context"
	"errors"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// quotaUse is how much some instances take of the quotas of their sources' projects.
type quotaUse map[sourceQuota]int64

type sourceQuota struct{ source, key string }

func quotasOf(member *inventory.Machine) []inventory.Quota {
	if member.Capacity.Project == nil {
		return nil
	}
	return member.Capacity.Project.Quotas
}

func (u quotaUse) add(member *inventory.Machine, g guest) {
	for _, q := range quotasOf(member) {
		u[sourceQuota{member.SourceName(), q.Key}] += g.limitsOn(member.Capacity).Of(&q)
	}
}

// overQuota returns a member of the first source whose quotas lack room for some new instances, and the reason.
func (x *index) overQuota(need quotaUse) (*inventory.Machine, error) {
	for _, i := range x.members {
		if !x.acceptsGuests(i) { // its copy of the project may be old
			continue
		}
		member := x.machines[i]
		for _, q := range quotasOf(member) {
			at := sourceQuota{member.SourceName(), q.Key}
			if err := q.Check(member.Capacity.Project.Name, q.Used+x.quotaUse[at], need[at]); err != nil {
				return member, err
			}
		}
	}
	return nil, nil
}

// quotaRoom is how many of an instance the quotas of a member's project still allow.
func (x *index) quotaRoom(member *inventory.Machine, g guest) int {
	room := provider.MaxUnits
	for _, q := range quotasOf(member) {
		x.needWhole()
		used := q.Used + x.quotaUse[sourceQuota{member.SourceName(), q.Key}]
		room = min(room, timesIn(q.Limit-used, g.limitsOn(member.Capacity).Of(&q)))
	}
	return room
}

// withinQuota leaves out the members whose project has no quota for one more instance.
func (pl *placer) withinQuota(members *bitset.BitSet, g guest) *bitset.BitSet {
	members = members.Clone()
	for member := range members.EachSet() {
		members.SetTo(member, pl.fleet.quotaRoom(pl.fleet.machines[member], g) > 0)
	}
	return members
}

// solveWithinQuotas solves, and passes over each source whose project cannot take its share of the answer.
//
// Within one source, a quota's sum is the same wherever the instances go, so the search need not know of it and the
// refusal is exact. A request is not divided between several sources to suit their quotas.
func (pl *placer) solveWithinQuotas(ctx context.Context) (*outcome, error) {
	var refusal *provider.Refusal
	for {
		out, err := pl.solve(ctx)
		if refusal != nil && errors.Is(err, search.ErrInfeasible) {
			return nil, refusal
		}
		if err != nil || !pl.scope.createsGuests {
			return out, err
		}
		need := quotaUse{}
		for _, group := range pl.pending {
			for _, h := range group.pending {
				if !h.migrates {
					need.add(pl.fleet.machines[out.Machines[h.index]], pl.guests[group.query])
				}
			}
		}
		full, reason := pl.fleet.overQuota(need)
		if reason == nil {
			return out, nil
		}
		if refusal == nil {
			refusal = &provider.Refusal{Notices: pl.notices}
		}
		refusal.Unfit = append(refusal.Unfit, provider.Unfit{Host: pl.pending[0].pending[0].ID, Machine: full.Name, Misses: []provider.Miss{refusedByLXD(reason)}})
		for _, member := range pl.fleet.members {
			if pl.fleet.machines[member].SourceName() == full.SourceName() {
				pl.free.Clear(uint(member))
			}
		}
		pl.findCandidates()
	}
}
