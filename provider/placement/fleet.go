package placement

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// Fleet is a snapshot of the machines and of who holds them, indexed for
// placement. It never changes, and is safe for concurrent use.
type Fleet struct {
	*index
	held    *bitset.BitSet
	holders []*string // by machine, its model
	limits  limits
}

// index is the part of a fleet that does not depend on reservations.
type index struct {
	machines []*inventory.Machine // the most preferred first
	stored   []int32              // the machines' numbers, in the order in which they lie in memory
	cost     []int64              // by machine, non-decreasing
	zone     []int32              // by machine
	inZone   []*bitset.BitSet
	// defaultZone is the zone of machines that were given none. It is -1 if there is no such zone, or no other.
	defaultZone int
	byName      map[string]int32 // in lower case, as are all keys below
	zones       []string         // in order, as the fleet spells them
	zoneIndex   map[string]int
	arch        inventory.Arch         // the most common
	archs       map[inventory.Arch]int // how many machines have each
	pools       func() []string        // worked out when first needed
	// knowsSpaces holds the sources of which any machine lists a space.
	knowsSpaces map[string]bool
	usable      *bitset.BitSet // free unless a model holds them
	inUse       []int          // usable, except that something outside berth uses them
	sources     map[string]*source
	room        map[int]*room // on each machine that has capacity
	members     []int         // those machines, in order
	quotaUse    quotaUse      // by berth's instances

	// hasDomains is set if some machine is in a domain other than its zone, or runs guests.
	hasDomains bool

	mu      sync.Mutex
	domains map[inventory.DomainKind]*domainIndex
	labels  map[constraints.Key]*labelIndex
}

// NewFleet indexes machines, which the caller must not change afterwards.
func NewFleet(machines []inventory.Machine) *Fleet { return newFleet(machines, nil) }

// newFleet also has some zones that may hold no machine.
func newFleet(machines []inventory.Machine, zones []string) *Fleet {
	n := uint(len(machines))
	x := &index{
		byName: make(map[string]int32, n), knowsSpaces: map[string]bool{},
		usable: bitset.New(n), labels: map[constraints.Key]*labelIndex{}, domains: map[inventory.DomainKind]*domainIndex{},
	}
	order, cost := rank(machines)
	x.machines, x.cost, x.stored = make([]*inventory.Machine, n), cost, make([]int32, n)
	for i, at := range order {
		x.machines[i], x.stored[at] = &machines[at], int32(i)
	}
	archs := map[inventory.Arch]int{}
	for i, m := range x.scan {
		x.byName[strings.ToLower(m.Name)] = int32(i)
		archs[m.Arch]++
		x.hasDomains = x.hasDomains || len(m.Domains) > 0 || m.Member != "" || m.Capacity != nil
		if len(m.Spaces) > 0 {
			x.knowsSpaces[m.SourceName()] = true
		}
		switch {
		case !m.Usable():
		case m.InUse != "":
			x.inUse = append(x.inUse, i)
		default:
			x.usable.Set(uint(i))
		}
	}
	slices.Sort(x.inUse)
	delete(archs, "")
	for _, arch := range slices.Sorted(maps.Keys(archs)) {
		if archs[arch] > archs[x.arch] {
			x.arch = arch
		}
	}
	x.archs = archs
	x.pools = sync.OnceValue(x.poolNames)
	x.indexZones(zones)
	x.indexCapacity()
	return &Fleet{index: x, held: bitset.New(n)}
}

// scan visits each machine with its number. In a large fleet it is much quicker than going by number, which misses the CPU's cache each time.
func (x *index) scan(yield func(int, *inventory.Machine) bool) {
	for _, i := range x.stored {
		if !yield(int(i), x.machines[i]) {
			return
		}
	}
}

func (x *index) indexZones(empty []string) {
	zoneOfSpelling := map[string]int32{}
	for _, name := range empty {
		zoneOfSpelling[name] = 0
	}
	for _, m := range x.scan {
		zoneOfSpelling[m.Zone] = 0
	}
	if len(zoneOfSpelling) == 0 {
		zoneOfSpelling[""] = 0
	}
	x.zoneIndex = map[string]int{}
	x.defaultZone = -1
	for _, name := range slices.SortedFunc(maps.Keys(zoneOfSpelling), layout.CompareIDs) {
		zone, known := x.zoneIndex[inventory.ZoneKey(name)]
		if !known {
			zone = len(x.zones)
			x.zoneIndex[inventory.ZoneKey(name)] = zone
			x.zones = append(x.zones, inventory.ZoneName(name))
			x.inZone = append(x.inZone, bitset.New(uint(len(x.machines))))
		}
		zoneOfSpelling[name] = int32(zone)
	}
	if zone, known := x.zoneIndex[inventory.DefaultZone]; known && len(x.zones) > 1 {
		x.defaultZone = zone
	}
	x.zone = make([]int32, len(x.machines))
	x.sources = map[string]*source{}
	for i, m := range x.scan {
		src := x.sources[m.SourceName()]
		if src == nil {
			src = &source{zones: make([]bool, len(x.zones))}
			x.sources[m.SourceName()] = src
		}
		x.zone[i] = zoneOfSpelling[m.Zone]
		x.inZone[x.zone[i]].Set(uint(i))
		src.zones[x.zone[i]] = true
	}
}

// WithHolders returns the fleet with some machines held by other models than
// before. holders maps a machine to its model, or to "" to free it.
func (f *Fleet) WithHolders(holders map[string]string) *Fleet {
	changed := &Fleet{f.index, f.held.Clone(), make([]*string, len(f.machines)), f.limits}
	copy(changed.holders, f.holders)
	for name, model := range holders {
		if i, known := f.find(name); known {
			changed.held.SetTo(uint(i), model != "")
			changed.holders[i] = &model
		}
	}
	return changed
}

func (x *index) find(name string) (int, bool) {
	i, known := x.byName[strings.ToLower(name)]
	return int(i), known
}

func (f *Fleet) holder(i int) string {
	if !f.held.Test(uint(i)) {
		return ""
	}
	return *f.holders[i]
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
