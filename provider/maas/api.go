package maas

import (
	"context"
	"time"

	"github.com/berth-project/berth/provider"
)

// API is all that berth asks of MAAS. Each call is one attempt: the source decides
// what is safe to repeat. A refusal by MAAS, or a call that got no answer, is an *Error.
type API interface {
	// WhoAmI checks the key, and names its user.
	WhoAmI(ctx context.Context) (string, error)
	// Pools names the resource pools.
	Pools(ctx context.Context) ([]string, error)
	// Machines visits the machines that match, one at a time.
	Machines(ctx context.Context, filter Filter, visit func(*Machine)) error
	// Allocate asks for one machine by its id. Before MAAS 3.3, another may come back.
	Allocate(ctx context.Context, id, agent string) (Machine, error)
	// Deploy starts to install a series, or the server's default for "".
	Deploy(ctx context.Context, id, agent, series string, userData provider.Secret) (Machine, error)
	// Annotate sets a workload annotation, which only a machine's owner can.
	Annotate(ctx context.Context, id, key, value string) error
	// Release starts to give a machine back.
	Release(ctx context.Context, id string) (Machine, error)
	// Close drops idle connections.
	Close()
}

// Filter selects machines. What is empty selects all.
type Filter struct {
	IDs   []string
	Agent string
	Pool  string
}

// Error is a call that MAAS refused or did not answer. Its text holds no part of the key.
type Error struct {
	// Status is HTTP's, or 0 if there was no whole answer.
	Status  int
	Message string
	// Passing is set if the same call may work later, and After if MAAS said when.
	Passing bool
	After   time.Duration
}

func (e *Error) Error() string { return e.Message }
