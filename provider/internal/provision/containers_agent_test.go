package provision_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestContainersAreMadeKeptAndDeleted(t *testing.T) {
	l := newAgentLab(t)
	_, err := l.e.Reserve(l.Context(), l.webs(provider.DeployerBerth))
	storetest.Check(t, err)
	l.tick()
	l.hasInstances()
	l.hasContainer(0, provider.Reserved, "berth apply makes it")

	plan := l.mustApply(provider.Request{})
	l.hasChanges(plan, provider.ProvisionContainer, "0/lxd/0", "0/lxd/1")
	l.hasChanges(plan, provider.PutProfile, "kvm")
	got := l.lxd.Instance(firstWeb)
	l.equal(
		[]any{got.StatusCode, got.Profiles, got.Config["limits.cpu"], got.Config["limits.memory"], got.Devices["root"]["size"], plan.Containers[0].Address},
		[]any{api.Running, []string{"default", "kvm"}, "2", "1024MiB", "5120MiB", got.State.Network["eth0"].Addresses[0].Address})
	l.lxd.Calls()
	l.equal(len(l.mustApply(provider.Request{}).Changes), 0)
	l.equal(len(l.lxd.Writes()), 0)

	shown := l.release(provider.ReleaseRequest{Units: []string{"web/1"}, DryRun: true})
	l.mentions(fmt.Sprint(shown.Changes), secondWeb+", with its data")
	l.hasChanges(l.commit(shown), provider.DeleteInstance, "0/lxd/1")
	l.hasInstances(firstWeb)
	l.hasChanges(l.release(provider.ReleaseRequest{All: true}), provider.DeleteInstance, "0/lxd/0")
	l.hasInstances()
}

func TestAgentRepairsProfiles(t *testing.T) {
	l := newAgentLab(t)
	l.mustApply(l.webs(provider.DeployerBerth))
	l.tick()
	l.lxd.EditInstance(firstWeb, func(put *api.InstancePut) { put.Profiles = []string{"default"} })
	l.lxd.EditProfile("kvm", func(put *api.ProfilePut) { put.Config["linux.sysctl.net.ipv4.ip_forward"] = "1" })
	l.tick()
	l.equal(l.lxd.Instance(firstWeb).Profiles, []string{"default", "kvm"})
	l.hasContainer(1, provider.Ready, "lxc restart "+secondWeb)
	l.hasNotice(l.mustApply(provider.Request{}), "lxc restart "+secondWeb)

	l.lxd.EditProfile("kvm", func(put *api.ProfilePut) { *put = api.ProfilePut{Description: "theirs now"} })
	l.applyFails(provider.Request{}, "on node1", "profile called kvm")
	l.mentions(l.status().Hosts[0].Cause, "profile called kvm")
	l.hasDown()
}

func TestFailedContainerIsTriedAgainOnlyByApply(t *testing.T) {
	for route, made := range map[lxdtest.Route]bool{lxdtest.CreateInstance: false, lxdtest.SetInstanceState: true} {
		t.Run(fmt.Sprint("made ", made), func(t *testing.T) {
			l := newAgentLab(t)
			fault := lxdtest.Fault{InOperation: true, Message: "no space left"}
			l.lxd.Inject(route, fault, fault)
			l.applyFails(l.webs(provider.DeployerBerth), firstWeb, secondWeb, "no space left")
			l.tick()
			l.hasContainer(0, provider.Failed, "no space left")
			l.hasDown("0/lxd/0", "0/lxd/1")
			l.equal(l.lxd.Instance(firstWeb) != nil, made)

			l.equal(l.release(provider.ReleaseRequest{Units: []string{"web/1"}}).Destroys(), made)
			l.hasChanges(l.mustApply(provider.Request{}), provider.ProvisionContainer, "0/lxd/0")
			l.hasInstances(firstWeb)
			l.hasDown()
		})
	}
}

func TestHalfCreatedContainerIsMadeAgain(t *testing.T) {
	l := newAgentLab(t)
	l.lxd.Inject(lxdtest.CreateInstance, lxdtest.DiesMidway)
	l.lxd.Before(func(lxdtest.Call) { l.lxd.SetOffline("m1", len(l.lxd.Instances()) > 0) })
	l.applyFails(l.request("applications: {web: {charm: web, num_units: 1, to: ['lxd:new']}}", provider.DeployerBerth), "cannot create")
	l.lxd.Before(nil)
	l.lxd.SetOffline("m1", false)
	l.hasChanges(l.release(provider.ReleaseRequest{All: true, DryRun: true}), provider.DeleteInstance, "0/lxd/0")
	l.mustApply(provider.Request{})
	l.equal(l.lxd.Instance(firstWeb).StatusCode, api.Running)
}

func TestContainerThatIsDown(t *testing.T) {
	for words, outage := range map[string]func(*agentLab){
		"is stopped":     func(l *agentLab) { l.lxd.Stop(secondWeb) },
		"in error":       func(l *agentLab) { l.lxd.SetStatus(secondWeb, api.Error) },
		"no instance":    func(l *agentLab) { l.lxd.Delete(secondWeb) },
		"did not create": func(l *agentLab) { l.takeName(secondWeb) },
	} {
		t.Run(words, func(t *testing.T) {
			l := newAgentLab(t)
			l.mustApply(l.webs(provider.DeployerBerth))
			l.tick()
			outage(l)
			l.lxd.Calls()
			l.tick()
			l.hasDown("0/lxd/1")
			status := l.status()
			l.mentions(status.Containers[1].Down, words)
			l.equal(status.Verdict.Degraded[0].Down, []string{"web/1"})
			l.applyFails(provider.Request{}, secondWeb)
			l.equal(len(l.lxd.Writes()), 0)

			t.Log("it is no obstacle to releasing another")
			l.hasChanges(l.release(provider.ReleaseRequest{Units: []string{"web/0"}}), provider.DeleteInstance, "0/lxd/0")
		})
	}
}

func TestStoppedContainerComesBack(t *testing.T) {
	l := newAgentLab(t)
	l.mustApply(l.webs(provider.DeployerBerth))
	l.lxd.Stop(firstWeb)
	l.applyFails(provider.Request{}, "container 0/lxd/0 is down")
	l.lxd.Start(firstWeb)
	l.tick()
	l.hasContainer(0, provider.Ready, "")
}

func TestForeignContainerIsNeverListedAsDeleted(t *testing.T) {
	l := newAgentLab(t)
	l.lxd.Launch(lxdtest.Instance{Name: secondWeb})
	theirs := l.lxd.Instance(secondWeb)
	l.applyFails(l.webs(provider.DeployerBerth), secondWeb+" that this model did not create")
	shown := l.release(provider.ReleaseRequest{All: true, DryRun: true})
	l.hasChanges(shown, provider.DeleteInstance, "0/lxd/0")
	l.hasChanges(l.commit(shown), provider.DeleteInstance, "0/lxd/0")
	l.equal(l.lxd.Instances(), map[string]*api.InstanceFull{secondWeb: theirs})
}

func TestReleaseOfContainersThatHaveGone(t *testing.T) {
	for _, agentHasSeen := range []bool{true, false} {
		t.Run(fmt.Sprint("the agent has seen it: ", agentHasSeen), func(t *testing.T) {
			l := newAgentLab(t)
			l.mustApply(l.webs(provider.DeployerBerth))
			l.tick()
			l.lxd.Delete(firstWeb)
			l.takeName(secondWeb)
			if agentHasSeen {
				l.tick()
			}
			shown := l.release(provider.ReleaseRequest{All: true, DryRun: true})
			l.equal(shown.Destroys(), !agentHasSeen)
			done := l.commit(shown)
			l.hasChanges(done, provider.DeleteInstance)
			l.hasInstances(secondWeb)
			if !agentHasSeen {
				l.hasNotice(done, "has no instance "+firstWeb)
				l.hasNotice(done, secondWeb+" on node1 is not the model's")
			}
		})
	}
}

func TestFailedDeletionStands(t *testing.T) {
	l := newAgentLab(t)
	l.mustApply(l.webs(provider.DeployerBerth))
	protect := func(value string) {
		l.lxd.EditInstance(secondWeb, func(put *api.InstancePut) { put.Config["security.protection.delete"] = value })
	}
	protect("true")
	_, err := l.e.Release(l.Context(), provider.ReleaseRequest{Units: []string{"web/1"}})
	l.mentions(fmt.Sprint(err), secondWeb, "security.protection.delete")
	protect("false")
	l.tick()
	l.hasInstances(firstWeb)
}

func TestDeletionWaitsForAnAgentThatIsAway(t *testing.T) {
	l := newAgentLab(t)
	l.mustApply(l.webs(provider.DeployerBerth))
	l.tick()
	l.set(ignores, l.lxd.Socket)
	storetest.Check(t, l.server.Stop(l.Context()))
	done := l.release(provider.ReleaseRequest{All: true})
	l.hasChanges(done, provider.DeleteInstance)
	l.hasNotice(done, "yet to be deleted ("+firstWeb+", "+secondWeb+")")
	l.hasInstances(firstWeb, secondWeb)
	l.set(finishes, l.lxd.Socket)
	l.tick()
	l.hasInstances()
}

func TestStagesOfATask(t *testing.T) {
	l := newAgentLab(t)
	l.set(ignores, l.lxd.Socket)
	l.applyAndLeave(l.webs(provider.DeployerBerth))
	l.hasContainer(0, provider.Deploying, "has not answered")
	l.mentions(l.status().Hosts[0].Cause, "its LXD profiles wait")
	l.mentions(fmt.Sprint(l.release(provider.ReleaseRequest{All: true, DryRun: true}).Changes), "if it exists and berth made it")

	l.set(acknowledges, l.lxd.Socket)
	l.tick()
	l.hasContainer(0, provider.Deploying, "is at work")

	l.set(finishes, "")
	l.applyFails(provider.Request{}, "node1 has no LXD", "its task stands")
	l.hasContainer(0, provider.Deploying, "has no LXD")

	l.set(finishes, l.lxd.Socket)
	l.lxd.Inject(lxdtest.ListOperations, lxdtest.Fault{Status: http.StatusInternalServerError, Message: "database is locked"})
	l.applyFails(provider.Request{}, "database is locked")
	l.hasContainer(0, provider.Deploying, "database is locked")

	l.tick()
	l.hasContainer(0, provider.Ready, "")
	l.mustApply(provider.Request{})
	l.tick()

	l.round(false)
	l.round(false)
	l.hasContainer(0, provider.Ready, "is silent")
	l.hasDown("0")
	l.round(true)
	storetest.Check(t, l.server.Stop(l.Context()))
	l.hasContainer(0, provider.Ready, "berth serve is not running")
	storetest.Check(t, l.e.Control().Leave(l.Context(), agentID, control.Process{}))
	l.hasContainer(0, provider.Ready, "has no agent")
}

func TestApplyRefusesContainersThatItCannotMake(t *testing.T) {
	for words, edit := range map[string]func(*inventory.Machine){
		"reports no LXD":      func(m *inventory.Machine) { m.LXD = nil },
		"has no storage pool": func(m *inventory.Machine) { m.LXD.Pools = nil },
		"cannot run VMs":      func(*inventory.Machine) {},
	} {
		t.Run(words, func(t *testing.T) {
			l := newAgentLab(t)
			l.send(control.AgentUpdate{Report: l.describe(edit)})
			l.applyFails(l.request("applications: {web: {charm: web, num_units: 1, to: ['kvm:new']}}", provider.DeployerBerth), "0/kvm/0", words)
			left, err := l.e.Models(l.Context())
			l.equal([]any{len(left), err}, []any{0, nil})
		})
	}
}

func TestJujusContainersOnlyGainProfiles(t *testing.T) {
	const first, second = "juju-ab12cd-0-lxd-3", "juju-ab12cd-0-lxd-4"
	l := newAgentLab(t)
	l.set(finishes, "")
	l.hasNotice(l.mustApply(l.webs(provider.DeployerJuju)), "LXD profiles are not in place yet: node1 has no LXD")
	l.set(finishes, l.lxd.Socket)
	l.tick()
	l.equal(l.lxd.Profile("kvm") != nil, true)
	l.hasInstances()

	l.lxd.Launch(lxdtest.Instance{Name: first})
	l.lxd.Launch(lxdtest.Instance{Name: second})
	l.importStatus(`model: {name: default, type: iaas}
machines: {"0": {instance-id: "manual:node1", containers: {0/lxd/3: {instance-id: ` + first + `}, 0/lxd/4: {instance-id: ` + second + `}}}}
applications: {web: {charm: web, units: {web/0: {machine: 0/lxd/3}, web/1: {machine: 0/lxd/4}}}}`)
	l.tick()
	l.equal(l.lxd.Instance(first).Profiles, []string{"default", "kvm"})
	l.mustApply(provider.Request{})

	l.lxd.Delete(second)
	l.tick()
	l.hasDown("0/lxd/4")

	l.equal(l.release(provider.ReleaseRequest{All: true}).Destroys(), false)
	l.tick()
	l.hasInstances(first)
}

func TestContainerHostGetsItsContainersProfiles(t *testing.T) {
	l := newClusterLab(t)
	plan := l.mustApply(l.request("applications: {nova: {charm: nova, num_units: 1, to: ['lxd:new'], annotations: {lxd-profiles: kvm}}}", provider.DeployerJuju))
	l.equal(l.lxd.Instance(plan.Hosts[0].Machine).Profiles, []string{"default", "kvm", "nesting"})
	l.hasNotice(plan, "has no agent")
}

func TestAPlanKnowsWhatAnAgentsLXDWouldRefuse(t *testing.T) {
	l := newAgentLab(t)
	l.lxd.AddImageFor("aarch64", "arm", api.InstanceTypeContainer)
	l.lxd.Configure(settings{"limits.memory": "3GiB"})
	report := func() { l.send(control.AgentUpdate{Report: l.describe(func(*inventory.Machine) {})}) }
	report()
	inContainers := func(units int, constraints string) provider.Request {
		const bundle = "{machines: {0: {}}, applications: {web: {charm: web, num_units: %d, to: [%s], constraints: %s}}}"
		return l.request(fmt.Sprintf(bundle, units, strings.Repeat("lxd:0,", units), constraints), provider.DeployerBerth)
	}
	l.refuses(inContainers(1, "mem=1G image-id=nosuch"), "has no image nosuch")
	l.refuses(inContainers(1, "mem=1G image-id=arm"), "image arm is for arm64, not amd64")
	l.refuses(inContainers(1, "cores=1"), "ask for mem=")
	l.refuses(inContainers(4, "mem=1G"), "limits.memory=3G", "need 4G")

	l.lxd.EditProfile("default", func(put *api.ProfilePut) { put.Config = settings{"limits.memory": "1GiB"} })
	report()
	l.mustApply(inContainers(2, "cores=1"))
	report()
	l.refuses(inContainers(4, "cores=1"), "with 2G in use", "need 2G")
	l.equal(len(l.mustApply(inContainers(3, "cores=1")).Containers), 3)
}

// Only the agent knows of it, since no apply has run since.
func TestAContainerThatHasJustStoppedCountsAsLost(t *testing.T) {
	l := newAgentLab(t)
	request := l.webs(provider.DeployerBerth)
	l.mustApply(request)
	l.lxd.Stop(firstWeb)
	l.tick()
	l.hasDown("0/lxd/0")
	l.hasNotice(l.release(provider.ReleaseRequest{Units: []string{"web/1"}, DryRun: true}), "takes the last units of web (1 of 2, with 1 lost already)")

	request.Prune, request.Applications[0].Units, request.Applications[0].To = true, 1, nil
	for _, call := range []func(context.Context, provider.Request) (*provider.Plan, error){l.e.Needs, l.e.Plan, l.e.Reserve} {
		plan, err := call(t.Context(), request)
		storetest.Check(t, err)
		l.hasChanges(plan, provider.RemoveUnit, "web/0")
	}
	l.hasInstances(secondWeb)
}
