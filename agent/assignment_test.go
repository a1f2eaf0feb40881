package agent_test

import (
	"testing"
	"time"

	lxdapi "github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func TestRemovedProfilesComeBackWithoutAProbe(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "jujus"})
	s, a := joinedAgent(t)
	a.LXD = func() string { return fake.Socket }
	a.ProbeInterval = time.Hour
	start(t, a)
	c := s.accept().welcome(time.Minute)
	desired := lxdstate.Desired{Profiles: profiles.Builtin(), Instances: []lxdstate.InstanceSpec{{Name: "jujus", Goal: lxdstate.Keep, Profiles: []string{"kvm"}}}}
	c.send(api.FromServer{Assignment: &api.Assignment{Model: "prod", LXD: &api.LXDTask{Serial: "7", Desired: desired}}})

	awaitProfile := func() {
		t.Helper()
		for giveUp := time.Now().Add(time.Minute); len(fake.Instance("jujus").Profiles) == 1 && time.Now().Before(giveUp); {
			time.Sleep(time.Millisecond)
		}
		equal(t, fake.Instance("jujus").Profiles, []string{"default", "kvm"})
	}
	rewrite := func() {
		fake.EditInstance("jujus", func(put *lxdapi.InstancePut) { put.Profiles = []string{"default"} })
	}
	for range 5 {
		awaitProfile()
		rewrite()
	}
	awaitProfile()

	t.Log("an edit is not missed while the agent reconnects to LXD")
	fake.DropListeners()
	rewrite()
	awaitProfile()
}
