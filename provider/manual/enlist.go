package manual

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/manual/ssh"
)

// Enlist installs or upgrades the agent on each host, and has it join.
func (e *Enlister) Enlist(ctx context.Context, targets []ssh.Target) []Result {
	return e.each(ctx, targets, (*host).enlist, e.recordLogins)
}

func (h *host) enlist(ctx context.Context) error {
	found, err := h.surveyAsRoot()
	if err != nil {
		return err
	}
	// The token comes first, so that no host is touched when there is no server.
	t, err := h.newTicket(ctx)
	if err != nil {
		return fmt.Errorf("%w (--no-agent needs no server)", err)
	}
	if err = t.admits(found); err == nil {
		err = h.install(found)
	}
	if err == nil {
		err = h.join(t)
	}
	used := h.settle(ctx, t)
	if err != nil {
		// A used token means that the server knows the key, which another run can go on with.
		if !found.enlisted && !used {
			_, _ = h.step(nil, "uninstall") // the first failure is the one to tell of
		}
		return err
	}
	if !found.status.Joined {
		h.Outcome = Enlisted
	} else if used {
		h.changed()
	}
	if !h.take("machine " + h.Machine) {
		return nil
	}
	return h.start(found)
}

// ticket is one host's token.
type ticket struct {
	*access.Grant
	api.Token
}

func (h *host) newTicket(ctx context.Context) (t ticket, err error) {
	e := h.run
	// The token goes only to a host that the operator has named, and whose key SSH has checked.
	request := access.TokenRequest{Zone: e.Zone, Tags: e.Tags, Adopt: true, Servers: e.Servers, TTL: e.Timeout, Uses: 1}
	if t.Grant, err = e.Access.NewToken(ctx, request); err == nil {
		t.Token, err = api.ParseToken(string(t.Grant.Text))
	}
	return t, err
}

// admits refuses a host that is another server's.
func (t ticket) admits(found survey) error {
	if found.status.Joined && found.status.Authority != t.Pin {
		return fmt.Errorf("the host is machine %s of another server: undo that there, or run 'berth-agent leave' on the host", found.status.Machine)
	}
	return nil
}

// settle revokes a token, unless it has been used.
func (h *host) settle(ctx context.Context, t ticket) (used bool) {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	tokens, _ := h.run.Access.Tokens(ctx) // in doubt, it is revoked
	if slices.ContainsFunc(tokens, func(token access.Token) bool { return token.ID == t.ID && token.Used > 0 }) {
		return true
	}
	if err := h.run.Access.RevokeToken(ctx, t.ID); err != nil {
		h.notice("cannot revoke its token %s, which expires within %v: %v", t.ID, h.run.Timeout, err)
	}
	return false
}

// install keeps the form that a host's agent has, since each keeps the identity in a place of its own.
func (h *host) install(found survey) error {
	if found.form != "" && !found.ours {
		h.notice("berth did not install its agent, and will neither upgrade nor remove it")
		return nil
	}
	if found.snapd && found.form != asBinary {
		installed, err := h.installSnap(found)
		if installed || found.form == asSnap {
			return err
		}
		if err != nil {
			h.notice("it gets the plain binary, since the snap did not install: %v", err)
		}
	}
	binary, err := h.run.Agents.Binary(found.arch)
	if err != nil || binary.SHA256 == found.sha256 {
		return err
	}
	h.tell("installing the agent for " + string(found.arch))
	h.changed()
	if _, err := h.step(binary.Reader(), "install_binary", binary.SHA256); err != nil {
		return fmt.Errorf("cannot install the agent: %w", err)
	}
	return nil
}

func (h *host) installSnap(found survey) (installed bool, err error) {
	snap, err := h.run.Agents.Snap(found.arch)
	switch {
	case err != nil, snap == nil && found.form != asSnap:
		return false, err
	case snap == nil:
		h.notice("its snap stays as it is, since there is none for %s to upgrade it with", found.arch)
	case snap.SHA256 != found.sha256:
		h.tell("installing the snap for " + string(found.arch))
		h.changed()
		if _, err := h.step(snap.Reader(), "install_snap", snap.SHA256); err != nil {
			return false, err
		}
	}
	refusals, err := h.step(nil, "connect_snap")
	for line := range strings.Lines(refusals) {
		h.notice("%s", strings.TrimSpace(line))
	}
	return true, err
}

func (h *host) join(t ticket) (err error) {
	h.tell("joining")
	h.Machine, err = h.step(strings.NewReader(string(t.Grant.Text)), "join_server")
	reachable := func(server string) bool {
		address, err := netip.ParseAddrPort(server)
		return err != nil || !address.Addr().IsLoopback()
	}
	if err != nil && !slices.ContainsFunc(t.Servers, reachable) {
		return fmt.Errorf("%w; the server listens on loopback only, so start it with --listen :7441", err)
	}
	return err
}

func (h *host) start(found survey) (err error) {
	// Whoever joined this agent by hand also runs it.
	if found.status.Joined && !found.enlisted {
		_, err = h.step(nil, "adopt")
	}
	if err == nil {
		h.Agent, err = h.step(nil, "start_agent")
	}
	if err != nil {
		return fmt.Errorf("it has joined as %s, but its agent does not start: %w", h.Machine, err)
	}
	if h.Agent == "detached" {
		h.notice("it has no systemd, so the agent runs detached and will not survive a reboot")
	}
	return nil
}

// recordLogins sets how each machine is reached. An address that its agent
// reports already is left to the agent, which follows a change.
func (e *Enlister) recordLogins(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	index := byName(machines)
	for _, h := range hosts {
		m := index[inventory.NameKey(h.Machine)]
		if m == nil {
			h.fail(errors.New("it has joined, but its machine is not in the inventory"))
			continue
		}
		var set inventory.Overrides
		if h.Address != "" && h.Address != m.Address {
			set.Address = &h.Address
		}
		if h.route.User != m.SSHUser {
			set.SSHUser = &h.route.User
		}
		if set != (inventory.Overrides{}) {
			h.changed()
			if _, err := e.Inventory.EditMachines(ctx, provider.MachineEdit{Names: []string{m.Name}, Set: set}); h.fail(err) {
				continue
			}
		}
		h.describe(new(set.Apply(*m)))
	}
}
