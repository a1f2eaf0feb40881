//go:build integration

package store_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) {
	storetest.Work()
	m.Run()
}

func BenchmarkPostgres(b *testing.B) { storetest.Benchmark(b, rig.Databases(b)) }

func TestPostgres(t *testing.T) {
	newState := rig.Databases(t)
	storetest.Run(t, newState)

	t.Run("BackupMovesStateBothWays", func(t *testing.T) {
		from := storetest.Open(t, storetest.Folder(t))
		storetest.Fill(t, from, 600)
		want := storetest.Read(t, from)
		for _, state := range []string{newState(t), storetest.Folder(t)} {
			to := storetest.Open(t, state)
			storetest.Check(t, to.Restore(t.Context(), strings.NewReader(storetest.Backup(t, from))))
			storetest.Equal(t, storetest.Read(t, to), want)
			from = to
		}
	})

	t.Run("OwnSchemaInASharedDatabase", func(t *testing.T) {
		state := newState(t)
		storetest.Exec(t, state, `CREATE TABLE machines (id INTEGER)`, `CREATE SCHEMA berth_state`)
		s := storetest.Open(t, state+"&search_path=berth_state")
		storetest.Fill(t, s, 4)
		storetest.Equal(t, len(storetest.Read(t, s).Machines), 4)
	})

	t.Run("LostConnection", func(t *testing.T) {
		state := newState(t)
		s := storetest.Open(t, state)
		disconnect := func() {
			storetest.Exec(t, state, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
				WHERE datname = current_database() AND application_name = 'berth'`)
		}
		err := s.Update(t.Context(), func(tx *store.Tx) error {
			defer disconnect()
			return tx.PutModel(&provider.Model{Name: "lost"})
		})
		storetest.Says(t, err, "cannot save")
		storetest.Equal(t, len(storetest.Read(t, s).Models), 0)

		storetest.Fill(t, s, 2)
		disconnect() // between transactions, it goes unnoticed
		storetest.Fill(t, s, 4)
	})
}
