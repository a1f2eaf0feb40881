package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// A machine's size is its CPUs plus its GiB of memory, as in MAAS. These two outrank any size.
const (
	unknownSize = 1 << 18
	hasGPU      = 1 << 19
)

// rank orders machines from the first to take to the last, and gives each a
// cost that never falls along that order. Small machines come first, and among
// those of one size, the ones with the fewest spare disks and the commonest
// tags and features. A GPU is spared whatever the size.
func rank(machines []inventory.Machine) ([]*inventory.Machine, []int64) {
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
		machine *inventory.Machine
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
		rarity, count := 0, len(m.Tags)+len(m.Features)
		for _, l := range uses[:count] {
			if rarity += len(machines) / l.machines; l.gpu {
				size |= hasGPU
			}
		}
		uses = uses[count:]
		entries[i] = entry{key{size, uint32(min(len(m.Disks), 255)<<24 | min(rarity, 1<<24-1)), m.Mem, m.RootDisk}, m}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.size != b.size:
			return cmp.Compare(a.size, b.size)
		case a.key == b.key:
			return layout.CompareIDs(a.machine.Name, b.machine.Name)
		}
		return cmp.Or(cmp.Compare(a.scarcity, b.scarcity), cmp.Compare(a.mem, b.mem), cmp.Compare(a.rootDisk, b.rootDisk))
	})
	ordered, costs := make([]*inventory.Machine, len(entries)), make([]int64, len(entries))
	unlike := int64(0)
	for i, e := range entries {
		if i > 0 && e.key != entries[i-1].key {
			unlike++
		}
		ordered[i], costs[i] = e.machine, int64(e.size)<<22+unlike
	}
	return ordered, costs
}
