// Package manual enlists machines that no API controls, over SSH.
package manual

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/source/manual/builds"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// cleanupTimeout is how long an interrupted run has to record what it did, and to revoke its tokens.
const cleanupTimeout = 30 * time.Second

var errInterrupted = errors.New("interrupted; it is safe to run this again")

// Enlister works on many hosts at once. One host's failure does not stop the others.
type Enlister struct {
	SSH       *ssh.Client
	Agents    Builds
	Inventory provider.Inventory
	Access    access.Control
	// Labels are for every host, and come before those in PerHost.
	Labels
	PerHost map[ssh.Target]Labels
	// Servers, if set, replaces the addresses at which agents look for the server.
	Servers []string
	// Parallel is how many hosts are worked on at once, and Timeout how long each may take.
	Parallel int
	Timeout  time.Duration
	// Progress is called for one host at a time.
	Progress func(host, message string)

	// rootOf, if set, gives the folder that stands for / on a host. Tests use it to install into a scratch folder.
	rootOf func(ssh.Route) string

	mu sync.Mutex
	// claims holds the first host of this run to reach each route and machine, since two targets may name the same one.
	claims map[string]*host
}

// Builds gives the agent for an architecture. *builds.Finder is one. Whoever made it closes it.
type Builds interface {
	Binary(inventory.Arch) (*builds.File, error)
	// Snap returns nil if there is none.
	Snap(inventory.Arch) (*builds.File, error)
	Close()
}

// Outcome is what became of a host.
type Outcome string

// The outcomes.
const (
	Enlisted  Outcome = "enlisted"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Removed   Outcome = "removed"
	Failed    Outcome = "failed"
)

// Result describes what a run did with one host.
type Result struct {
	Host    string  `json:"host"`
	Outcome Outcome `json:"result"`
	Machine string  `json:"machine,omitzero"`
	Zone    string  `json:"zone,omitzero"`
	Address string  `json:"address,omitzero"`
	// Agent is how the agent runs: systemd, snap, detached, or external if someone else starts it.
	Agent   string   `json:"agent,omitzero"`
	Error   string   `json:"error,omitzero"`
	Notices []string `json:"notices,omitempty"`
}

// Each operation has two phases.
type (
	// hostPhase works on one host, over SSH.
	hostPhase func(*host, context.Context) error
	// inventoryPhase then updates the inventory, which holds machines, for all the hosts that succeeded.
	inventoryPhase func(ctx context.Context, hosts []*host, machines []inventory.Machine)
)

// run returns a result for each target, in their order.
func (e *Enlister) run(ctx context.Context, targets []ssh.Target, work hostPhase, record inventoryPhase) []Result {
	e.claims = map[string]*host{}
	hosts := make([]*host, len(targets))
	var group errgroup.Group
	group.SetLimit(e.Parallel)
	for i, target := range targets {
		h := &host{enlister: e, labels: e.LabelsOf(target), Host: target.String(), Outcome: Unchanged}
		hosts[i] = h
		group.Go(func() error {
			err := h.connectAndRun(ctx, target, work)
			switch {
			case err == nil:
				h.progress("done")
			case ctx.Err() != nil:
				h.fail(errInterrupted)
			default:
				h.fail(err)
			}
			return nil
		})
	}
	_ = group.Wait() // each host holds its own error

	e.recordSucceeded(ctx, hosts, record)
	results := make([]Result, len(hosts))
	for i, h := range hosts {
		results[i] = h.result()
	}
	return results
}

func (e *Enlister) recordSucceeded(ctx context.Context, hosts []*host, record inventoryPhase) {
	var succeeded []*host
	for _, h := range hosts {
		if h.Outcome != Failed && h.duplicateOf == nil {
			succeeded = append(succeeded, h)
		}
	}
	if len(succeeded) == 0 {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	list, err := e.Inventory.Machines(ctx, provider.MachineQuery{})
	if err != nil {
		failAll(succeeded, err)
		return
	}
	record(ctx, succeeded, list.Machines)
}

// cleanupContext ends cleanupTimeout after its parent does.
func cleanupContext(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(cleanupTimeout, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

func byName(machines []inventory.Machine) map[string]*inventory.Machine {
	index := make(map[string]*inventory.Machine, len(machines))
	for i := range machines {
		index[inventory.NameKey(machines[i].Name)] = &machines[i]
	}
	return index
}

// byInstanceID indexes the machines whose id reads manual:HOST.
func byInstanceID(machines []inventory.Machine) map[string]*inventory.Machine {
	index := map[string]*inventory.Machine{}
	for i, m := range machines {
		if inventory.ManualHost(m.InstanceID) != "" {
			index[m.InstanceID] = &machines[i]
		}
	}
	return index
}
