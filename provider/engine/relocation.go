package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/models"
)

// Drain implements provider.Relocator.
func (e *Engine) Drain(ctx context.Context, request provider.DrainRequest, operator provider.Operator) (*provider.Relocation, error) {
	defer e.db.Pin()()
	return e.provisioner.Relocate(ctx, models.Drain(request), operator)
}

// Rebalance implements provider.Relocator.
func (e *Engine) Rebalance(ctx context.Context, request provider.RebalanceRequest, operator provider.Operator) (*provider.Relocation, error) {
	defer e.db.Pin()()
	return e.provisioner.Relocate(ctx, models.Rebalance(request), operator)
}
