package engine

import (
	"context"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
)

// Needs implements provider.Planner.
func (e *Engine) Needs(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	snap, err := state.Read(ctx, e.db, func(tx *state.Tx) (state.Snapshot, error) {
		if request.Prune {
			return models.Snapshot(tx, request.Model)
		}
		return tx.ModelSnapshot(request.Model)
	})
	if err != nil {
		return nil, err
	}
	return described(models.Needs(ctx, snap, request))
}

// Plan implements provider.Planner.
func (e *Engine) Plan(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return e.preview(ctx, request.Model, models.Place(ctx, request))
}

// Diff implements provider.Planner.
func (e *Engine) Diff(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return e.preview(ctx, request.Model, models.Diff(ctx, request))
}

// preview makes a plan to be shown, with what its releases do to the guests of their machines.
func (e *Engine) preview(ctx context.Context, model string, propose models.Proposal) (*provider.Plan, error) {
	plan, err := described(models.Plan(ctx, e.db, model, propose))
	if err != nil || len(plan.Intent.Release) == 0 {
		return plan, err
	}
	return e.withGuestNotices(ctx, plan)
}

// Reserve implements provider.Planner.
func (e *Engine) Reserve(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return e.change(ctx, request.Model, changeOptions{changesOnly: request.ChangesOnly}, models.Place(ctx, request))
}

// Commit implements provider.Planner.
func (e *Engine) Commit(ctx context.Context, saved *provider.Plan) (*provider.Plan, error) {
	plan, err := models.Commit(ctx, e.db, saved)
	if err != nil {
		return nil, err
	}
	return e.finishRelease(ctx, plan)
}

// Models implements provider.Models.
func (e *Engine) Models(ctx context.Context) ([]provider.ModelSummary, error) {
	all, err := state.Read(ctx, e.db, (*state.Tx).Models)
	caller := access.CallerOf(ctx)
	return slices.DeleteFunc(all, func(model provider.ModelSummary) bool { return !caller.HasModel(model.Name) }), err
}

// Status implements provider.Models.
func (e *Engine) Status(ctx context.Context, model string) (*provider.Plan, error) {
	return described(state.Read(ctx, e.db, func(tx *state.Tx) (*provider.Plan, error) { return models.Status(tx, model) }))
}

// AddHosts implements provider.Models.
func (e *Engine) AddHosts(ctx context.Context, request provider.HostRequest) (*provider.Plan, error) {
	return e.change(ctx, request.Model, changeOptions{request.DryRun, request.ChangesOnly}, models.AddHosts(ctx, request))
}

// Release implements provider.Models.
func (e *Engine) Release(ctx context.Context, request provider.ReleaseRequest) (*provider.Plan, error) {
	unpin := e.db.Pin()
	err := e.provisioner.ObserveBeforeRelease(ctx, request)
	unpin()
	if err != nil {
		return nil, err
	}
	return e.change(ctx, request.Model, changeOptions{request.DryRun, request.ChangesOnly}, models.Release(ctx, request))
}

// Replace implements provider.Models.
func (e *Engine) Replace(ctx context.Context, request provider.ReplaceRequest) (*provider.Plan, error) {
	return e.change(ctx, request.Model, changeOptions{request.DryRun, request.ChangesOnly}, models.Replace(ctx, request))
}

// Import implements provider.Handover.
func (e *Engine) Import(ctx context.Context, request provider.ImportRequest) (*provider.Plan, error) {
	return described(models.Import(ctx, e.db, request))
}

// HandOver implements provider.Handover.
func (e *Engine) HandOver(ctx context.Context, request provider.HandOverRequest) (*provider.Plan, error) {
	defer e.db.Pin()()
	snap, err := state.Read(ctx, e.db, func(tx *state.Tx) (state.Snapshot, error) { return tx.ModelSnapshot(request.Model) })
	if err != nil {
		return nil, err
	}
	if err := e.sources.ObserveHosts(ctx, request.Model, models.ToHandOver(snap.Model)); err != nil {
		return nil, err
	}
	return described(state.Write(ctx, e.db, func(tx *state.Tx) (*provider.Plan, error) { return models.HandOver(tx, request) }))
}

// Apply implements provider.Provisioner.
func (e *Engine) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	defer e.db.Pin()()
	return described(e.provisioner.Apply(ctx, request, operator))
}

type changeOptions struct{ dryRun, changesOnly bool }

func (e *Engine) change(ctx context.Context, model string, o changeOptions, propose models.Proposal) (*provider.Plan, error) {
	if o.dryRun {
		return e.preview(ctx, model, propose)
	}
	change := models.Change
	if o.changesOnly {
		change = models.ChangeUnassessed
	}
	plan, err := change(ctx, e.db, model, propose)
	if err == nil {
		plan, err = e.finishRelease(ctx, plan)
	}
	if err != nil || !o.changesOnly {
		return plan, err
	}
	return models.ChangesOnly(plan), nil
}

// finishRelease waits until the sources have what a recorded plan gives back, if anything.
func (e *Engine) finishRelease(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	defer e.db.Pin()()
	plan.Notices = append(plan.Notices, e.provisioner.AnnotateAfterRelease(ctx, plan)...)
	if len(plan.Intent.Release) == 0 && !plan.Destroys() {
		return described(plan, nil)
	}
	return described(e.provisioner.FinishRelease(ctx, plan))
}

// described puts a plan's conditions into words, as it leaves the provider.
func described(plan *provider.Plan, err error) (*provider.Plan, error) {
	if err != nil {
		return nil, err
	}
	lifecycle.Describe(&plan.Model)
	return plan, nil
}
