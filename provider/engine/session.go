package engine

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// session is one transaction's view of the state.
type session struct {
	engine *Engine
	given  *placement.Fleet // to plan on instead of the inventory, or nil
	tx     *store.Tx        // nil if there is no state
}

// fleetCache keeps the indexed fleet between calls, so that a long-lived
// provider reads the inventory again only when it has changed. Revisions are
// never reused, so what a failed transaction left here is merely never asked for.
type fleetCache struct {
	mu        sync.Mutex
	revisions store.Revisions
	machines  *placement.Fleet // held by no model
	held      *placement.Fleet
}

func (c *fleetCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines, c.held = nil, nil
}

// fleet returns the machines to plan on, with the models that hold them.
func (s *session) fleet() (*placement.Fleet, error) {
	given := s.given
	if s.tx == nil {
		return cmp.Or(given, placement.NewFleet(nil)), nil
	}
	if given == nil {
		return s.inventory()
	}
	holders, err := s.tx.Holders()
	if err != nil {
		return nil, err
	}
	return given.WithHolders(holders), nil
}

// inventory returns the stored machines, with the models that hold them.
func (s *session) inventory() (*placement.Fleet, error) {
	now := s.tx.Revisions()
	c := &s.engine.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machines == nil || c.revisions.Inventory != now.Inventory {
		machines, err := s.tx.Machines()
		if err != nil {
			return nil, err
		}
		inventory.LinkMembers(machines)
		c.machines, c.held, c.revisions.Inventory = placement.NewFleet(machines), nil, now.Inventory
	}
	if c.held == nil || c.revisions.Models != now.Models {
		holders, err := s.tx.Holders()
		if err != nil {
			return nil, err
		}
		c.held, c.revisions.Models = c.machines.WithHolders(holders), now.Models
	}
	return c.held, nil
}

// writeModel stores a model, or deletes one that has died, and keeps its instances' records and the cache in step.
func (s *session) writeModel(before, after *provider.Model) (err error) {
	was := s.tx.Revisions()
	holders := map[string]string{}
	for _, h := range before.Holding() {
		holders[h.Machine] = ""
	}
	if dead(after) {
		err = s.tx.DeleteModel(before.Name)
	} else {
		for _, h := range after.Holding() {
			holders[h.Machine] = after.Name
		}
		err = s.tx.PutModel(after)
	}
	if err == nil {
		err = s.tx.DeleteMachines(guestsLeft(before, holders))
	}
	if err != nil {
		return err
	}
	c := &s.engine.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil && c.revisions.Models == was.Models {
		c.held, c.revisions.Models = c.held.WithHolders(holders), s.tx.Revisions().Models
	}
	return nil
}

// dead reports whether a destroyed model has nothing left to give back.
func dead(model *provider.Model) bool { return model.Dying && len(model.Holding()) == 0 }

// model returns a model and its revision. One that does not exist is empty, at revision 0.
func (s *session) model(name string) (*provider.Model, int64, error) {
	name = cmp.Or(name, provider.DefaultModel)
	if !provider.ValidName(name) {
		return nil, 0, document.Mistakes{{Message: fmt.Sprintf("%q cannot name a model: use letters, digits, dots, hyphens and underscores, up to %d", name, inventory.MaxNameLength)}}
	}
	if s.tx != nil {
		if model, revision, err := s.tx.Model(name); !errors.Is(err, provider.ErrNotFound) {
			return model, revision, err
		}
	}
	return &provider.Model{Name: name}, 0, nil
}

// snapshot is what a plan is made from.
type snapshot struct {
	profiles  []profiles.Profile
	fleet     *placement.Fleet
	model     *provider.Model
	revision  int64 // of the model
	revisions store.Revisions
	sources   []provider.Source // those that the fleet is a copy of
}

func (s *session) snapshot(model string) (snap snapshot, err error) {
	if snap, err = s.modelWithProfiles(model); err != nil {
		return snap, err
	}
	if snap.fleet, err = s.fleet(); err != nil || s.tx == nil {
		return snap, err
	}
	if snap.revisions = s.tx.Revisions(); s.given == nil {
		snap.sources, err = s.tx.Sources()
	}
	return snap, err
}

// mustExist is the error for a model that has never been reserved, or nil.
func (snap snapshot) mustExist() error {
	if snap.revision == 0 {
		return fmt.Errorf("model %q: %w", snap.model.Name, provider.ErrNotFound)
	}
	return nil
}

// writeIfChanged spares the revision, so that a repeat makes no saved plan stale.
func (s *session) writeIfChanged(before, after *provider.Model) error {
	was, wasErr := json.Marshal(before, json.Deterministic(true))
	now, nowErr := json.Marshal(after, json.Deterministic(true))
	if wasErr == nil && nowErr == nil && slices.Equal(was, now) {
		return nil
	}
	return s.writeModel(before, after)
}

func (s *session) eachModel(visit func(*provider.Model)) error {
	summaries, err := s.tx.Models()
	if err != nil {
		return err
	}
	for _, summary := range summaries {
		model, _, err := s.tx.Model(summary.Name)
		if err != nil {
			return err
		}
		visit(model)
	}
	return nil
}
