package placement

import (
	"cmp"
	"slices"
	"strings"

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

// rank orders machines from the most to the least preferred, and gives each a cost that is non-decreasing in that
// order. Small machines come first, and among those of one size, the ones with the fewest spare disks and the most
// common tags and features. Whatever their size, machines with a GPU come later, then those outside the default pool,
// and last those that a person must power on.
func rank(machines []inventory.Machine) (order []int32, costs []int64) {
	type label struct {
		machines int
		gpu      bool
	}
	labels := map[string]*label{}
	var uses []*label
	for i := range machines {
		for _, names := range [2][]string{machines[i].Tags, machines[i].Features} {
			for _, name := range names {
				l := labels[name]
				if l == nil {
					l = &label{gpu: strings.Contains(strings.ToLower(name), "gpu")}
					labels[name] = l
				}
				l.machines++
				uses = append(uses, l)
			}
		}
	}
	type key struct {
		size, scarcity uint32
		mem, rootDisk  inventory.Size
	}
	type entry struct {
		key
		// The name is repeated here because sorting reads it most, and a machine is seldom in the CPU's cache.
		name    string
		machine int32
	}
	entries := make([]entry, len(machines))
	for i := range machines {
		m := &machines[i]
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
		rarity := 0
		count := len(m.Tags) + len(m.Features)
		for _, l := range uses[:count] {
			rarity += len(machines) / l.machines
			if l.gpu {
				size |= hasGPU
			}
		}
		uses = uses[count:]
		// The number of spare disks is the high byte, so that it counts for more than rare labels.
		scarcity := uint32(min(len(m.Disks), 255)<<24 | min(rarity, 1<<24-1))
		entries[i] = entry{key{size, scarcity, m.Mem, m.RootDisk}, m.Name, int32(i)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.size != b.size:
			return cmp.Compare(a.size, b.size)
		case a.key == b.key:
			return layout.CompareIDs(a.name, b.name)
		}
		return cmp.Or(cmp.Compare(a.scarcity, b.scarcity), cmp.Compare(a.mem, b.mem), cmp.Compare(a.rootDisk, b.rootDisk))
	})
	order, costs = make([]int32, len(entries)), make([]int64, len(entries))
	// The low bits of a cost break ties between machines of one size.
	tieBreak := int64(0)
	for i, e := range entries {
		if i > 0 && e.key != entries[i-1].key {
			tieBreak++
		}
		order[i] = e.machine
		costs[i] = int64(e.size)<<tieBreakBits + tieBreak
	}
	return order, costs
}
