package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/berth-project/berth/provider/control/access"
)

// commitGrace is how long a commit may outlast its context. One that was cut
// short would leave the caller not knowing whether it happened.
const commitGrace = 5 * time.Second

// Tx is a transaction. It is valid only inside the function that it is given
// to, and is not for concurrent use. A write that is refused with
// provider.ErrHeld or provider.ErrNotFound changes nothing, and the transaction can go on.
type Tx struct {
	ctx       context.Context
	sql       *sql.Tx
	dialect   *dialect
	models    *modelCache
	revisions Revisions
	journal   *txJournal
	writes    []access.Write // for the log of changes
	// wroteOptions is set once a model's applications or its head have changed.
	wroteOptions bool
	// cannotWrite is set in a view, and after a statement has failed: SQLite may
	// then have rolled back by itself, and would commit the next one alone.
	cannotWrite error
}

// Revisions name the present content of each part of the state. They change
// with every write to that part. They have no order: compare them for equality.
type Revisions struct{ Inventory, Models int64 }

// newRevision is random because no counter outlives a rollback, a restore or
// the deletion of the state. It is never 0, and survives a JSON reader's float64.
func newRevision() int64 { return 1 + rand.Int64N(1<<53-1) }

// Revisions includes the transaction's own writes.
func (tx *Tx) Revisions() Revisions { return tx.revisions }

// View calls read on one consistent snapshot. It never blocks a writer.
func (s *Store) View(ctx context.Context, read func(*Tx) error) error {
	return s.transact(ctx, false, func(tx *Tx) error {
		tx.cannotWrite = errors.New("cannot write in a view")
		return read(tx)
	})
}

// Update calls write once, when no other writer is running in any process, and
// waits for that until ctx ends. If it returns nil, all that was written is
// durable. If write fails or panics, nothing is kept.
func (s *Store) Update(ctx context.Context, write func(*Tx) error) error {
	return s.transact(ctx, true, func(tx *Tx) error {
		before := tx.revisions
		if err := write(tx); err != nil {
			return err
		}
		if err := tx.commitLogged(before); err != nil {
			return fmt.Errorf("cannot save the state in %s: %w", s.database, err)
		}
		s.scrubber.schedule(tx.wroteSecrets())
		return nil
	})
}

func (tx *Tx) commit(before Revisions) error {
	if tx.revisions != before && tx.cannotWrite == nil {
		if err := tx.writeJournal(); err != nil {
			return err
		}
		if err := tx.exec(`UPDATE revisions SET inventory = ?, models = ?`, tx.revisions.Inventory, tx.revisions.Models); err != nil {
			return err
		}
	}
	if err := cmp.Or(tx.cannotWrite, tx.ctx.Err()); err != nil {
		return err
	}
	return tx.sql.Commit()
}

// transact runs body in a transaction, and rolls back unless body commits.
func (s *Store) transact(ctx context.Context, write bool, body func(*Tx) error) error {
	turn := s.readers
	if write {
		turn = s.writer
	}
	if err := turn.Acquire(ctx, 1); err != nil {
		return s.cannotUse(err)
	}
	defer turn.Release(1)

	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, cancel) })()

	var end func()
	tx, err := retryWhileBusy(ctx, s.database, func() (tx *Tx, err error) {
		tx, end, err = s.begin(ctx, lifetime, write)
		return tx, err
	})
	if err != nil {
		return s.cannotUse(err)
	}
	defer end()
	return body(tx)
}

func (s *Store) cannotUse(err error) error {
	return fmt.Errorf("cannot use the state in %s: %w", s.database, explainFullDisk(err))
}

func (s *Store) begin(ctx, lifetime context.Context, write bool) (_ *Tx, end func(), _ error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	tx := &Tx{ctx: ctx, dialect: s.database.dialect(), models: &s.models}
	if tx.sql, err = s.database.begin(ctx, lifetime, conn, write); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	end = func() { _, _ = tx.sql.Rollback(), conn.Close() }
	// The first read fixes the snapshot. A newer berth may have migrated since Open.
	var version int64
	err = tx.sql.QueryRowContext(ctx, selectHead).Scan(&version, &tx.revisions.Inventory, &tx.revisions.Models)
	if err == nil {
		err = refuseNewer(version)
	}
	if err != nil {
		end()
		return nil, nil, err
	}
	tx.journal = &txJournal{base: tx.revisions}
	return tx, end, nil
}

// retryWhileBusy repeats a call for as long as another process is in its way.
func retryWhileBusy[T any](ctx context.Context, d database, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if !d.busy(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, fmt.Errorf("gave up waiting for another process: %w", ctx.Err())
		case <-time.After(rand.N(time.Millisecond)):
		}
	}
}
