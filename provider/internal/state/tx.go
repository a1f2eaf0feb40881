package state

import (
	"cmp"
	"context"
	"encoding/json/v2"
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
}

func (db *DB) newTx(ctx context.Context, tx *store.Tx) *Tx {
	given, _ := ctx.Value(givenKey{}).(Given)
	return &Tx{Tx: tx, cache: &db.cache, given: cmp.Or(given, db.given)}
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
func (tx *Tx) WriteModel(before, after *provider.Model) (err error) {
	was := tx.Revisions()
	holders := map[string]string{}
	for _, h := range before.Holding() {
		holders[h.Machine] = ""
	}
	for _, h := range after.Holding() {
		holders[h.Machine] = after.Name
	}
	if after.Dying && len(after.Holding()) == 0 {
		err = tx.DeleteModel(before.Name)
	} else {
		err = tx.PutModel(withoutDomains(after))
	}
	if err == nil {
		err = tx.ForgetObsoleteSteps(after)
	}
	if err != nil {
		return err
	}
	var deletedGuests []string
	for _, h := range before.Holding() {
		if h.Guest != nil && holders[h.Machine] == "" {
			deletedGuests = append(deletedGuests, h.Machine)
		}
	}
	if err := tx.DeleteMachines(deletedGuests); err != nil {
		return err
	}
	tx.cache.changeHolders(was.Models, tx.Revisions().Models, holders)
	return nil
}

// withoutDomains is a model as it is stored. Its hosts' domains are read from the inventory each time, so they cannot go stale.
func withoutDomains(model *provider.Model) *provider.Model {
	stripped := func(hosts []provider.Host) []provider.Host {
		if !slices.ContainsFunc(hosts, func(h provider.Host) bool { return h.Domains != nil }) {
			return hosts
		}
		hosts = slices.Clone(hosts)
		for i := range hosts {
			hosts[i].Domains = nil
		}
		return hosts
	}
	stored := *model
	stored.Hosts, stored.Former = stripped(model.Hosts), stripped(model.Former)
	return &stored
}

// WriteModelIfChanged keeps the revision of a model that is as it was, so that a repeated call makes no saved plan stale.
func (tx *Tx) WriteModelIfChanged(before, after *provider.Model) error {
	if len(before.Hosts) != len(after.Hosts) || len(before.Units) != len(after.Units) {
		return tx.WriteModel(before, after)
	}
	was, wasErr := json.Marshal(withoutDomains(before), json.Deterministic(true))
	now, nowErr := json.Marshal(withoutDomains(after), json.Deterministic(true))
	if wasErr == nil && nowErr == nil && slices.Equal(was, now) {
		return nil
	}
	return tx.WriteModel(before, after)
}
