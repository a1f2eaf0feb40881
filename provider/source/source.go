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
// what it takes with the request's Owner, in the same step, and recognises it by that mark.
package source

import (
	"context"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
)

// Type is a kind of source, such as MAAS.
type Type struct {
	// Connect checks a new source against its API, and returns it as it is to be
	// stored: with its URL in full, say, or a token traded for a lasting key.
	Connect func(ctx context.Context, config provider.Source) (provider.Source, error)
	// Open returns the driver of a stored source.
	Open func(ctx context.Context, config provider.Source) (Driver, error)
	// ForJuju is set if Juju cannot create these hosts itself, so that berth provisions them even when Juju is the
	// deployer.
	ForJuju bool
	// Capacity is set if it offers capacity for instances rather than whole machines. Its driver is then an
	// InstanceDriver.
	Capacity bool
	// Concurrency is how many calls to Acquire, Start or Release may run together.
	Concurrency int
}

// Driver talks to one source. It is safe for concurrent use, and its errors hold no secrets.
//
// Acquire, Start and Release need not wait for the work to end: they return the status that they know, and the
// engine polls Observe from there. After an error the outcome is unknown.
type Driver interface {
	// List visits all that the source offers. The engine fills in each machine's Source.
	List(ctx context.Context, visit func(inventory.Machine)) (notices []string, err error)
	// Validate says why a host could not be provisioned, and changes nothing.
	Validate(ctx context.Context, request Request) error
	// Observe returns a status for each request, with as few API calls as it can. All the requests are for one model.
	Observe(ctx context.Context, requests []Request) ([]Status, error)
	// Acquire takes a Free host's machine, or creates its instance. If someone else got it first, the phase is Lost
	// and there is no error.
	Acquire(ctx context.Context, request Request) (Status, error)
	// Start installs or boots a Held host.
	Start(ctx context.Context, request Request) (Status, error)
	// Release gives back or deletes a host that Observe has just shown to be ours.
	Release(ctx context.Context, request Request) (Status, error)
	// Close closes the driver's connections.
	Close()
}

// Request is a host that a driver is asked about.
type Request struct {
	Model string
	// Owner is the mark of this model, which is unique across all models and states. It is empty until the model is
	// first applied.
	Owner string
	Host  provider.Host
	// Machine is what the inventory has on the host's machine, if anything. It is set for Validate and Observe.
	Machine inventory.Machine
	// Stored is the model as last stored, which must not be changed.
	Stored *provider.Model
	// Instance is the host's LXD spec, and Profiles are all those that it can name. They are set for an
	// InstanceDriver.
	Instance lxdstate.InstanceSpec
	Profiles []profiles.Profile
	// ReadOnly is set if the caller does not hold the model's lock, so that Observe must change nothing.
	ReadOnly bool
	// UserData is for cloud-init. It is set for Acquire and Start, and may be empty.
	UserData provider.Secret
}

// Phase is where a host stands in its source.
type Phase int

// The phases. In all but the first two, the model owns the machine.
const (
	Free      Phase = iota // the machine is available, or the instance does not exist yet
	Lost                   // taken by someone else, gone or unusable: the host must be placed again
	Held                   // ours, and not started
	Starting               // ours, and deploying or booting
	Running                // ours, and up
	Failed                 // ours; it did not come up, and must be released before it is tried again
	Stuck                  // ours, in a state that berth leaves alone unless told to release it
	Releasing              // being given back
)

// Ours reports whether the source still shows the host as the model's.
func (p Phase) Ours() bool { return p > Lost }

// Status is what a source shows of a host.
type Status struct {
	Phase Phase
	// Detail is the source's explanation of the phase: why the host is lost or failed, or its progress.
	Detail string
	// Machine, unless nil, replaces what the inventory has from this source on the host's machine.
	Machine *inventory.Machine
	// Gone is set if the source no longer has the machine, and Hidden if it does but will not show it to this key.
	// With either, the phase is Lost.
	Gone, Hidden bool
	// Converted is set if the machine runs, but is no longer of a kind that the source gives out or shows an owner for, as
	// a MAAS controller is not. Machine then has too little to replace the last report, and only fills its gaps.
	Converted bool
	// Outage is set if an instance does not run, with Detail in words. Member is where it is, if it exists.
	Outage inventory.Outage
	Member string
	// Annotations are those on the machine. They are nil unless it is ours and an AnnotatingDriver could change them.
	Annotations map[string]string
	// Any of these that is set is copied to the host.
	InstanceID, Address, SSHUser string
}
