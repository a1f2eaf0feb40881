package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// Tx is one transaction. The readers declared here also work when it is Empty; the store's own do not.
type Tx struct {
	*store.Tx
	cache *fleetCache
	given Given
	guard guard
}

func (db *DB) newTx(ctx context.Context, tx *store.Tx) *Tx {
	given, _ := ctx.Value(givenKey{}).(Given)
	return &Tx{Tx: tx, cache: &db.cache, given: cmp.Or(given, db.given), guard: guardFor(ctx)}
}

// Empty reports whether this is a view of a state that does not exist.
func (tx *Tx) Empty() bool { return tx.Tx == nil }

// Sources lists the sources by name, with their keys.
func (tx *Tx) Sources() ([]provider.Source, error) {
	if tx.Empty() {
		return nil, nil
	}
	return tx.Tx.Sources()
}

// Profiles lists the built-in LXD profiles and the operator's, by name.
func (tx *Tx) Profiles() ([]profiles.Profile, error) {
	all := profiles.Builtin()
	if tx.Empty() {
		return all, nil
	}
	stored, err := tx.Tx.Profiles()
	all = append(all, stored...)
	slices.SortFunc(all, func(a, b profiles.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// Models lists the models by name.
func (tx *Tx) Models() ([]provider.ModelSummary, error) {
	if tx.Empty() {
		return nil, nil
	}
	return tx.Tx.Models()
}

// ModelName checks the name that a call gives, which may be empty.
func ModelName(name string) (string, error) {
	name = cmp.Or(name, provider.DefaultModel)
	if !provider.ValidName(name) {
		return "", document.Mistakes{{Message: fmt.Sprintf(
			"%q cannot name a model: use letters, digits, dots, hyphens and underscores, up to %d", name, inventory.MaxNameLength)}}
	}
	return name, nil
}

// Model returns a model and its revision. One that does not exist is empty, at revision 0.
func (tx *Tx) Model(name string) (*provider.Model, int64, error) {
	name, err := ModelName(name)
	if err != nil {
		return nil, 0, err
	}
	if !tx.Empty() {
		if model, revision, err := tx.Tx.Model(name); !errors.Is(err, provider.ErrNotFound) {
			return model, revision, err
		}
	}
	return &provider.Model{Name: name}, 0, nil
}

// EachModel visits every model.
func (tx *Tx) EachModel(visit func(*provider.Model)) error {
	summaries, err := tx.Models()
	if err != nil {
		return err
	}
	for _, summary := range summaries {
		model, _, err := tx.Tx.Model(summary.Name)
		if err != nil {
			return err
		}
		visit(model)
	}
	return nil
}

// WriteModel stores a model, or deletes a destroyed one that holds nothing more. It keeps the cache
// in step, and removes from the inventory the LXD instances that the model no longer holds.
func (tx *Tx) WriteModel(before, after *provider.Model) error {
	diff, err := tx.DiffModel(after)
	if err != nil {
		return err
	}
	return tx.writeModel(before, after, diff)
}

// WriteModelIfChanged keeps the revision of a model that is as it was, so that a repeated call makes no saved plan stale.
func (tx *Tx) WriteModelIfChanged(before, after *provider.Model) error {
	diff, err := tx.DiffModel(after)
	if err != nil || !diff.Changed() {
		return err
	}
	return tx.writeModel(before, after, diff)
}

func (tx *Tx) writeModel(before, after *provider.Model, diff *store.ModelDiff) (err error) {
	was, holders := tx.Revisions(), diff.Holders()
	if err := tx.checkModel(after.Name, holders); err != nil {
		return err
	}
	if after.Dying && len(after.Hosts)+len(after.Former) == 0 {
		err = tx.DeleteModel(before.Name)
	} else {
		err = tx.WriteDiff(diff)
	}
	if err == nil {
		err = tx.ForgetObsoleteSteps(after)
	}
	if err != nil {
		return err
	}
	var deletedGuests []string
	for _, hosts := range [][]provider.Host{before.Hosts, before.Former} {
		for i := range hosts {
			if h := &hosts[i]; h.Guest != nil {
				if holder, changed := holders[h.Machine]; changed && holder == "" {
					deletedGuests = append(deletedGuests, h.Machine)
				}
			}
		}
	}
	if err := tx.DeleteMachines(deletedGuests); err != nil {
		return err
	}
	tx.cache.changeHolders(was, tx.Mark(), holders)
	return nil
}
