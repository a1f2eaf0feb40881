//go:build integration && linux

package upgrade_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestUpgradeDropsTheSecretsThatTheReleaseLeft(t *testing.T) {
	const password = "removed-password"
	state := t.TempDir()
	old := releasedBerth(t, "--state", state)
	old.run("machines", "add", write(t, "fleet.yaml", "machines: [{name: a, arch: amd64, cores: 4, mem: 8G}]"))
	old.run("reserve", write(t, "bundle.yaml", "applications: {db: {charm: db, num_units: 1, options: {key: "+strings.Repeat(password, 1000)+"}}}"))
	old.run("release", "--yes")
	if !strings.Contains(read(t, filepath.Join(state, "berth.db")), password) {
		t.Fatal("the release left nothing to remove")
	}
	today(t, state).run("models", "list")
	files, _ := filepath.Glob(filepath.Join(state, "berth.db*"))
	for _, file := range files {
		if strings.Contains(read(t, file), password) {
			t.Errorf("%s still holds the password", file)
		}
	}
}
