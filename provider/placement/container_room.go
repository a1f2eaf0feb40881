package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/binpack"
)

// mostRooms bounds, by carrier, the memory for floating containers. The pending hosts of a group are interchangeable, so
// they get the largest of their candidates in turn, as if no other group wanted those.
func (pl *placer) mostRooms() []int64 {
	most := make([]int64, len(pl.carriers))
	for _, h := range pl.carriers {
		if !h.pending {
			most[h.carrier] = pl.roomOn(h, nil)(h.machine)
		}
	}
	for _, group := range pl.pending {
		if group.pending[0].carrier < 0 {
			continue
		}
		roomOn := pl.roomOn(group.pending[0], group)
		rooms := []int64{0}
		for machine := range pl.candidates[group.query].EachSet() {
			rooms = append(rooms, roomOn(int(machine)))
		}
		slices.Sort(rooms)
		for i, h := range group.pending {
			// Instances can share a member, and are all of one size.
			if pl.scope.createsGuests {
				i = 0
			}
			most[h.carrier] = rooms[max(0, len(rooms)-1-i)]
		}
	}
	return most
}

// containerPacking is a relaxation that heeds only the floating containers' memory, and that a distinct spread allows a
// host one of them. As a bin packing, it refutes at once what the exact search could only by trying each arrangement.
type containerPacking struct {
	*placer
	options encodeOptions
	rooms   []int64
	// groups are those that ask for memory, the largest first.
	groups []*floatingGroup
}

func (pl *placer) newContainerPacking(opts encodeOptions) *containerPacking {
	c := &containerPacking{placer: pl, options: opts, rooms: pl.mostRooms()}
	c.groups = slices.DeleteFunc(slices.Clone(pl.floating), func(group *floatingGroup) bool { return group.mem() == 0 })
	slices.SortStableFunc(c.groups, func(a, b *floatingGroup) int { return cmp.Compare(b.mem(), a.mem()) })
	return c
}

// policies lists those that take part.
func (c *containerPacking) policies() []policy {
	return slices.DeleteFunc(c.hardPolicies(), func(p policy) bool {
		isDistinct := p.annotation == spreadPolicy && p.app.SpreadOver(p.kind) == provider.SpreadDistinct
		return p.app.floatingUnits == 0 || p.annotation != containersPolicy && !isDistinct
	})
}

// refutes reports whether some policies were proved not to hold together.
func (c *containerPacking) refutes(list []policy) bool {
	opts := c.options.withOnly(list...)
	rules := c.rules(opts, func(a *appInfo, _ inventory.DomainKind) bool { return a.floatingUnits > 0 })
	var problem binpack.Problem
	perHost := map[int64]int64{} // by size, how many containers the spreads allow one host
	for _, group := range c.groups {
		if !opts.includes(group.policy()) {
			continue
		}
		item := binpack.Item{Size: binpack.Vector{group.mem()}, Count: len(group.pending)}
		for _, h := range group.hosts {
			item.Bins = append(item.Bins, h.carrier)
		}
		slices.Sort(item.Bins)
		problem.Items = append(problem.Items, item)
		perHost[group.mem()] += int64(rules.mostOnOneHost(group))
	}
	for _, room := range c.rooms {
		problem.Rooms = append(problem.Rooms, binpack.Vector{room})
	}
	limitCounts(&problem, perHost)
	_, verdict := binpack.Solve(problem, c.budget)
	return verdict == binpack.Infeasible
}

// mostOnOneHost is how many of a group the distinct spreads allow a host.
func (set *ruleSet) mostOnOneHost(group *floatingGroup) int {
	for _, share := range set.shares(group.pending[0]) {
		if r := &set.list[share.Rule]; r.distinct && slices.Max(r.Max) <= 1 {
			return 1
		}
	}
	return len(group.pending)
}

// limitCounts limits how many items of each size a bin takes, in a problem whose one resource is memory. Each limit
// that could bind takes another resource, and the largest sizes get those that there are.
func limitCounts(problem *binpack.Problem, perBin map[int64]int64) {
	var largestRoom int64
	for _, room := range problem.Rooms {
		largestRoom = max(largestRoom, room[0])
	}
	resource := 1
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(perBin))) {
		if resource == len(binpack.Vector{}) || perBin[size] >= largestRoom/size {
			continue
		}
		for i := range problem.Rooms {
			problem.Rooms[i][resource] = perBin[size]
		}
		for i := range problem.Items {
			if problem.Items[i].Size[0] == size {
				problem.Items[i].Size[resource] = 1
			}
		}
		resource++
	}
}
