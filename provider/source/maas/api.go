package maas

import (
	"context"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// API is all that berth asks of MAAS. Each call is one attempt: the source decides
// what is safe to repeat. A refusal by MAAS, or a call that got no answer, is an *Error.
// Each call that takes an agent name also leaves it in the machine's log.
type API interface {
	// WhoAmI checks the key, and describes its user.
	WhoAmI(ctx context.Context) (User, error)
	// Version is MAAS's, such as 3.5.2. A development build may give none.
	Version(ctx context.Context) (string, error)
	// Pools names the resource pools.
	Pools(ctx context.Context) ([]string, error)
	// VMHosts lists the VM hosts, oldest first.
	VMHosts(ctx context.Context) ([]VMHost, error)
	// Images lists the boot resources.
	Images(ctx context.Context) ([]Image, error)
	// DefaultSeries is what MAAS deploys if no series is named.
	DefaultSeries(ctx context.Context) (string, error)
	// Machines visits the machines that match, one at a time.
	Machines(ctx context.Context, filter Filter, visit func(*Machine)) error
	// Machine reads one machine. Unlike a list, it tells one that is hidden (403) from one that is no machine any more (404).
	Machine(ctx context.Context, id string) (Machine, error)
	// Node is like Machine, but also finds a controller, of which it shows no status, owner, pool or disk.
	Node(ctx context.Context, id string) (Machine, error)
	// GPUs lists the devices of a machine that MAAS takes for GPUs.
	GPUs(ctx context.Context, id string) ([]Device, error)
	// CPUFlags reads the flags that an x86 machine showed when it was commissioned. They are empty if unknown.
	CPUFlags(ctx context.Context, id string) (inventory.CPUFlags, error)
	// Events returns a page of a machine's log, newest first: from its end, or from before an event unless that is 0.
	Events(ctx context.Context, id string, before int) ([]Event, error)
	// Allocate asks for one machine by its id. Before MAAS 3.3, another may come back.
	Allocate(ctx context.Context, id, agent string) (Machine, error)
	// Deploy starts to install a machine.
	Deploy(ctx context.Context, id, agent string, deployment Deployment) (Machine, error)
	// Release starts to give a machine back.
	Release(ctx context.Context, id, agent string, erase provider.Erase) (Machine, error)
	// Annotate merges annotations into a machine's. Only its owner may.
	Annotate(ctx context.Context, id string, annotations map[string]string) error
	// Close drops idle connections.
	Close()
}

// Deployment is how to install a machine. What is empty is left to the server's default.
type Deployment struct {
	Series, Kernel          string
	Ephemeral, HardwareSync bool
	UserData                provider.Secret
}

// User is whom a key belongs to.
type User struct {
	Name  string `json:"username"`
	Admin bool   `json:"is_superuser"`
}

// Filter selects machines. An empty field matches all.
type Filter struct {
	IDs   []string
	Agent string
	Pool  string
}

// Event is an entry in a machine's log.
type Event struct {
	// ID grows with time.
	ID   int    `json:"id"`
	Type string `json:"type"`
	// Description is "(USER) - COMMENT" for a request that had a comment.
	Description string `json:"description"`
}

// Error is a call that MAAS refused or did not answer. Its text holds no part of the key.
type Error struct {
	// Status is HTTP's, or 0 if there was no whole answer.
	Status  int
	Message string
	// Transient is set if the same call may work later, and RetryAfter if MAAS said when.
	Transient  bool
	RetryAfter time.Duration
	// NoSuchCall is set if the server does not know the path.
	NoSuchCall bool
}

func (e *Error) Error() string { return e.Message }
