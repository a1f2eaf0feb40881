package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
)

// Capacity implements provider.Maintenance.
func (e *Engine) Capacity(ctx context.Context, request provider.CapacityRequest) (*provider.CapacityReport, error) {
	return state.Read(ctx, e.db, func(tx *state.Tx) (*provider.CapacityReport, error) {
		if len(request.Selectors) == 0 {
			return models.Capacity(tx, nil)
		}
		selected, err := machines.Select(tx, request.Selectors)
		if err != nil {
			return nil, err
		}
		return models.Capacity(tx, selected.Names)
	})
}

// Growth implements provider.Maintenance.
func (e *Engine) Growth(ctx context.Context, request provider.GrowthRequest) (*provider.Growth, error) {
	snap, err := e.db.Snapshot(ctx, request.Model)
	if err != nil {
		return nil, err
	}
	return models.Grow(ctx, snap, request)
}
