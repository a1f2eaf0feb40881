package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/source"
)

// maxMigrations is how many instances are copied at once. More would only share the disks and the network, and each be down for longer.
const maxMigrations = 4

// migrateAll moves some instances that may be down together, a model at a time and under its lock.
func (r *run) migrateAll(ctx context.Context, moves []provider.Move) error {
	byModel := map[string][]provider.Move{}
	for _, move := range moves {
		byModel[move.Model] = append(byModel[move.Model], move)
	}
	for _, model := range layout.SortedKeys(byModel) {
		unlock, err := r.lockModel(ctx, model)
		if err != nil {
			return err
		}
		err = r.migrate(ctx, model, byModel[model])
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// finishMigrations sees through those of a model that an interrupted call had begun. The caller has the model's lock.
func (r *run) finishMigrations(ctx context.Context, model string) error {
	if !slices.ContainsFunc(r.configs, func(config provider.Source) bool { return r.typeOf(config.Name).Capacity }) {
		return nil
	}
	begun, err := state.Read(ctx, r.DB, models.BegunMigrations)
	begun = slices.DeleteFunc(begun, func(move provider.Move) bool { return move.Model != model })
	if err != nil || len(begun) == 0 {
		return err
	}
	return r.migrate(ctx, model, begun)
}

// migration is one instance's way to another member.
type migration struct {
	inventory.Migration
	request source.Request
	driver  source.MigratingDriver // nil if the instance has not been made
}

// migrate moves instances of one model at once. It goes by their marks, and skips those that others have dealt with.
func (r *run) migrate(ctx context.Context, name string, moves []provider.Move) error {
	snap, err := state.Read(ctx, r.DB, func(tx *state.Tx) (state.Snapshot, error) { return tx.InventorySnapshot(name) })
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(maxMigrations)
	failures := make([]error, len(moves))
	for i, move := range moves {
		at := slices.IndexFunc(snap.Model.Hosts, func(h provider.Host) bool { return h.Machine == move.Instance })
		machine, _ := snap.Fleet.Machine(move.Instance)
		if at < 0 || machine.Migration == nil {
			continue
		}
		h := &snap.Model.Hosts[at]
		m := &migration{Migration: *machine.Migration, request: r.requestFor(snap.Model, h)}
		if h.Owned {
			m.driver, failures[i] = r.migratingDriver(ctx, h.Source)
		}
		if failures[i] == nil {
			group.Go(func() error {
				if err := r.migrateOne(ctx, m); err != nil {
					failures[i] = fmt.Errorf("host %s of model %s: %w", h.ID, name, err)
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return errors.Join(failures...)
}

func (r *run) migratingDriver(ctx context.Context, name string) (source.MigratingDriver, error) {
	driver, err := r.driver(ctx, name)
	if err != nil {
		return nil, err
	}
	migrating, can := driver.(source.MigratingDriver)
	if !can {
		return nil, fmt.Errorf("source %s cannot move an instance", name)
	}
	return migrating, nil
}

func (r *run) migrateOne(ctx context.Context, m *migration) error {
	h := &m.request.Host
	tell := func(message string) { r.tell(provider.Progress{ID: h.ID, Machine: h.Machine, Message: message}) }
	if m.driver != nil && !m.Begun {
		statuses, err := m.driver.Observe(ctx, []source.Request{m.request})
		if err != nil {
			return err
		}
		m.Begun, m.Restart = statuses[0].Phase != source.Free, statuses[0].Phase == source.Running
	}
	if !m.Begun {
		tell("is to be made on " + m.To)
		return r.endMigration(ctx, m, nil)
	}
	// Once the instance is stopped, only this says that it ran.
	err := r.DB.Update(ctx, func(tx *state.Tx) error {
		return machines.SetMigrations(tx, map[string]*inventory.Migration{h.Machine: &m.Migration})
	})
	if err != nil {
		return err
	}
	tell("moving to " + m.To)
	status, failure := m.driver.Migrate(ctx, m.request, m.To, m.Restart)
	if status == nil {
		return fmt.Errorf("%w; if its member is gone for good, berth replace --model %s %s makes a new instance", failure, m.request.Model, h.ID)
	}
	if failure == nil && status.Phase == source.Running {
		tell("running on " + m.To)
	} else if failure == nil {
		tell("on " + m.To + ", and stopped as it was")
	}
	if status.Address != "" && h.Address != "" && status.Address != h.Address {
		tell("its address is now " + status.Address + ", and was " + h.Address)
	}
	return errors.Join(failure, r.endMigration(ctx, m, status))
}

// endMigration records where an instance has come to be. status is nil for one that its source does not have.
func (r *run) endMigration(ctx context.Context, m *migration, status *source.Status) error {
	h := &m.request.Host
	return r.DB.Update(ctx, func(tx *state.Tx) (err error) {
		address := ""
		if status == nil {
			err = machines.SetMember(tx, h.Machine, h.Source, m.To)
		} else {
			address = status.Address
			_, err = machines.RecordObservations(tx, map[string]machines.Observation{h.Machine: {Host: *h, Status: *status}})
		}
		if err := cmp.Or(err, machines.SetMigrations(tx, map[string]*inventory.Migration{h.Machine: nil})); err != nil {
			return err
		}
		return followInstance(tx, m.request.Model, h.Machine, address)
	})
}

// followInstance gives a host, and its units, the member and the zone that the inventory has for its instance.
func followInstance(tx *state.Tx, name, instance, address string) error {
	snap, err := tx.InventorySnapshot(name)
	if err != nil {
		return err
	}
	model := snap.Model.Clone()
	at := slices.IndexFunc(model.Hosts, func(h provider.Host) bool { return h.Machine == instance })
	m, known := snap.Fleet.Machine(instance)
	if at < 0 || !known {
		return nil
	}
	h := &model.Hosts[at]
	h.Guest = new(*h.Guest)
	h.Guest.Member, h.Zone, h.Address = m.Member, m.Zone, cmp.Or(address, h.Address)
	for i := range model.Units {
		if u := &model.Units[i]; u.Host == h.ID {
			u.Zone = h.Zone
		}
	}
	return tx.WriteModelIfChanged(snap.Model, model)
}
