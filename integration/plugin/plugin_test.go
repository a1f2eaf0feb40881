//go:build integration

package plugin_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/providertest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestBuiltPluginConforms(t *testing.T) {
	providertest.Run(t, func(t *testing.T) provider.Provider {
		p, err := plugin.Load(t.Context(), rig.Binary("berth-provider"), plugin.WithLog(t.Output()))
		if err != nil {
			t.Fatal(err)
		}
		return p
	})
}

func TestExampleDeployTool(t *testing.T) {
	tool := filepath.Join(t.TempDir(), "deploytool")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", tool, "./examples/deploytool")
	build.Dir, build.Env = rig.Root(), append(build.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the example: %v\n%s", err, out)
	}
	out, err := rig.Command(t, tool, rig.Binary("berth-provider")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wanted := []string{
		"5 of 6 machines meet", "6 OSDs do not fit", "az2 is 1 machine short of .*mem=64G", "node4 fails mem=64G: 32G", "3 OSDs fit",
	}
	for _, zone := range []string{"az1", "az2", "az3"} {
		wanted = append(wanted, `ceph-osd/\d on node\d in `+zone, `ceph-mon/\d on node\d in `+zone)
	}
	for _, pattern := range wanted {
		if !regexp.MustCompile(pattern).Match(out) {
			t.Errorf("no %q in:\n%s", pattern, out)
		}
	}
}

func TestPluginRunByHandSaysWhatItIs(t *testing.T) {
	if got := rig.Run(t, "", "berth-provider"); got.Code != 1 || !strings.Contains(got.Stderr, "is a plugin") {
		t.Errorf("got %+v", got)
	}
}

func TestAnotherCommandIsNoPlugin(t *testing.T) {
	if _, err := plugin.Load(t.Context(), rig.Binary("berth-agent")); !errors.Is(err, plugin.ErrHandshake) {
		t.Errorf("got %v, want a failed handshake", err)
	}
}
