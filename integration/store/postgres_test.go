//go:build integration

package store_test

import (
	"fmt"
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

// databases starts one server, and makes a database in it for each state. They
// sort by a language's rules, as most people's do.
func databases(t testing.TB) storetest.NewState {
	server, made := rig.Postgres(t), 0
	return func(t testing.TB) string {
		made++
		name := fmt.Sprint("state", made)
		storetest.Exec(t, server, `CREATE DATABASE `+name+` TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'`)
		return strings.Replace(server, "/postgres?", "/"+name+"?", 1)
	}
}

func BenchmarkPostgres(b *testing.B) { storetest.Benchmark(b, databases(b)) }

func TestPostgres(t *testing.T) {
	newState := databases(t)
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
