//go:build integration && unix

// Package maas_test runs the built binaries against the fake MAAS, and checks the fake against a real one's recordings.
package maas_test

import (
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// operator runs berth on one state, and sees to it that no output shows the key.
type operator struct {
	testing.TB
	flags []string
	key   string
	stdin string
}

func newOperator(t testing.TB, flags ...string) *operator {
	return &operator{TB: t, flags: append([]string{"--state", storetest.Folder(t)}, flags...), key: maastest.Key}
}

func (o *operator) file(text string) string {
	path := filepath.Join(o.TempDir(), "file.yaml")
	storetest.Check(o, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (o *operator) command(args ...string) *exec.Cmd {
	return rig.Command(o.TB, rig.Binary("berth"), append(args, o.flags...)...)
}

// run checks the exit code, and that standard error has some words.
func (o *operator) run(code int, says string, args ...string) string {
	o.Helper()
	result := rig.Run(o, o.stdin, "berth", append(args, o.flags...)...)
	if result.Code != code || !strings.Contains(result.Stderr, says) {
		o.Fatalf("berth %s: got %+v, want exit code %d and %q", args, result, code, says)
	}
	for part := range strings.SplitSeq(o.key, ":") {
		if strings.Contains(result.Stdout+result.Stderr, part) {
			o.Errorf("berth %s shows the key", args)
		}
	}
	return result.Stdout
}

func (o *operator) plan(args ...string) (plan provider.Plan) {
	o.Helper()
	storetest.Check(o, json.Unmarshal([]byte(o.run(0, "", append(args, "--format", "json")...)), &plan))
	return plan
}

func (o *operator) addSource(url string, flags ...string) []string {
	return append([]string{"sources", "add", "dc1", "--type", "maas", "--url", url, "--key-file", o.file("\ufeff" + o.key + "\r\n")}, flags...)
}

const threeMons = `
default-base: ubuntu@22.04
applications:
  mon: {charm: ceph-mon, num_units: 3, annotations: {zone-spread: distinct}}
`

var threeDeployed = map[string]string{"node0": "Deployed", "node1": "Deployed", "node2": "Deployed"}
