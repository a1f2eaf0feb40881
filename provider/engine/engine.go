// Package engine implements provider.Provider in this process.
//
// It is a facade. Each call opens a transaction, or pins the configuration for a long call, and hands
// over to the package under provider/internal that has the job. docs/development/architecture.md is the map.
package engine

import (
	"context"
	"errors"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/provision"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
	"github.com/berth-project/berth/provider/source/lxd"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/store"
)

// sourceTypes are the kinds of source, by the name that --type takes.
var sourceTypes = map[string]source.Type{
	"lxd":  lxd.Type,
	"maas": maas.Type,
}

// Engine implements provider.Provider.
type Engine struct {
	db          *state.DB
	sources     *sources.Registry
	control     *control.Control
	provisioner *provision.Provisioner
}

var _ provider.Provider = (*Engine)(nil)

// New returns an engine with no state and no machines.
func New() *Engine {
	db := &state.DB{}
	e := &Engine{db: db, sources: &sources.Registry{DB: db, Types: sourceTypes}, control: control.New(db)}
	e.provisioner = &provision.Provisioner{DB: db, Sources: e.sources, Joiner: e.control}
	return e
}

// SetAuthor says who the log of changes names for all of the engine's calls. It must come before the first.
func (e *Engine) SetAuthor(author store.Author) { e.db.Author = &author }

// Control gives the access control and the agents of the engine's state.
func (e *Engine) Control() *control.Control { return e.control }

// Configure implements provider.Provider.
func (e *Engine) Configure(ctx context.Context, config provider.Config) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if config.Server != "" {
		return errors.New("an engine cannot use a server: package remote can")
	}
	if config.Fleet == nil {
		return e.db.Configure(config.State, nil)
	}
	given, err := NewFleet(config.Fleet)
	if err != nil {
		return err
	}
	return e.db.Configure(config.State, given.given)
}

// Close implements provider.Provider.
func (e *Engine) Close() error { return e.db.Close() }

// Fleet is a fleet that one of an engine's many callers plans on instead of the inventory.
type Fleet struct{ given *machines.Given }

// NewFleet checks and indexes a fleet.
func NewFleet(fleet []inventory.Machine) (*Fleet, error) {
	given, err := machines.NewGiven(fleet)
	if err != nil {
		return nil, err
	}
	return &Fleet{given}, nil
}

// WithFleet has the calls under a context plan on a fleet, as Config.Fleet does for all calls.
func WithFleet(ctx context.Context, fleet *Fleet) context.Context {
	return state.WithFleet(ctx, fleet.given)
}
