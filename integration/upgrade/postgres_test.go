//go:build integration && linux

package upgrade_test

import (
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestPostgres(t *testing.T) {
	newDatabase := rig.Databases(t)
	t.Run("the backup restores", func(t *testing.T) {
		state := restore(t, newDatabase(t), kept("backup.gz"))
		checkAnswers(t, today(t, state), restoredAnswers(t))
		checkAppliesFinish(t, state)
	})
	t.Run("the release's database opens whole", func(t *testing.T) {
		state := newDatabase(t)
		releasedBerth(t, "--state", state).run("restore", "--yes", kept("backup.gz"))
		checkAnswers(t, today(t, state), restoredAnswers(t))
		checkAppliesFinish(t, state)
	})
}
