package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// guest is an instance with the storage pool that its constraints name, if they do.
type guest struct {
	provider.Guest
	pool string
}

func guestOfMachine(m *inventory.Machine) guest {
	g := guest{provider.Guest{Type: provider.LXD, Cores: m.Cores, Mem: m.Mem, RootDisk: m.RootDisk}, m.StoragePool}
	if m.Platform == inventory.VM {
		g.Type = provider.KVM
	}
	return g
}

func (g guest) limitsOn(c *inventory.Capacity) inventory.InstanceLimits {
	return inventory.InstanceLimits{
		VM: g.Type == provider.KVM, Cores: int64(g.Cores), Mem: int64(g.Mem) << 20, Disk: int64(g.RootDisk) << 20, Pool: cmp.Or(g.pool, c.Pool),
	}
}

// room is what a member has left for instances.
type room struct {
	capacity   *inventory.Capacity
	cores, mem int64
	disk       map[string]int64 // by poolKey
}

// poolKey is "" for a member's default pool, and for any pool of one whose pools are not known.
func poolKey(c *inventory.Capacity, pool string) string {
	if pool == c.Pool || c.Project == nil && c.Pools == nil {
		return ""
	}
	return pool
}

func newRoom(c *inventory.Capacity) *room {
	r := &room{c, int64(c.Cores), int64(c.Mem), map[string]int64{"": int64(c.Disk)}}
	for _, pool := range c.Pools {
		r.disk[pool.Name] = int64(pool.Disk)
	}
	return r
}

// RoomLeft is what a member has left after berth's instances, with the disk of all its pools together.
func (f *Fleet) RoomLeft(member string) (left inventory.Capacity) {
	if at, known := f.find(member); known && f.room[at] != nil {
		left.Cores, left.Mem = int(f.room[at].cores), inventory.Size(f.room[at].mem)
		for _, disk := range f.room[at].disk {
			left.Disk += inventory.Size(disk)
		}
	}
	return left
}

func (r *room) fits(g guest) bool {
	return int64(g.Cores) <= r.cores && int64(g.Mem) <= r.mem && int64(g.RootDisk) <= r.disk[poolKey(r.capacity, g.pool)]
}

func (r *room) clone() *room { return &room{r.capacity, r.cores, r.mem, maps.Clone(r.disk)} }

// take subtracts an instance, and reports whether it fitted.
func (r *room) take(g guest) bool {
	pool, fits := poolKey(r.capacity, g.pool), r.fits(g)
	r.cores = max(0, r.cores-int64(g.Cores))
	r.mem = max(0, r.mem-int64(g.Mem))
	r.disk[pool] = max(0, r.disk[pool]-int64(g.RootDisk))
	return fits
}

// describe writes the room for instances in one pool.
func (r *room) describe(pool string) string {
	return guest{provider.Guest{Cores: int(r.cores), Mem: inventory.Size(r.mem), RootDisk: inventory.Size(r.disk[poolKey(r.capacity, pool)])}, pool}.describeSize()
}

func (g guest) describeSize() string {
	size := fmt.Sprintf("cores=%d mem=%s root-disk=%s", g.Cores, g.Mem, g.RootDisk)
	if g.pool != "" {
		size += " root-disk-source=" + g.pool
	}
	return size
}

// capacityIndex is the room on each machine that has capacity, and the use of each source's quotas, with what berth's instances take.
type capacityIndex struct {
	room     map[int]*room
	members  []int // the keys of room, in order
	quotaUse quotaUse
}

func (x *index) indexCapacity() {
	x.capacityIndex = capacityIndex{room: map[int]*room{}, quotaUse: quotaUse{}}
	var guests []*inventory.Machine
	for i := range x.ofLXD.EachSet() {
		m := x.machines[i]
		if m.Member != "" {
			guests = append(guests, m)
		}
		if m.Capacity != nil {
			x.room[int(i)] = newRoom(m.Capacity)
			x.members = append(x.members, int(i))
		}
	}
	for _, m := range guests {
		if member, known := x.find(m.Member); known && x.room[member] != nil {
			x.room[member].take(guestOfMachine(m))
			x.quotaUse.add(x.machines[member], guestOfMachine(m))
		}
		if m.Migration == nil || m.Migration.To == m.Member {
			continue
		}
		if member, known := x.find(m.Migration.To); known && x.room[member] != nil {
			x.room[member].take(guestOfMachine(m))
		}
	}
}

// The resources in a search.Load. The pools that a request names follow the default one.
const (
	loadCores = iota
	loadMem
	loadDefaultPool
	loadNamedPools

	maxNamedPools = len(search.Load{}) - loadNamedPools
)

var errTooManyPools = fmt.Errorf("one request may name at most %d storage pools in root-disk-source, besides the default", maxNamedPools)

// notePool gives a pool a resource of its own in the search, unless it is every member's default one.
func (pl *placer) notePool(pool string) error {
	isOther := func(member int) bool { return poolKey(pl.fleet.room[member].capacity, pool) != "" }
	if !slices.Contains(pl.pools, pool) && slices.ContainsFunc(pl.fleet.members, isOther) {
		pl.pools = append(pl.pools, pool)
	}
	if len(pl.pools) > maxNamedPools {
		return errTooManyPools
	}
	return nil
}

// rooms is the room on each member, as the search counts it.
func (pl *placer) rooms() map[int]search.Load {
	rooms := make(map[int]search.Load, len(pl.fleet.room))
	for member := range pl.fleet.room {
		rooms[member] = pl.roomOf(member)
	}
	return rooms
}

func (pl *placer) roomOf(member int) search.Load {
	r := pl.fleet.room[member]
	load := search.Load{loadCores: r.cores, loadMem: r.mem, loadDefaultPool: r.disk[""]}
	for i, pool := range pl.pools {
		load[loadNamedPools+i] = r.disk[poolKey(r.capacity, pool)]
	}
	return load
}

// loadOf is what a query's instance takes. A pool that is the default of some candidates, and not of others, counts as both.
func (pl *placer) loadOf(query int) search.Load {
	return pl.loadOn(pl.guests[query], pl.candidates[query])
}

func (pl *placer) loadOn(g guest, candidates *bitset.BitSet) search.Load {
	load := search.Load{loadCores: int64(g.Cores), loadMem: int64(g.Mem)}
	named := slices.Index(pl.pools, g.pool)
	if named >= 0 {
		load[loadNamedPools+named] = int64(g.RootDisk)
	}
	isDefault := func(member int) bool {
		return candidates.Test(uint(member)) && poolKey(pl.fleet.room[member].capacity, g.pool) == ""
	}
	if named < 0 || slices.ContainsFunc(pl.fleet.members, isDefault) {
		load[loadDefaultPool] = int64(g.RootDisk)
	}
	return load
}
