// Package control is what only a server needs of the state: its certificate authority, tokens and
// operators' credentials; and the agents, from joining to leaving, with their liveness and assignments.
package control

import (
	"context"

	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// Control implements access.Control on a state. An engine gives one.
type Control struct{ db *state.DB }

var _ access.Control = (*Control)(nil)

// New returns the control of a state.
func New(db *state.DB) *Control { return &Control{db} }

// CheckWritable fails if a change could not be committed now.
func (c *Control) CheckWritable(ctx context.Context) error { return c.db.CheckWritable(ctx) }

// readAll reads a whole table, which is empty if there is no state.
func readAll[T any](ctx context.Context, db *state.DB, table store.Table[T]) (map[string]T, error) {
	return state.Read(ctx, db, func(tx *state.Tx) (map[string]T, error) {
		if tx.Empty() {
			return nil, nil
		}
		return table.All(tx.Tx)
	})
}
