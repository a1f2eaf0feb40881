package manual

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/source/manual/install"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// host is the state of one target during a run.
type host struct {
	Result
	enlister *Enlister
	labels   Labels
	route    ssh.Route
	shell    *ssh.Shell
	probed   inventory.Machine
	// duplicateOf is set if another host of the run turned out to be the same one, and claimed it first.
	duplicateOf *host
	// leftLocally is set if the agent has left without telling the server.
	leftLocally bool
}

func (h *host) connectAndRun(ctx context.Context, target ssh.Target, work hostPhase) (err error) {
	e := h.enlister
	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, fmt.Errorf("it took more than the --timeout of %v", e.Timeout))
	defer cancel()
	h.route, err = e.SSH.Resolve(ctx, target)
	if err != nil {
		return err
	}
	if !h.claim("route " + h.route.String() + " " + h.route.Proxy) {
		return nil
	}
	// A loopback address is a forwarded port, by which nobody else can reach the machine.
	if !isLoopback(h.route.Host) {
		h.Address = h.route.Host
	}
	h.progress("connecting")
	h.shell, err = e.SSH.Open(ctx, h.route)
	if err != nil {
		return err
	}
	defer h.shell.Close()
	return work(h, ctx)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// step calls a function of the install script on the host.
func (h *host) step(input ssh.Input, function string, args ...string) (string, error) {
	root := ""
	if h.enlister.rootOf != nil {
		root = h.enlister.rootOf(h.route)
	}
	return h.shell.Run(install.Step(root, function, args...), input)
}

// claim reports whether the host is the first of the run to ask for a key. If not, it becomes a duplicate of that one.
func (h *host) claim(key string) bool {
	e := h.enlister
	e.mu.Lock()
	defer e.mu.Unlock()
	h.duplicateOf = e.claims[key]
	if h.duplicateOf != nil {
		return false
	}
	e.claims[key] = h
	return true
}

func (h *host) progress(message string) {
	h.enlister.mu.Lock()
	defer h.enlister.mu.Unlock()
	h.enlister.Progress(h.Host, message)
}

func (h *host) notice(format string, args ...any) {
	h.Notices = append(h.Notices, fmt.Sprintf(format, args...))
}

func (h *host) fail(err error) {
	h.Outcome = Failed
	h.Error = strings.ReplaceAll(err.Error(), "\n", "; ")
	h.progress("failed: " + h.Error)
}

func failAll(hosts []*host, err error) {
	for _, h := range hosts {
		h.fail(err)
	}
}

func (h *host) markUpdated() {
	if h.Outcome == Unchanged {
		h.Outcome = Updated
	}
}

// setMachine completes the result from the machine as the inventory now has it.
func (h *host) setMachine(m inventory.Machine) {
	h.Machine = m.Name
	h.Zone = m.Zone
	h.Address = m.Address
	if zone := h.labels.Zone; zone != "" && zone != m.Zone {
		h.notice("its zone stays %q, which was set for it; berth machines set --reset zone undoes that", m.Zone)
	}
}

// result gives a duplicate the result of the host that did the work.
func (h *host) result() Result {
	if h.duplicateOf == nil {
		return h.Result
	}
	result := h.duplicateOf.Result
	result.Host = h.Host
	result.Notices = []string{"it is the same host as " + h.duplicateOf.Host}
	return result
}

// instanceID is Juju's id for a machine at this address. Hosts behind one address differ by their ports.
func (h *host) instanceID() string {
	at := ssh.Target{Host: h.route.Host}
	if h.route.Port != "22" {
		at.Port = h.route.Port
	}
	return "manual:" + at.String()
}
