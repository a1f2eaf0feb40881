//go:build integration && linux

package terraform_test

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

// site is a state of berth's, which configurations reach directly or through a server.
type site struct {
	*testing.T
	state string
	// block is the provider block that reaches it.
	block string
}

func localSite(t *testing.T) *site {
	state := filepath.Join(t.TempDir(), "state")
	return &site{t, state, fmt.Sprintf("provider \"berth\" {\n  state = %q\n}\n", state)}
}

func servedSite(t *testing.T) *site {
	server := rig.Serve(t, rig.ServerOptions{})
	return &site{t, server.State, fmt.Sprintf("provider \"berth\" {\n  server = %q\n  credentials = %q\n}\n", server.Address, server.Credentials(t, "tofu"))}
}

// bothWays runs a test on a local state and through a server.
func bothWays(t *testing.T, test func(*site)) {
	t.Parallel()
	for name, newSite := range map[string]func(*testing.T) *site{"local": localSite, "server": servedSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t))
		})
	}
}

func (s *site) berth(stdin string, args ...string) string {
	s.Helper()
	got := rig.Run(s, stdin, "berth", append([]string{"--state", s.state}, args...)...)
	if got.Code != 0 {
		s.Fatalf("berth %s: %+v", strings.Join(args, " "), got)
	}
	return got.Stdout
}

// stock adds some machines to each of three zones.
func (s *site) stock(perZone int) {
	var fleet strings.Builder
	fleet.WriteString("machines:\n")
	for i := range 3 * perZone {
		fmt.Fprintf(&fleet, "- {name: node%02d, arch: amd64, cores: 16, mem: 64G, zone: az%d}\n", i, 1+i%3)
	}
	s.berth(fleet.String(), "machines", "add", "-")
}

func (s *site) status(model string) (status provider.Plan) {
	s.Helper()
	storetest.Check(s, json.Unmarshal([]byte(s.berth("", "status", "--model", model, "--format=json")), &status))
	return status
}

// machinesOf gives each host's machine.
func (s *site) machinesOf(model string) map[string]string {
	s.Helper()
	machines := map[string]string{}
	for _, h := range s.status(model).Hosts {
		machines[h.ID] = h.Machine
	}
	return machines
}

func (s *site) hasNoModels() {
	s.Helper()
	mentions(s, s.berth("", "models"), "No models")
}

// configure returns a working directory that has a configuration, and is initialised.
func (s *site) configure(configuration string) *rig.Tofu {
	s.Helper()
	tf := rig.NewTofu(s, rig.TofuMirror(s))
	tf.Write("berth.tf", rig.RequireBerth+s.block)
	tf.Write("main.tf", configuration)
	tf.Must("init")
	return tf
}

// planActions saves a plan, and gives the action on each resource that it changes.
func planActions(t testing.TB, tf *rig.Tofu, flags ...string) map[string]string {
	t.Helper()
	actions := map[string]string{}
	for line := range strings.Lines(tf.Must(append([]string{"plan", "-json", "-out=saved"}, flags...)...)) {
		var message struct {
			Type   string `json:"type"`
			Change struct {
				Action   string `json:"action"`
				Resource struct {
					Address string `json:"addr"`
				} `json:"resource"`
			} `json:"change"`
		}
		storetest.Check(t, json.Unmarshal([]byte(line), &message))
		if message.Type == "planned_change" {
			actions[message.Change.Resource.Address] = message.Change.Action
		}
	}
	return actions
}

// applyExactly plans, checks the actions, and applies that plan.
func applyExactly(t testing.TB, tf *rig.Tofu, want map[string]string, flags ...string) {
	t.Helper()
	if got := planActions(t, tf, flags...); !maps.Equal(got, want) {
		t.Fatalf("the plan is %v, want %v", got, want)
	}
	tf.Must("apply", "saved")
}

func planIsEmpty(tf *rig.Tofu, flags ...string) string {
	return tf.Must(append([]string{"plan", "-detailed-exitcode"}, flags...)...)
}

// mentions ignores how tofu has wrapped the lines.
func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func sortedValues(m map[string]string) []string { return slices.Sorted(maps.Values(m)) }
