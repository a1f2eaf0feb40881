package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// once runs an action just before the first request on a route.
func (f *fixture) once(route lxdtest.Route, action func()) {
	action = sync.OnceFunc(action)
	f.Before(func(call lxdtest.Call) {
		if call.Route == route {
			action()
		}
	})
}

func TestLifeOfAnInstance(t *testing.T) {
	f := newFixture(t)
	f.expectError(ours("c", lxdstate.Keep), lxdstate.Absent, "no instance called c")
	f.expect(ours("c", lxdstate.Make), lxdstate.Unstarted, lxdstate.Created)
	f.expect(ours("c", lxdstate.Run), lxdstate.Running, lxdstate.Started)
	f.expectNoWrites(func() { f.expect(ours("c", lxdstate.Run), lxdstate.Running, "") })

	for _, status := range []api.StatusCode{api.Stopped, api.Frozen} {
		f.SetStatus("c", status)
		f.expectNoWrites(func() { f.expect(ours("c", lxdstate.Make), lxdstate.Stopped, "") })
		f.expect(ours("c", lxdstate.Run), lxdstate.Running, lxdstate.Started)
		equal(t, f.Instance("c").StatusCode, api.Running)
	}

	f.SetStatus("c", api.Error)
	f.expectError(ours("c", lxdstate.Run), lxdstate.Unknown, "lxc info --show-log c")
	f.expect(ours("c", lxdstate.Delete), lxdstate.Absent, lxdstate.Deleted)
	equal(t, len(f.Instances()), 0)
	f.expectNoWrites(func() { f.expect(ours("c", lxdstate.Delete), lxdstate.Absent, "") })
}

func TestOnlyTheOwnerChangesAnInstance(t *testing.T) {
	f := newFixture(t)
	other := ours("other-model", lxdstate.Make)
	other.Owner = "them"
	f.converge(other, ours("original", lxdstate.Make))
	f.Launch(lxdtest.Instance{Name: "unmarked", Stopped: true})
	f.Launch(lxdtest.Instance{Name: "copy", Config: f.Instance("original").Config})
	f.expectNoWrites(func() {
		for _, name := range []string{"other-model", "unmarked", "copy"} {
			f.expectError(ours(name, lxdstate.Run), lxdstate.Foreign, "this model did not create")
			f.expect(ours(name, lxdstate.Delete), lxdstate.Foreign, "")
		}
		f.expectError(lxdstate.InstanceSpec{Name: "unmarked", Goal: lxdstate.Delete}, lxdstate.Unstarted, "it is not berth's")
	})
}

func TestNameTakenJustBeforeCreation(t *testing.T) {
	f := newFixture(t)
	f.once(lxdtest.CreateInstance, func() { f.Launch(lxdtest.Instance{Name: "c", Stopped: true}) })
	f.expectError(ours("c", lxdstate.Run), lxdstate.Foreign, "this model did not create")
	equal(t, f.Instance("c").StatusCode, api.Stopped)
}

func TestProtectedInstanceIsNotStopped(t *testing.T) {
	f := newFixture(t)
	f.converge(ours("c", lxdstate.Run))
	f.EditInstance("c", func(put *api.InstancePut) { put.Config["security.protection.delete"] = "true" })
	f.expectNoWrites(func() { f.expectError(ours("c", lxdstate.Delete), lxdstate.Running, "security.protection.delete") })
}

func TestLostAnswersAreRecoveredFrom(t *testing.T) {
	f := newFixture(t)
	f.Inject(lxdtest.CreateInstance, lxdtest.LostAnswer)
	f.Inject(lxdtest.SetInstanceState, lxdtest.LostAnswer)
	equal(t, f.converge(ours("c", lxdstate.Run)).Err(), nil)
	equal(t, f.Writes(), []lxdtest.Call{{Route: lxdtest.CreateInstance, Name: "c"}, {Route: lxdtest.SetInstanceState, Name: "c"}})
	equal(t, f.Instance("c").StatusCode, api.Running)

	f.Inject(lxdtest.DeleteInstance, lxdtest.LostAnswer)
	equal(t, f.converge(ours("c", lxdstate.Delete)).Err(), nil)
	equal(t, len(f.Instances()), 0)
}

func TestFailedStepIsReportedAndRepeatable(t *testing.T) {
	f := newFixture(t)
	f.Inject(lxdtest.CreateInstance, lxdtest.Fault{InOperation: true, Message: "no space left"})
	f.expectError(ours("c", lxdstate.Run), lxdstate.Absent, "cannot create instance c: no space left")
	f.Inject(lxdtest.SetInstanceState, lxdtest.Fault{InOperation: true, Message: "no init"})
	f.expectError(ours("c", lxdstate.Run), lxdstate.Unstarted, "cannot start instance c: no init")
	f.Inject(lxdtest.DeleteInstance, lxdtest.Fault{InOperation: true, Message: "dataset is busy"})
	f.expectError(ours("c", lxdstate.Delete), lxdstate.Unstarted, "cannot delete instance c: dataset is busy")
	f.Inject(lxdtest.WaitOperation, lxdtest.Fault{Status: http.StatusGatewayTimeout})
	f.expect(ours("c", lxdstate.Run), lxdstate.Running, lxdstate.Started)
}

func TestOneFailureStopsNoOtherInstance(t *testing.T) {
	f := newFixture(t, profile("bad", "linux.kernel_modules", "missing"))
	specs := []lxdstate.InstanceSpec{ours("broken", lxdstate.Run, "bad")}
	for i := range 20 {
		specs = append(specs, ours(fmt.Sprint("c", i), lxdstate.Run))
	}
	observed := f.converge(specs...)
	equal(t, len(observed.Failures()), 1)
	errorHas(t, observed.Err(), "cannot start instance broken", "missing")
	for _, spec := range specs[1:] {
		equal(t, f.Instance(spec.Name).StatusCode, api.Running)
	}
}

func TestOperationOfAKilledRunIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.Pause()
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	f.once(lxdtest.WaitOperation, kill)
	_, err := f.connect().Converge(ctx, lxdstate.Desired{Instances: []lxdstate.InstanceSpec{ours("c", lxdstate.Run)}})
	if !errors.Is(err, context.Canceled) || f.Instance("c") != nil {
		t.Fatalf("the first run gave %v, and left %v", err, f.Instances())
	}

	f.Calls()
	f.once(lxdtest.WaitOperation, f.Resume)
	f.expect(ours("c", lxdstate.Run), lxdstate.Running, lxdstate.Started)
	equal(t, f.Writes(), []lxdtest.Call{{Route: lxdtest.SetInstanceState, Name: "c"}})
}

func TestUnreadableProjectIsAnError(t *testing.T) {
	f := newFixture(t)
	f.Inject(lxdtest.ListProfiles, lxdtest.Fault{Status: http.StatusInternalServerError, Message: "database is locked"})
	_, err := f.connect().Observe(t.Context(), []lxdstate.InstanceSpec{ours("c", lxdstate.Keep)})
	errorHas(t, err, "cannot read LXD's project default: database is locked")
}

func TestInstancesOfACluster(t *testing.T) {
	f := newCluster(t, lxdtest.Member{}, lxdtest.Member{})
	f.Launch(lxdtest.Instance{Name: "load", Member: "m1"})
	far := ours("far", lxdstate.Run)
	far.Member = "m2"
	f.converge(ours("near", lxdstate.Run))
	f.converge(far)
	equal(t, f.Instance("near").Location, "m1")
	equal(t, f.Instance("far").Location, "m2")

	f.SetOffline("m2", true)
	f.expectNoWrites(func() {
		f.expectError(far, lxdstate.Unknown, "on member m2, which does not answer")
		f.expectError(ours("far", lxdstate.Delete), lxdstate.Unknown, "on member m2, which does not answer")
	})
}

func TestFindAddresses(t *testing.T) {
	f := newFixture(t)
	specs := []lxdstate.InstanceSpec{ours("up", lxdstate.Run), ours("skipped", lxdstate.Run), ours("down", lxdstate.Make), ours("isolated", lxdstate.Run), ours("gone", lxdstate.Run)}
	f.converge(specs...)
	f.EditInstance("isolated", func(put *api.InstancePut) { put.Devices["eth0"] = map[string]string{"type": "none"} })
	d := f.connect()
	statuses, err := d.Observe(t.Context(), specs)
	equal(t, err, nil)
	f.Delete("gone")
	d.FindAddresses(t.Context(), statuses, func(i int) bool { return specs[i].Name != "skipped" })
	equal(t, statuses[0].Address, f.Instance("up").State.Network["eth0"].Addresses[0].Address)
	for _, status := range statuses[1:] {
		equal(t, status.Address, "")
		equal(t, strings.Contains(status.Error, "cannot read instance"), status.Name == "gone")
	}
}

func TestAddressPrefersIPv4OnANICOfLXD(t *testing.T) {
	instance := &api.Instance{ExpandedDevices: map[string]map[string]string{"eth0": {"type": "nic", "hwaddr": "AA:BB"}}}
	global := func(family, address string) api.InstanceStateNetworkAddress {
		return api.InstanceStateNetworkAddress{Family: family, Address: address, Scope: "global"}
	}
	nic := api.InstanceStateNetwork{Hwaddr: "aa:bb", Addresses: []api.InstanceStateNetworkAddress{global("inet6", "2001:db8::1")}}
	state := &api.InstanceState{Network: map[string]api.InstanceStateNetwork{
		"docker0": {Hwaddr: "cc:dd", Addresses: []api.InstanceStateNetworkAddress{global("inet", "172.17.0.1")}}, "enp5s0": nic,
	}}
	equal(t, daemon.Address(instance, state), "2001:db8::1")
	nic.Addresses = append(nic.Addresses, global("inet", "192.0.2.1"))
	state.Network["enp5s0"] = nic
	equal(t, daemon.Address(instance, state), "192.0.2.1")
	equal(t, daemon.Address(instance, nil), "")
}
