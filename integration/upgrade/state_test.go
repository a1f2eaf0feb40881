//go:build linux

package upgrade_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

const keptUserData = "#cloud-config\npassword: test-only-user-data\n"

func TestStateOpensWhole(t *testing.T) {
	checkAnswers(t, today(t, keptState(t)), stateAnswers(t))
}

func TestStateOpensWholeThroughThePlugin(t *testing.T) {
	berth := today(t, keptState(t))
	berth.flags = append(berth.flags, "--plugin", rig.Binary("berth-provider"))
	checkAnswers(t, berth, providerAnswers(t))
}

func TestBackupRestores(t *testing.T) {
	checkAnswers(t, today(t, restore(t, t.TempDir(), kept("backup.gz"))), restoredAnswers(t))
}

func TestUpgradedStateCanBeBackedUp(t *testing.T) {
	backup := today(t, keptState(t)).backup()
	checkAnswers(t, today(t, restore(t, t.TempDir(), backup)), restoredAnswers(t))
}

// No command prints a source's key, but a backup holds each in clear.
func TestSourceKeysSurvive(t *testing.T) {
	for way, open := range ways {
		text := gunzip(t, today(t, open(t)).backup())
		for _, key := range []string{maastest.Key, "test-only-lxd-key"} {
			if !strings.Contains(text, key) {
				t.Errorf("the %s state has lost the key %s", way, key)
			}
		}
	}
}

// ways are the two by which the release's data reaches today's berth. Each returns a new state.
var ways = map[string]func(*testing.T) string{
	"upgraded": keptState,
	"restored": func(t *testing.T) string { return restore(t, t.TempDir(), kept("backup.gz")) },
}

func TestSavedPlansCanBeReserved(t *testing.T) {
	compare := newComparer(t)
	for name, released := range keptFiles(t, "reserved") {
		t.Run(name, func(t *testing.T) {
			berth := today(t, keptState(t))
			compare.check(t, "reserve", released, berth.run("reserve", kept("plans/"+name+".json"), "--format", "json"))

			want, stored := decode[model](t, released), berth.model("status", "--model", name)
			if !slices.Equal(stored.Hosts, want.Hosts) || !slices.Equal(stored.Former, want.Former) {
				t.Errorf("the model is stored as %+v, want %+v", stored, want)
			}
			if name == "fresh" && !strings.Contains(berth.run("export", "--model", name), "test-only-planned-option") {
				t.Error("the plan's charm option is lost")
			}
		})
	}
}

func TestInterruptedAppliesAreFinished(t *testing.T) {
	for way, open := range ways {
		t.Run(way, func(t *testing.T) { checkAppliesFinish(t, open(t)) })
	}
}

// checkAppliesFinish applies the kept models that are short of ready, with no bundle, key or user data.
func checkAppliesFinish(t *testing.T, state string) {
	deploying := func(m *maastest.Machine, owner string) {
		allocated(m, owner)
		m.Status = maas.StatusDeploying
	}
	fake, berth := newMAAS(t), today(t, state)
	for _, c := range []struct {
		model       string
		inMAAS      func(*maastest.Machine, string)
		deployments int
		userData    string
	}{
		{"allocating", nil, 1, ""},
		{"allocated", allocated, 1, keptUserData},
		{"interrupted", allocated, 1, keptUserData},
		{"deploying", allocated, 1, ""},
		{"installing", deploying, 0, ""},
		{"stopped", nil, 1, ""},
		{"not-taken", nil, 1, ""},
		{"given-back", nil, 1, ""},
		{"lost", nil, 1, ""},
	} {
		enlist(t, fake, c.model, c.inMAAS)
		was, now := keptModel(t, c.model), berth.model("apply", "--model", c.model)
		if len(now.Hosts) != len(was.Hosts) {
			t.Fatalf("model %s has hosts %+v, and had %+v", c.model, now.Hosts, was.Hosts)
		}
		for i, h := range now.Hosts {
			if h.Machine != was.Hosts[i].Machine || h.State != "ready" || h.Cause != "" {
				t.Errorf("model %s: host %+v became %+v", c.model, was.Hosts[i], h)
			}
			m := fake.Machine(h.InstanceID)
			if m.Status != maas.StatusDeployed || m.Agent != was.Owner || m.Deployments != c.deployments || m.UserData != c.userData {
				t.Errorf("%s is %s under %q, after %d deployments with user data %q", h.Machine, m.StatusName, m.Agent, m.Deployments, m.UserData)
			}
		}
	}
}

func deployed(m *maastest.Machine, owner string) {
	allocated(m, owner)
	m.Status = maas.StatusDeployed
}

// A release that was killed or refused is finished by an apply. A retained machine stays until it is named.
func TestFormerHostsKeepTheirMeaning(t *testing.T) {
	fake, berth := newMAAS(t), today(t, keptState(t))
	for _, name := range []string{"releasing", "unreleased", "web", "dying"} {
		enlist(t, fake, name, deployed)
	}
	held := fake.Held("berth")
	for _, step := range []struct{ command, frees string }{
		{"apply --model releasing", "releasing2"},
		{"apply --model unreleased", "unreleased1"},
		{"apply --model web", ""},
		{"release --yes --model web web1", "web1"},
		{"models destroy --yes dying", ""},
		{"release --yes --model dying --handed-over dying1", "dying1"},
	} {
		berth.run(strings.Fields(step.command)...)
		delete(held, step.frees)
		if got := fake.Held("berth"); !maps.Equal(got, held) {
			t.Fatalf("after berth %s, MAAS holds %v, want %v", step.command, got, held)
		}
	}
	for _, name := range []string{"unreleased", "dying"} {
		if strings.Contains(berth.run("models", "list"), name) {
			t.Errorf("destroyed model %s has outlived its last machine", name)
		}
	}
}
