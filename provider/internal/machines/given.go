package machines

import (
	"iter"
	"reflect"
	"slices"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Given implements state.Given. Each of its machines that the inventory knows is that machine, under the
// inventory's name, with the entry as one more report. It is safe for concurrent use.
type Given struct {
	machines []inventory.Machine
	alone    func() *placement.Fleet // of machines as they are

	// The rest is a cache, so that planning again costs nothing while the state stays the same.
	mu        sync.Mutex
	revisions store.Revisions
	merged    *merged // as of revisions.Inventory
	lacking   []string
	unheld    *placement.Fleet // merged, with the lacking machines from the inventory
	held      *placement.Fleet // the same with the holders as of revisions.Models
}

var _ state.Given = (*Given)(nil)

// merged is a given fleet as one inventory sees it.
type merged struct {
	machines []inventory.Machine
	// entryOf maps each name that the inventory has, or would give in place of the entry's own, to an index.
	entryOf map[string]int
	// unchanged is set if the inventory adds nothing.
	unchanged bool
}

// NewGiven checks a fleet.
func NewGiven(fleet []inventory.Machine) (*Given, error) {
	machines, err := Validated(fleet)
	if err != nil {
		return nil, err
	}
	for i := range machines {
		machines[i].MarkProbed()
	}
	if err := checkTwins(machines); err != nil {
		return nil, err
	}
	for i := range machines {
		machines[i] = inventory.Combine(machines[i])
	}
	return &Given{machines: machines, alone: sync.OnceValue(func() *placement.Fleet { return linkedFleet(machines, nil) })}, nil
}

// Fleet implements state.Given.
func (g *Given) Fleet(tx *state.Tx, held []string) (*placement.Fleet, error) {
	if tx.Empty() {
		return g.alone(), nil
	}
	stored, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	if stored.Len() == 0 {
		return g.alone(), nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.follow(tx, stored); err != nil {
		return nil, err
	}
	var lacking []string
	for _, name := range held {
		m, _ := stored.Machine(name)
		if _, given := g.merged.entryOf[m.Name]; m.Model != "" && !given {
			lacking = append(lacking, m.Name)
		}
	}
	slices.Sort(lacking)
	lacking = slices.Compact(lacking)
	if g.unheld == nil || !slices.Equal(lacking, g.lacking) {
		g.unheld, g.lacking, g.held = g.index(stored, lacking), lacking, nil
	}
	if now := tx.Revisions().Models; g.held == nil || g.revisions.Models != now {
		holders, err := tx.Holders()
		if err != nil {
			return nil, err
		}
		g.held, g.revisions.Models = g.unheld.WithHolders(holders), now
	}
	return g.held, nil
}

// follow brings g.merged up to the transaction's inventory.
func (g *Given) follow(tx *state.Tx, stored *placement.Fleet) error {
	now := tx.Revisions().Inventory
	if g.merged != nil && g.revisions.Inventory == now {
		return nil
	}
	merged, err := g.merge(tx, stored)
	if err != nil {
		return err
	}
	g.merged, g.revisions.Inventory, g.unheld = merged, now, nil
	return nil
}

func (g *Given) index(stored *placement.Fleet, lacking []string) *placement.Fleet {
	if g.merged.unchanged && len(lacking) == 0 && !inventory.AnyHasVMHost(g.machines) {
		return g.alone()
	}
	machines := slices.Clip(g.merged.machines)
	for _, name := range lacking {
		m, _ := stored.Machine(name)
		machines = append(machines, m)
	}
	return linkedFleet(machines, stored.All())
}

// linkedFleet indexes machines with the domains that their VM hosts give them, and leaves the list as it is.
func linkedFleet(machines []inventory.Machine, stored iter.Seq[*inventory.Machine]) *placement.Fleet {
	if inventory.AnyHasVMHost(machines) {
		machines = slices.Clone(machines)
		inventory.LinkVMHosts(machines, stored)
	}
	return placement.NewFleet(machines)
}

func (g *Given) merge(tx *state.Tx, stored *placement.Fleet) (*merged, error) {
	names, err := identifyEach(tx, stored, g.machines)
	if err != nil {
		return nil, err
	}
	result := &merged{machines: g.machines, entryOf: make(map[string]int, min(len(names), stored.Len()))}
	var differing []string
	for i, name := range names {
		m, known := stored.Machine(name)
		if !known && name == g.machines[i].Name {
			continue
		}
		result.entryOf[name] = i
		m.Model = ""
		if !reflect.DeepEqual(m, g.machines[i]) {
			differing = append(differing, name)
		}
	}
	if len(differing) == 0 {
		result.unchanged = true
		return result, nil
	}
	records, err := tx.Records(differing)
	if err != nil {
		return nil, err
	}
	result.machines = slices.Clone(g.machines)
	for _, name := range differing {
		m := &result.machines[result.entryOf[name]]
		linked, _ := stored.Machine(name)
		*m = inventory.KeepLinks(withEntry(records[name], name, *m).Reconcile(), &linked)
	}
	return result, nil
}

func withEntry(r inventory.Record, name string, entry inventory.Machine) inventory.Record {
	entry.MarkProbed()
	return r.WithGiven(name, entry)
}

// Adopt implements state.Given.
func (g *Given) Adopt(tx *state.Tx, names []string) ([]provider.Change, error) {
	stored, err := tx.Inventory()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.follow(tx, stored); err != nil {
		return nil, err
	}
	wanted := make(map[string]bool, len(names))
	var adopted []string
	var entries []int
	for _, name := range names {
		if i, known := g.merged.entryOf[name]; known {
			adopted, entries = append(adopted, name), append(entries, i)
		} else if !stored.Has(name) {
			wanted[name] = true
		}
	}
	for i := range g.machines {
		if name := g.merged.machines[i].Name; wanted[name] {
			adopted, entries = append(adopted, name), append(entries, i)
		}
	}
	return putReports(tx, stored, adopted, func(i int, r inventory.Record) inventory.Record {
		entry := g.machines[entries[i]]
		// The inventory cannot give a VM the domains of a host that only the fleet has.
		if entry.HasVMHost() && !stored.Has(entry.Domains[inventory.KindMachine]) {
			linked, _ := g.alone().Machine(entry.Name)
			entry.Domains = linked.Domains
		}
		return withEntry(r, adopted[i], entry)
	})
}
