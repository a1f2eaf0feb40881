package models

import (
	"context"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
)

// Snapshot reads all that a Proposal may need: the state's own snapshot, and what else it takes to count lost units as what-if does.
func Snapshot(tx *state.Tx, model string) (snap state.Snapshot, err error) {
	if snap, err = tx.Snapshot(model); err != nil {
		return snap, err
	}
	if len(snap.Model.Containers) > 0 {
		live := snap.Model.Clone()
		if err := containers.ShowStatus(tx, live); err != nil {
			return snap, err
		}
		snap.LiveContainers = live.Containers
	}
	snap.SharedOSDs, err = sharedOSDs(tx, snap.Model)
	return snap, err
}

func readSnapshot(ctx context.Context, db *state.DB, model string) (state.Snapshot, error) {
	return state.Read(ctx, db, func(tx *state.Tx) (state.Snapshot, error) { return Snapshot(tx, model) })
}

// liveModel is a snapshot's model with its LiveContainers. It shares its lists with the snapshot.
func liveModel(snap state.Snapshot) *provider.Model {
	model := *snap.Model
	if snap.LiveContainers != nil {
		model.Containers = snap.LiveContainers
	}
	return &model
}
