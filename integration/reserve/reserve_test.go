//go:build integration && linux

// Package reserve_test holds berth's reservations to their promises, with real processes, databases and disks.
package reserve_test

import (
	"encoding/json/v2"
	"os/exec"
	"slices"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// state is a folder or a database, as the command line reaches it.
type state string

func onEachStore(t *testing.T, test func(*testing.T, storetest.NewState)) {
	for _, store := range rig.Stores {
		t.Run(store.Name, func(t *testing.T) { test(t, store.Start(t)) })
	}
}

func (s state) args(args []string) []string {
	return slices.Concat(args, []string{"--state", string(s), "--format", "json", "--yes"})
}

func (s state) command(t *testing.T, args ...string) *exec.Cmd {
	return rig.Command(t, rig.Binary("berth"), s.args(args)...)
}

func (s state) try(t *testing.T, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, "", "berth", s.args(args)...)
}

func (s state) run(t *testing.T, args ...string) string {
	t.Helper()
	result := s.try(t, args...)
	if result.Code != 0 {
		t.Fatalf("berth %v: exit code %d\n%s", args, result.Code, result.Stderr)
	}
	return result.Stdout
}

func (s state) plan(t *testing.T, args ...string) provider.Plan {
	t.Helper()
	return decode[provider.Plan](t, s.run(t, args...))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	storetest.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// audit returns the number of units in each model. It fails unless the models
// share no machine, and have just those that the inventory says they hold.
func (s state) audit(t *testing.T) map[string]int {
	t.Helper()
	// Left open, it would spare the next process SQLite's recovery of its log.
	opened := storetest.Open(t, string(s))
	defer opened.Close()
	content := storetest.Read(t, opened)
	units, holders := map[string]int{}, map[string]string{}
	for _, model := range content.Models {
		units[model.Name] = len(model.Units)
		for _, host := range model.Hosts {
			if other, shared := holders[host.Machine]; shared {
				t.Fatalf("machine %s is in models %s and %s", host.Machine, other, model.Name)
			}
			holders[host.Machine] = model.Name
		}
	}
	storetest.Equal(t, content.Holders, holders)
	return units
}
