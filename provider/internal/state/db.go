// Package state gives the provider its transactions, and the snapshots that plans are made from.
// It opens the store when it is first needed, and caches the indexed fleet between calls.
package state

import (
	"context"
	"errors"
	"sync"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// DB is one provider's access to its state. The zero value has no state and no machines. It is safe for concurrent use.
type DB struct {
	// Author, if set before the first call, is who the log of changes names for all of them.
	Author *store.Author

	// The configuration changes only under both of these, taken in this order.
	pins         sync.RWMutex // read-locked by each call that goes on between transactions
	transactions sync.RWMutex // read-locked by each transaction
	location     string
	given        Given // to plan on instead of the inventory, or nil

	opening sync.Mutex
	store   *store.Store // nil until the state is first needed, and exists

	cache fleetCache
}

// Configure waits for running calls, closes the store, and says where the state is from now on.
// given, unless nil, is planned on instead of the inventory.
func (db *DB) Configure(location string, given Given) error {
	defer db.lockConfiguration()()
	db.location, db.given = location, given
	db.cache.clear()
	return db.closeStore()
}

// Close waits for running calls, and closes the store.
func (db *DB) Close() error {
	defer db.lockConfiguration()()
	return db.closeStore()
}

func (db *DB) lockConfiguration() (unlock func()) {
	db.pins.Lock()
	db.transactions.Lock()
	return func() {
		db.transactions.Unlock()
		db.pins.Unlock()
	}
}

func (db *DB) closeStore() error {
	if db.store == nil {
		return nil
	}
	open := db.store
	db.store = nil
	return open.Close()
}

// Pin keeps the configuration as it is, for a call that spans several transactions. Pins do not nest.
func (db *DB) Pin() (unpin func()) {
	db.pins.RLock()
	return db.pins.RUnlock
}

// Configured reports whether there is somewhere to keep state. The caller holds a pin.
func (db *DB) Configured() bool { return db.location != "" }

// Lock takes a lock that every process on the state shares. The caller holds a pin.
func (db *DB) Lock(ctx context.Context, name string) (unlock func(), err error) {
	open, err := db.open(ctx, store.Open)
	if err != nil {
		return nil, err
	}
	return open.Lock(ctx, name)
}

func (db *DB) open(ctx context.Context, open func(context.Context, string) (*store.Store, error)) (*store.Store, error) {
	db.opening.Lock()
	defer db.opening.Unlock()
	if db.location == "" {
		return nil, provider.ErrNoState
	}
	if db.store == nil {
		opened, err := open(ctx, db.location)
		if err != nil {
			return nil, err
		}
		db.store = opened
	}
	return db.store, nil
}

// View calls read on one moment of the state. It never creates a state: if there is none, the transaction is Empty.
func (db *DB) View(ctx context.Context, read func(*Tx) error) error {
	db.transactions.RLock()
	defer db.transactions.RUnlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	open, err := db.open(ctx, store.OpenExisting)
	switch {
	case errors.Is(err, provider.ErrNoState):
		return read(db.newTx(ctx, nil))
	case err != nil:
		return err
	}
	return open.View(ctx, func(tx *store.Tx) error { return read(db.newTx(ctx, tx)) })
}

// Update calls write in a transaction, while no other writer runs.
func (db *DB) Update(ctx context.Context, write func(*Tx) error) error {
	db.transactions.RLock()
	defer db.transactions.RUnlock()
	open, err := db.open(ctx, store.Open)
	if err != nil {
		return err
	}
	if db.Author != nil {
		ctx = store.WithAuthor(ctx, *db.Author)
	}
	return open.Update(ctx, func(stored *store.Tx) error {
		tx := db.newTx(ctx, stored)
		if err := tx.checkGivenFleet(); err != nil {
			return err
		}
		return write(tx)
	})
}

// CheckWritable fails if a change could not be committed now.
func (db *DB) CheckWritable(ctx context.Context) error {
	db.transactions.RLock()
	defer db.transactions.RUnlock()
	open, err := db.open(ctx, store.OpenExisting)
	if err != nil {
		return err
	}
	return open.CheckWritable(ctx)
}

// Read is View, for a function with a result.
func Read[T any](ctx context.Context, db *DB, read func(*Tx) (T, error)) (T, error) {
	return withResult(ctx, db.View, read)
}

// Write is Update, for a function with a result. The result is zero unless the transaction was committed.
func Write[T any](ctx context.Context, db *DB, write func(*Tx) (T, error)) (T, error) {
	return withResult(ctx, db.Update, write)
}

func withResult[T any](ctx context.Context, transact func(context.Context, func(*Tx) error) error, body func(*Tx) (T, error)) (T, error) {
	var result, none T
	err := transact(ctx, func(tx *Tx) (err error) {
		result, err = body(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
