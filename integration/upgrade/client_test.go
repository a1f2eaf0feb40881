//go:build integration && linux

package upgrade_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func releasedBerth(t *testing.T, flags ...string) client {
	t.Helper()
	return client{t, released(t, "bin/berth"), flags}
}

// viaServer gives the flags that reach a server with the kept credentials.
func viaServer(server *rig.Server) []string {
	return []string{"--server", server.Address, "--credentials", kept("credentials.json")}
}

func TestKeptCredentialsReadTheWholeState(t *testing.T) {
	// The kept agents are not running, and must not turn stale meanwhile.
	server := rig.Serve(t, rig.ServerOptions{State: keptState(t), Flags: []string{"--stale-after", "1h"}})
	t.Run("today", func(t *testing.T) {
		checkAnswers(t, client{t, rig.Binary("berth"), viaServer(server)}, stateAnswers(t))
	})
	t.Run("released", func(t *testing.T) {
		old := releasedBerth(t, viaServer(server)...)
		answers, current := providerAnswers(t), client{t, rig.Binary("berth"), viaServer(server)}
		// Where units are lost, the server's counts are rightly not the release's, and the old client drops the field that
		// explains them. So it must show what today's client does, which the test above holds to the release's answers.
		for name := range answers {
			model, isStatus := strings.CutPrefix(name, "status-")
			if !isStatus {
				continue
			}
			status := []string{"status", "--model", model, "--format", "json"}
			if now := current.run(status...); countLostAsUp(parse(t, now)) {
				delete(answers, name)
				if found := newComparer(t).differences("", "", parse(t, old.run(status...)), parse(t, now)); len(found) > 0 {
					t.Errorf("model %s: %q", model, found)
				}
			}
		}
		checkAnswers(t, old, answers)
		// The release asks for the rest through a service that has since been replaced.
		for _, name := range controlAnswers {
			got := old.try(strings.Fields(commands[name])...)
			if got.Code != 1 || !strings.Contains(got.Stderr, "upgrade the client") {
				t.Errorf("berth %s: %+v", commands[name], got)
			}
		}
	})
}

func TestReleasedBerthChangesModelsThroughTodaysServer(t *testing.T) {
	fake := newMAAS(t)
	enlist(t, fake, "web", deployed)
	server := rig.Serve(t, rig.ServerOptions{State: keptState(t)})
	old, berth := releasedBerth(t, viaServer(server)...), today(t, server.State)
	machinesOf := func(m model) (machines []string) {
		for _, h := range m.Hosts {
			machines = append(machines, h.Machine)
		}
		return machines
	}
	wantStored := func(name string, want ...string) {
		t.Helper()
		if got := machinesOf(berth.model("status", "--model", name)); !slices.Equal(got, want) {
			t.Fatalf("model %s has %v, want %v", name, got, want)
		}
	}
	wantGone := func(name string) {
		t.Helper()
		if models := berth.run("models", "list"); strings.Contains(models, name) {
			t.Fatalf("model %s is still there:\n%s", name, models)
		}
	}
	wantHeld := func(want ...string) {
		t.Helper()
		if got := slices.Sorted(maps.Keys(fake.Held("berth"))); !slices.Equal(got, want) {
			t.Fatalf("MAAS holds %v, want %v", got, want)
		}
	}

	bundle := write(t, "bundle.yaml", "applications: {app: {charm: ubuntu, num_units: 3, constraints: tags=spare}}")
	saved := write(t, "plan.json", "")
	planned := machinesOf(old.model("plan", "--model", "trial", bundle, "--out", saved))
	if len(planned) != 3 {
		t.Fatalf("the plan takes %v", planned)
	}
	wantGone("trial")
	old.run("reserve", saved)
	wantStored("trial", planned...)
	if got := old.try("reserve", "--model", "other", bundle); got.Code != 3 || !strings.Contains(got.Stdout+got.Stderr, "tags=spare") {
		t.Fatalf("a reserve with no machines left: %+v", got)
	}
	old.run("release", "--yes", "--model", "trial", planned[0])
	wantStored("trial", planned[1:]...)
	old.run("reserve", "--model", "trial", bundle)
	wantStored("trial", planned[1], planned[2], planned[0])
	old.run("release", "--yes", "--model", "trial")
	wantGone("trial")

	// These machines are deployed, so each release must also reach MAAS, and take no other with it.
	old.run("release", "--yes", "--model", "web", "web2")
	wantHeld("web1", "web3", "web4")
	old.run("release", "--yes", "--model", "web", "web1")
	wantHeld("web3", "web4")
	old.run("release", "--yes", "--model", "web")
	wantHeld()
	wantGone("web")
}

// While the schema is still the release's, there is nothing to refuse, and the release must read the state as before.
func TestReleasedBerthRefusesANewerState(t *testing.T) {
	state := keptState(t)
	old, backup := releasedBerth(t, "--state", state), today(t, state).backup()
	if schemaOf(t, backup) == schemaOf(t, kept("backup.gz")) {
		checkAnswers(t, old, stateAnswers(t))
		return
	}
	for _, args := range [][]string{{"models", "list"}, {"machines", "cordon", "spare1"}, {"restore", "--yes", kept("backup.gz")}} {
		if got := old.try(args...); got.Code != 1 || !strings.Contains(got.Stderr, "written by a newer berth") {
			t.Errorf("berth %s: %+v", strings.Join(args, " "), got)
		}
	}
	checkAnswers(t, today(t, state), stateAnswers(t))

	got := releasedBerth(t, "--state", t.TempDir()).try("restore", "--yes", backup)
	if got.Code != 1 || !strings.Contains(got.Stderr, "newer berth") {
		t.Errorf("restoring a newer backup: %+v", got)
	}
}

// schemaOf reads a backup's header.
func schemaOf(t *testing.T, backup string) int {
	t.Helper()
	header, _, _ := strings.Cut(gunzip(t, backup), "\n")
	return decode[struct {
		Schema int `json:"schema"`
	}](t, header).Schema
}
