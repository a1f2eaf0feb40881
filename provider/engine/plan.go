package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// Needs implements provider.Planner.
func (e *Engine) Needs(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	var snap snapshot
	err := e.view(ctx, func(s *session) (err error) {
		snap, err = s.modelWithProfiles(request.Model)
		return err
	})
	if err != nil {
		return nil, err
	}
	draft, err := layout.Expand(snap.model, request, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	plan := &provider.Plan{
		Model:   *draft.Model,
		Changes: layout.Changes(snap.model, draft.Model),
		Notices: slices.Concat(draft.Notices, placement.Unhonoured(draft.Model)),
	}
	if err := snap.vetProfiles(plan); err != nil {
		return nil, err
	}
	return plan, nil
}

// Plan implements provider.Planner.
func (e *Engine) Plan(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return withoutDifferences(e.Diff(ctx, request))
}

// Diff implements provider.Planner.
func (e *Engine) Diff(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return e.change(ctx, request.Model, true, placing(ctx, request))
}

// Reserve implements provider.Planner.
func (e *Engine) Reserve(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return withoutDifferences(e.change(ctx, request.Model, false, placing(ctx, request)))
}

func withoutDifferences(plan *provider.Plan, err error) (*provider.Plan, error) {
	if err == nil {
		plan.Differences = nil
	}
	return plan, err
}

// checkSource refuses a source that is not there, which would otherwise pass for a shortage.
func (snap snapshot) checkSource(change provider.SettingsChange) error {
	if change.Source == nil || *change.Source == "" {
		return nil
	}
	names := snap.fleet.Sources()
	for _, source := range snap.sources {
		names = append(names, source.Name)
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, *change.Source) }) {
		return nil
	}
	slices.Sort(names)
	known := cmp.Or(strings.Join(slices.Compact(names), ", "), "none")
	return document.Mistakes{{Message: fmt.Sprintf("there is no source %q; the sources are: %s", *change.Source, known)}}
}

func placing(ctx context.Context, request provider.Request) proposal {
	return func(snap snapshot) (*provider.Plan, error) {
		if err := snap.checkSource(request.Settings); err != nil {
			return nil, err
		}
		draft, err := layout.Expand(snap.model, request, snap.fleet.Has)
		if err != nil {
			return nil, err
		}
		return placement.Place(ctx, snap.fleet, snap.model, draft, placement.Options{Free: request.Free, SearchLimit: request.SearchLimit})
	}
}
