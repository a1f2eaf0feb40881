package daemon_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func TestHalfCreatedInstanceIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.Inject(lxdtest.CreateInstance, lxdtest.DiesMidway)
	f.Before(func(call lxdtest.Call) {
		if call.Route == lxdtest.ListOperations && f.Instance("c") != nil {
			f.Inject(lxdtest.ListOperations, lxdtest.Fault{Status: 500, Message: "LXD is down"})
		}
	})
	f.expectError(ours("c", lxdstate.Run), lxdstate.Unknown, "LXD is down")
	f.Before(nil)
	f.expectNoWrites(func() { f.expect(ours("c", lxdstate.Keep), lxdstate.Unstarted, "") })
	f.expect(ours("c", lxdstate.Run), lxdstate.Running, lxdstate.Created)
}

func TestInstanceThatHasRunIsNeverMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.converge(ours("c", lxdstate.Run))
	f.Stop("c")
	created := f.Instance("c").CreatedAt
	f.Inject(lxdtest.SetInstanceState, lxdtest.Fault{InOperation: true, Message: "Instance storage pool not found"})
	f.expectError(ours("c", lxdstate.Run), lxdstate.Stopped, "pool not found")
	equal(t, f.Instance("c").CreatedAt, created)
}

func TestSlowOperationKeepsItsOutcome(t *testing.T) {
	for _, style := range []lxdtest.WaitStyle{lxdtest.WaitShowsOperation, lxdtest.WaitSendsErrorBody, lxdtest.WaitSendsGatewayTimeout} {
		// An operation may itself fail in the words of a timed-out wait.
		for _, cause := range []string{"", "no space left on device", "context deadline exceeded"} {
			f := newFixture(t)
			f.SetWaits(style, time.Millisecond)
			f.Pause()
			var waits atomic.Int32
			f.Before(func(call lxdtest.Call) {
				if call.Route == lxdtest.WaitOperation && waits.Add(1) == 3 {
					f.Resume()
				}
			})
			if cause == "" {
				f.expect(ours("c", lxdstate.Make), lxdstate.Unstarted, lxdstate.Created)
				continue
			}
			f.Inject(lxdtest.CreateInstance, lxdtest.Fault{InOperation: true, Message: cause})
			f.expectError(ours("c", lxdstate.Make), lxdstate.Absent, cause)
		}
	}
}

// Between berth's first look at a project and a change to one instance lies all its work on the others.
func TestOwnershipIsProvedBeforeEachChange(t *testing.T) {
	for name, c := range map[string]struct {
		from, goal lxdstate.Goal
		profiles   []string
	}{
		"start":           {lxdstate.Make, lxdstate.Run, nil},
		"attach":          {lxdstate.Run, lxdstate.Keep, []string{"nesting"}},
		"stop and delete": {lxdstate.Run, lxdstate.Delete, nil},
		"delete":          {lxdstate.Make, lxdstate.Delete, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, profiles.Builtin()...)
			f.converge(ours("c", c.from))
			var theirs atomic.Pointer[api.InstanceFull]
			f.once(lxdtest.ListProfiles, func() { // the last read of a snapshot
				f.Delete("c")
				f.Launch(lxdtest.Instance{Name: "c", Stopped: c.from == lxdstate.Make})
				theirs.Store(f.Instance("c"))
			})
			equal(t, f.converge(ours("c", c.goal, c.profiles...)).Instances[0].Phase, lxdstate.Foreign)
			equal(t, f.Instance("c"), theirs.Load())
		})
	}
}

func TestNameTakenBetweenStopAndDelete(t *testing.T) {
	f := newFixture(t)
	f.converge(ours("c", lxdstate.Run))
	f.once(lxdtest.WaitOperation, func() {
		f.Delete("c")
		f.Launch(lxdtest.Instance{Name: "c", Stopped: true})
	})
	f.expect(ours("c", lxdstate.Delete), lxdstate.Foreign, "")
	equal(t, len(f.Instances()), 1)
}

func TestDeletionWhoseAnswerIsLostIsReported(t *testing.T) {
	f := newFixture(t)
	f.converge(ours("c", lxdstate.Make))
	f.Inject(lxdtest.DeleteInstance, lxdtest.LostAnswer)
	f.expect(ours("c", lxdstate.Delete), lxdstate.Absent, lxdstate.Deleted)
}
