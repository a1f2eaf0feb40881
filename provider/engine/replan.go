package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/source"
)

// unstarted reports whether the host could still go to another machine at no cost.
func (t *task) unstarted() bool {
	return t.next == acquire || t.next == start || t.forJuju && t.seen.Phase == source.Free
}

// findMisfits marks for planning again the hosts whose machines are not what they were chosen for.
func (r *run) findMisfits(s *session, model *provider.Model) error {
	fleet, err := s.inventory()
	if err != nil {
		return err
	}
	audit := placement.Audit(fleet, model)
	why := map[string]string{}
	for _, problem := range audit.Problems {
		why[problem.Host] = "it now " + problem.String()
	}
	for i, h := range audit.Hosts {
		if was := model.Hosts[i].Zone; !strings.EqualFold(h.Zone, was) {
			why[h.ID] = fmt.Sprintf("it is now in zone %s, not %s", h.Zone, was)
		}
	}
	for _, t := range r.tasks {
		if t.unstarted() && why[t.host.ID] != "" {
			t.next, t.seen.Detail = replan, why[t.host.ID]
		}
	}
	return nil
}

// replan finds other machines for hosts that have lost theirs, if the operator agrees.
func (r *run) replan(ctx context.Context, tasks []*task) error {
	var reasons []string
	for _, t := range tasks {
		r.lost[[2]string{t.host.ID, t.host.Machine}], reasons = true, append(reasons, t.loss())
	}
	if r.request.Plan != nil {
		r.giveUp(tasks, fmt.Errorf("a saved plan is carried out exactly, and %s", strings.Join(reasons, "; ")))
		return nil
	}
	var snap snapshot
	err := r.engine.view(ctx, func(s *session) (err error) {
		snap, err = s.storedSnapshot(r.model.Name)
		return err
	})
	// If another call has changed the hosts since they were saved, the tasks come round again.
	if err != nil || snap.model.Owner != r.model.Owner || !maps.Equal(standing(snap.model), standing(r.model)) {
		return err
	}
	plan, err := r.placeAgain(ctx, snap, tasks)
	if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
		refusal.Notices = slices.Concat(reasons, refusal.Notices, ages(r.sources, nil))
	}
	if err == nil {
		err = r.vet(ctx, plan)
	}
	if err == nil && !r.operator.Ask(ctx, provider.Question{Reasons: reasons, Changes: plan.Changes}) {
		err = fmt.Errorf("%s; the change of plan was not confirmed", strings.Join(reasons, "; "))
	}
	if err != nil {
		r.giveUp(tasks, err)
		return ctx.Err()
	}
	return r.move(ctx, plan)
}

// standing gives the machine and the state of each host, by its id.
func standing(model *provider.Model) map[string][2]string {
	hosts := make(map[string][2]string, len(model.Hosts))
	for _, h := range model.Hosts {
		hosts[h.ID] = [2]string{h.Machine, string(h.State)}
	}
	return hosts
}

// storedSnapshot is of the inventory, which has the latest sightings, even if plans are made on a given fleet.
func (s *session) storedSnapshot(model string) (snap snapshot, err error) {
	if snap, err = s.snapshot(model); err == nil {
		snap.fleet, err = s.inventory()
	}
	return snap, err
}

func (r *run) placeAgain(ctx context.Context, snap snapshot, tasks []*task) (*provider.Plan, error) {
	draft := &layout.Draft{Model: snap.model}
	for _, t := range tasks {
		var err error
		if draft, err = layout.Vacate(draft.Model, provider.ReplaceRequest{Host: t.host.ID}, snap.fleet.Has); err != nil {
			return nil, err
		}
	}
	request := r.request.Request
	plan, err := placement.Place(ctx, snap.fleet, snap.model, draft, placement.Options{Free: request.Free, SearchLimit: request.SearchLimit})
	if err != nil {
		return nil, err
	}
	for _, h := range plan.Hosts {
		if h.State == provider.Planned && r.lost[[2]string{h.ID, h.Machine}] {
			return nil, fmt.Errorf("host %s has only %s to go to, which it could not have", h.ID, h.Machine)
		}
	}
	plan.Basis.Revision = snap.revision
	return plan, nil
}

// move records a change of plan. If that has gone stale, the tasks come round to be planned again.
func (r *run) move(ctx context.Context, plan *provider.Plan) error {
	return r.editModel(ctx, func(s *session, model *provider.Model) error {
		snap, err := s.storedSnapshot(model.Name)
		if err != nil || stillHolds(snap, plan) != nil {
			return err
		}
		*model = plan.Model
		var left []string
		for _, t := range r.needing(replan) {
			left = append(left, t.host.Machine)
		}
		// Nothing has run on what the hosts leave, so it goes straight back.
		carryOver(snap.model, model, left)
		markReserved(model)
		for _, c := range plan.Changes {
			if at, err := layout.FindHost(model, c.Name); c.Action == provider.MoveHost && err == nil {
				if h := &model.Hosts[at]; controlled(h) {
					r.addTask(&task{host: *h, forJuju: !r.provisions(model, h)})
				}
			}
		}
		r.changes, r.notices = append(r.changes, plan.Changes...), append(r.notices, plan.Notices...)
		r.reconcile(model)
		return s.recordGuests(snap, model.Hosts)
	})
}

// giveUp ends a run whose hosts cannot all be had. What is held and not started goes back.
func (r *run) giveUp(lost []*task, reason error) {
	r.unmet = reason
	for _, t := range r.tasks {
		switch {
		case t.leaving:
		case t.seen.Phase == source.Held && t.host.Owned && t.next != done:
			t.leaving, t.next = true, look
		case t.next == wait && t.seen.Phase == source.Releasing:
			t.leaving = true
		case slices.Contains(lost, t):
			t.move(provider.Failed, "cannot have "+t.host.Machine+": "+t.seen.Detail, done)
		case t.next == acquire:
			t.move(provider.Reserved, "not taken, since the model's hosts could not all be had", done)
		}
	}
}
