package state

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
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
