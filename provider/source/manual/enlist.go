package manual

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// Enlist installs or upgrades the agent on each host, and has it join.
func (e *Enlister) Enlist(ctx context.Context, targets []ssh.Target) []Result {
	return e.run(ctx, targets, (*host).enlist, e.recordLogins)
}

func (h *host) enlist(ctx context.Context) error {
	found, err := h.gatherFactsAsRoot()
	if err != nil {
		return err
	}
	// The token comes first, so that no host is touched when there is no server.
	token, err := h.newToken(ctx)
	if err != nil {
		return fmt.Errorf("%w (--no-agent needs no server)", err)
	}
	err = h.installAndJoin(found, token)
	tokenUsed := h.revokeIfUnused(ctx, token)
	if err != nil {
		// Roll back a first run, unless the token was used: then the server knows the host's key, and another run can go on from there.
		if !found.enlisted && !tokenUsed {
			_, _ = h.step(nil, "uninstall") // the first failure is the one to report
		}
		return err
	}
	if !found.status.Joined {
		h.Outcome = Enlisted
	} else if tokenUsed {
		h.markUpdated()
	}
	if !h.claim("machine " + h.Machine) {
		return nil
	}
	return h.startAgent(found)
}

func (h *host) installAndJoin(found facts, token joinToken) error {
	if err := token.checkSameServer(found); err != nil {
		return err
	}
	if err := h.install(found); err != nil {
		return err
	}
	return h.join(token)
}

// install never changes an agent's packaging, since a snap and a binary keep the identity in different places.
func (h *host) install(found facts) error {
	if found.packaging != noAgent && !found.installedByBerth {
		h.notice("berth did not install its agent, and will neither upgrade nor remove it")
		return nil
	}
	if found.hasSnapd && found.packaging != asBinary {
		installed, err := h.installSnap(found)
		if installed || found.packaging == asSnap {
			return err
		}
		if err != nil {
			h.notice("it gets the plain binary, since the snap did not install: %v", err)
		}
	}
	return h.installBinary(found)
}

func (h *host) installBinary(found facts) error {
	binary, err := h.enlister.Agents.Binary(found.arch)
	if err != nil {
		return err
	}
	if binary.SHA256 == found.sha256 {
		return nil
	}
	h.progress("installing the agent for " + string(found.arch))
	h.markUpdated()
	if _, err := h.step(binary.Reader(), "install_binary", binary.SHA256); err != nil {
		return fmt.Errorf("cannot install the agent: %w", err)
	}
	return nil
}

// installSnap installs or upgrades the snap, if there is one for the host, and connects its interfaces.
func (h *host) installSnap(found facts) (installed bool, err error) {
	snap, err := h.enlister.Agents.Snap(found.arch)
	switch {
	case err != nil:
		return false, err
	case snap == nil && found.packaging != asSnap:
		return false, nil
	case snap == nil:
		h.notice("its snap stays as it is, since there is none for %s to upgrade it with", found.arch)
	case snap.SHA256 != found.sha256:
		h.progress("installing the snap for " + string(found.arch))
		h.markUpdated()
		if _, err := h.step(snap.Reader(), "install_snap", snap.SHA256); err != nil {
			return false, err
		}
	}
	failures, err := h.step(nil, "connect_snap")
	for line := range strings.Lines(failures) {
		h.notice("%s", strings.TrimSpace(line))
	}
	return true, err
}

func (h *host) join(token joinToken) (err error) {
	h.progress("joining")
	h.Machine, err = h.step(strings.NewReader(string(token.issued.Text)), "join_server")
	if err != nil && token.loopbackOnly() {
		return fmt.Errorf("%w; the server listens on loopback only, so start it with --listen :7441", err)
	}
	return err
}

func (h *host) startAgent(found facts) (err error) {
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

// recordLogins stores the address and user by which ssh reached each machine.
func (e *Enlister) recordLogins(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	named := byName(machines)
	for _, h := range hosts {
		if err := h.recordLogin(ctx, named[inventory.NameKey(h.Machine)]); err != nil {
			h.fail(err)
		}
	}
}

func (h *host) recordLogin(ctx context.Context, m *inventory.Machine) error {
	if m == nil {
		return errors.New("it has joined, but its machine is not in the inventory")
	}
	var set inventory.Overrides
	// An address that the agent reports anyway gets no override, so that the machine follows a change.
	if h.Address != "" && h.Address != m.Address {
		set.Address = &h.Address
	}
	if h.route.User != m.SSHUser {
		set.SSHUser = &h.route.User
	}
	if set != (inventory.Overrides{}) {
		h.markUpdated()
		if _, err := h.enlister.Inventory.EditMachines(ctx, provider.MachineEdit{Names: []string{m.Name}, Set: set}); err != nil {
			return err
		}
	}
	h.setMachine(set.Apply(*m))
	return h.insistOnDomains(ctx, m)
}
