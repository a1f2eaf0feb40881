package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Engine implements provider.Provider in this process.
type Engine struct {
	// calls is held for reading by each call, so that the configuration changes only between them.
	calls sync.RWMutex
	// runs is held likewise, and first, by the calls that go on between transactions.
	runs  sync.RWMutex
	state string
	given *placement.Fleet // the fleet to plan on instead of the inventory, or nil

	// Author, if set before the first call, is who the log of changes names for all of them.
	Author *store.Author

	opening sync.Mutex
	store   *store.Store // nil until the state is first needed, and exists

	cache fleetCache
}

var _ provider.Provider = (*Engine)(nil)

// New returns an engine with no state and no machines.
func New() *Engine { return &Engine{} }

// Configure implements provider.Provider.
func (e *Engine) Configure(ctx context.Context, config provider.Config) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if config.Server != "" {
		return errors.New("an engine cannot use a server: package remote can")
	}
	var given *placement.Fleet
	if config.Fleet != nil {
		checked, err := NewGiven(config.Fleet)
		if err != nil {
			return err
		}
		given = checked.fleet
	}
	e.runs.Lock()
	defer e.runs.Unlock()
	e.calls.Lock()
	defer e.calls.Unlock()
	err := e.closeStore()
	e.state, e.given = config.State, given
	e.cache.forget()
	return err
}

// admit returns a checked copy of machines that a caller has passed in.
func admit(machines []inventory.Machine) ([]inventory.Machine, error) {
	machines = slices.Clone(machines)
	var mistakes document.Mistakes
	for i := range machines {
		machines[i].Model = ""
		if err := machines[i].Normalize(); err != nil {
			mistakes.Add(document.Position{}, "%s: %v", machines[i].Label(i), err)
		}
	}
	if err := mistakes.Err(); err != nil {
		return nil, err
	}
	return machines, inventory.Validate(machines)
}

// Close implements provider.Provider.
func (e *Engine) Close() error {
	e.runs.Lock()
	defer e.runs.Unlock()
	e.calls.Lock()
	defer e.calls.Unlock()
	return e.closeStore()
}

func (e *Engine) closeStore() error {
	if e.store == nil {
		return nil
	}
	s := e.store
	e.store = nil
	return s.Close()
}

func (e *Engine) open(ctx context.Context, open func(context.Context, string) (*store.Store, error)) (*store.Store, error) {
	e.opening.Lock()
	defer e.opening.Unlock()
	if e.state == "" {
		return nil, provider.ErrNoState
	}
	if e.store == nil {
		s, err := open(ctx, e.state)
		if err != nil {
			return nil, err
		}
		e.store = s
	}
	return e.store, nil
}

// view calls read on a snapshot of the state, which is empty if there is none yet.
func (e *Engine) view(ctx context.Context, read func(*session) error) error {
	e.calls.RLock()
	defer e.calls.RUnlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	s, err := e.open(ctx, store.OpenExisting)
	if errors.Is(err, provider.ErrNoState) {
		return read(&session{engine: e, given: e.givenTo(ctx)})
	} else if err != nil {
		return err
	}
	return s.View(ctx, func(tx *store.Tx) error { return read(&session{engine: e, given: e.givenTo(ctx), tx: tx}) })
}

// update calls write in a transaction, while no other writer runs.
func (e *Engine) update(ctx context.Context, write func(*session) error) error {
	e.calls.RLock()
	defer e.calls.RUnlock()
	s, err := e.open(ctx, store.Open)
	if err != nil {
		return err
	}
	if e.Author != nil {
		ctx = store.WithAuthor(ctx, *e.Author)
	}
	return s.Update(ctx, func(tx *store.Tx) error { return write(&session{engine: e, given: e.givenTo(ctx), tx: tx}) })
}

// lock takes a lock that every process on the state shares. The caller holds runs.
func (e *Engine) lock(ctx context.Context, name string) (unlock func(), err error) {
	s, err := e.open(ctx, store.Open)
	if err != nil {
		return nil, err
	}
	return s.Lock(ctx, name)
}

// updateWithChanges is update, for an edit that lists what it changed.
func (e *Engine) updateWithChanges(ctx context.Context, edit func(*session) ([]provider.Change, error)) (changes []provider.Change, err error) {
	err = e.update(ctx, func(s *session) (err error) {
		changes, err = edit(s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return changes, nil
}
