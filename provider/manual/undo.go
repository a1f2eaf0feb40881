package manual

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/manual/ssh"
)

// Undo removes from each host what berth installed, and its machine from the inventory unless a model holds that.
func (e *Enlister) Undo(ctx context.Context, targets []ssh.Target) []Result {
	return e.each(ctx, targets, (*host).undo, e.forget)
}

func (h *host) undo(ctx context.Context) error {
	// A host that was only probed may never have given root.
	found, err := h.survey()
	if err != nil || !found.enlisted {
		return err
	}
	if found, err = h.surveyAsRoot(); err != nil {
		return err
	}
	if found.status.Joined {
		if err := h.leave(ctx, found); err != nil {
			return err
		}
	}
	h.tell("removing the agent")
	h.Outcome = Removed
	_, err = h.step(nil, "uninstall")
	return err
}

func (h *host) leave(ctx context.Context, found survey) error {
	// A token is how to learn which server this is.
	t, err := h.newTicket(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether its machine %s is of this inventory: %w", found.status.Machine, err)
	}
	h.settle(ctx, t)
	if err := t.admits(found); err != nil {
		return err
	}
	h.tell("leaving")
	h.Machine = found.status.Machine
	if _, err = h.step(nil, "agent", "leave"); err != nil {
		h.unreported = true
		_, err = h.step(nil, "agent", "leave", "--local")
	}
	return err
}

// forget removes the machines that did not go with their agents.
func (e *Enlister) forget(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	named, ids := byName(machines), byID(machines)
	for _, h := range hosts {
		probed := ids[h.instanceID()]
		m := cmp.Or(named[inventory.NameKey(h.Machine)], probed)
		if h.Address = ""; m == nil {
			if h.Outcome == Unchanged {
				h.notice("berth has not enlisted it")
			}
			continue
		}
		switch h.Machine = m.Name; {
		case m.Model != "":
			h.notice("machine %s stays, since model %s holds it; release it, and then run berth machines remove", m.Name, m.Model)
		case m.SourceName() != inventory.ManualSource || m != probed && !h.unreported:
			h.notice("machine %s stays, since a source or a fleet file also tells of it", m.Name)
		default:
			h.Outcome = Removed
			_, err := e.Inventory.RemoveMachines(ctx, []string{m.Name})
			h.fail(err)
		}
	}
}
