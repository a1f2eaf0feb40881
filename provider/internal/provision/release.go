package provision

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
)

// previewTimeout is how long a release waits for a source before it shows what it would do.
const previewTimeout = 15 * time.Second

// ObserveBeforeRelease records which of the machines and containers that a release gives up are still the
// model's, so that the release can say truly what it will erase.
func (p *Provisioner) ObserveBeforeRelease(ctx context.Context, request provider.ReleaseRequest) error {
	snap, err := state.Read(ctx, p.DB, func(tx *state.Tx) (state.Snapshot, error) {
		if owner, err := tx.ModelOwner(request.Model); err != nil || owner == "" {
			return state.Snapshot{}, err
		}
		return tx.ModelSnapshot(request.Model)
	})
	if err != nil || snap.Model == nil {
		return err
	}
	// A release that is carried out reads each machine anyway.
	if request.DryRun {
		p.observeGoing(ctx, snap.Model, request)
	}
	if !slices.ContainsFunc(snap.Model.Containers, func(c provider.Container) bool { return c.Owned }) {
		return nil
	}
	r := &run{Provisioner: p, model: snap.Model}
	return r.editModel(ctx, containers.RecordLosses)
}

// observeGoing reads the machines that a release would give back. What is wrong with the request is for the release to say.
func (p *Provisioner) observeGoing(ctx context.Context, model *provider.Model, request provider.ReleaseRequest) {
	after, intent, err := former.Release(model, request)
	if err != nil {
		return
	}
	going := layout.SetOf(former.Machines(former.Dispose(model, after, intent).Released))
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	// Without its source the release goes by what is stored, and says why it fails when it comes to act.
	_ = p.Sources.ObserveHosts(ctx, request.Model, func(h *provider.Host) bool { return going[h.Machine] })
}

// noteIntent records which machines a recorded plan gives back.
func (r *run) noteIntent(intent provider.Intent) {
	r.toRelease = layout.SetOf(intent.Release)
	if r.request.ReleaseOnly && !intent.RemoveModel {
		r.named = r.toRelease
	}
}

// recordLetGo lists what became of a machine that the model has stopped holding in its source.
func (r *run) recordLetGo(j *job) {
	h := &j.host
	change := provider.Change{Action: provider.ReleaseMachine, Name: h.ID, Machine: h.Machine, Detail: "back to source " + h.Source}
	switch {
	case j.foreign:
		r.notices = append(r.notices, fmt.Sprintf("%s is no longer the model's in source %s, so berth left it alone, and has let go of it", h.Machine, h.Source))
		change.Action, change.Detail = provider.ForgetMachine, fmt.Sprintf("left as it is in source %s: %s", h.Source, j.status.Detail)
	case !j.former:
		return
	case r.toRelease[h.Machine] && !j.sentBack:
		change.Action, change.Detail = provider.ForgetMachine, "source "+h.Source+" no longer holds it for the model"
	case h.Guest != nil:
		change.Detail = "deleted from source " + h.Source
	}
	r.letGo = append(r.letGo, change)
}

// changesMade lists a plan's changes as they turned out, and then the run's own.
func (r *run) changesMade(planned []provider.Change) []provider.Change {
	changes := slices.DeleteFunc(slices.Clone(planned), r.undone)
	plannedAt := map[string]int{}
	for i, c := range changes {
		if c.Action == provider.ReleaseMachine || c.Action == provider.ForgetMachine {
			plannedAt[c.Machine] = i
		}
	}
	for _, outcome := range r.letGo {
		if at, wasPlanned := plannedAt[outcome.Machine]; !wasPlanned {
			changes = append(changes, outcome)
		} else if changes[at].Action != outcome.Action {
			changes[at] = outcome
		}
	}
	return append(changes, r.changes...)
}

// excuseSpared makes a notice of each left-over release that was not carried out because its machine is out of
// service. Nothing that this run was asked to do depends on it.
func (r *run) excuseSpared() {
	for _, j := range r.jobs {
		if j.spared && j.former && !r.toRelease[j.host.Machine] {
			r.notices = append(r.notices, fmt.Sprintf("%s is still held: %v", j.host.Machine, j.err))
			j.err = nil
		}
	}
}
