package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/berth-project/berth/provider"
)

const (
	databaseFile = "berth.db"
	lockFile     = "migrate.lock"
	roomFile     = "room.tmp"
)

var sqliteDialect = dialect{
	goose:      goose.DialectSQLite3,
	listTables: `SELECT name FROM sqlite_schema WHERE type = 'table'`,
	// The first release left what it removed in free pages. VACUUM comes before the migrations, so that no crash can skip it.
	setUp: `PRAGMA journal_mode = WAL; VACUUM`,
}

// sqliteDatabase is a state in SQLite.
type sqliteDatabase struct {
	dir    string
	opened fs.FileInfo // of the database file
}

func openSQLite(ctx context.Context, dir string, create bool) (*Store, error) {
	f := &sqliteDatabase{dir: dir}
	err := f.find(create)
	if err == nil {
		err = f.checkReadOnly(ctx)
	}
	if err != nil {
		return nil, cannotOpen(f, err)
	}
	// Without a limit, the log stays as large as the largest transaction for as long as a server runs.
	db, err := f.connect(databaseFile, "mode=rw&_synchronous=full&_pragma=journal_size_limit(16777216)&_pragma=secure_delete(on)")
	if err != nil {
		return nil, cannotOpen(f, err)
	}
	s := newStore(db, f)
	s.scrubber = &scrubber{store: s}
	return s, nil
}

func (f *sqliteDatabase) find(create bool) error {
	dir, err := filepath.Abs(f.dir)
	if err != nil {
		return err
	}
	f.dir = dir
	if create {
		if err := f.create(databaseFile); err != nil {
			return err
		}
	}
	creating.Lock()
	defer creating.Unlock()
	f.opened, err = os.Stat(filepath.Join(f.dir, databaseFile))
	if errors.Is(err, fs.ErrNotExist) {
		return provider.ErrNoState
	}
	return err
}

// creating keeps SQLite off a file until its creator has closed it, because
// closing a file drops every lock that the process holds on it.
var creating sync.Mutex

// create makes a private file if there is none. SQLite gives its journals the same mode.
func (f *sqliteDatabase) create(name string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(f.dir, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// checkReadOnly refuses a newer or foreign database that has a write-ahead log.
// A connection that may write would fold the log into the database as it closed.
func (f *sqliteDatabase) checkReadOnly(ctx context.Context) error {
	if log, _ := os.Stat(filepath.Join(f.dir, databaseFile+"-wal")); log == nil || log.Size() == 0 {
		return nil
	}
	db, err := f.connect(databaseFile, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = newStore(db, f).schemaState(ctx)
	return err
}

func (f *sqliteDatabase) connect(name, options string) (*sql.DB, error) {
	// SQLite's own wait backs off to 100 ms, which lets newcomers overtake for
	// ever. A short one, which retryWhileBusy repeats, gives all the same chance.
	options += "&_busy_timeout=20&_txlock=immediate"
	path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(f.dir, name)), "/")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
}

func (f *sqliteDatabase) String() string { return f.dir }

func (*sqliteDatabase) dialect() *dialect { return &sqliteDialect }

func (*sqliteDatabase) busy(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}

// explainFullDisk names a full disk where SQLite, unable to grow the index of its log, says only "disk I/O error".
func explainFullDisk(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE {
		return fmt.Errorf("the disk is full, or over its quota: %w", err)
	}
	return err
}

func (f *sqliteDatabase) begin(_, lifetime context.Context, conn *sql.Conn, write bool) (*sql.Tx, error) {
	// SQLite would go on committing to a deleted file.
	if now, err := os.Stat(filepath.Join(f.dir, databaseFile)); err != nil || !os.SameFile(now, f.opened) {
		return nil, errors.Join(errors.New("it was removed or replaced while in use"), err)
	}
	return conn.BeginTx(lifetime, &sql.TxOptions{ReadOnly: !write})
}

// checkRoom writes a file beside the database. On a full disk a small commit can still succeed, in space that the log already has.
func (f *sqliteDatabase) checkRoom(context.Context, *sql.DB) error {
	const room = 1 << 20
	path := filepath.Join(f.dir, roomFile)
	defer os.Remove(path)
	// Zeroes would take no room on a file system that compresses.
	filler := make([]byte, room)
	rand.Read(filler)
	return os.WriteFile(path, filler, 0o600)
}

// lock holds a write transaction on a second, empty database: that is a
// file lock which works wherever SQLite does, and ends with its process.
func (f *sqliteDatabase) lock(ctx context.Context, _ *sql.DB, name lockName) (func(), error) {
	if err := f.create(name.file); err != nil {
		return nil, err
	}
	db, err := f.connect(name.file, "mode=rw&_journal_mode=memory")
	if err != nil {
		return nil, err
	}
	lock, err := retryWhileBusy(ctx, f, func() (*sql.Tx, error) { return db.BeginTx(context.WithoutCancel(ctx), nil) })
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return func() { _, _ = lock.Rollback(), db.Close() }, nil
}
