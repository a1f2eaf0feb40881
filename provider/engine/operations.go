package engine

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/internal/steps"
)

// Runbook implements provider.Operations.
func (e *Engine) Runbook(ctx context.Context, query provider.RunbookQuery) (*provider.StoredRunbook, error) {
	return state.Read(ctx, e.db, func(tx *state.Tx) (*provider.StoredRunbook, error) { return steps.Read(tx, query) })
}

// LockSteps implements provider.Operations.
func (e *Engine) LockSteps(ctx context.Context, model string, operator provider.Operator) error {
	return steps.Lock(ctx, e.db, model, operator)
}

// RecordSteps implements provider.Operations.
func (e *Engine) RecordSteps(ctx context.Context, update provider.StepUpdate) error {
	return e.db.Update(ctx, func(tx *state.Tx) error { return steps.Record(tx, update) })
}
