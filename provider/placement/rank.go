package placement

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// A machine's size is its CPUs plus its GiB of memory, as in MAAS. These flags are added to it, and exceed any
// real size.
const (
	unknownSize = 1 << 18
	hasGPU      = 1 << 19
	inOtherPool = 1 << 20
	manualPower = 1 << 21
)

// tieBreakBits is how many of a cost's low bits order the machines of one size.
const tieBreakBits = 22

// tier is the part of a machine's cost that counts for more than a host's preferences: its pool and its power control.
func (x *index) tier(machine int) int { return int(x.cost[machine] >> tieBreakBits / inOtherPool) }

// rankKey orders machines from the most to the least preferred. Small machines come first, and among those of one
// size, the ones with the fewest spare disks and the most common tags and features. Whatever their size, machines with
// a GPU come later, then those outside the default pool, and last those that a person must power on.
type rankKey struct {
	size, scarcity uint32
	mem, rootDisk  inventory.Size
}

// ranked is a machine's place in that order, in which names break ties.
type ranked struct {
	rankKey
	// The name is repeated here because sorting reads it most, and a machine is seldom in the CPU's cache.
	name string
	slot int32
}

func compareRanked(a, b ranked) int {
	switch {
	case a.size != b.size:
		return cmp.Compare(a.size, b.size)
	case a.rankKey == b.rankKey:
		return layout.CompareIDs(a.name, b.name)
	}
	return cmp.Or(cmp.Compare(a.scarcity, b.scarcity), cmp.Compare(a.mem, b.mem), cmp.Compare(a.rootDisk, b.rootDisk))
}

func (r *rarity) keyOf(m *inventory.Machine) rankKey {
	size := uint32(min(unknownSize-1, uint64(m.Cores)+uint64((m.Mem+inventory.GiB/2)/inventory.GiB)))
	if m.Cores == 0 || m.Mem == 0 {
		size |= unknownSize
	}
	if len(m.GPUs) > 0 {
		size |= hasGPU
	}
	if !inDefaultPool(m) {
		size |= inOtherPool
	}
	if m.ManualPower() {
		size |= manualPower
	}
	weight := 0
	for name := range labelsOf(m) {
		l, _ := r.labels.Get(name)
		weight += r.weight(l)
		if l.gpu {
			size |= hasGPU
		}
	}
	// The number of spare disks is the high byte, so that it counts for more than rare labels.
	scarcity := uint32(min(len(m.Disks), 255)<<24 | min(weight, 1<<24-1))
	return rankKey{size, scarcity, m.Mem, m.RootDisk}
}

// rank lists the slots from the most preferred machine to the least, with a cost for each.
func (r *rarity) rank(bySlot []*inventory.Machine) (order []int32, costs []int64) {
	entries := make([]ranked, len(bySlot))
	for slot, m := range bySlot {
		entries[slot] = ranked{r.keyOf(m), m.Name, int32(slot)}
	}
	slices.SortFunc(entries, compareRanked)
	order, costs = make([]int32, len(entries)), make([]int64, len(entries))
	var counter costCounter
	for i, e := range entries {
		order[i], costs[i] = e.slot, counter.next(e.rankKey)
	}
	return order, costs
}

// costCounter gives costs to keys that come in order. The low bits of a cost count the different keys before it.
type costCounter struct {
	last     rankKey
	tieBreak int64
}

func (c *costCounter) next(key rankKey) int64 {
	// No machine's size is 0.
	if key != c.last && c.last.size != 0 {
		c.tieBreak++
	}
	c.last = key
	return int64(key.size)<<tieBreakBits + c.tieBreak
}
