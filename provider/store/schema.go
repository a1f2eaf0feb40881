package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pressly/goose/v3"

	"github.com/berth-project/berth/provider"
)

const (
	// schemaVersion is the number of the last migration.
	schemaVersion = 13
	versionTable  = "berth_migrations"

	selectVersion = `SELECT max(version_id) FROM ` + versionTable
	// selectHead finds a row only in a state that is completely made.
	selectHead = `SELECT (` + selectVersion + `), inventory, models FROM revisions`
)

//go:embed migrations/*.sql
var migrations embed.FS

type schemaState int

const (
	absent schemaState = iota
	outdated
	current
)

func (s *Store) ensureSchema(ctx context.Context, create bool) error {
	state, err := s.schemaState(ctx)
	switch {
	case err != nil || state == current:
		return err
	case state == absent && !create:
		return provider.ErrNoState
	}
	unlock, err := s.database.lock(ctx, s.db, lockName{lockFile, writerLock})
	if err != nil {
		return err
	}
	defer unlock()
	if state, err := s.schemaState(ctx); err != nil || state == current {
		return err
	}
	_, err = retryWhileBusy(ctx, s.database, func() (any, error) { return nil, s.migrate(ctx) })
	if err == nil && state == outdated {
		s.scrubber.schedule(true)
	}
	return err
}

// schemaState only reads. It fails on a database that is newer or not berth's.
func (s *Store) schemaState(ctx context.Context) (schemaState, error) {
	return retryWhileBusy(ctx, s.database, func() (schemaState, error) {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return absent, err
		}
		defer conn.Close()
		var version int64
		if conn.QueryRowContext(ctx, selectHead).Scan(&version, new(int64), new(int64)) == nil && version == schemaVersion {
			return current, nil
		}

		var tables []string
		err = eachRow(ctx, conn, s.database.dialect().listTables, nil, func(row []string) error {
			tables = append(tables, row[0])
			return nil
		})
		if err != nil || len(tables) == 0 {
			return absent, err
		}
		if !slices.Contains(tables, versionTable) {
			return absent, fmt.Errorf("the database is not berth's: it has a table %q, and berth needs an empty one", slices.Min(tables))
		}
		if err := conn.QueryRowContext(ctx, selectVersion).Scan(&version); err != nil || version == 0 {
			return absent, err
		}
		return outdated, refuseNewer(version)
	})
}

func refuseNewer(version int64) error {
	if version > schemaVersion {
		return fmt.Errorf("%w (schema %d, and this one reads up to %d)", provider.ErrNewerState, version, schemaVersion)
	}
	return nil
}

// migrate can be cut short anywhere and run again.
func (s *Store) migrate(ctx context.Context) error {
	d := s.database.dialect()
	if d.setUp != "" {
		if _, err := s.db.ExecContext(ctx, d.setUp); err != nil {
			return err
		}
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	var inGo []*goose.Migration
	for version, rewrite := range rewrites {
		up := func(ctx context.Context, tx *sql.Tx) error { return rewrite(&Tx{ctx: ctx, sql: tx, dialect: d}) }
		inGo = append(inGo, goose.NewGoMigration(version, &goose.GoFunc{RunTx: up}, nil))
	}
	migrator, err := goose.NewProvider(d.goose, s.db, files,
		goose.WithGoMigrations(inGo...), goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true),
		goose.WithSessionLocker(d))
	if err != nil {
		return err
	}
	if _, err := migrator.Up(ctx); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("cannot migrate: %w", err))
	}
	return s.complete(ctx)
}

// SessionLock waits until no killed process's session is still migrating. It implements goose's SessionLocker.
func (d *dialect) SessionLock(ctx context.Context, conn *sql.Conn) error {
	return execIfAny(ctx, conn, d.lockMigrator)
}

// SessionUnlock implements goose's SessionLocker.
func (d *dialect) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	return execIfAny(ctx, conn, d.unlockMigrator)
}

func execIfAny(ctx context.Context, conn *sql.Conn, statement string) (err error) {
	if statement != "" {
		_, err = conn.ExecContext(ctx, statement)
	}
	return err
}

// complete works out what follows from the machines, with today's types, and gives the state its revisions.
func (s *Store) complete(ctx context.Context) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	d := s.database.dialect()
	if err := d.SessionLock(ctx, conn); err != nil {
		return err
	}
	defer func() { _ = d.SessionUnlock(context.WithoutCancel(ctx), conn) }()
	begun, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx := &Tx{ctx: ctx, sql: begun, dialect: d}
	if err := tx.deriveFromMachines(); err != nil {
		return fmt.Errorf("cannot migrate: %w", err)
	}
	err = tx.execUnlogged(`INSERT INTO revisions (id, inventory, models) VALUES (1, ?, ?) ON CONFLICT DO NOTHING`, newRevision(), newRevision())
	if err != nil {
		return err
	}
	return begun.Commit()
}
