//go:build integration && linux

package upgrade_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

const (
	releasedSchema = 6
	// rowsSchema is the longest migration, which splits each model into rows.
	rowsSchema = 10
)

// The release writes the kept models and a large one. Today's berth is then killed again and again as it migrates
// that state, each time later, until it gets to the end.
func TestKilledMigrationLosesNothing(t *testing.T) {
	const hosts = 3000
	fleet, bundle := rig.Fleet(t, hosts), rig.Bundle(t, "large", 3, hosts/3, "")
	for _, store := range rig.Stores {
		t.Run(store.Name, func(t *testing.T) {
			state := store.Start(t)(t)
			old := releasedBerth(t, "--state", state)
			old.run("restore", "--yes", kept("backup.gz"))
			old.run("reserve", bundle, "--model", "large", "--fleet", fleet)
			status := old.run("status", "--model", "large", "--format", "json")
			undisturbed := today(t, restore(t, t.TempDir(), old.backup()))

			db := storetest.Raw(t, state)
			schema := func() (version int) {
				// SQLite may be busy recovering from the last kill.
				rig.Eventually(t, "the schema can be read", func() bool {
					return db.QueryRowContext(t.Context(), `SELECT max(version_id) FROM berth_migrations`).Scan(&version) == nil
				})
				return version
			}
			earlyKills := 0
			for delay := time.Duration(0); ; delay += 2*time.Millisecond + delay/5 {
				migrator := exec.CommandContext(t.Context(), rig.Binary("berth"), "--state", state, "models", "list")
				var stderr strings.Builder
				migrator.Stderr = &stderr
				storetest.Check(t, migrator.Start())
				for limit := time.Now().Add(time.Minute); schema() == releasedSchema && time.Now().Before(limit); {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(delay)
				_ = migrator.Process.Kill()
				if err := migrator.Wait(); err != nil && migrator.ProcessState.Exited() {
					t.Fatalf("berth cannot go on after a kill: %v\n%s", err, &stderr)
				}
				if migrator.ProcessState.Exited() {
					break
				}
				if schema() < rowsSchema {
					earlyKills++
				}
			}
			if earlyKills == 0 {
				t.Fatal("no kill came before the models were split")
			}
			t.Log(earlyKills, "kills came before the models were split")

			berth := today(t, state)
			newComparer(t).check(t, "status", status, berth.run("status", "--model", "large", "--format", "json"))
			storetest.Equal(t, len(berth.model("status", "--model", "large").Hosts), hosts)
			storetest.Equal(t, storetest.Read(t, storetest.Open(t, state)), storetest.Read(t, storetest.Open(t, undisturbed.flags[1])))
		})
	}
}

// PostgreSQL finishes a commit whose client has died. The next berth must wait for that, or it would run the migration again.
func TestMigrationWaitsForAKilledCommit(t *testing.T) {
	state := rig.Databases(t)(t)
	releasedBerth(t, "--state", state).run("restore", "--yes", kept("backup.gz"))
	storetest.Exec(t, state,
		`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END'`,
		`CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON berth_migrations INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.version_id = 9) EXECUTE FUNCTION slow()`)
	migrator := exec.CommandContext(t.Context(), rig.Binary("berth"), "--state", state, "models", "list")
	storetest.Check(t, migrator.Start())
	db := storetest.Raw(t, state)
	rig.Eventually(t, "the migration commits", func() (sleeps bool) {
		storetest.Check(t, db.QueryRowContext(t.Context(), `SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'`).Scan(&sleeps))
		return sleeps
	})
	storetest.Check(t, migrator.Process.Kill())
	_ = migrator.Wait()

	berth := today(t, state)
	newComparer(t).check(t, "status", restoredAnswers(t)["status-web"], berth.run("status", "--model", "web", "--format", "json"))
}
