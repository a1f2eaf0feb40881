// Package source is what the engine asks of an API that gives out machines.
//
// The engine keeps the state, and decides each step from what Observe shows:
//
//	Free ─Acquire→ Held ─Start→ Starting → Running
//	  ↑                            ↓
//	  └─ Releasing ←──Release── Failed (or any phase that is ours)
//
// It records each intent first, acquires every host before it starts any, and
// may be killed at any point. So a driver keeps no state between calls: it marks
// what it takes with the order's Owner, in the same step, and knows it again by that mark.
package source

import (
	"context"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
)

// Type is a kind of source, such as MAAS.
type Type struct {
	// Connect checks a new source against its API, and returns it as it is to be
	// stored: with its URL in full, say, or a token traded for a lasting key.
	Connect func(ctx context.Context, config provider.Source) (provider.Source, error)
	// Open returns the driver of a stored source.
	Open func(ctx context.Context, config provider.Source) (Driver, error)
	// ForJuju is set if Juju cannot make these hosts itself, so that berth does whoever deploys.
	ForJuju bool
	// Capacity is set if it offers room for instances. Its driver is then a Maker.
	Capacity bool
	// AtOnce is how many calls to Acquire, Start or Release may run together.
	AtOnce int
}

// Driver reaches one source. It is safe for concurrent use, and no error of its holds a secret.
//
// Acquire, Start and Release need not wait for the work to end: they return
// what they know, and the engine observes from there. After an error the outcome is unknown.
type Driver interface {
	// List visits all that the source offers. The engine fills in each machine's Source.
	List(ctx context.Context, visit func(inventory.Machine)) (notices []string, err error)
	// Vet says why a host could not be provisioned, and changes nothing.
	Vet(ctx context.Context, order Order) error
	// Observe returns a sighting for each order, in as few requests as it can.
	// The orders are of one model.
	Observe(ctx context.Context, orders []Order) ([]Sighting, error)
	// Acquire takes a Free host's machine, or makes its instance. Losing it to another is no error, but Lost.
	Acquire(ctx context.Context, order Order) (Sighting, error)
	// Start installs or boots a Held host.
	Start(ctx context.Context, order Order) (Sighting, error)
	// Release gives back or deletes a host that Observe has just shown to be ours.
	Release(ctx context.Context, order Order) (Sighting, error)
	// Close lets go of the driver's connections.
	Close()
}

// Order is a host that a driver is asked about.
type Order struct {
	Model string
	// Owner is the mark of this model, which no other model has had, in any state.
	// It is empty until the model is first applied.
	Owner string
	Host  provider.Host
	// Whole is the model as last stored, which must not be changed.
	Whole *provider.Model
	// Instance is the host as LXD would have it, and Profiles are all that it can name. They are set for a Maker.
	Instance order.Instance
	Profiles []profiles.Profile
	// UserData is for cloud-init. It is set for Acquire and Start, and may be empty.
	UserData provider.Secret
}

// Phase is where a host stands in its source.
type Phase int

// The phases. The first two are not ours.
const (
	Free      Phase = iota // there for the taking or, of an instance, not made
	Lost                   // another's, gone or unusable: the host needs another place
	Held                   // ours, and not started
	Starting               // ours, and on its way up
	Running                // ours, and up
	Failed                 // ours; it did not come up, and must be released before it is tried again
	Stuck                  // ours, in a state that berth leaves alone unless told to release it
	Releasing              // on its way back
)

// Ours reports whether the source still has the host down as the model's.
func (p Phase) Ours() bool { return p > Lost }

// Sighting is what a source shows of a host.
type Sighting struct {
	Phase Phase
	// Detail is the source's own word on the phase: why it is lost or failed, or how far it has come.
	Detail string
	// Machine, unless nil, replaces what the inventory has from this source on the host's machine.
	Machine *inventory.Machine
	// Gone is set if the source no longer shows the host's machine at all.
	Gone bool
	// Those of these that are set go on the host.
	InstanceID, Address, SSHUser string
}
