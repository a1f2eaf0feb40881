package provision_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

type settings = map[string]string

// newProjectLab has a source that reaches a cluster with a restricted certificate. Members m1 to m4 are in zones az1
// to az4, and the last takes only instances for its group. Pool default has 8G, and pool big 1T.
func newProjectLab(t *testing.T, config settings) *lab {
	t.Parallel()
	small := map[string]inventory.Size{lxdtest.Pool: 8 * inventory.GiB}
	lxd := lxdtest.NewCluster(t,
		lxdtest.Member{FailureDomain: "az1", PoolSizes: small, Groups: []string{"team", "ssd"}},
		lxdtest.Member{FailureDomain: "az2", PoolSizes: small, Groups: []string{"team"}},
		lxdtest.Member{FailureDomain: "az3", PoolSizes: small},
		lxdtest.Member{FailureDomain: "az4", PoolSizes: small, Groups: []string{"gpu"}, Config: settings{"scheduler.instance": "group"}})
	lxd.AddPool("big", "zfs")
	lxd.Configure(config)
	l := newLab(t, lxd)
	source := provider.Source{Name: "lab", Type: "lxd", URL: lxd.MemberURL("m1"), Key: provider.Secret(lxd.Token("default"))}
	_, err := l.e.AddSource(t.Context(), source, provider.Operator{})
	storetest.Check(t, err)
	return l
}

func (l *lab) web(units int, more string) provider.Request {
	return l.request(fmt.Sprintf("applications: {web: {charm: web, num_units: %d, %s}}", units, more), provider.DeployerBerth)
}

// refuses checks that a plan is refused with each of some texts, and that an apply is too, and writes nothing.
func (l *lab) refuses(request provider.Request, texts ...string) {
	l.Helper()
	_, err := l.e.Plan(l.Context(), request)
	refusal, ok := errors.AsType[*provider.Refusal](err)
	if !ok {
		l.Fatalf("got %v, want a refusal with %q", err, texts)
	}
	l.mentions(fmt.Sprint(refusal, refusal.Unfit, refusal.Shortages, nearest(refusal)), texts...)
	l.lxd.Writes() // forgets the earlier ones
	l.applyFails(request, provider.ErrNoPlacement.Error())
	l.equal(len(l.lxd.Writes()), 0)
}

func nearest(refusal *provider.Refusal) (all []provider.NearMiss) {
	for _, shortage := range refusal.Shortages {
		for _, remedy := range shortage.Remedies {
			all = append(all, remedy.Nearest...)
		}
	}
	return all
}

// hasMembers checks how many instances each member has, and that the model says where each is.
func (l *lab) hasMembers(want map[string]int) {
	l.Helper()
	got := map[string]int{}
	for _, h := range l.status().Hosts {
		member := l.lxd.Instance(h.Machine).Location
		got[member]++
		l.equal(h.Guest.Member, member)
	}
	l.equal(got, want)
}

func TestWhatAProjectLacksOrForbidsIsRefused(t *testing.T) {
	l := newProjectLab(t, settings{"restricted": "true", "restricted.cluster.target": "allow"})
	l.refuses(l.web(1, "annotations: {lxd-profiles: nesting}"), "restricted.containers.nesting")
	l.refuses(l.web(1, "to: [lxd:new]"), "restricted.containers.nesting")
	l.refuses(l.web(1, "constraints: root-disk-source=bgi"), "no storage pool bgi: it has big, default")
	l.refuses(l.web(1, "constraints: image-id=gone"), "has no image gone")
	l.refuses(l.web(1, "base: centos@7"), "no container image for base centos@7")

	l.lxd.Configure(settings{"restricted.containers.nesting": "allow"})
	l.mustApply(l.web(1, "annotations: {lxd-profiles: nesting}"))
	l.equal(l.lxd.Profile("nesting").Config["security.nesting"], "true")
}

func TestSavedPlanIsCheckedAgainstTheLiveProject(t *testing.T) {
	l := newProjectLab(t, nil)
	plan, err := l.e.Plan(t.Context(), l.web(3, "annotations: {lxd-profiles: nesting}"))
	storetest.Check(t, err)
	l.lxd.Configure(settings{"restricted": "true", "limits.instances": "2"})
	l.lxd.Writes() // forgets the earlier ones
	_, err = l.e.Apply(t.Context(), provider.ApplyRequest{Plan: plan}, provider.Operator{})
	l.mentions(fmt.Sprint(err), "restricted.containers.nesting", "limits.instances=2")
	l.equal(len(l.lxd.Writes()), 0)
}

func TestProfileThatBreaksTheProjectIsNamed(t *testing.T) {
	l := newProjectLab(t, settings{"restricted": "true"})
	l.lxd.EditProfile("kvm", func(p *api.ProfilePut) {
		p.Config["user.berth.profile"] = "kvm"
		p.Devices["kvm"] = settings{"type": "unix-char", "path": "/dev/kvm"}
	})
	l.refresh()
	l.refuses(l.web(1, ""), "lxc profile delete kvm")
}

func TestQuotasHoldAcrossMembersAndModels(t *testing.T) {
	l := newProjectLab(t, settings{"limits.memory": "8GiB", "limits.disk.pool.big": "10GiB"})
	l.lxd.Launch(lxdtest.Instance{Name: "theirs", Config: settings{"limits.memory": "2GiB"}})
	l.refresh()
	l.refuses(l.web(4, "constraints: mem=2G"), "limits.memory=8G, with 2G in use, and the new instances need 8G")
	l.refuses(l.web(3, "constraints: root-disk-source=big"), "limits.disk.pool.big=10G")
	l.mustApply(l.web(2, "constraints: mem=2G"))
	l.mustApply(l.web(3, "constraints: mem=2G"))
	other := l.web(1, "")
	other.Model = "other"
	l.refuses(other, "limits.memory=8G, with 8G in use")

	l.lxd.Configure(settings{"limits.memory": "", "limits.processes": "1000"})
	l.refresh()
	l.refuses(other, "limits.processes, so each instance must have such a limit")
}

func TestSourceOverQuotaIsPassedOver(t *testing.T) {
	l := newProjectLab(t, settings{"limits.instances": "0"})
	spare := lxdtest.New(t, lxdtest.Member{Name: "spare"})
	_, err := l.e.AddSource(t.Context(), provider.Source{Name: "spare", Type: "lxd", URL: spare.URL}, provider.Operator{})
	storetest.Check(t, err)
	l.mustApply(l.web(3, ""))
	l.equal(len(spare.Instances()), 3)
}

func TestEachPoolHasItsOwnRoom(t *testing.T) {
	l := newProjectLab(t, nil)
	l.refuses(l.web(1, "constraints: root-disk=600G"), "root-disk=8G")
	const big = "constraints: root-disk=600G root-disk-source=big"
	l.mustApply(l.web(3, big))
	l.hasMembers(map[string]int{"m1": 1, "m2": 1, "m3": 1})
	l.refuses(l.web(4, big), "root-disk=424G root-disk-source=big")
	other := l.web(6, "")
	other.Model = "other"
	l.mustApply(other)
}

func TestClusterGroupsOfAProject(t *testing.T) {
	l := newProjectLab(t, settings{"restricted": "true", "restricted.cluster.target": "allow", "restricted.cluster.groups": "team"})
	l.mustApply(l.web(4, "annotations: {zone-spread: even}"))
	l.hasMembers(map[string]int{"m1": 2, "m2": 2})
}

func TestGroupOnlyMemberMustBeAskedFor(t *testing.T) {
	l := newProjectLab(t, nil)
	l.refuses(l.web(1, "constraints: zones=az4"), "scheduler.instance of m4 is group")
	l.mustApply(l.request(`applications: {a: {charm: a, num_units: 1, constraints: tags=gpu}, b: {charm: b, num_units: 1, constraints: maas-name=m2}}`, provider.DeployerBerth))
	l.hasMembers(map[string]int{"m4": 1, "m2": 1})
}

func TestNoZoneIsPromisedWhereLXDChoosesTheMember(t *testing.T) {
	l := newProjectLab(t, settings{"restricted": "true"})
	l.refuses(l.web(2, "annotations: {zone-spread: distinct}"))
	l.refuses(l.web(1, "constraints: zones=az1"))
	l.refuses(l.web(1, "constraints: tags=ssd"), "leaves the choice of member to LXD")
	l.lxd.Launch(lxdtest.Instance{Name: "theirs", Member: "m1", Stopped: true})
	l.equal(l.mustApply(l.web(1, "")).Hosts[0].Zone, "")
	l.hasMembers(map[string]int{"m2": 1})
}

func TestAnImageGoesOnlyWhereItRuns(t *testing.T) {
	t.Parallel()
	lxd := lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{}, lxdtest.Member{Architecture: "aarch64"})
	lxd.AddImageFor("aarch64", "arm", api.InstanceTypeContainer)
	lxd.AddImageFor("i686", "narrow", api.InstanceTypeContainer)
	lxd.AddImage("ubuntu@24.04", api.InstanceTypeContainer)
	l := newLab(t, lxd)
	_, err := l.e.AddSource(t.Context(), provider.Source{Name: "lab", Type: "lxd", URL: lxd.MemberURL("m1"), Key: provider.Secret(lxd.Token())}, provider.Operator{})
	storetest.Check(t, err)
	l.refuses(l.web(1, "constraints: image-id=arm"), "image arm is for arm64, not amd64")
	for constraints, member := range map[string]string{"image-id=arm arch=arm64": "m3", "arch=arm64": "m3", "image-id=narrow maas-name=m2": "m2"} {
		l.mustApply(l.web(1, "constraints: "+constraints))
		l.hasMembers(map[string]int{member: 1})
		l.release(provider.ReleaseRequest{All: true})
	}
}

func TestARootDiskTakesRoomInThePoolOfItsProfile(t *testing.T) {
	l := newProjectLab(t, settings{"limits.disk.pool.big": "250GiB"})
	roomy := profiles.Profile{Name: "roomy", Devices: map[string]profiles.Device{"root": {"type": "disk", "path": "/", "pool": "big"}}}
	_, err := l.e.AddProfile(t.Context(), provider.ProfileRequest{Profile: roomy})
	storetest.Check(t, err)
	const large = "constraints: root-disk=100G, annotations: {lxd-profiles: roomy}"
	plan := l.mustApply(l.web(2, large))
	l.equal(l.machine(plan.Hosts[0].Machine).StoragePool, "big")
	l.refuses(l.web(3, large), "limits.disk.pool.big=250G, with 200G in use")
}
