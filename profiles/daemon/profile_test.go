package daemon_test

import (
	"net/http"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func (f *fixture) expectProfile(change lxdstate.Change) {
	f.t.Helper()
	equal(f.t, f.converge().Profiles, []lxdstate.ProfileStatus{{Name: f.profiles[0].Name, Change: change}})
}

func TestLifeOfAProfile(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.expectProfile(lxdstate.Created)
	f.expectNoWrites(func() { f.expectProfile("") })

	created := f.Profile("p")
	for _, edit := range []func(*api.ProfilePut){
		func(put *api.ProfilePut) { put.Config["limits.cpu"] = "9" },
		func(put *api.ProfilePut) { put.Config = nil },
		func(put *api.ProfilePut) { put.Description = "" },
		func(put *api.ProfilePut) { put.Devices["extra"] = profiles.Device{"type": "none"} },
	} {
		f.EditProfile("p", edit)
		f.expectProfile(lxdstate.Repaired)
		equal(t, f.Profile("p"), created)
	}

	f.profiles[0].Config["limits.cpu"] = "2"
	f.expectProfile(lxdstate.Updated)
	equal(t, f.Profile("p").Config["limits.cpu"], "2")
}

func TestUnmanagedProfileIsLeftAlone(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.once(lxdtest.CreateProfile, func() { f.EditProfile("p", func(put *api.ProfilePut) { put.Description = "mine" }) })
	observed := f.converge(ours("with", lxdstate.Make, "p"), ours("without", lxdstate.Make))
	errorHas(t, observed.Err(), "profile called p that berth did not create")
	equal(t, len(observed.Failures()), 1)
	equal(t, f.Profile("p").Description, "mine")
	equal(t, f.Instance("with"), nil)
	equal(t, observed.Instances[1].Change, lxdstate.Created)
}

func TestProfileOfAnotherBerth(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.converge(ours("c", lxdstate.Make, "p"))
	f.profiles[0].Owner, f.profiles[0].Description = "them", "their words"
	f.expectNoWrites(func() {
		f.expectProfile("")
		f.profiles[0].Config["limits.cpu"] = "2"
		errorHas(t, f.converge().Err(), "another berth's profile called p, which differs and which c uses")
	})
	f.Delete("c")
	f.expectProfile(lxdstate.Updated)
}

func TestProfileWriteThatRacesIsRetried(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.converge()
	f.Calls()
	f.profiles[0].Config["limits.cpu"] = "2"
	f.once(lxdtest.UpdateProfile, func() { f.EditProfile("p", func(put *api.ProfilePut) { put.Config["user.x"] = "y" }) })
	f.expectProfile(lxdstate.Updated)
	equal(t, len(f.Writes()), 2)

	f.profiles[0].Config["limits.cpu"] = "3"
	f.Inject(lxdtest.UpdateProfile, lxdtest.Fault{Status: http.StatusBadRequest, Message: "Invalid value"})
	errorHas(t, f.converge().Err(), "cannot put profile p in place: Invalid value")
	equal(t, len(f.Writes()), 1)
}

func TestAttachKeepsAConcurrentEdit(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.Launch(lxdtest.Instance{Name: "c"})
	f.once(lxdtest.UpdateInstance, func() { f.EditInstance("c", func(put *api.InstancePut) { put.Config["user.x"] = "y" }) })
	f.expectError(theirs("c", "p"), lxdstate.Running, "cannot attach p to instance c")
	f.expect(theirs("c", "p"), lxdstate.Running, lxdstate.Attached)
	equal(t, f.Instance("c").Profiles, []string{"default", "p"})
	equal(t, f.Instance("c").Config["user.x"], "y")
	f.expectNoWrites(func() { f.expect(theirs("c", "p"), lxdstate.Running, "") })
}

func TestContainerProfileIsNotAttachedToAVM(t *testing.T) {
	f := newCluster(t, lxdtest.Member{VMs: true})
	f.profiles = profiles.Builtin()
	f.Launch(lxdtest.Instance{Name: "vm", VM: true})
	f.expectError(theirs("vm", "nesting"), lxdstate.Running, "does not suit a VM")
}

func TestNeedForARestartLastsUntilOne(t *testing.T) {
	const key = "security.syscalls.intercept.setxattr"
	f := newFixture(t, profile("p", key, "true"))
	f.Launch(lxdtest.Instance{Name: "c"})
	restart := func() {
		f.Stop("c")
		f.Start("c")
	}
	status := f.expect(theirs("c", "p"), lxdstate.Running, lxdstate.Attached)
	equal(t, status.Warning(), "profile p takes full effect after: lxc restart c")
	f.expectNoWrites(func() { equal(t, f.expect(theirs("c", "p"), lxdstate.Running, "").Restart, []string{"p"}) })
	restart()
	equal(t, f.expect(theirs("c", "p"), lxdstate.Running, "").Restart, nil)

	f.profiles[0].Config["limits.cpu"] = "2"
	equal(t, f.expect(theirs("c", "p"), lxdstate.Running, "").Restart, nil)
	f.profiles[0].Config[key] = "false"
	equal(t, f.expect(theirs("c", "p"), lxdstate.Running, "").Restart, []string{"p"})
	restart()
	equal(t, f.expect(theirs("c", "p"), lxdstate.Running, "").Restart, nil)
}

func TestNoKernelModuleIsLost(t *testing.T) {
	const key = profiles.ModulesKey
	f := newFixture(t, profile("a", key, "fuse"), profile("b", key, "overlay"), profile("both", key, "fuse,overlay"))
	f.converge(ours("at-once", lxdstate.Make, "a", "b"), ours("later", lxdstate.Make, "a"))
	f.expect(ours("later", lxdstate.Make, "a", "b"), lxdstate.Unstarted, lxdstate.Attached)

	f.Launch(lxdtest.Instance{Name: "foreign", Profiles: []string{"default", "a"}})
	f.expectError(theirs("foreign", "b"), lxdstate.Running, "one profile that has them all (fuse,overlay)")
	f.expect(theirs("foreign", "both"), lxdstate.Running, lxdstate.Attached)
	f.expect(theirs("foreign", "b"), lxdstate.Running, lxdstate.Attached)
	equal(t, f.Instance("foreign").Config[key], "")
	for _, instance := range f.Instances() {
		equal(t, instance.ExpandedConfig[key], "fuse,overlay")
	}
}
