package state

import (
	"context"
	"fmt"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Snapshot is what a plan is made from. It outlives its transaction, so planning holds no lock.
type Snapshot struct {
	Model    *provider.Model
	Revision int64 // of the model; 0 if it is not stored
	Profiles []profiles.Profile

	Fleet     *placement.Fleet
	Sources   []provider.Source // those that the fleet is a copy of
	Revisions store.Revisions
	Import    store.Import // the model's last
	// Runbook is without its files.
	Runbook provider.StoredRunbook
	// LiveContainers, unless nil, are the model's as their agents last saw them, which only an apply stores. Package models sets it.
	LiveContainers []provider.Container
	// SharedOSDs has the OSDs that other models have in this one's Ceph, with their hosts and with what is lost marked. They are
	// named MODEL:NAME, or by their alias for a caller who lacks that model. Package models sets it, where there are any and they count.
	SharedOSDs *provider.Model
}

// Reports is what the snapshot knows of the model's machines and units.
func (snap Snapshot) Reports() health.Reports {
	return health.Reports{Machines: snap.Fleet.MachinesOf, DownInTool: snap.Import.Down, Runbook: &snap.Runbook}
}

// Snapshot reads a snapshot in a transaction of its own.
func (db *DB) Snapshot(ctx context.Context, model string) (Snapshot, error) {
	return Read(ctx, db, func(tx *Tx) (Snapshot, error) { return tx.Snapshot(model) })
}

// Snapshot reads a model, and the fleet to plan it on.
func (tx *Tx) Snapshot(model string) (Snapshot, error) {
	return tx.snapshotOn(model, func(m *provider.Model) (*placement.Fleet, error) {
		if tx.given == nil {
			return tx.Fleet()
		}
		return tx.Fleet(former.Machines(m.Holding())...)
	})
}

// PartSnapshot is Snapshot with the fleet that FleetWith gives for the model's machines.
func (tx *Tx) PartSnapshot(model string, neighbours int) (Snapshot, error) {
	return tx.snapshotOn(model, func(m *provider.Model) (*placement.Fleet, error) {
		return tx.FleetWith(former.Machines(m.Holding()), neighbours)
	})
}

func (tx *Tx) snapshotOn(model string, fleetFor func(*provider.Model) (*placement.Fleet, error)) (Snapshot, error) {
	snap, err := tx.ModelSnapshot(model)
	if err != nil {
		return snap, err
	}
	if snap.Fleet, err = fleetFor(snap.Model); err != nil || tx.Empty() {
		return snap, err
	}
	snap.Revisions = tx.Revisions()
	if snap.Model.Deployment.Name != "" {
		snap.Import, _, err = store.Imports.Get(tx.Tx, snap.Model.Name)
	}
	if err == nil {
		snap.Runbook, err = tx.StoredRunbook(snap.Model.Name)
	}
	if err == nil && tx.given == nil {
		snap.Sources, err = tx.Sources()
	}
	return snap, err
}

// InventorySnapshot is Snapshot, but on the inventory even if a fleet was given. Only the inventory has what the sources last said.
func (tx *Tx) InventorySnapshot(model string) (Snapshot, error) {
	snap, err := tx.Snapshot(model)
	if err == nil && !tx.Empty() {
		snap.Fleet, err = tx.Inventory()
	}
	return snap, err
}

// ModelSnapshot is Snapshot without the fleet: enough to lay a model out.
func (tx *Tx) ModelSnapshot(model string) (snap Snapshot, err error) {
	if snap.Model, snap.Revision, err = tx.Model(model); err != nil {
		return snap, err
	}
	snap.Profiles, err = tx.Profiles()
	for _, p := range snap.Profiles {
		snap.Model.Profiles = append(snap.Model.Profiles, provider.Profile{Name: p.Name, Features: p.Features()})
	}
	return snap, err
}

// MustExist is the error for a model that has never been reserved, or nil.
func (snap Snapshot) MustExist() error {
	if snap.Revision == 0 {
		return fmt.Errorf("model %q: %w", snap.Model.Name, provider.ErrNotFound)
	}
	return nil
}
