package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	// writerLock is the advisory lock that writers and migrations share: "berth" in ASCII.
	writerLock = "422608794728"
	// migratorLock is held by the session that runs a migration. That outlives a killed process, and its hold on
	// writerLock, for as long as its last commit takes.
	migratorLock   = "422608794729"
	connectTimeout = 10 * time.Second
)

var postgresDialect = dialect{
	goose:           goose.DialectPostgres,
	listTables:      `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`,
	byteOrder:       ` COLLATE "C"`,
	numbered:        true,
	analyzeMachines: `ANALYZE machines (name), machine_links (link)`,
	lockMigrator:    `SELECT pg_advisory_lock(` + migratorLock + `)`,
	unlockMigrator:  `SELECT pg_advisory_unlock(` + migratorLock + `)`,
}

// postgresDatabase is a state in PostgreSQL, under the name that errors give it.
type postgresDatabase string

func openPostgres(url string) (*Store, error) {
	// A stray delimiter would pass part of the password off as the host or the database, which errors name.
	user, rest, hasUser := strings.Cut(strings.TrimPrefix(url, "postgres://"), "@")
	if hasUser && (strings.ContainsAny(user, "/?#") || strings.Contains(rest, "@")) {
		return nil, errors.New("the state's URL is ambiguous: in a name or a password, write @ as %40, / as %2F, ? as %3F and # as %23")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The error quotes the URL, and can hide the password only in a well-formed one.
		return nil, errors.New("cannot read the state's URL: check its form (postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, " +
			"with % written as %25), its options, and the files that they name")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "berth"
	}
	// A PANIC, such as a full disk under the WAL, ends the session too. pgx would read on, and report only the end of the stream.
	config.OnPgError = func(_ *pgconn.PgConn, failure *pgconn.PgError) (keepConnection bool) {
		return failure.SeverityUnlocalized != "FATAL" && failure.SeverityUnlocalized != "PANIC"
	}
	// A pooled connection that the server has dropped is replaced, and costs no transaction.
	db := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	return newStore(db, postgresDatabase(fmt.Sprintf("database %q on %s", config.Database, config.Host))), nil
}

func (s postgresDatabase) String() string { return string(s) }

func (postgresDatabase) dialect() *dialect { return &postgresDialect }

func (postgresDatabase) busy(error) bool { return false }

// checkRoom has the server spill 1 MiB of rows to a temporary file beside the database's tables. That needs no
// privilege, and leaves nothing behind. On a full disk a small commit can still succeed, in pages that have room.
func (postgresDatabase) checkRoom(ctx context.Context, db *sql.DB) error {
	// With no arguments, these are sent as one query, and so are one transaction.
	_, err := db.ExecContext(ctx, `SELECT set_config('work_mem', '64kB', true), set_config('temp_tablespaces', '', true);
		SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[1024]))`)
	const overTempFileLimit = "53400"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == overTempFileLimit {
		return nil
	}
	return err
}

func (postgresDatabase) begin(ctx, lifetime context.Context, conn *sql.Conn, write bool) (*sql.Tx, error) {
	if !write {
		return conn.BeginTx(lifetime, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	}
	// A stricter level would take its snapshot before the lock is won.
	tx, err := conn.BeginTx(lifetime, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+writerLock+`),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`)
	if err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

func (postgresDatabase) lock(ctx context.Context, db *sql.DB, name lockName) (func(), error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// The lock ends with the session, and a connection that is called bad is closed.
	unlock := func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock(`+name.advisory+`)`); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
