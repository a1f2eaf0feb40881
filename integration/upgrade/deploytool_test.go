//go:build integration && linux

package upgrade_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// deployToolOutput leaves open which of like machines a unit gets.
var deployToolOutput = regexp.MustCompile(`^5 of 6 machines meet mem=64G tags=nvme
6 OSDs do not fit:
  .+
  node4 fails mem=64G: 32G
3 OSDs fit:
(  ceph-mon/\d on node\d in az\d\n){3}(  ceph-osd/\d on node\d in az\d\n){3}$`)

func TestReleasedDeployToolRunsOnTodaysPlugin(t *testing.T) {
	rebuilt := filepath.Join(t.TempDir(), "deploytool")
	// A file that is named to go build takes its imports from the module of the working directory.
	if _, err := command(rig.Root(), nil, "go", "build", "-o", rebuilt, released(t, "examples/deploytool/main.go")); err != nil {
		t.Fatalf("the released source does not build against today's module: %v", err)
	}
	for name, path := range map[string]string{"as released": released(t, "bin/deploytool"), "rebuilt": rebuilt} {
		got := rig.RunProgram(t, "", path, rig.Binary("berth-provider"))
		if got.Code != 0 || !deployToolOutput.MatchString(got.Stdout) {
			t.Errorf("%s, it ends with %d:\n%s%s", name, got.Code, got.Stdout, got.Stderr)
		}
	}
}
