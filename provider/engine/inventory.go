package engine

import (
	"context"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/lxdprofiles"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
)

// Machines implements provider.Inventory.
func (e *Engine) Machines(ctx context.Context, query provider.MachineQuery) (*provider.MachineList, error) {
	return state.Read(ctx, e.db, func(tx *state.Tx) (*provider.MachineList, error) { return machines.List(tx, query) })
}

// AddMachines implements provider.Inventory.
func (e *Engine) AddMachines(ctx context.Context, reports []inventory.Machine) ([]provider.Change, error) {
	entries, err := machines.NewEntries(reports)
	if err != nil {
		return nil, err
	}
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return entries.Add(tx) })
}

// EditMachines implements provider.Inventory.
func (e *Engine) EditMachines(ctx context.Context, edit provider.MachineEdit) ([]provider.Change, error) {
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return machines.Edit(tx, edit) })
}

// RemoveMachines implements provider.Inventory.
func (e *Engine) RemoveMachines(ctx context.Context, names []string) ([]provider.Change, error) {
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return machines.Remove(tx, names) })
}

// AddSource implements provider.Sources.
func (e *Engine) AddSource(ctx context.Context, config provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	defer e.db.Pin()()
	return e.sources.Add(ctx, config, operator)
}

// Sources implements provider.Sources.
func (e *Engine) Sources(ctx context.Context) ([]provider.Source, error) { return e.sources.List(ctx) }

// RefreshSources implements provider.Sources.
func (e *Engine) RefreshSources(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	defer e.db.Pin()()
	return e.sources.Refresh(ctx, names, operator)
}

// RemoveSource implements provider.Sources.
func (e *Engine) RemoveSource(ctx context.Context, name string) ([]provider.Change, error) {
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return sources.Remove(tx, name) })
}

// Profiles implements provider.LXDProfiles.
func (e *Engine) Profiles(ctx context.Context) ([]profiles.Profile, error) {
	return state.Read(ctx, e.db, (*state.Tx).Profiles)
}

// AddProfile implements provider.LXDProfiles.
func (e *Engine) AddProfile(ctx context.Context, request provider.ProfileRequest) ([]provider.Change, error) {
	if err := lxdprofiles.Validate(request); err != nil {
		return nil, err
	}
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return lxdprofiles.Add(tx, request.Profile) })
}

// RemoveProfiles implements provider.LXDProfiles.
func (e *Engine) RemoveProfiles(ctx context.Context, names []string) ([]provider.Change, error) {
	return state.Write(ctx, e.db, func(tx *state.Tx) ([]provider.Change, error) { return lxdprofiles.Remove(tx, names) })
}
