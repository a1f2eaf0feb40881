package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/juju"
	"github.com/berth-project/berth/provider/store"
)

// HandOver implements provider.Handover.
func (e *Engine) HandOver(ctx context.Context, request provider.HandOverRequest) (plan *provider.Plan, err error) {
	err = e.update(ctx, func(s *session) error {
		snap, err := s.snapshot(request.Model)
		if err != nil {
			return err
		}
		if err := snap.mustExist(); err != nil {
			return err
		}
		model, changes, err := juju.HandOver(snap.model, request.KnownAs)
		if err != nil {
			return err
		}
		if request.Revision != snap.revision && (len(changes) > 0 || len(request.KnownAs) == 0) {
			return fmt.Errorf("%w: model %s has changed since it was read", provider.ErrStale, model.Name)
		}
		machines := make([]string, len(changes))
		for i, c := range changes {
			machines[i] = c.Machine
		}
		plan = asPlan(snap.fleet, model)
		plan.Changes = changes
		err = s.editRecords(machines, func(_ string, r store.Record) store.Record {
			return markInUse(r, "handed over to Juju from model "+model.Name)
		})
		if err != nil {
			return err
		}
		return s.writeIfChanged(snap.model, model)
	})
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// inUseNotices says how to free the machines that leave a model, and that only a deploy tool had taken.
func inUseNotices(before, after *provider.Model) []string {
	var machines []string
	staying := heldBy(after)
	for _, h := range before.Hosts {
		if h.State.WithTool() && !h.Owned && !staying[h.Machine] {
			machines = append(machines, h.Machine)
		}
	}
	if len(machines) == 0 {
		return nil
	}
	return []string{"what was handed over to Juju stays in use; once Juju is done with it: berth machines set --free " + strings.Join(machines, " ")}
}
