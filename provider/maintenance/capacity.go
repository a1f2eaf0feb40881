package maintenance

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// Capacity adds up what the selected machines and their guests have. A nil selected is all of the fleet.
func Capacity(fleet *placement.Fleet, selected []string) *provider.CapacityReport {
	c := &census{fleet: fleet, nesting: inventory.NewNesting(fleet.All()), domains: map[inventory.Domain]*provider.DomainSupply{}, shapes: map[string]*shapeCount{}}
	c.findGuests()
	isSelected := func(string) bool { return true }
	if selected != nil {
		isSelected = Cloud{Nesting: c.nesting}.Select(selected).Takes
	}
	for m := range fleet.Listed() {
		if isSelected(m.Name) {
			c.count(m)
		}
	}
	return &provider.CapacityReport{Total: c.total, Domains: c.sortedDomains(), Shapes: c.sortedShapes()}
}

// census is a count in progress.
type census struct {
	fleet   *placement.Fleet
	nesting *inventory.Nesting
	// inVMs holds, by computer, what the VMs directly on it have.
	inVMs map[string]provider.Amount
	// runsGuests holds the keys of the physical machines that have guests, or room for them.
	runsGuests map[inventory.Domain]bool
	kinds      []inventory.DomainKind

	total   provider.Supply
	domains map[inventory.Domain]*provider.DomainSupply // by key
	shapes  map[string]*shapeCount
}

func (c *census) findGuests() {
	c.inVMs, c.runsGuests = map[string]provider.Amount{}, map[inventory.Domain]bool{}
	kinds := map[inventory.DomainKind]bool{inventory.KindZone: true, inventory.KindMachine: true}
	seen := map[string]bool{} // a member that is a VM may have two records
	for m := range c.fleet.All() {
		for kind := range m.Domains {
			kinds[kind] = true
		}
		if physical := m.Domain(inventory.KindMachine); m.Capacity != nil || physical.Name != m.Name {
			c.runsGuests[physical.Key()] = true
		}
		if !m.HasVMHost() {
			continue
		}
		vm, host := c.nesting.Computer(m.Name), c.nesting.Computer(cmp.Or(m.OuterVM, m.Domains[inventory.KindMachine]))
		if vm != host && !seen[vm] {
			seen[vm] = true
			amount := c.inVMs[host]
			amount.Add(amountOf(m))
			c.inVMs[host] = amount
		}
	}
	c.kinds = slices.SortedFunc(maps.Keys(kinds), inventory.CompareKinds)
}

// isAlias reports whether a machine is another record of an LXD member: its agent's, or that of a second source.
func (c *census) isAlias(m *inventory.Machine) bool {
	return m.LXD != nil && c.nesting.Computer(m.Name) != inventory.NameKey(m.Name)
}

func amountOf(m *inventory.Machine) provider.Amount {
	a := provider.Amount{Machines: 1, Cores: m.Cores, Mem: m.Mem, Storage: m.RootDisk, Disks: len(m.Disks)}
	for _, size := range m.Disks {
		a.Storage += size
	}
	if m.Cores == 0 {
		a.Unknown.Cores = 1
	}
	if m.Mem == 0 {
		a.Unknown.Mem = 1
	}
	// An instance has no disk but its root.
	if m.Disks == nil && m.Member == "" {
		a.Unknown.Disks = 1
	}
	if m.RootDisk == 0 || a.Unknown.Disks > 0 {
		a.Unknown.Storage = 1
	}
	return a
}

// without takes off a host what its VMs have. They may be overcommitted, and their spare disks are not its own.
func without(host, vms provider.Amount) provider.Amount {
	host.Cores -= min(host.Cores, vms.Cores)
	host.Mem -= min(host.Mem, vms.Mem)
	host.Storage -= min(host.Storage, vms.Storage)
	return host
}

func (c *census) count(m *inventory.Machine) {
	if c.isAlias(m) {
		return
	}
	amount, isRoom := amountOf(m), m.Capacity != nil || m.Member != ""
	if m.Capacity != nil {
		// The source has taken off all instances but berth's, and so any VMs that are listed too.
		left := c.fleet.RoomLeft(m.Name)
		amount = provider.Amount{Machines: 1, Cores: left.Cores, Mem: left.Mem, Storage: left.Disk}
		if m.Unavailable != "" {
			amount.Unknown = provider.UnknownAmounts{Cores: 1, Mem: 1, Storage: 1} // a source reads no room from it
		}
	} else if len(c.inVMs) > 0 {
		amount = without(amount, c.inVMs[c.nesting.Computer(m.Name)])
	}
	add := func(supply *provider.Supply) {
		stock := &supply.Whole
		if isRoom {
			stock = &supply.Room
		}
		stateOf(stock, m).Add(amount)
	}
	add(&c.total)
	for _, kind := range c.kinds {
		if supply := c.supplyOf(m.Domain(kind)); supply != nil {
			add(supply)
		}
	}
	if !isRoom {
		c.countShape(m)
	}
}

// stateOf picks the part of a stock that a machine belongs in.
func stateOf(stock *provider.Stock, m *inventory.Machine) *provider.Amount {
	switch {
	case m.Model != "":
		return &stock.Held
	case m.Member != "":
		return &stock.InUse // an instance that no model holds still takes its room
	case m.Down() != "":
		return &stock.Down
	case m.Cordoned:
		return &stock.Cordoned
	case m.Capacity == nil && (m.InUse != "" || m.Allocation != nil && m.Unavailable != ""):
		return &stock.InUse
	case m.Unavailable != "":
		return &stock.Unavailable
	}
	return &stock.Free
}

// supplyOf is nil for a physical machine that runs no guests.
func (c *census) supplyOf(domain inventory.Domain) *provider.Supply {
	if domain.Kind == inventory.KindMachine && len(c.runsGuests) == 0 {
		return nil
	}
	key := domain.Key()
	if domain.Kind == inventory.KindMachine && !c.runsGuests[key] {
		return nil
	}
	entry := c.domains[key]
	if entry == nil {
		entry = &provider.DomainSupply{Domain: domain}
		c.domains[key] = entry
	}
	return &entry.Supply
}

func (c *census) sortedDomains() []provider.DomainSupply {
	list := make([]provider.DomainSupply, 0, len(c.domains))
	for _, entry := range c.domains {
		list = append(list, *entry)
	}
	unknownLast := func(d inventory.Domain) int { return 1 - min(1, len(d.Name)) }
	slices.SortFunc(list, func(x, y provider.DomainSupply) int {
		a, b := x.Domain, y.Domain
		return cmp.Or(inventory.CompareKinds(a.Kind, b.Kind), layout.CompareIDs(a.Zone, b.Zone), unknownLast(a)-unknownLast(b), layout.CompareIDs(a.Name, b.Name))
	})
	return list
}

type shapeCount struct {
	provider.ShapeSupply
	key string
}

func (c *census) countShape(m *inventory.Machine) {
	shape := provider.Shape{Arch: m.Arch, Cores: m.Cores, Mem: m.Mem, RootDisk: m.RootDisk, Disks: slices.Clone(m.Disks), GPUs: len(m.GPUs)}
	slices.Sort(shape.Disks)
	// Big-endian keys sort as the sizes do.
	var key []byte
	for _, n := range []uint64{uint64(shape.Cores), uint64(shape.Mem), uint64(shape.RootDisk), uint64(shape.GPUs), uint64(amountOf(m).Unknown.Disks), uint64(len(shape.Disks))} {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	for _, size := range shape.Disks {
		key = binary.BigEndian.AppendUint64(key, uint64(size))
	}
	key = append(key, shape.Arch...)
	entry := c.shapes[string(key)]
	if entry == nil {
		entry = &shapeCount{provider.ShapeSupply{Shape: shape}, string(key)}
		c.shapes[entry.key] = entry
	}
	switch {
	case m.Model != "":
		entry.Held++
	case m.Free():
		entry.Free++
		entry.addFree(c.domains[m.Domain(inventory.KindZone).Key()].Domain.Name)
	default:
		entry.Other++
	}
}

func (s *shapeCount) addFree(zone string) {
	at, found := slices.BinarySearchFunc(s.FreeByZone, zone, func(z provider.ZoneMachines, name string) int { return layout.CompareIDs(z.Zone, name) })
	if !found {
		s.FreeByZone = slices.Insert(s.FreeByZone, at, provider.ZoneMachines{Zone: zone})
	}
	s.FreeByZone[at].Machines++
}

func (c *census) sortedShapes() []provider.ShapeSupply {
	counts := slices.SortedFunc(maps.Values(c.shapes), func(a, b *shapeCount) int {
		return cmp.Or(b.Free+b.Held+b.Other-a.Free-a.Held-a.Other, cmp.Compare(b.key, a.key))
	})
	list := make([]provider.ShapeSupply, len(counts))
	for i, count := range counts {
		list[i] = count.ShapeSupply
	}
	return list
}
