package placement

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/internal/overlay"
)

// Fleet is a snapshot of the machines and of who holds them, indexed for
// placement. It never changes, and is safe for concurrent use.
type Fleet struct {
	*index
	held    *bitset.BitSet
	holders overlay.Map[string, string] // models, by their machines' names in lower case
	limits  limits
	rosters *rosterCache // shared with the fleet's later versions
}

// index is the part of a fleet that does not depend on reservations. A machine's number is its place in the order of
// preference, which a change to another machine can shift. Its slot stays the same.
type index struct {
	summary
	machines []*inventory.Machine // by number
	cost     []int64              // by number, non-decreasing
	zone     []int32              // by number
	inZone   []*bitset.BitSet

	slots   overlay.Map[string, int32] // by name in lower case
	numbers []int32                    // by slot, or noMachine. The first slots are in the order of memory
	rarity  rarity

	usable *bitset.BitSet // free unless a model holds them
	inUse  *bitset.BitSet // usable, except that something outside berth uses them
	ofLXD  *bitset.BitSet // those with capacity, and the instances
	capacityIndex

	// part is nil unless the fleet has only some of the machines.
	part *part

	// These are built when they are first needed.
	mu      sync.Mutex
	domains map[inventory.DomainKind]*domainIndex
	labels  map[constraints.Key]*labelIndex
	sets    setCache
}

// noMachine is the number in the slot of a machine that has been removed.
const noMachine = -1

// NewFleet indexes machines, which the caller must not change afterwards.
func NewFleet(machines []inventory.Machine) *Fleet {
	return newFleet(inventory.Pointers(machines), summarize(censusOf(machines), nil))
}

func censusOf(machines []inventory.Machine) inventory.Census {
	census := inventory.Census{}
	for i := range machines {
		census.Add(machines[i].Traits(), 1)
	}
	return census
}

func newFleet(bySlot []*inventory.Machine, s summary) *Fleet {
	n := len(bySlot)
	x := newIndex(s)
	var order []int32
	x.rarity = newRarity(bySlot)
	order, x.cost = x.rarity.rank(bySlot)
	x.machines, x.numbers, x.zone = make([]*inventory.Machine, n), make([]int32, n), make([]int32, n)
	for i, slot := range order {
		x.machines[i], x.numbers[slot] = bySlot[slot], int32(i)
	}
	x.usable, x.inUse, x.ofLXD = x.emptySet(), x.emptySet(), x.emptySet()
	for range x.zones {
		x.inZone = append(x.inZone, x.emptySet())
	}
	slots := make(map[string]int32, n)
	for slot, m := range bySlot {
		i := uint(x.numbers[slot])
		slots[inventory.NameKey(m.Name)] = int32(slot)
		x.zone[i] = x.zoneOfSpelling[m.Zone]
		x.inZone[x.zone[i]].Set(i)
		x.usable.SetTo(i, isUsable(m))
		x.inUse.SetTo(i, isOnlyInUse(m))
		x.ofLXD.SetTo(i, isOfLXD(m))
	}
	x.slots = overlay.Of(slots)
	x.indexCapacity()
	return &Fleet{index: x, held: x.emptySet(), rosters: &rosterCache{}}
}

func newIndex(s summary) *index {
	return &index{summary: s, labels: map[constraints.Key]*labelIndex{}, domains: map[inventory.DomainKind]*domainIndex{}}
}

func isUsable(m *inventory.Machine) bool    { return m.InUse == "" && m.Usable() }
func isOnlyInUse(m *inventory.Machine) bool { return m.InUse != "" && m.Usable() }
func isOfLXD(m *inventory.Machine) bool     { return m.Capacity != nil || m.Member != "" }

// scan visits each machine with its number. In a large fleet it is much quicker than going by number, which misses the CPU's cache each time.
func (x *index) scan(yield func(int, *inventory.Machine) bool) {
	for _, i := range x.numbers {
		if i != noMachine && !yield(int(i), x.machines[i]) {
			return
		}
	}
}

// WithHolders returns the fleet with some machines held by other models than
// before. holders maps a machine to its model, or to "" to free it.
func (f *Fleet) WithHolders(holders map[string]string) *Fleet {
	if len(holders) == 0 {
		return f
	}
	changed, editor := *f, f.holders.Edit()
	changed.held = f.held.Clone()
	for name, model := range holders {
		if model == "" {
			editor.Delete(inventory.NameKey(name))
		}
	}
	// A machine that was added again in another letter case is free by its old name, and may be held by its new one.
	for name, model := range holders {
		if model != "" {
			editor.Set(inventory.NameKey(name), model)
		}
	}
	for name := range holders {
		if i, known := f.find(name); known {
			_, held := editor.Get(inventory.NameKey(name))
			changed.held.SetTo(uint(i), held)
		}
	}
	changed.holders = editor.Done()
	return &changed
}

// WithoutHolders returns the fleet with no machine held.
func (f *Fleet) WithoutHolders() *Fleet {
	return &Fleet{index: f.index, held: f.emptySet(), rosters: f.rosters}
}

func (x *index) find(name string) (int, bool) {
	slot, known := x.slots.Get(inventory.NameKey(name))
	if !known {
		return 0, false
	}
	return int(x.numbers[slot]), true
}

func (f *Fleet) holder(i int) string {
	if !f.held.Test(uint(i)) {
		return ""
	}
	model, _ := f.holders.Get(inventory.NameKey(f.machines[i].Name))
	return model
}

// Machine looks a machine up by its name, in any letter case.
func (f *Fleet) Machine(name string) (inventory.Machine, bool) {
	i, known := f.find(name)
	if !known {
		return inventory.Machine{}, false
	}
	return f.listed(i), true
}

// All visits the machines, which the caller must not change, in no stated order.
func (f *Fleet) All() iter.Seq[*inventory.Machine] { return slices.Values(f.machines) }

// Listed is All with each machine's model. The machine that it gives is valid until the next.
func (f *Fleet) Listed() iter.Seq[*inventory.Machine] {
	return func(yield func(*inventory.Machine) bool) {
		var m inventory.Machine
		for i := range f.machines {
			m = f.listed(i)
			if !yield(&m) {
				return
			}
		}
	}
}

// Len is the number of machines.
func (f *Fleet) Len() int { return len(f.machines) }

// Has reports whether there is a machine of that name.
func (f *Fleet) Has(name string) bool {
	_, known := f.find(name)
	return known
}

// IsHeld reports whether a model holds the machine of that name.
func (f *Fleet) IsHeld(name string) bool {
	i, known := f.find(name)
	return known && f.held.Test(uint(i))
}

func (f *Fleet) listed(i int) inventory.Machine {
	m := *f.machines[i]
	m.Model = f.holder(i)
	f.conceal(&m)
	return m
}

// whyNotFree is "" for a machine that a new host may take.
func (f *Fleet) whyNotFree(i int, freed, ephemeral bool) string {
	if why := f.whyOutsidePools(i); why != "" {
		return why
	}
	m := f.shown(i).ForDeployment(ephemeral)
	if freed {
		m.InUse = ""
	}
	return strings.Join(m.WhyNotFree(), "; ")
}

// hasZones is false of a fleet with no machines, unless its zones were named. Then no policy can be judged.
func (x *index) hasZones() bool {
	return len(x.machines) > 0 || x.zones[0] != inventory.DefaultZone || len(x.zones) > 1
}

func (x *index) zoneNames(zones []int) []string {
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = x.zones[zone]
	}
	return names
}

// zonesAmong lists the fleet's zones that are among the names. nil means all zones.
func (x *index) zonesAmong(names []string) []int {
	zones := make([]int, 0, len(x.zones))
	for zone := 0; names == nil && zone < len(x.zones); zone++ {
		zones = append(zones, zone)
	}
	for _, name := range names {
		if zone, known := x.zoneIndex[inventory.ZoneKey(name)]; known {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return strings.EqualFold(s, word) })
}
