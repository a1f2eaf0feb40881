// Package sources keeps the APIs that machines come from: it adds, opens, reads and removes them.
package sources

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// Registry is the sources of one state.
type Registry struct {
	DB *state.DB
	// Types are the kinds of source, by the name that --type takes.
	Types map[string]source.Type
}

// Find looks a source up by its name, in any letter case.
func Find(sources []provider.Source, name string) (provider.Source, bool) {
	at := slices.IndexFunc(sources, func(s provider.Source) bool { return strings.EqualFold(s.Name, name) })
	if at < 0 {
		return provider.Source{}, false
	}
	return sources[at], true
}

func notFound(name string) error { return fmt.Errorf("source %q: %w", name, provider.ErrNotFound) }

func (r *Registry) typeOf(config provider.Source) (source.Type, error) {
	kind, known := r.Types[config.Type]
	if !known {
		return kind, document.Mistakes{{Message: fmt.Sprintf(
			"%q is not a type of source: use %s", config.Type, strings.Join(slices.Sorted(maps.Keys(r.Types)), " or "))}}
	}
	return kind, nil
}

// Open returns the driver of a stored source, which the caller must close.
func (r *Registry) Open(ctx context.Context, config provider.Source) (source.Driver, error) {
	kind, err := r.typeOf(config)
	if err != nil {
		return nil, err
	}
	return kind.Open(ctx, config)
}

// WithKeys lists the sources by name, with their keys.
func (r *Registry) WithKeys(ctx context.Context) ([]provider.Source, error) {
	return state.Read(ctx, r.DB, (*state.Tx).Sources)
}

// List lists the sources by name, without their keys.
func (r *Registry) List(ctx context.Context) ([]provider.Source, error) {
	sources, err := r.WithKeys(ctx)
	for i := range sources {
		sources[i].Key = ""
	}
	return sources, err
}

// Add checks a source, stores it and reads its machines. The caller holds a pin.
func (r *Registry) Add(ctx context.Context, config provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	config.Type = strings.ToLower(strings.TrimSpace(config.Type))
	kind, err := r.typeOf(config)
	if err != nil {
		return nil, err
	}
	if !provider.ValidName(config.Name) || !inventory.Controls(strings.ToLower(config.Name)) {
		return nil, document.Mistakes{{Message: fmt.Sprintf(
			"%q cannot name a source: use letters, digits, dots, hyphens and underscores, and none of manual, agent and juju", config.Name)}}
	}
	if config.DomainTags, err = config.DomainTags.Normalized(); err != nil {
		return nil, document.Mistakes{{Message: err.Error()}}
	}
	if !r.DB.Configured() {
		return nil, provider.ErrNoState
	}
	connected, err := kind.Connect(ctx, config)
	if err == nil {
		err = r.checkReplacement(ctx, connected)
	}
	if err == nil {
		err = r.DB.Update(ctx, func(tx *state.Tx) error { return put(tx, connected) })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add source %s: %w", config.Name, err)
	}
	return r.Refresh(ctx, []string{config.Name}, operator)
}

func put(tx *state.Tx, config provider.Source) error {
	sources, err := tx.Sources()
	if err != nil {
		return err
	}
	was, known := Find(sources, config.Name)
	if known && (was.Type != config.Type || was.Name != config.Name) {
		return fmt.Errorf("there is a source %s of type %s already", was.Name, was.Type)
	}
	config.Refreshed, config.Machines, config.Failure = was.Refreshed, was.Machines, was.Failure
	return tx.PutSource(config)
}

// Remove forgets a source and its machines, unless a model holds one.
func Remove(tx *state.Tx, name string) ([]provider.Change, error) {
	sources, err := tx.Sources()
	if err != nil {
		return nil, err
	}
	config, known := Find(sources, name)
	if !known {
		return nil, notFound(name)
	}
	listed, err := machines.OfSource(tx, config.Name)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range listed {
		names = append(names, m.Name)
		if m.Model != "" {
			return nil, fmt.Errorf("cannot remove source %s, which has machine %s: %w (%s)", config.Name, m.Name, provider.ErrHeld, m.Model)
		}
	}
	changes, err := machines.DropReports(tx, config.Name, names)
	if err != nil {
		return nil, err
	}
	return append(changes, provider.Change{Action: provider.RemoveSource, Name: config.Name}), tx.DeleteSource(config.Name)
}
