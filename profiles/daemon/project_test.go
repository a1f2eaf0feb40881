package daemon_test

import (
	"net/http"
	"testing"

	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func TestForbiddenProfileIsNeverWritten(t *testing.T) {
	f := newFixture(t, profile("nest", "security.nesting", "true"))
	// The project is another, which has the default one's profiles.
	f.AddProject("team").Configure(map[string]string{"restricted": "true", "features.profiles": "false"})
	f.expectNoWrites(func() {
		f.expectError(ours("c", lxdstate.Run, "nest"), lxdstate.Absent, `project "team" forbids security.nesting`)
	})
}

func TestLXDHasTheLastWordOnAProfile(t *testing.T) {
	f := newFixture(t, profile("new", "raw.unknown-to-berth", "1"))
	f.Configure(map[string]string{"restricted": "true"})
	f.expectError(ours("c", lxdstate.Run, "new"), lxdstate.Absent, "is forbidden")
	equal(t, f.Profile("new"), nil)
	f.Launch(lxdtest.Instance{Name: "theirs"})
}

func TestProfileOfAFailedInstanceIsTakenBack(t *testing.T) {
	f := newFixture(t, profile("nest", "security.nesting", "true"))
	f.Inject(lxdtest.CreateInstance, lxdtest.Fault{Status: http.StatusInternalServerError, Message: "no space"})
	f.expectError(ours("c", lxdstate.Run, "nest"), lxdstate.Absent, "no space")
	equal(t, f.Profile("nest"), nil)
}

func TestParallelCreationsKeepWithinAQuota(t *testing.T) {
	f := newFixture(t)
	f.Configure(map[string]string{"limits.instances": "2"})
	observed := f.converge(ours("a", lxdstate.Make), ours("b", lxdstate.Make), ours("c", lxdstate.Make), ours("d", lxdstate.Make))
	errorHas(t, observed.Err(), "limits.instances=2, with 2 in use")
	equal(t, len(f.Instances()), 2)
	equal(t, len(f.Writes()), 2)
}

func TestInstanceThatOverranAQuotaIsDeleted(t *testing.T) {
	f := newFixture(t)
	f.Configure(map[string]string{"limits.containers": "1"})
	f.Pause()
	f.once(lxdtest.WaitOperation, func() {
		f.Launch(lxdtest.Instance{Name: "theirs"})
		f.Resume()
	})
	f.expectError(ours("c", lxdstate.Run), lxdstate.Absent, "limits.containers=1")
	equal(t, len(f.Instances()), 1)
}

func TestQuotaNeedsALimitOnEachInstance(t *testing.T) {
	f := newFixture(t)
	f.Configure(map[string]string{"limits.cpu": "4"})
	f.expectNoWrites(func() { f.expectError(ours("c", lxdstate.Run), lxdstate.Absent, "ask for cores=") })
}
