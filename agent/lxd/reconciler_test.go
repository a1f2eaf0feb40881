package lxd

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	lxdapi "github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func finderOf(fake *lxdtest.Server) Finder { return func() string { return fake.Socket } }

func newReconciler(t *testing.T, find Finder, instances ...lxdstate.InstanceSpec) *Reconciler {
	task := api.LXDTask{Serial: "7", Desired: lxdstate.Desired{Profiles: profiles.Builtin(), Instances: instances}}
	return NewReconciler(find, task, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func reconcile(t *testing.T, r *Reconciler) []lxdstate.InstanceStatus {
	t.Helper()
	outcome := r.Reconcile(t.Context())
	if outcome.Serial != "7" || outcome.Result == nil {
		t.Fatalf("got %+v", outcome)
	}
	return outcome.Result.Instances
}

var web = lxdstate.InstanceSpec{Name: "web", Goal: lxdstate.Run, Owner: "us", Profiles: []string{"kvm"}}

func TestReconcileCreatesAndRepairs(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "jujus"})
	r := newReconciler(t, finderOf(fake), web, lxdstate.InstanceSpec{Name: "jujus", Goal: lxdstate.Keep, Profiles: []string{"kvm"}})
	first := reconcile(t, r)
	if first[0].Change != lxdstate.Created || first[0].Address == "" || first[1].Change != lxdstate.Attached || first[1].Address != "" {
		t.Fatalf("the first pass gave %+v", first)
	}

	fake.Calls()
	if again := reconcile(t, r); again[0].Change != "" || again[0].Address != first[0].Address {
		t.Errorf("the second pass gave %+v", again)
	}
	for _, call := range fake.Calls() {
		if call.Route == lxdtest.GetInstanceState || !strings.HasPrefix(string(call.Route), http.MethodGet) {
			t.Errorf("a pass with nothing to do sent %+v", call)
		}
	}

	fake.EditProfile("kvm", func(put *lxdapi.ProfilePut) { clear(put.Devices) })
	fake.EditInstance("web", func(put *lxdapi.InstancePut) { put.Profiles = []string{"default"} })
	reconcile(t, r)
	if devices := fake.Instance("web").ExpandedDevices; devices["kvm"]["path"] != "/dev/kvm" {
		t.Errorf("after a repair, the devices are %v", devices)
	}
}

func TestDeliberateStopOrDeletionIsNotUndone(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	specs := []lxdstate.InstanceSpec{web}
	r := newReconciler(t, finderOf(fake), specs...)
	reconcile(t, r)
	if specs[0].Goal != lxdstate.Run {
		t.Error("the caller's task was changed")
	}
	fake.Stop("web")
	if got := reconcile(t, r)[0]; got.Phase != lxdstate.Stopped || got.Address != "" {
		t.Errorf("after a stop: %+v", got)
	}
	fake.Delete("web")
	if got := reconcile(t, r)[0]; got.Phase != lxdstate.Absent || got.Error == "" {
		t.Errorf("after a deletion: %+v", got)
	}
}

func TestFailedStartIsTriedAgain(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Inject(lxdtest.SetInstanceState, lxdtest.Fault{InOperation: true, Message: "no init"})
	r := newReconciler(t, finderOf(fake), web)
	if got := reconcile(t, r)[0]; !strings.Contains(got.Error, "no init") {
		t.Errorf("the first pass gave %+v", got)
	}
	if got := reconcile(t, r)[0]; got.Phase != lxdstate.Running || got.Error != "" {
		t.Errorf("the second pass gave %+v", got)
	}
}

func TestReconcileWithoutAWorkingLXD(t *testing.T) {
	socket := ""
	r := newReconciler(t, func() string { return socket }, web)
	if got := r.Reconcile(t.Context()); !got.Missing || got.Error != "" {
		t.Errorf("before LXD is installed: %+v", got)
	}
	fake := lxdtest.New(t, lxdtest.Member{})
	socket = fake.Socket
	fake.Inject(lxdtest.ListOperations, lxdtest.Fault{Status: http.StatusInternalServerError, Message: "database is locked"})
	if got := r.Reconcile(t.Context()); got.Missing || !strings.Contains(got.Error, "database is locked") {
		t.Errorf("while LXD fails: %+v", got)
	}
	if got := reconcile(t, r)[0]; got.Phase != lxdstate.Running {
		t.Errorf("once LXD works: %+v", got)
	}
}

func TestDeletionStaysInLaterOutcomes(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	withGoal := func(goal lxdstate.Goal) *Reconciler {
		task := api.LXDTask{Desired: lxdstate.Desired{Instances: []lxdstate.InstanceSpec{{Name: "c", Goal: goal, Owner: "us"}}}}
		return NewReconciler(func() string { return fake.Socket }, task, slog.New(slog.DiscardHandler))
	}
	withGoal(lxdstate.Run).Reconcile(t.Context())
	deleter := withGoal(lxdstate.Delete)
	for pass := range 2 {
		if got := deleter.Reconcile(t.Context()).Result.Instances[0]; got.Change != lxdstate.Deleted {
			t.Errorf("pass %d: got %+v", pass, got)
		}
	}
}
