// Package store keeps the inventory, the models and their reservations, in
// SQLite or in PostgreSQL, through one set of queries.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

// maxReaders bounds the connections of one Store. Further views wait.
const maxReaders = 8

// Store is an open state. It is safe for concurrent use.
type Store struct {
	db       *sql.DB
	database database
	readers  *semaphore.Weighted
	writer   *semaphore.Weighted
	models   modelCache
	scrubber *scrubber // nil for PostgreSQL, whose files are its own
}

// database is all that differs between SQLite and PostgreSQL.
type database interface {
	// String names the state in errors, without any password.
	String() string
	// begin starts a snapshot, or a writer that keeps out all other writers.
	begin(ctx, lifetime context.Context, conn *sql.Conn, write bool) (*sql.Tx, error)
	// busy reports whether the same call may succeed once another process is done.
	busy(err error) bool
	// lock waits for a lock that ends with its process.
	lock(ctx context.Context, db *sql.DB, name lockName) (unlock func(), err error)
	// checkRoom fails if there is no room for more than the smallest change.
	checkRoom(ctx context.Context, db *sql.DB) error
	dialect() *dialect
}

// Open opens a folder or a postgres:// URL, and creates or migrates the state there.
func Open(ctx context.Context, state string) (*Store, error) { return open(ctx, state, true) }

// OpenExisting is like Open, but returns provider.ErrNoState instead of creating anything.
func OpenExisting(ctx context.Context, state string) (*Store, error) { return open(ctx, state, false) }

var (
	postgresScheme = lazy.Regexp(`(?i)^postgres(ql)?://`)
	// What was meant for a database must not become a folder, least of all one named after a password.
	meantAsURL = lazy.Regexp(`(?i)://|^[a-z][a-z0-9+.-]+:(/|.*@)|^postgres(ql)?(:|;|//)|(^|\s)(host|dbname|password)\s*=`)
)

func open(ctx context.Context, state string, create bool) (*Store, error) {
	s, err := connect(ctx, state, create)
	if err != nil {
		return nil, err
	}
	if err := s.ensureSchema(ctx, create); err != nil {
		return nil, errors.Join(cannotOpen(s.database, err), s.Close())
	}
	return s, nil
}

func connect(ctx context.Context, state string, create bool) (*Store, error) {
	switch trimmed := strings.TrimSpace(state); {
	case trimmed == "":
		return nil, provider.ErrNoState
	case postgresScheme().MatchString(trimmed):
		return openPostgres(postgresScheme().ReplaceAllString(trimmed, "postgres://"))
	case meantAsURL().MatchString(trimmed):
		return nil, errors.New("the state must be a folder, or a URL that starts with postgres:// or postgresql://")
	default:
		return openSQLite(ctx, state, create)
	}
}

func cannotOpen(d database, err error) error {
	return fmt.Errorf("cannot open the state in %s: %w", d, explainFullDisk(err))
}

func newStore(db *sql.DB, d database) *Store {
	db.SetMaxIdleConns(maxReaders + 1)
	return &Store{
		db: db, database: d, readers: semaphore.NewWeighted(maxReaders), writer: semaphore.NewWeighted(1),
		models: modelCache{limit: maxCachedBytes},
	}
}

// Close releases the store's connections.
func (s *Store) Close() error {
	s.scrubber.close()
	return s.db.Close()
}

// CheckWritable commits a write that changes nothing, to learn whether a real one could be.
func (s *Store) CheckWritable(ctx context.Context) error {
	if err := s.database.checkRoom(ctx, s.db); err != nil {
		return s.cannotUse(err)
	}
	return s.Update(ctx, func(tx *Tx) error {
		// SQLite writes nothing for a row that is set to what it was, so the value goes there and back.
		const negate = `UPDATE revisions SET models = -models`
		return cmp.Or(tx.exec(negate), tx.exec(negate))
	})
}
