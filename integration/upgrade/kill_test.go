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
// that state, each time later, until the large model is split.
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
			killsInSplit := 0
			for delay := time.Duration(0); schema() < rowsSchema; delay += 2*time.Millisecond + delay/5 {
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
				if schema() == rowsSchema-1 {
					killsInSplit++
				}
			}
			if killsInSplit == 0 {
				t.Fatal("no kill came before the models were split")
			}
			t.Log(killsInSplit, "kills came before the models were split")

			berth := today(t, state)
			newComparer(t).check(t, "status", status, berth.run("status", "--model", "large", "--format", "json"))
			storetest.Equal(t, len(berth.model("status", "--model", "large").Hosts), hosts)
			storetest.Equal(t, storetest.Read(t, storetest.Open(t, state)), storetest.Read(t, storetest.Open(t, undisturbed.flags[1])))
		})
	}
}
