package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// Models implements provider.Models.
func (e *Engine) Models(ctx context.Context) (models []provider.ModelSummary, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		if s.tx != nil {
			models, err = s.tx.Models()
		}
		return err
	})
	return models, err
}

// Status implements provider.Models.
func (e *Engine) Status(ctx context.Context, model string) (*provider.Plan, error) {
	plan, err := e.change(ctx, model, true, func(snap snapshot) (*provider.Plan, error) {
		if err := snap.mustExist(); err != nil {
			return nil, err
		}
		return withStale(placement.Audit(snap.fleet, snap.model), snap.fleet), nil
	})
	if err == nil {
		err = e.showInstances(ctx, &plan.Model)
	}
	if err != nil {
		return nil, err
	}
	return plan, nil
}

// AddHosts implements provider.Models.
func (e *Engine) AddHosts(ctx context.Context, request provider.HostRequest) (*provider.Plan, error) {
	return e.change(ctx, request.Model, request.DryRun, func(snap snapshot) (*provider.Plan, error) {
		if err := snap.checkSource(request.Settings); err != nil {
			return nil, err
		}
		draft, err := layout.AddHosts(snap.model, request, snap.fleet.Has)
		if err != nil {
			return nil, err
		}
		return placement.Place(ctx, snap.fleet, snap.model, draft, placement.Options{})
	})
}

// Release implements provider.Models.
func (e *Engine) Release(ctx context.Context, request provider.ReleaseRequest) (*provider.Plan, error) {
	plan, err := e.change(ctx, request.Model, request.DryRun, func(snap snapshot) (*provider.Plan, error) {
		if err := snap.mustExist(); err != nil {
			return nil, err
		}
		rest, former := namedFormer(snap.model, request)
		model, err := layout.Release(snap.model, rest)
		if err != nil {
			return nil, err
		}
		plan, err := placement.Place(ctx, snap.fleet, snap.model, &layout.Draft{Model: model}, placement.Options{})
		if err != nil {
			return nil, err
		}
		hosts := leaving(snap.model, &plan.Model, request.All, former)
		var released []string
		for i := range hosts {
			if request.HandedOver || !stillWithTool(&hosts[i]) {
				released = append(released, hosts[i].Machine)
			}
		}
		plan.Changes = changes(snap, &plan.Model, request.All, released...)
		left, err := inSources(hosts, request.Abandon)
		if err != nil {
			return nil, err
		}
		abandon(snap.model, plan, left)
		qualifyRemoval(snap.model, plan)
		plan.Notices = append(keptNotices(snap.model, plan), inUseNotices(snap.model, &plan.Model)...)
		return plan, nil
	})
	if err != nil || request.DryRun {
		return plan, err
	}
	return e.followThrough(ctx, plan)
}

// Replace implements provider.Models.
func (e *Engine) Replace(ctx context.Context, request provider.ReplaceRequest) (*provider.Plan, error) {
	return e.change(ctx, request.Model, request.DryRun, func(snap snapshot) (*provider.Plan, error) {
		if err := snap.mustExist(); err != nil {
			return nil, err
		}
		draft, err := layout.Vacate(snap.model, request, snap.fleet.Has)
		if err != nil {
			return nil, err
		}
		plan, err := placement.Place(ctx, snap.fleet, snap.model, draft, placement.Options{})
		if err != nil {
			return nil, err
		}
		plan.Changes, plan.Notices = changes(snap, &plan.Model, false), append(plan.Notices, keptNotices(snap.model, plan)...)
		return plan, nil
	})
}

// asPlan shows a model as it stands, without the findings that only Status gives.
func asPlan(fleet *placement.Fleet, model *provider.Model) *provider.Plan {
	plan := placement.Audit(fleet, model)
	plan.Risks, plan.Problems, plan.Profiles = nil, nil, nil
	return plan
}
