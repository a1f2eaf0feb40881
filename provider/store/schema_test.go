package store

import (
	"slices"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/berth-project/berth/provider"
)

func openTemporary(t *testing.T) *Store {
	s, err := Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestSchemaVersionIsTheLastMigration(t *testing.T) {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		t.Fatal(err)
	}
	last, err := goose.NumericComponent(files[len(files)-1].Name())
	for version := range rewrites {
		last = max(last, version)
	}
	if err != nil || last != schemaVersion {
		t.Fatalf("the last migration is %d (%v), and schemaVersion is %d", last, err, schemaVersion)
	}
}

func TestEveryTableIsBackedUpOrRebuilt(t *testing.T) {
	known := []string{"sqlite_sequence", versionTable, "revisions", "journal", "machine_links", "census", "reservations", "servers", "connections"}
	for _, table := range backedUp {
		known = append(known, table.Name)
	}
	err := eachRow(t.Context(), openTemporary(t).db, sqliteDialect.listTables, nil, func(row []string) error {
		if !slices.Contains(known, row[0]) {
			t.Errorf("table %s is missing from backedUp", row[0])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// SQLite treats its limit on pages as a full disk.
func TestNothingIsKeptAfterAFailedStatement(t *testing.T) {
	s := openTemporary(t)
	err := s.Update(t.Context(), func(tx *Tx) error {
		if err := tx.exec(`PRAGMA max_page_count = 30`); err != nil {
			t.Fatal(err)
		}
		huge := &provider.Model{Name: "huge", Hosts: make([]provider.Host, 50_000)}
		huge.Hosts[0].Machine = "a"
		if tx.PutModel(huge) == nil || tx.PutModel(&provider.Model{Name: "small"}) == nil {
			t.Error("a write succeeded on a full disk")
		}
		return nil
	})
	if err == nil {
		t.Error("the update succeeded")
	}
	var rows int
	err = s.db.QueryRowContext(t.Context(), `SELECT (SELECT count(*) FROM models) + (SELECT count(*) FROM reservations)`).Scan(&rows)
	if err != nil || rows != 0 {
		t.Fatalf("%d rows were kept (%v)", rows, err)
	}
}
