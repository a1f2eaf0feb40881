// Package manual enlists machines that no API controls, over SSH.
package manual

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/manual/builds"
	"github.com/berth-project/berth/provider/manual/ssh"
)

// lastWords is how long an interrupted run has to record what it did, and to revoke its tokens.
const lastWords = 30 * time.Second

// Enlister works on many hosts at once. One host's failure does not stop the others.
type Enlister struct {
	SSH       *ssh.Client
	Agents    *builds.Shelf
	Inventory provider.Inventory
	Access    access.Control
	// Zone and Tags, where set, replace those of an earlier run.
	Zone string
	Tags []string
	// Servers, if set, replaces the addresses at which agents look for the server.
	Servers []string
	// Parallel is how many hosts are worked on at once, and Timeout how long each may take.
	Parallel int
	Timeout  time.Duration
	// Progress is called for one host at a time.
	Progress func(host, message string)

	mu sync.Mutex
	// taken holds the routes and machines that a host of this run has, which two names may share.
	taken map[string]*host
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

// Result is one host's.
type Result struct {
	Host    string  `json:"host"`
	Outcome Outcome `json:"result"`
	Machine string  `json:"machine,omitzero"`
	Zone    string  `json:"zone,omitzero"`
	Address string  `json:"address,omitzero"`
	// Agent is how the agent runs: systemd, snap, detached, or external if someone else sees to that.
	Agent   string   `json:"agent,omitzero"`
	Error   string   `json:"error,omitzero"`
	Notices []string `json:"notices,omitempty"`
}

// host is one target's way through a run.
type host struct {
	Result
	run    *Enlister
	route  ssh.Route
	shell  *ssh.Shell
	probed inventory.Machine
	// twin is set if an earlier host of the run turned out to be the same one.
	twin *host
	// unreported is set if the agent has gone without telling the server.
	unreported bool
}

// each works on every host, and then has record bring the inventory into line with those that went well.
func (e *Enlister) each(ctx context.Context, targets []ssh.Target, work func(*host, context.Context) error, record func(context.Context, []*host, []inventory.Machine)) []Result {
	e.taken = map[string]*host{}
	hosts := make([]*host, len(targets))
	var group errgroup.Group
	group.SetLimit(e.Parallel)
	for i, target := range targets {
		h := &host{run: e, Host: target.String(), Outcome: Unchanged}
		hosts[i] = h
		group.Go(func() error {
			if err := h.visit(ctx, target, work); ctx.Err() != nil && err != nil {
				h.fail(errors.New("interrupted; it is safe to run this again"))
			} else if !h.fail(err) {
				h.tell("done")
			}
			return nil
		})
	}
	_ = group.Wait() // each host holds its own error

	ctx, cancel := outlasting(ctx)
	defer cancel()
	list, err := e.Inventory.Machines(ctx, provider.MachineQuery{})
	var sound []*host
	for _, h := range hosts {
		if h.Outcome != Failed && h.twin == nil && !h.fail(err) {
			sound = append(sound, h)
		}
	}
	if len(sound) > 0 {
		record(ctx, sound, list.Machines)
	}
	results := make([]Result, len(hosts))
	for i, h := range hosts {
		if results[i] = h.Result; h.twin != nil {
			results[i] = h.twin.Result
			results[i].Host, results[i].Notices = h.Host, []string{"it is the same host as " + h.twin.Host}
		}
	}
	return results
}

// outlasting gives a context that ends lastWords after its parent does.
func outlasting(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(lastWords, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

func (h *host) visit(ctx context.Context, target ssh.Target, work func(*host, context.Context) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, h.run.Timeout, fmt.Errorf("it took more than the --timeout of %v", h.run.Timeout))
	defer cancel()
	if h.route, err = h.run.SSH.Resolve(ctx, target); err != nil || !h.take("route "+h.route.String()+" "+h.route.Proxy) {
		return err
	}
	// A forwarded port is no address for others to reach the machine by.
	if ip, err := netip.ParseAddr(h.route.Host); h.route.Host != "localhost" && (err != nil || !ip.IsLoopback()) {
		h.Address = h.route.Host
	}
	h.tell("connecting")
	if h.shell, err = h.run.SSH.Open(ctx, h.route); err != nil {
		return err
	}
	defer h.shell.Close()
	return work(h, ctx)
}

// take reports whether the host is the first of the run to have something.
func (h *host) take(what string) bool {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	if h.twin = h.run.taken[what]; h.twin == nil {
		h.run.taken[what] = h
	}
	return h.twin == nil
}

func (h *host) tell(message string) {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	h.run.Progress(h.Host, message)
}

func (h *host) notice(format string, args ...any) {
	h.Notices = append(h.Notices, fmt.Sprintf(format, args...))
}

// fail records an error, and reports whether there was one.
func (h *host) fail(err error) bool {
	if err != nil {
		h.Outcome, h.Error = Failed, strings.ReplaceAll(err.Error(), "\n", "; ")
		h.tell("failed: " + h.Error)
	}
	return err != nil
}

func (h *host) changed() {
	if h.Outcome == Unchanged {
		h.Outcome = Updated
	}
}

// describe completes the result from the machine as the inventory now has it.
func (h *host) describe(m *inventory.Machine) {
	h.Machine, h.Zone, h.Address = m.Name, m.Zone, m.Address
	if zone := h.run.Zone; zone != "" && zone != m.Zone {
		h.notice("its zone stays %q, which was set for it; berth machines set --reset zone undoes that", m.Zone)
	}
}

func byName(machines []inventory.Machine) map[string]*inventory.Machine {
	index := make(map[string]*inventory.Machine, len(machines))
	for i := range machines {
		index[inventory.NameKey(machines[i].Name)] = &machines[i]
	}
	return index
}
