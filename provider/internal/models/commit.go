package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/placement"
)

// Plan makes a plan, and records nothing.
func Plan(ctx context.Context, db *state.DB, model string, propose Proposal) (*provider.Plan, error) {
	snap, err := readSnapshot(ctx, db, model)
	if err != nil {
		return nil, err
	}
	plan, err := propose.plan(snap)
	if err != nil {
		return nil, err
	}
	return assessed(snap, plan), nil
}

// Change makes a plan and records it.
func Change(ctx context.Context, db *state.DB, model string, propose Proposal) (*provider.Plan, error) {
	snap, plan, err := change(ctx, db, model, propose)
	if err != nil {
		return nil, err
	}
	return assessed(snap, plan), nil
}

// ChangeUnassessed is Change for a caller that will not show the model. It does not look for hosts that are down or taken.
func ChangeUnassessed(ctx context.Context, db *state.DB, model string, propose Proposal) (*provider.Plan, error) {
	_, plan, err := change(ctx, db, model, propose)
	return plan, err
}

// change also returns the snapshot that the plan was recorded on.
//
// Planning holds no lock, so a long search keeps nobody waiting. If the plan no
// longer holds at commit, it is made again under the lock, where nothing can
// overtake it: so a reservation never fails while there is room for it.
func change(ctx context.Context, db *state.DB, model string, propose Proposal) (state.Snapshot, *provider.Plan, error) {
	snap, err := readSnapshot(ctx, db, model)
	if err != nil {
		return snap, nil, err
	}
	plan, err := propose.plan(snap)
	if err != nil || len(plan.Changes) == 0 {
		return snap, plan, err
	}
	plan, err = state.Write(ctx, db, func(tx *state.Tx) (_ *provider.Plan, err error) {
		if tx.Revisions() != snap.Revisions {
			snap, err = Snapshot(tx, model)
			if err == nil && StillHolds(snap, plan) != nil {
				plan, err = propose.plan(snap)
			}
			if err != nil {
				return nil, err
			}
			updateUnmet(snap.Fleet, plan)
		}
		return plan, record(tx, snap, plan)
	})
	return snap, plan, err
}

// StillHolds says why a plan cannot be carried out on a snapshot, if it cannot. It gives the hosts the domains that they have there.
func StillHolds(snap state.Snapshot, plan *provider.Plan) error {
	if snap.Revision != plan.Basis.Revision {
		return fmt.Errorf("%w: model %s has changed since it was made", provider.ErrStale, snap.Model.Name)
	}
	planned := slices.Clone(plan.Hosts)
	updateDomains(snap.Fleet, &plan.Model)
	after := plan.Model
	after.Profiles = snap.Model.Profiles
	_, err := layout.CheckProfiles(snap.Model, &after, snap.Profiles)
	if err := cmp.Or(err, placement.Check(snap.Fleet, snap.Model, &after, plan.Basis.Freed), checkStillKnown(snap.Model, planned, &after)); err != nil {
		return fmt.Errorf("%w: %w", provider.ErrStale, err)
	}
	return nil
}

// Commit records exactly a plan that was made earlier. The plan has been outside the provider, so nothing in it is trusted.
func Commit(ctx context.Context, db *state.DB, saved *provider.Plan) (*provider.Plan, error) {
	if saved == nil {
		return nil, document.Mistakes{{Message: "there is no plan to commit"}}
	}
	if err := saved.Intent.Erase.Validate(); err != nil {
		return nil, document.Mistakes{{Message: err.Error()}}
	}
	if err := validateRunbook(saved.Runbook); err != nil {
		return nil, err
	}
	plan := new(*saved)
	plan.Model = *saved.Clone()
	health.Unassess(plan)
	if plan.Intent.RemoveModel {
		plan.Model = provider.Model{Name: saved.Name}
	}
	layout.Sort(&plan.Model)
	return state.Write(ctx, db, func(tx *state.Tx) (*provider.Plan, error) {
		snap, err := tx.Snapshot(plan.Name)
		if err != nil {
			return nil, err
		}
		plan.Name = snap.Model.Name
		plan.Changes = describeChanges(snap, plan)
		if len(plan.Changes) == 0 {
			return Unchanged(snap), nil
		}
		// This comes first, since placement trusts the numbers in a model.
		if err := layout.CheckSaved(snap.Model, &plan.Model, snap.Fleet.Machine); err != nil && snap.Revision == plan.Basis.Revision {
			return nil, fmt.Errorf("%w, or has been edited: %w", provider.ErrStale, err)
		}
		if err := StillHolds(snap, plan); err != nil {
			return nil, err
		}
		if !plan.Intent.RemoveModel {
			keepStored(snap.Model, &plan.Model)
		}
		updateUnmet(snap.Fleet, plan)
		if err := record(tx, snap, plan); err != nil {
			return nil, err
		}
		return assessed(snap, plan), nil
	})
}

// keepStored replaces the parts of a saved plan's model that no plan changes with the stored ones.
func keepStored(stored, planned *provider.Model) {
	planned.Deployment = stored.Deployment
	keep := func(now, was *provider.Instance) {
		now.Cause = ""
		lifecycle.SetCondition(now, provider.Condition{})
		if was != nil && was.State == now.State {
			lifecycle.CopyProgress(now, was)
		}
	}
	layout.Zip(stored.Hosts, planned.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now != nil {
			now.Erase = "" // only a release sets it
		}
		if was != nil && now != nil && was.Machine == now.Machine {
			keep(&now.Instance, &was.Instance)
		} else if now != nil {
			keep(&now.Instance, nil)
		}
	})
	layout.Zip(stored.Containers, planned.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if was != nil && now != nil {
			keep(&now.Instance, &was.Instance)
		} else if now != nil {
			keep(&now.Instance, nil)
		}
	})
}
