package store

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/pressly/goose/v3"
)

// batchRows is how many rows one statement carries.
const batchRows = 250

// dialect is the SQL that differs between the databases.
type dialect struct {
	goose      goose.Dialect
	listTables string
	setUp      string // runs before the migrations
	byteOrder  string // follows a column in ORDER BY, so that no locale affects the order
	numbered   bool   // parameters are $1, $2; SQLite accepts those too, but binds them in quadratic time
	// analyzeMachines updates the planner's statistics, for a database that would otherwise scan a table for a list of keys.
	analyzeMachines string
	// These are for a database whose sessions can outlive their process.
	lockMigrator, unlockMigrator string
}

// bind rewrites the ? parameters of a query.
func (d *dialect) bind(query string) string {
	if !d.numbered {
		return query
	}
	var bound strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			bound.WriteString("$" + strconv.Itoa(i))
		}
		bound.WriteString(part)
	}
	return bound.String()
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow reads every column as text. The slice that visit gets is reused.
func eachRow(ctx context.Context, q querier, query string, args []any, visit func(row []string) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (tx *Tx) each(query string, args []any, visit func(row []string) error) error {
	return tx.noteFailure(eachRow(tx.ctx, tx.sql, tx.dialect.bind(query), args, visit))
}

// eachNamed runs a query that ends in IN, for the given names.
func (tx *Tx) eachNamed(query string, names []string, visit func(row []string) error) error {
	for batch := range slices.Chunk(names, batchRows) {
		if err := tx.each(query+tuple(len(batch)), arguments(batch), visit); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) exec(query string, args ...any) error {
	tx.logStatement(query, args)
	return tx.execUnlogged(query, args...)
}

// execUnlogged is exec, for a write that the log of changes does not list.
func (tx *Tx) execUnlogged(query string, args ...any) error {
	if tx.cannotWrite != nil {
		return tx.cannotWrite
	}
	_, err := tx.sql.ExecContext(tx.ctx, tx.dialect.bind(query), args...)
	return tx.noteFailure(err)
}

// execBatches runs a statement over rows of the given width, laid end to end
// in values. statement gives its text for a number of rows.
func (tx *Tx) execBatches(statement func(rows int) string, width int, values []string) (int, error) {
	if tx.cannotWrite != nil {
		return 0, tx.cannotWrite
	}
	total := 0
	// Two statements serve any number of rows: one for the full batches, and one for the rest.
	full := len(values) - len(values)%(batchRows*width)
	for _, part := range [][]string{values[:full], values[full:]} {
		if len(part) == 0 {
			continue
		}
		n, err := tx.execPrepared(statement(min(batchRows, len(part)/width)), batchRows*width, part)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func (tx *Tx) execPrepared(query string, size int, values []string) (int, error) {
	// Preparing a statement for one use would cost two more round trips.
	if len(values) <= size {
		return tx.rowsAffected(tx.sql.ExecContext(tx.ctx, tx.dialect.bind(query), arguments(values)...))
	}
	prepared, err := tx.sql.PrepareContext(tx.ctx, tx.dialect.bind(query))
	if err != nil {
		return 0, tx.noteFailure(err)
	}
	defer prepared.Close()
	total := 0
	for start := 0; start < len(values); start += size {
		n, err := tx.rowsAffected(prepared.ExecContext(tx.ctx, arguments(values[start:min(start+size, len(values))])...))
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// insert adds rows, laid end to end in values, and returns how many went in.
func (tx *Tx) insert(table string, columns []string, values []string, onConflict string) (int, error) {
	if len(values) > 0 {
		tx.logWrite(table, false, len(columns), values)
	}
	return tx.insertUnlogged(table, columns, values, onConflict)
}

func (tx *Tx) insertUnlogged(table string, columns []string, values []string, onConflict string) (int, error) {
	return tx.execBatches(func(rows int) string {
		return `INSERT INTO ` + table + ` (` + strings.Join(columns, ", ") + `) VALUES ` + list(tuple(len(columns)), rows) + ` ` + onConflict
	}, len(columns), values)
}

// deleteNamed returns how many of the rows there were.
func (tx *Tx) deleteNamed(table, column string, names []string) (int, error) {
	deleted, err := tx.execBatches(func(rows int) string { return `DELETE FROM ` + table + ` WHERE ` + column + ` IN ` + tuple(rows) }, 1, names)
	if deleted > 0 {
		tx.logWrite(table, true, 1, names)
	}
	return deleted, err
}

func (tx *Tx) rowsAffected(result sql.Result, err error) (int, error) {
	if err != nil {
		return 0, tx.noteFailure(err)
	}
	n, err := result.RowsAffected()
	return int(n), tx.noteFailure(err)
}

// noteFailure remembers that a statement failed, so that the transaction cannot commit.
func (tx *Tx) noteFailure(err error) error {
	if tx.cannotWrite == nil {
		tx.cannotWrite = err
	}
	return err
}

func tuple(n int) string { return "(" + list("?", n) + ")" }

func list(item string, n int) string { return item + strings.Repeat(","+item, n-1) }

func arguments(values []string) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// decodeRows decodes the one column of a query's rows. With no rows, the list is empty and not nil.
func decodeRows[T any](tx *Tx, query string, args ...any) ([]T, error) {
	found := []T{}
	err := tx.each(query, args, func(row []string) error {
		var document T
		err := decode([]byte(row[0]), &document)
		found = append(found, document)
		return err
	})
	return found, err
}
