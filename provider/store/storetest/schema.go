package storetest

import (
	"os"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// Upgrade is the mark that a later berth's migration leaves.
const Upgrade = `INSERT INTO berth_migrations (version_id, is_applied) VALUES (9999, true)`

// Refusals returns the errors of Open and OpenExisting.
func Refusals(t testing.TB, state string) []error {
	_, err := store.Open(t.Context(), state)
	_, existingErr := store.OpenExisting(t.Context(), state)
	return []error{err, existingErr}
}

func testOpenExisting(t *testing.T, state string) {
	for range 2 {
		_, err := store.OpenExisting(t.Context(), state)
		Is(t, err, provider.ErrNoState)
	}
	Fill(t, Open(t, state), 4)
	s, err := store.OpenExisting(t.Context(), state)
	Check(t, err)
	defer s.Close()
	Equal(t, len(Read(t, s).Machines), 4)
}

func testNewerSchema(t *testing.T, state string) {
	running := Open(t, state)
	Exec(t, state, Upgrade)
	Is(t, running.Update(t.Context(), func(*store.Tx) error { return nil }), provider.ErrNewerState)
	Is(t, running.View(t.Context(), func(*store.Tx) error { return nil }), provider.ErrNewerState)
	for _, change := range []string{`SELECT 1`, `DROP TABLE revisions`} {
		Exec(t, state, change)
		for _, err := range Refusals(t, state) {
			Is(t, err, provider.ErrNewerState)
		}
	}
}

func testForeignDatabase(t *testing.T, state string) {
	if !strings.HasPrefix(state, "postgres://") {
		Check(t, os.Mkdir(state, 0o700))
	}
	Exec(t, state, `CREATE TABLE invoices (id INTEGER)`)
	for _, err := range Refusals(t, state) {
		Says(t, err, `not berth's: it has a table "invoices"`)
	}
	_, err := Raw(t, state).ExecContext(t.Context(), `SELECT 1 FROM berth_migrations`)
	Says(t, err, "berth_migrations")
}

func testInterruptedCreation(t *testing.T, state string) {
	first := revisions(t, Open(t, state))
	// The revisions are the last thing to be made.
	Exec(t, state, `DELETE FROM revisions`)
	s := Open(t, state)
	again := revisions(t, s)
	Equal(t, again.Inventory == first.Inventory || again.Models == first.Models, false)
	Fill(t, s, 2)
}
