package engine

import (
	"context"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement"
)

// Given is a fleet that one of an engine's many callers plans on instead of the inventory.
type Given struct{ fleet *placement.Fleet }

// NewGiven checks and indexes a fleet.
func NewGiven(fleet []inventory.Machine) (*Given, error) {
	machines, err := admit(fleet)
	if err != nil {
		return nil, err
	}
	return &Given{placement.NewFleet(machines)}, nil
}

type givenKey struct{}

// WithGiven has the calls under a context plan on a fleet, as Config.Fleet does for all calls.
func WithGiven(ctx context.Context, given *Given) context.Context {
	return context.WithValue(ctx, givenKey{}, given)
}

// givenTo returns the fleet that a call plans on, or nil for the inventory.
func (e *Engine) givenTo(ctx context.Context) *placement.Fleet {
	if given, ok := ctx.Value(givenKey{}).(*Given); ok {
		return given.fleet
	}
	return e.given
}
