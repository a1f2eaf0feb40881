package store

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
)

// A backup is gzipped JSON lines: a header, then for each table a heading and
// its rows as lists of strings. The gzip trailer shows that it is whole and unchanged.
const (
	backupFormat  = "berth-backup"
	backupVersion = 1
)

type backupHeader struct {
	Format  string `json:"format"`
	Version int64  `json:"version"`
	Schema  int64  `json:"schema"`
	Tables  int    `json:"tables"`
}

// table is the heading of a table in a backup.
type table struct {
	Name    string   `json:"table"`
	Columns []string `json:"columns"`
}

// backedUp lists what a backup holds; Restore works out the rest. The first
// column is the key, or starts it. Columns are text or integers, never null, and one that a
// later migration adds needs a default, which older backups will get.
var backedUp = []table{
	{"machines", machineColumns},
	{"models", []string{"name", "document"}},
	{"model_rows", modelRowColumns},
	{"authority", documentColumns},
	{"tokens", documentColumns},
	{"credentials", documentColumns},
	{"revocations", documentColumns},
	{"agents", agentColumns},
	{"changes", []string{"id", "document"}},
	{"profiles", documentColumns},
	{"agent_tasks", documentColumns},
	{"sources", sourceColumns},
	{"user_data", userDataColumns},
	{"imports", documentColumns},
	{"runbooks", documentColumns},
	{"runbook_files", documentColumns},
	{"steps", stepColumns},
}

// Backup writes one snapshot of the state, in a form that either database can restore.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	if err := s.View(ctx, func(tx *Tx) error { return tx.backUp(w) }); err != nil {
		return fmt.Errorf("cannot back up: %w", err)
	}
	return nil
}

func (tx *Tx) backUp(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	zipped := gzip.NewWriter(buffered)
	lines := jsontext.NewEncoder(zipped)
	if err := json.MarshalEncode(lines, backupHeader{backupFormat, backupVersion, schemaVersion, len(backedUp)}); err != nil {
		return err
	}
	for _, t := range backedUp {
		if err := json.MarshalEncode(lines, t); err != nil {
			return err
		}
		query := `SELECT ` + strings.Join(t.Columns, ", ") + ` FROM ` + t.Name + ` ORDER BY CAST(` + t.Columns[0] + ` AS TEXT)` + tx.dialect.byteOrder
		if t.Name == "model_rows" {
			query += `, list` + tx.dialect.byteOrder + `, id`
		}
		if err := tx.each(query, nil, func(row []string) error { return json.MarshalEncode(lines, row) }); err != nil {
			return err
		}
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
