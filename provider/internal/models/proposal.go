// Package models changes models: it proposes a plan from a snapshot, checks that the plan still holds, and records it.
// It calls no source.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/placement"
)

// Proposal makes a plan from a snapshot. It changes nothing, and may be called again on a later one.
type Proposal func(state.Snapshot) (*provider.Plan, error)

// plan calls a proposal, and adds what every plan and refusal has.
func (propose Proposal) plan(snap state.Snapshot) (*provider.Plan, error) {
	plan, err := propose(snap)
	if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
		refusal.Notices = slices.Concat(refusal.Notices, snap.Fleet.PoolNotices(), sources.AgeNotices(snap.Sources, nil))
		refusal.EmptyFleet = snap.Fleet.Len() == 0
		if refusal.EmptyFleet {
			refusal.Notices = append(refusal.Notices, "there are no machines at all: add some to the inventory, or plan on a fleet file")
		}
	}
	if err != nil {
		return nil, err
	}
	plan.Basis.Revision = snap.Revision
	plan.Notices = slices.Concat(plan.Notices, sources.AgeNotices(snap.Sources, plan), movedStepNotices(snap, plan))
	return withProfilesChecked(snap, plan)
}

// withProfilesChecked checks the profiles that a plan adds to instances, and adds the notices about them.
func withProfilesChecked(snap state.Snapshot, plan *provider.Plan) (*provider.Plan, error) {
	notices, err := layout.CheckProfiles(snap.Model, &plan.Model, snap.Profiles)
	if err != nil {
		return nil, err
	}
	plan.Profiles = nil
	plan.Notices = append(plan.Notices, notices...)
	return plan, nil
}

// Needs lays a request out, and chooses no machines. Only for Prune does the snapshot need a fleet.
func Needs(ctx context.Context, snap state.Snapshot, request provider.Request) (*provider.Plan, error) {
	if err := checkRevision(snap, request); err != nil {
		return nil, err
	}
	draft, err := expand(ctx, snap, request, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	draft.LeaveUnsettled()
	return withProfilesChecked(snap, &provider.Plan{
		Model:   *draft.Model,
		Changes: layout.Changes(snap.Model, draft.Model),
		Notices: slices.Concat(draft.Notices, placement.IgnoredConstraints(draft.Model)),
	})
}

// Diff proposes to place a request, and lists the differences that this would leave.
func Diff(ctx context.Context, request provider.Request) Proposal {
	return func(snap state.Snapshot) (*provider.Plan, error) {
		if err := cmp.Or(checkRevision(snap, request), checkSource(snap, request.Settings)); err != nil {
			return nil, err
		}
		plan, err := place(ctx, snap, request)
		if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
			advise(ctx, snap, request, refusal)
		}
		if err != nil {
			return nil, err
		}
		return withRunbook(snap, plan, request.Runbook)
	}
}

func place(ctx context.Context, snap state.Snapshot, request provider.Request) (*provider.Plan, error) {
	draft, err := expand(ctx, snap, request, snap.Fleet.Has)
	if err != nil {
		return nil, err
	}
	if err := checkAllowanceKinds(snap.Fleet, request); err != nil {
		return nil, err
	}
	options := placement.Options{Free: request.Free, SearchLimit: request.SearchLimit, Profiles: snap.Profiles}
	if request.Prune {
		return placePruned(ctx, snap, draft, options, request.Erase)
	}
	return placement.Place(ctx, snap.Fleet, snap.Model, draft, options)
}

// Place proposes to place a request.
func Place(ctx context.Context, request provider.Request) Proposal {
	return func(snap state.Snapshot) (*provider.Plan, error) {
		plan, err := Diff(ctx, request)(snap)
		if err == nil {
			plan.Differences = nil
		}
		return plan, err
	}
}

// AddHosts proposes to reserve empty hosts.
func AddHosts(ctx context.Context, request provider.HostRequest) Proposal {
	return func(snap state.Snapshot) (*provider.Plan, error) {
		if err := checkSource(snap, request.Settings); err != nil {
			return nil, err
		}
		draft, err := layout.AddHosts(snap.Model, request, snap.Fleet.Has)
		if err != nil {
			return nil, err
		}
		return placement.Place(ctx, snap.Fleet, snap.Model, draft, placement.Options{Profiles: snap.Profiles})
	}
}

// Release proposes to give up units, hosts or a whole model.
func Release(ctx context.Context, request provider.ReleaseRequest) Proposal {
	return func(snap state.Snapshot) (*provider.Plan, error) {
		if err := snap.MustExist(); err != nil {
			return nil, err
		}
		model, intent, err := former.Release(snap.Model, request)
		if err != nil {
			return nil, err
		}
		plan, err := placement.Place(ctx, snap.Fleet, snap.Model, &layout.Draft{Model: model}, placement.Options{})
		if err != nil {
			return nil, err
		}
		plan.Intent = intent
		plan.Changes = describeChanges(snap, plan)
		plan.Notices = append(heldNotices(snap.Model, plan), inUseNotices(snap.Model, &plan.Model)...)
		plan.Notices = append(plan.Notices, releaseNotices(snap, plan)...)
		return plan, nil
	}
}

// Replace proposes to move a host to another machine.
func Replace(ctx context.Context, request provider.ReplaceRequest) Proposal {
	return func(snap state.Snapshot) (*provider.Plan, error) {
		if err := snap.MustExist(); err != nil {
			return nil, err
		}
		draft, err := layout.Vacate(snap.Model, request, snap.Fleet.Has)
		if err != nil {
			return nil, err
		}
		plan, err := placement.Place(ctx, snap.Fleet, snap.Model, draft, placement.Options{Profiles: snap.Profiles, Moves: true})
		if err != nil {
			return nil, err
		}
		plan.Changes = describeChanges(snap, plan)
		plan.Notices = slices.Concat(plan.Notices, heldNotices(snap.Model, plan), moveNotices(snap, plan))
		return plan, nil
	}
}

func checkRevision(snap state.Snapshot, request provider.Request) error {
	if request.Revision != nil && *request.Revision != snap.Revision {
		return changedSinceRead(snap.Model)
	}
	return nil
}

func changedSinceRead(model *provider.Model) error {
	return fmt.Errorf("%w: model %s has changed since it was read", provider.ErrStale, model.Name)
}

// checkSource refuses a source that is not there, which would otherwise pass for a shortage.
func checkSource(snap state.Snapshot, change provider.SettingsChange) error {
	if change.Source == nil || *change.Source == "" {
		return nil
	}
	names := snap.Fleet.Sources()
	for _, source := range snap.Sources {
		names = append(names, source.Name)
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, *change.Source) }) {
		return nil
	}
	slices.Sort(names)
	known := cmp.Or(strings.Join(slices.Compact(names), ", "), "none")
	return document.Mistakes{{Message: fmt.Sprintf("there is no source %q; the sources are: %s", *change.Source, known)}}
}
