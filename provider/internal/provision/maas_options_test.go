package provision_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestALaterRunDeploysWithTheModelsOptions(t *testing.T) {
	s := newSite(t, 3, "berth")
	request := units(3)
	request.Settings.Kernel, request.Settings.Ephemeral, request.Settings.HardwareSync = new("hwe-24.04"), new(true), new(true)
	s.Inject("deploy", maastest.Fault{Status: http.StatusBadRequest})
	storetest.Says(t, s.applyRequest(request), "400")
	storetest.Check(t, s.applyRequest(provider.Request{}))
	s.has("node0", "node1", "node2")
	for _, m := range s.Machines() {
		storetest.Equal(t, []any{m.Kernel, m.Ephemeral, m.HardwareSync}, []any{"hwe-24.04", true, true})
	}
}

func TestAnOptionThatCannotWorkIsRefusedFirst(t *testing.T) {
	for want, c := range map[string]struct {
		change provider.SettingsChange
		base   inventory.Base
	}{
		"hardware sync needs MAAS 3.2, and this is 3.1.1": {change: provider.SettingsChange{HardwareSync: new(true)}},
		"centos/centos70 needs MAAS 3.5":                  {provider.SettingsChange{Ephemeral: new(true)}, "centos@7"},
		"would ignore --kernel":                           {provider.SettingsChange{Kernel: new("ga-24.04")}, "centos@7"},
		"no kernel hwe-22.04 for ubuntu/noble":            {change: provider.SettingsChange{Kernel: new("hwe-22.04")}},
		"older than its machine's minimum":                {change: provider.SettingsChange{Kernel: new("ga-24.04")}},
		"not a MAAS kernel":                               {change: provider.SettingsChange{Kernel: new("6.8")}},
		"Juju would ignore":                               {change: provider.SettingsChange{Ephemeral: new(true), Deployer: new(provider.DeployerJuju)}},
		"deploy-timeout must be":                          {change: provider.SettingsChange{DeployTimeout: new(provider.Duration(-1))}},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t, 3, "berth")
			s.Set(maastest.Options{Version: "3.1.1", Images: maastest.Images("amd64", "ubuntu/noble", "centos/centos70")})
			s.Edit("id-node0", func(m *maastest.Machine) { m.MinKernel = "hwe-24.04" })
			s.reread()
			s.Calls()
			request := onBase(c.base)
			if c.change.Deployer == nil {
				c.change.Deployer = request.Settings.Deployer
			}
			request.Settings = c.change
			storetest.Says(t, s.applyRequest(request), want)
			storetest.Equal(t, s.count()["allocate"], 0)
			storetest.Equal(t, s.listed("node1").Model, "")
		})
	}
}

func TestAReleaseThatIsFinishedLaterStillErases(t *testing.T) {
	s := deployedSite(t, "berth")
	_, err := s.e.Release(t.Context(), provider.ReleaseRequest{All: true, Erase: "shred"})
	storetest.Says(t, err, "not a way to erase")
	for machine, erase := range map[string]provider.Erase{"node0": provider.EraseQuick, "node1": provider.EraseFull, "node2": provider.EraseSecure} {
		plan, err := s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{machine}, Erase: erase, DryRun: true})
		storetest.Check(t, err)
		if !slices.ContainsFunc(plan.Changes, func(c provider.Change) bool {
			return strings.Contains(c.Detail, "will erase its disks ("+string(erase))
		}) {
			t.Errorf("the preview is %v", plan.Changes)
		}
		s.Inject("release", slices.Repeat([]maastest.Fault{{Status: http.StatusBadRequest}}, len(s.status().Former)+1)...)
		_, err = s.e.Commit(t.Context(), plan)
		storetest.Says(t, err, "400")
	}
	_, err = s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{"node0"}})
	storetest.Check(t, err)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	storetest.Equal(t, []string{s.Machine("id-node0").Erased, s.Machine("id-node1").Erased, s.Machine("id-node2").Erased}, []string{"quick", "full", "secure"})
}

func TestAnErasureCanBeWithdrawnAndIsNeverSkippedInSilence(t *testing.T) {
	s := deployedSite(t, "berth")
	plan, err := s.e.Release(t.Context(), provider.ReleaseRequest{Units: []string{"mon/0"}, Erase: provider.EraseFull, DryRun: true})
	storetest.Check(t, err)
	storetest.Equal(t, plan.Notices, []string{"nothing is erased: this release gives no machine back to a source"})
	s.Inject("release", maastest.Fault{Status: http.StatusBadRequest})
	_, err = s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{"node0"}, Erase: provider.EraseFull})
	storetest.Says(t, err, "400")
	_, err = s.e.Release(t.Context(), provider.ReleaseRequest{Hosts: []string{"node0"}, Erase: provider.EraseNone})
	storetest.Check(t, err)
	storetest.Equal(t, s.Machine("id-node0").Erased, "")
}

func TestAHostThatMissesItsDeadlineFailsAndIsRetried(t *testing.T) {
	s := newSite(t, 3, "berth")
	for _, id := range []string{"id-node0", "id-node1"} {
		s.Edit(id, func(m *maastest.Machine) { m.PowerType = "manual" })
	}
	request := units(3)
	request.Settings.DeployTimeout = new(provider.Duration(1))
	storetest.Says(t, s.applyRequest(request), "not up after 1s")
	storetest.Equal(t, s.hostOn("node0").Condition.Reason, provider.ReasonTimedOut)
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Deploying", "node1": "Deploying", "node2": "Deployed"})

	s.Edit("id-node0", (*maastest.Machine).Finish)
	s.Set(maastest.Options{Before: func(c maastest.Call) {
		if c.Op == "release" {
			s.Edit(c.ID, func(m *maastest.Machine) { m.PowerType = "ipmi" })
		}
	}})
	storetest.Check(t, s.applyRequest(provider.Request{Settings: provider.SettingsChange{DeployTimeout: new(provider.Duration(0))}}))
	s.has("node0", "node1", "node2")
	storetest.Equal(t, []int{s.Machine("id-node0").Deployments, s.Machine("id-node1").Deployments}, []int{1, 2})
}

func TestADeadlineHoldsAcrossRuns(t *testing.T) {
	s := newSite(t, 1, "berth")
	s.Edit("id-node0", func(m *maastest.Machine) { m.PowerType = "manual" })
	request := units(1)
	request.Settings.DeployTimeout = new(provider.Duration(1))
	// Each run is interrupted when it has waited for a fraction of the deadline.
	timedOut := false
	for runs := 0; runs < 100 && !timedOut; runs++ {
		ctx, cancel := context.WithCancel(t.Context())
		var lists atomic.Int64
		s.Set(maastest.Options{Before: func(c maastest.Call) {
			if c.Op == "list" && s.Machine("id-node0").Deployments > 0 && lists.Add(1) > 2 {
				cancel()
			}
		}})
		if _, err := s.e.Apply(ctx, provider.ApplyRequest{Request: request}, agreeing); err == nil {
			t.Fatal("the host came up")
		}
		cancel()
		timedOut = s.hostOn("node0").Condition.Reason == provider.ReasonTimedOut
	}
	storetest.Equal(t, timedOut, true)
	storetest.Equal(t, s.Machine("id-node0").Deployments, 1)
}

func TestAnErasureThatNeverEndsIsNotWaitedForForEver(t *testing.T) {
	s := newSite(t, 1, "berth")
	request := units(1)
	request.Settings.DeployTimeout = new(provider.Duration(1))
	storetest.Check(t, s.applyRequest(request))
	s.Edit("id-node0", func(m *maastest.Machine) { m.PowerType = "manual" })
	_, err := s.e.Release(t.Context(), provider.ReleaseRequest{All: true, Erase: provider.EraseQuick})
	storetest.Says(t, err, "not back after 1s")
	storetest.Equal(t, s.Held("berth"), map[string]string{"node0": "Disk erasing"})
	storetest.Equal(t, s.listed("node0").Model, "default")

	s.Edit("id-node0", (*maastest.Machine).Free)
	storetest.Check(t, s.destroy())
	storetest.Equal(t, s.listed("node0").Model, "")
}

func TestAnnotationsFollowTheModel(t *testing.T) {
	for _, version := range []string{"2.9.2", "3.3.11"} {
		t.Run(version, func(t *testing.T) {
			s := newSite(t, 3, "berth")
			s.Set(maastest.Options{Version: version})
			storetest.Check(t, s.apply())
			unit := s.status().Units[0]
			want := map[string]string{"berth-model": "default", "berth-host": unit.Host, "berth-units": unit.Name}
			storetest.Equal(t, s.Machine("id-"+unit.Machine).Annotations, want)
			s.Calls()
			storetest.Check(t, s.apply())
			storetest.Equal(t, s.count()["set_workload_annotations"], 0)

			_, err := s.e.Release(t.Context(), provider.ReleaseRequest{Units: []string{unit.Name}})
			storetest.Check(t, err)
			delete(want, "berth-units")
			storetest.Equal(t, s.Machine("id-"+unit.Machine).Annotations, want)
			s.Edit("id-"+unit.Machine, func(m *maastest.Machine) { m.Annotations = map[string]string{"berth-units": "old/0", "note": "theirs"} })
			storetest.Check(t, s.applyRequest(provider.Request{}))
			want["note"] = "theirs"
			storetest.Equal(t, s.Machine("id-"+unit.Machine).Annotations, want)
		})
	}
}

func TestAFailedAnnotationIsOnlyANotice(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.Inject("set_workload_annotations", slices.Repeat([]maastest.Fault{{Status: http.StatusInternalServerError}}, 3)...)
	plan, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(3)}, agreeing)
	storetest.Check(t, err)
	s.has("node0", "node1", "node2")
	if !strings.Contains(strings.Join(plan.Notices, " "), "does not show the model and units") {
		t.Errorf("got the notices %q", plan.Notices)
	}
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.Machine("id-node0").Annotations["berth-model"], "default")
}
