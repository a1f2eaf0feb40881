package state

import (
	"reflect"
	"slices"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/overlay"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// keptVersions is how many versions of the fleet are kept, for readers whose snapshots are a moment old.
const keptVersions = 4

// fleetCache keeps the indexed fleet between calls. It follows the store's journal, so that a long-lived provider
// reads only the machines that have changed, whichever process changed them.
type fleetCache struct {
	mu       sync.Mutex
	versions []*version // the newest first
}

// version is the fleet at one moment, which may be in a transaction that was never committed.
type version struct {
	mark  store.Mark
	fleet *placement.Fleet
	// These are nil until a Directory is first needed.
	agents *overlay.Map[string, bool]
	clues  *clueIndex
}

func (c *fleetCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions = nil
}

func (c *fleetCache) isEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.versions) == 0
}

func (c *fleetCache) get(tx *store.Tx) (*placement.Fleet, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, err := c.current(tx)
	if err != nil {
		return nil, err
	}
	return v.fleet, nil
}

// current returns the version that a transaction reads. The caller holds the lock.
func (c *fleetCache) current(tx *store.Tx) (*version, error) {
	for _, v := range c.versions {
		if v.mark.Revisions == tx.Revisions() {
			// The later mark shows that the moment was committed, which spares reading its writes again.
			v.mark = tx.Mark()
			return v, nil
		}
	}
	for age, v := range c.versions {
		touched, found, err := tx.TouchedSince(v.mark)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		// Reading a machine by name costs several times what it does among all of them.
		if touched.Records.All || len(touched.Records.Distinct()) > 100+v.fleet.Len()/8 {
			break
		}
		next, err := v.after(tx, touched)
		if err == nil && age == 0 {
			c.push(next)
		}
		return next, err
	}
	c.versions = nil
	v, err := readVersion(tx)
	if err == nil {
		c.push(v)
	}
	return v, err
}

func (c *fleetCache) push(v *version) {
	c.versions = slices.Insert(slices.Clone(c.versions[:min(len(c.versions), keptVersions-1)]), 0, v)
}

// changeHolders follows one write of a model without reading it back, if the cache was current before it.
func (c *fleetCache) changeHolders(before store.Revisions, after store.Mark, holders map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.versions) > 0 && c.versions[0].mark.Revisions == before && after.Inventory == before.Inventory {
		next := *c.versions[0]
		next.mark, next.fleet = after, next.fleet.WithHolders(holders)
		c.push(&next)
	}
}

func readVersion(tx *store.Tx) (*version, error) {
	machines, err := tx.Machines()
	if err != nil {
		return nil, err
	}
	holders, err := tx.Holders()
	if err != nil {
		return nil, err
	}
	inventory.Link(machines)
	return &version{mark: tx.Mark(), fleet: placement.NewFleet(machines).WithHolders(holders)}, nil
}

// after reads what has been touched since a version, and returns the next.
func (v *version) after(tx *store.Tx, touched store.Touched) (*version, error) {
	changed, removed, err := v.changedMachines(tx, touched.Records.Distinct())
	if err != nil {
		return nil, err
	}
	next := &version{mark: tx.Mark(), fleet: v.fleet.WithMachines(changed, removed)}
	if next.fleet, err = withStoredHolders(tx, next.fleet, touched.Reservations); err != nil {
		return nil, err
	}
	if v.clues != nil && v.clues.add(v.fleet, changed) {
		next.clues = v.clues
	}
	if v.agents != nil && !touched.Agents.All {
		next.agents, err = withStoredAgents(tx, v.agents, touched.Agents.Distinct())
	}
	return next, err
}

// changedMachines reads some machines again, with those that they are or were linked to, and keeps those that differ.
func (v *version) changedMachines(tx *store.Tx, names []string) (changed []inventory.Machine, removed []string, err error) {
	var keys []inventory.LinkKey
	for _, name := range names {
		keys = append(keys, inventory.NameLink(name))
		if was, known := v.fleet.Machine(name); known {
			keys = append(keys, was.LinkKeys()...)
		}
	}
	machines, err := tx.MachinesLinkedBy(keys)
	if err != nil {
		return nil, nil, err
	}
	inventory.Link(machines)
	stored := make(map[string]bool, len(machines))
	for _, m := range machines {
		stored[inventory.NameKey(m.Name)] = true
		was, _ := v.fleet.Machine(m.Name)
		was.Model = ""
		if !reflect.DeepEqual(was, m) {
			changed = append(changed, m)
		}
	}
	return changed, slices.DeleteFunc(names, func(name string) bool { return stored[inventory.NameKey(name)] }), nil
}

func withStoredHolders(tx *store.Tx, fleet *placement.Fleet, touched store.Names) (*placement.Fleet, error) {
	if touched.All {
		holders, err := tx.Holders()
		return fleet.WithoutHolders().WithHolders(holders), err
	}
	names := touched.Distinct()
	holders, err := tx.HoldersOf(names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, held := holders[name]; !held {
			holders[name] = ""
		}
	}
	return fleet.WithHolders(holders), nil
}

func withStoredAgents(tx *store.Tx, was *overlay.Map[string, bool], machines []string) (*overlay.Map[string, bool], error) {
	if len(machines) == 0 {
		return was, nil
	}
	agents, err := tx.AgentsOf(machines)
	editor := was.Edit()
	for _, machine := range machines {
		if _, hasAgent := agents[machine]; hasAgent {
			editor.Set(machine, true)
		} else {
			editor.Delete(machine)
		}
	}
	return new(editor.Done()), err
}
