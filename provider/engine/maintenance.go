package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
)

// WhatIf implements provider.Maintenance.
func (e *Engine) WhatIf(ctx context.Context, request provider.WhatIfRequest) (*provider.Impact, error) {
	survey, err := e.survey(ctx, request.Selectors)
	if err != nil {
		return nil, err
	}
	impact, err := survey.WhatIf(request.Interrupt)
	if err != nil {
		return nil, err
	}
	survey.Complete(&impact.Scope)
	impact.Safe = impact.Safe && len(impact.Unreadable()) == 0
	return impact, nil
}

// Waves implements provider.Maintenance.
func (e *Engine) Waves(ctx context.Context, request provider.WavesRequest) (*provider.Schedule, error) {
	survey, err := e.survey(ctx, request.Selectors)
	if err != nil {
		return nil, err
	}
	schedule, err := survey.Waves(ctx, request.SearchLimit)
	if err != nil {
		return nil, err
	}
	survey.Complete(&schedule.Scope)
	return schedule, nil
}

func (e *Engine) survey(ctx context.Context, selectors []string) (*models.Survey, error) {
	return state.Read(ctx, e.db, func(tx *state.Tx) (*models.Survey, error) {
		selected, err := machines.Select(tx, selectors)
		if err != nil {
			return nil, err
		}
		return models.NewSurvey(tx, selected)
	})
}

// withGuestNotices adds to the preview of a release what it does to the guests of its machines.
func (e *Engine) withGuestNotices(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	notices, err := state.Read(ctx, e.db, func(tx *state.Tx) ([]string, error) { return models.GuestNotices(tx, plan) })
	if err != nil {
		return nil, err
	}
	plan.Notices = append(plan.Notices, notices...)
	return plan, nil
}
