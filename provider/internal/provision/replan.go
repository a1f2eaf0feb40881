package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/source"
)

// replanUnfit marks for planning again the hosts whose machines are down, taken, or not what they were chosen for,
// and those whose instances could no longer be made on their members.
func (r *run) replanUnfit(tx *state.Tx, model *provider.Model) error {
	fleet, err := tx.Inventory()
	if err != nil {
		return err
	}
	troubles := models.Troubles(state.Snapshot{Fleet: fleet}, model)
	movable := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return !j.movable() })
	var names []string
	for _, j := range movable {
		names = append(names, j.host.Machine)
	}
	reserved, err := tx.ReservedDomains(names)
	if err != nil {
		return err
	}
	moved := models.MovedAgainstPolicy(fleet, model, reserved)
	for _, j := range movable {
		m, _ := fleet.Machine(j.host.Machine)
		// An operator who moves a manual machine to another zone or rack knows what that does.
		if m.Controlled() && inventory.ZoneKey(m.Zone) != inventory.ZoneKey(j.host.Zone) {
			j.next, j.status.Detail = replan, fmt.Sprintf("it is now in zone %s, not %s", m.Zone, j.host.Zone)
		} else if m.Controlled() && moved[j.host.ID] != "" {
			j.next, j.status.Detail = replan, moved[j.host.ID]
		} else if miss, troubled := troubles[j.host.ID]; troubled {
			j.next, j.status.Detail = replan, "it now "+miss.String()
		} else if member, _ := fleet.Machine(m.Member); j.next == acquire && member.Unavailable != "" {
			j.next, j.status.Detail = replan, fmt.Sprintf("its member %s takes no new instance: %s", member.Name, member.Unavailable)
		}
	}
	return nil
}

// replan finds other machines for hosts that have lost theirs, if the operator agrees.
func (r *run) replan(ctx context.Context, jobs []*job) error {
	var reasons []string
	for _, j := range jobs {
		r.lost[hostOnMachine{j.host.ID, j.host.Machine}] = true
		reasons = append(reasons, j.loss())
	}
	if r.request.Plan != nil {
		r.giveUp(jobs, fmt.Errorf("a saved plan is carried out exactly, and %s; %s", strings.Join(reasons, "; "), wayOut(r.model, jobs)))
		return nil
	}
	snap, err := state.Read(ctx, r.DB, func(tx *state.Tx) (state.Snapshot, error) { return tx.InventorySnapshot(r.model.Name) })
	// If another call has changed the hosts since they were saved, the jobs come round again.
	if err != nil || !sameHosts(snap.Model, r.model) {
		return err
	}
	plan, err := r.placeAgain(ctx, snap, jobs)
	if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
		refusal.Notices = slices.Concat(reasons, []string{wayOut(r.model, jobs)}, refusal.Notices, snap.Fleet.PoolNotices(), sources.AgeNotices(r.configs, nil))
	}
	if err == nil {
		err = r.validate(ctx, plan)
	}
	if err == nil && !r.operator.Ask(ctx, provider.Question{Reasons: reasons, Changes: plan.Changes}) {
		err = fmt.Errorf("%s; the change of plan was not confirmed; %s", strings.Join(reasons, "; "), wayOut(r.model, jobs))
	}
	if err != nil {
		r.giveUp(jobs, err)
		return ctx.Err()
	}
	return r.recordMoves(ctx, plan)
}

// wayOut says what an operator can do about hosts that a run could not plan again.
func wayOut(model *provider.Model, jobs []*job) string {
	return fmt.Sprintf("mend the machine and apply again, move the host with berth replace --model %s %s, or give it up with berth release --model %[1]s %[2]s",
		model.Name, jobs[0].host.ID)
}

// sameHosts reports whether two copies are of one model, with each host on the same machine and in the same state.
func sameHosts(a, b *provider.Model) bool {
	return a.Owner == b.Owner && slices.EqualFunc(a.Hosts, b.Hosts, func(x, y provider.Host) bool {
		return x.ID == y.ID && x.Machine == y.Machine && x.State == y.State
	})
}

func (r *run) placeAgain(ctx context.Context, snap state.Snapshot, jobs []*job) (*provider.Plan, error) {
	draft := &layout.Draft{Model: snap.Model}
	for _, j := range jobs {
		var err error
		if draft, err = layout.Vacate(draft.Model, provider.ReplaceRequest{Host: j.host.ID}, snap.Fleet.Has); err != nil {
			return nil, err
		}
	}
	request := r.request.Request
	options := placement.Options{Free: request.Free, SearchLimit: request.SearchLimit, Profiles: snap.Profiles}
	plan, err := placement.Place(ctx, snap.Fleet, snap.Model, draft, options)
	if err != nil {
		return nil, err
	}
	for _, h := range plan.Hosts {
		if h.State == provider.Planned && r.lost[hostOnMachine{h.ID, h.Machine}] {
			return nil, fmt.Errorf("host %s has only %s to go to, which it could not have", h.ID, h.Machine)
		}
	}
	plan.Basis.Revision = snap.Revision
	return plan, nil
}

// recordMoves records a change of plan. If that has gone stale, the jobs come round to be planned again.
func (r *run) recordMoves(ctx context.Context, plan *provider.Plan) error {
	return r.editModel(ctx, func(tx *state.Tx, model *provider.Model) error {
		snap, err := tx.InventorySnapshot(model.Name)
		if err != nil || models.StillHolds(snap, plan) != nil {
			return err
		}
		*model = plan.Model
		// Nothing has run on what the hosts leave, so it goes straight back.
		var intent provider.Intent
		moved := map[string]bool{}
		for _, j := range r.jobsAt(replan) {
			intent.Release = append(intent.Release, j.host.Machine)
			moved[j.host.ID] = true
		}
		if err := models.Reserve(tx, snap, model, intent); err != nil {
			return err
		}
		for i := range model.Hosts {
			switch h := &model.Hosts[i]; {
			case !moved[h.ID] || !inventory.Controls(h.Source):
			case r.provisions(model, h):
				r.addJob(h, bringUp)
			default:
				r.addJob(h, checkFree)
			}
		}
		r.changes = append(r.changes, plan.Changes...)
		r.notices = append(r.notices, plan.Notices...)
		return r.syncJobs(tx, model)
	})
}

// giveUp ends a run whose hosts cannot all be had. What is held and not started goes back.
func (r *run) giveUp(lost []*job, reason error) {
	r.unmet = reason
	for _, j := range r.jobs {
		switch {
		case j.goal == giveBack:
		case j.status.Phase == source.Held && j.host.Owned && j.next != done:
			j.goal, j.next = giveBack, observe
		case j.next == wait && j.status.Phase == source.Releasing:
			j.goal = giveBack
		case slices.Contains(lost, j):
			lifecycle.Fail(&j.host.Instance, provider.Condition{Reason: provider.ReasonMachineLost, Detail: j.status.Detail})
			j.next = done
		case j.next == acquire:
			lifecycle.Revert(&j.host.Instance, provider.Condition{Reason: provider.ReasonNotAllocated})
			j.next = done
		}
	}
}
