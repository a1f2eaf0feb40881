package provision_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

// newClusterLab has a source with members m1, m2 and m3, in zones az1, az2 and az3.
func newClusterLab(t *testing.T) *lab {
	t.Parallel()
	l := newLab(t, lxdtest.NewCluster(t,
		lxdtest.Member{FailureDomain: "az1", Groups: []string{"ssd"}, VMs: true},
		lxdtest.Member{FailureDomain: "az2", Groups: []string{"gpu"}},
		lxdtest.Member{FailureDomain: "az3"}))
	l.addSource()
	return l
}

func (l *lab) addSource() {
	l.Helper()
	_, err := l.e.AddSource(l.Context(), provider.Source{Name: "lab", Type: "lxd", URL: l.lxd.URL}, provider.Operator{})
	storetest.Check(l, err)
}

func (l *lab) refresh() {
	l.Helper()
	_, err := l.e.RefreshSources(l.Context(), nil, provider.Operator{})
	storetest.Check(l, err)
}

// monitors asks for three units in three zones, and for any further applications.
func (l *lab) monitors(more ...string) provider.Request {
	const mon = "mon: {charm: mon, num_units: 3, constraints: mem=8G, annotations: {zone-spread: distinct, lxd-profiles: nesting}}"
	return l.request("applications: {"+strings.Join(append(more, mon), ", ")+"}", provider.DeployerJuju)
}

// hostIn returns the first host in a zone.
func (l *lab) hostIn(zone string) provider.Host {
	l.Helper()
	hosts := l.status().Hosts
	return hosts[slices.IndexFunc(hosts, func(h provider.Host) bool { return h.Zone == zone })]
}

func (l *lab) handOver() *provider.Plan {
	l.Helper()
	plan, err := l.e.HandOver(l.Context(), provider.HandOverRequest{Revision: l.status().Basis.Revision})
	storetest.Check(l, err)
	return plan
}

// unitsByZone is status's count of the first application's units that are up.
func (l *lab) unitsByZone() map[string]int {
	counts := map[string]int{}
	for _, z := range l.status().Spreads[0].Zones {
		counts[z.Zone] = z.Units
	}
	return counts
}

// eachWayToLearn runs a test for each way in which berth comes to know of a change in LXD.
// The test's learn ignores an apply's error.
func eachWayToLearn(t *testing.T, test func(l *lab, learn func())) {
	for _, way := range []string{"refresh", "apply", "refresh when handed over", "apply when handed over"} {
		t.Run(way, func(t *testing.T) {
			l := newClusterLab(t)
			l.mustApply(l.monitors())
			if strings.HasSuffix(way, "handed over") {
				l.handOver()
			}
			if strings.HasPrefix(way, "refresh") {
				test(l, l.refresh)
			} else {
				test(l, func() { _, _ = l.apply(provider.Request{}) })
			}
		})
	}
}

func TestLXDHostsAreMadeKeptAndDeleted(t *testing.T) {
	l := newClusterLab(t)
	plan := l.mustApply(l.monitors())
	l.hasChanges(plan, provider.ProvisionHost, "0", "1", "2")
	for _, h := range plan.Hosts {
		instance := l.lxd.Instance(h.Machine)
		l.equal([]any{h.State, instance.StatusCode, instance.Location, h.Address != ""}, []any{provider.Ready, api.Running, "m" + h.Zone[2:], true})
	}
	l.lxd.Calls()
	l.equal(len(l.mustApply(l.monitors()).Changes), 0)
	l.equal(len(l.lxd.Writes()), 0)

	l.lxd.EditInstance(plan.Hosts[1].Machine, func(put *api.InstancePut) { put.Profiles = []string{"default"} })
	l.lxd.EditProfile("nesting", func(put *api.ProfilePut) { delete(put.Config, "security.nesting") })
	repaired := l.mustApply(l.monitors())
	l.hasChanges(repaired, provider.PutProfile, "nesting")
	l.hasChanges(repaired, provider.AttachProfiles, "1")

	l.hasChanges(l.release(provider.ReleaseRequest{All: true}), provider.ReleaseMachine, "0", "1", "2")
	l.hasInstances()
}

func TestMovedInstanceCountsWhereItIs(t *testing.T) {
	eachWayToLearn(t, func(l *lab, learn func()) {
		moved := l.hostIn("az1")
		l.equal(l.machine(moved.Machine).Features, []string{"kvm"})
		l.lxd.Move(moved.Machine, "m2")
		l.lxd.Move(l.hostIn("az3").Machine, "m2")
		learn()
		l.equal(l.unitsByZone(), map[string]int{"az1": 0, "az2": 3, "az3": 0})
		status := l.status()
		l.equal(status.Verdict.Unmet, []string{"mon"})
		for _, h := range status.Hosts {
			l.equal([]string{h.Zone, h.Guest.Member}, []string{"az2", "m2"})
		}
		m := l.machine(moved.Machine)
		l.equal([]any{m.Member, m.Tags, len(m.Features)}, []any{"m2", []string{"gpu"}, 0})

		for zone, fits := range map[string]bool{"az1": true, "az2": false} {
			request := l.request("applications: {big: {charm: big, num_units: 1, constraints: mem=30G zones="+zone+"}}", provider.DeployerJuju)
			request.Model = "other"
			_, err := l.e.Plan(l.Context(), request)
			l.equal(err == nil, fits)
		}
	})
}

func TestHandOverSeesAMove(t *testing.T) {
	l := newClusterLab(t)
	l.mustApply(l.request("applications: {web: {charm: web, num_units: 1}}", provider.DeployerJuju))
	h := l.status().Hosts[0]
	to := map[bool]string{true: "2", false: "3"}[h.Zone == "az3"]
	l.lxd.Move(h.Machine, "m"+to)
	l.equal(l.handOver().Hosts[0].Zone, "az"+to)
}

func TestMovedInstanceFindsAMemberThatTheInventoryRenamed(t *testing.T) {
	t.Parallel()
	l := newLab(t, lxdtest.NewCluster(t, lxdtest.Member{Name: "m2", FailureDomain: "far"}))
	_, err := l.e.AddSource(l.Context(), provider.Source{Name: "first", Type: "lxd", URL: l.lxd.URL}, provider.Operator{})
	storetest.Check(t, err)
	l.lxd = lxdtest.NewCluster(t, lxdtest.Member{FailureDomain: "az1"}, lxdtest.Member{FailureDomain: "az2"})
	l.addSource()
	request := l.request("applications: {web: {charm: web, num_units: 1, constraints: zones=az1}}", provider.DeployerJuju)
	request.Settings.Source = new("lab")
	name := l.mustApply(request).Hosts[0].Machine
	l.lxd.Move(name, "m2")
	l.refresh()
	m := l.machine(name)
	l.equal([]string{m.Member, m.Zone}, []string{"m2.lab", "az2"})
}

func TestEvacuation(t *testing.T) {
	eachWayToLearn(t, func(l *lab, learn func()) {
		tied := l.hostIn("az2")
		l.lxd.EditInstance(tied.Machine, func(put *api.InstancePut) { put.Config["cluster.evacuate"] = "stop" })
		l.lxd.Evacuate("m2")
		l.lxd.Evacuate("m1")
		learn()
		l.hasDown(tied.ID)
		l.equal(l.unitsByZone()["az3"], 2)

		l.lxd.Restore("m1")
		l.lxd.Restore("m2")
		learn()
		l.equal(l.status().Verdict.OK, true)
	})
}

// lxdOutages are the ways in which an instance on m2 goes down, and comes back.
var lxdOutages = map[string]struct {
	begin, end func(lxd *lxdtest.Server, name string)
}{
	"is stopped": {(*lxdtest.Server).Stop, (*lxdtest.Server).Start},
	"in error": {
		func(lxd *lxdtest.Server, name string) { lxd.SetStatus(name, api.Error) },
		func(lxd *lxdtest.Server, name string) { lxd.SetStatus(name, api.Running) },
	},
	"does not answer": {
		func(lxd *lxdtest.Server, _ string) { lxd.SetOffline("m2", true) },
		func(lxd *lxdtest.Server, _ string) { lxd.SetOffline("m2", false) },
	},
	"no instance": {(*lxdtest.Server).Delete, nil},
}

func TestInstanceThatIsDownFailsAnApplyLast(t *testing.T) {
	for words, outage := range lxdOutages {
		for _, handedOver := range []bool{false, true} {
			t.Run(fmt.Sprint(words, ", handed over ", handedOver), func(t *testing.T) {
				l := newClusterLab(t)
				l.mustApply(l.monitors())
				if handedOver {
					l.handOver()
				}
				h := l.hostIn("az2")
				outage.begin(l.lxd, h.Machine)
				l.refresh()
				l.hasDown(h.ID)
				l.equal(l.status().Verdict.Degraded[0].Units, 3)

				failure := l.applyFails(l.monitors("web: {charm: web, num_units: 1}"), "host "+h.ID+" ("+h.Machine+")", words)
				l.equal(strings.Count(failure, "\n"), 0)
				l.equal(l.lxd.Instance("berth-default-3").StatusCode, api.Running)
				l.hasDown(h.ID)
				if outage.end == nil {
					return
				}
				outage.end(l.lxd, h.Machine)
				l.refresh()
				l.hasDown()
				l.equal(l.hostIn("az2").Cause, "")
			})
		}
	}
}

func TestMissingInstanceIsMadeAgainByTheSecondApply(t *testing.T) {
	l := newClusterLab(t)
	name := l.mustApply(l.monitors()).Hosts[0].Machine
	l.lxd.Delete(name)
	l.applyFails(l.monitors(), "LXD has no instance "+name)
	l.hasDown("0")
	l.hasChanges(l.mustApply(l.monitors()), provider.ProvisionHost, "0")
	l.hasDown()
}

func TestMappedInstanceMovesAndStops(t *testing.T) {
	l := newClusterLab(t)
	l.lxd.Launch(lxdtest.Instance{Name: "theirs", Member: "m1"})
	l.refresh()
	request := l.request("{machines: {0: {}}, applications: {web: {charm: web, num_units: 1, to: ['0']}}}", provider.DeployerJuju)
	request.MapMachines, request.Free = provider.MachineMap{Pairs: map[string]string{"0": "theirs"}}, []string{"theirs"}
	l.mustApply(request)

	l.lxd.Move("theirs", "m2")
	l.mustApply(provider.Request{})
	l.equal([]any{l.status().Hosts[0].Zone, l.machine("theirs").Tags}, []any{"az2", []string{"gpu"}})
	l.lxd.Stop("theirs")
	l.applyFails(provider.Request{}, "host 0 (theirs)", "is stopped")
	l.equal(l.machine("theirs").Outage, inventory.Stopped)
	l.lxd.Start("theirs")
	l.mustApply(provider.Request{})
	l.hasDown()

	l.equal(l.release(provider.ReleaseRequest{All: true}).Destroys(), false)
	l.hasInstances("theirs")
}

func TestApplyRecoversFromADaemonThatDiedInACreation(t *testing.T) {
	l := newClusterLab(t)
	request := l.request("applications: {web: {charm: web, num_units: 1, constraints: zones=az2}}", provider.DeployerJuju)
	l.lxd.Inject(lxdtest.CreateInstance, lxdtest.DiesMidway)
	l.lxd.Before(func(lxdtest.Call) { l.lxd.SetOffline("m1", len(l.lxd.Instances()) > 0) })
	l.applyFails(request, "cannot create instance")
	l.lxd.Before(nil)
	l.lxd.SetOffline("m1", false)

	instance := l.lxd.Instance(l.mustApply(request).Hosts[0].Machine)
	l.equal([]any{instance.StatusCode, instance.Location}, []any{api.Running, "m2"})
}

func TestReleaseListsOnlyTheInstancesThatItDeletes(t *testing.T) {
	l := newClusterLab(t)
	hosts := l.mustApply(l.monitors()).Hosts
	l.takeName(hosts[0].Machine)
	l.lxd.Delete(hosts[1].Machine)
	theirs := l.lxd.Instance(hosts[0].Machine)

	alone := l.release(provider.ReleaseRequest{Hosts: []string{"1"}, DryRun: true})
	l.equal(alone.Destroys(), false)
	l.equal(len(l.commit(alone).Former), 0)

	shown := l.release(provider.ReleaseRequest{All: true, DryRun: true})
	for _, plan := range []*provider.Plan{shown, l.commit(shown)} {
		l.hasChanges(plan, provider.ReleaseMachine, "2")
		l.hasChanges(plan, provider.ForgetMachine, "0")
	}
	l.equal(l.lxd.Instances(), map[string]*api.InstanceFull{theirs.Name: theirs})
}

func TestInstanceThatIsTakenAfterThePreviewIsSpared(t *testing.T) {
	l := newClusterLab(t)
	name := l.mustApply(l.monitors()).Hosts[0].Machine
	shown := l.release(provider.ReleaseRequest{All: true, DryRun: true})
	l.takeName(name)
	done := l.commit(shown)
	l.hasChanges(done, provider.ReleaseMachine, "1", "2")
	l.hasNotice(done, "left it alone")
	l.hasInstances(name)
}

func TestInstanceThatWasNeverMadeIsNotListedAsDeleted(t *testing.T) {
	l := newClusterLab(t)
	l.lxd.Inject(lxdtest.CreateInstance, lxdtest.Fault{InOperation: true, Message: "no space left"})
	l.applyFails(l.request("applications: {web: {charm: web, num_units: 1}}", provider.DeployerJuju), "no space left")
	l.hasChanges(l.release(provider.ReleaseRequest{All: true}), provider.ReleaseMachine)
	left, err := l.e.Models(l.Context())
	l.equal([]any{len(left), err}, []any{0, nil})
}

func TestForeignProfileFailsAnApplyOnce(t *testing.T) {
	l := newClusterLab(t)
	l.mustApply(l.monitors())
	l.lxd.EditProfile("nesting", func(put *api.ProfilePut) { *put = api.ProfilePut{Description: "theirs now"} })
	l.equal(strings.Count(l.applyFails(l.monitors(), "source lab", "profile called nesting"), "\n"), 0)
	l.hasDown()
}
