package state

import (
	"context"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Given is a fleet that a caller plans on instead of the inventory. The inventory still has its say on the machines that it knows.
type Given interface {
	// Fleet returns the given machines, and those among the named ones that a model holds.
	Fleet(tx *Tx, held []string) (*placement.Fleet, error)
	// Adopt stores what the fleet says of some machines, by their names in Fleet's answer.
	Adopt(tx *Tx, names []string) ([]provider.Change, error)
}

type givenKey struct{}

// WithFleet has the calls under a context plan on a fleet instead of the inventory.
func WithFleet(ctx context.Context, given Given) context.Context {
	return context.WithValue(ctx, givenKey{}, given)
}

// Given is nil if plans are made on the inventory.
func (tx *Tx) Given() Given { return tx.given }

// Fleet returns the machines to plan on, with the models that hold them.
// It has each of the named machines that a model holds, even if a given fleet lacks it.
func (tx *Tx) Fleet(held ...string) (*placement.Fleet, error) {
	switch {
	case tx.given != nil:
		return tx.guard.limit(tx.given.Fleet(tx.Unlimited(), held))
	case tx.Empty():
		return placement.NewFleet(nil), nil
	}
	return tx.Inventory()
}

// Inventory returns the stored machines, with the models that hold them.
func (tx *Tx) Inventory() (*placement.Fleet, error) { return tx.guard.limit(tx.cache.get(tx.Tx)) }

// fleetCache keeps the indexed fleet between calls, so that a long-lived provider reads the inventory
// again only when it has changed. Revisions are never reused, so what a failed transaction left
// here is never asked for.
type fleetCache struct {
	mu        sync.Mutex
	revisions store.Revisions
	unheld    *placement.Fleet // as of revisions.Inventory, with no holders
	held      *placement.Fleet // the same with the holders as of revisions.Models
}

func (c *fleetCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unheld, c.held = nil, nil
}

func (c *fleetCache) get(tx *store.Tx) (*placement.Fleet, error) {
	now := tx.Revisions()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unheld == nil || c.revisions.Inventory != now.Inventory {
		machines, err := tx.Machines()
		if err != nil {
			return nil, err
		}
		// A member may be a VM, and passes its domains on to its instances.
		inventory.LinkVMHosts(machines, nil)
		inventory.LinkMembers(machines)
		c.unheld, c.held = placement.NewFleet(machines), nil
		c.revisions.Inventory = now.Inventory
	}
	if c.held == nil || c.revisions.Models != now.Models {
		holders, err := tx.Holders()
		if err != nil {
			return nil, err
		}
		c.held, c.revisions.Models = c.unheld.WithHolders(holders), now.Models
	}
	return c.held, nil
}

// changeHolders follows one write of a model, if the cache was current before it.
func (c *fleetCache) changeHolders(from, to int64, holders map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil && c.revisions.Models == from {
		c.held, c.revisions.Models = c.held.WithHolders(holders), to
	}
}
