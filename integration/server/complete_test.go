//go:build integration

package server_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestCompletionFromPostgresAndThroughAServer(t *testing.T) {
	t.Parallel()
	state := rig.Postgres(t)
	s := rig.Serve(t, rig.ServerOptions{State: state})
	s.Berth(t, "machines", "add", filepath.Join(rig.Root(), "examples/ceph/fleet.yaml"))
	s.Berth(t, "reserve", filepath.Join(rig.Root(), "examples/ceph/bundle.yaml"), "--model", "prod")
	for _, where := range [][]string{{"--state", state}, {"--server", "https://" + s.Address, "--credentials", s.Credentials(t, "ops")}} {
		complete := func(command string, words ...string) rig.Result {
			return rig.Run(t, "", "berth", slices.Concat([]string{"__complete", command}, where, words)...)
		}
		expect(t, complete("what-if", "node2"), 0, "node20\n", "node22\n")
		expect(t, complete("what-if", "zone="), 0, "zone=az1\nzone=az2\nzone=az3\n")
		expect(t, complete("status", "--model", ""), 0, "prod\n")
		expect(t, complete("status", "--model", "prod", "ceph-m"), 0, "ceph-mon\n")
	}
}
