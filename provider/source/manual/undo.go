package manual

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// Undo removes from each host what berth installed, and its machine from the inventory unless a model holds that.
func (e *Enlister) Undo(ctx context.Context, targets []ssh.Target) []Result {
	return e.run(ctx, targets, (*host).undo, e.removeMachines)
}

func (h *host) undo(ctx context.Context) error {
	// Look without root first: a host that was only probed may not allow it.
	found, err := h.gatherFacts()
	if err != nil || !found.enlisted {
		return err
	}
	found, err = h.gatherFactsAsRoot()
	if err != nil {
		return err
	}
	if found.status.Joined {
		if err := h.leave(ctx, found); err != nil {
			return err
		}
	}
	h.progress("removing the agent")
	h.Outcome = Removed
	_, err = h.step(nil, "uninstall")
	return err
}

func (h *host) leave(ctx context.Context, found facts) error {
	// The token is wanted only for its pin, which identifies this inventory's server.
	token, err := h.newToken(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether its machine %s is of this inventory: %w", found.status.Machine, err)
	}
	h.revokeIfUnused(ctx, token)
	if err := token.checkSameServer(found); err != nil {
		return err
	}
	h.progress("leaving")
	h.Machine = found.status.Machine
	_, err = h.step(nil, "agent", "leave")
	if err != nil {
		h.leftLocally = true
		_, err = h.step(nil, "agent", "leave", "--local")
	}
	return err
}

// removeMachines removes those that are still in the inventory: they were only probed, or their agent could not tell the server.
func (e *Enlister) removeMachines(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	named, ids := byName(machines), byInstanceID(machines)
	for _, h := range hosts {
		probed := ids[h.instanceID()]
		m := cmp.Or(named[inventory.NameKey(h.Machine)], probed)
		h.Address = ""
		if m == nil {
			if h.Outcome == Unchanged {
				h.notice("berth has not enlisted it")
			}
			continue
		}
		h.Machine = m.Name
		addedByEnlisting := m.SourceName() == inventory.ManualSource && (m == probed && !slices.Contains(m.ReportedBy, inventory.ManualSource) || h.leftLocally)
		switch {
		case m.Model != "":
			h.notice("machine %s stays, since model %s holds it; release it, and then run berth machines remove", m.Name, m.Model)
		case !addedByEnlisting:
			h.notice("machine %s stays, since a source or a fleet file also tells of it", m.Name)
		default:
			h.Outcome = Removed
			if _, err := e.Inventory.RemoveMachines(ctx, []string{m.Name}); err != nil {
				h.fail(err)
			} else if slices.Contains(m.ReportedBy, inventory.ManualSource) {
				// Only removing the whole machine locks out an agent that could not tell the server.
				h.notice("the agent could not reach the server, so machine %s was removed with its fleet file's entry; "+
					"to get it back, run berth machines add with that file", m.Name)
			}
		}
	}
}
