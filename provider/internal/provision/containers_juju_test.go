package provision_test

import (
	"testing"

	lxdapi "github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/store/storetest"
)

// The instances that Juju makes, with numbers of its own.
const jujusNova, jujusDB = "juju-ab12cd-7-lxd-4", "juju-ab12cd-7-lxd-3"

// newJujuLab has reserved nova's container, with some profiles, and db's with none. Its agent works only at a tick.
func newJujuLab(t *testing.T, nova string) *agentLab {
	l := newAgentLab(t)
	l.send(control.AgentUpdate{Outcome: &api.Outcome{WatchesLXD: true}})
	l.set(acknowledges, l.lxd.Socket)
	for name, config := range map[string]map[string]string{"xattr": {"security.syscalls.intercept.setxattr": "true"}, "note": {"user.note": "x"}} {
		_, err := l.e.AddProfile(t.Context(), provider.ProfileRequest{Profile: profiles.Profile{Name: name, Config: config}})
		storetest.Check(t, err)
	}
	_, err := l.e.Reserve(t.Context(), l.request(`{machines: {0: {}}, applications: {
  a-nova: {charm: nova, num_units: 1, to: ["lxd:0"], `+nova+`}, db: {charm: db, num_units: 1, to: ["lxd:0"]}}}`, provider.DeployerJuju))
	storetest.Check(t, err)
	return l
}

const withKVM = "annotations: {lxd-profiles: kvm}"

func (l *agentLab) handOver(id, knownAs string) error {
	request := provider.HandOverRequest{Revision: l.status().Basis.Revision, KnownAs: map[string]string{id: knownAs}}
	_, err := l.e.HandOver(l.Context(), request)
	return err
}

func (l *agentLab) handOverFails(id, knownAs, text string) {
	l.Helper()
	err := l.handOver(id, knownAs)
	if err == nil {
		l.Fatalf("the hand-over succeeded, want an error with %q", text)
	}
	l.mentions(err.Error(), text)
}

// silence makes the agent stale.
func (l *agentLab) silence() {
	l.round(false)
	l.round(false)
}

// work has the agent make one whole pass.
func (l *agentLab) work() {
	l.set(finishes, l.lxd.Socket)
	l.tick()
	l.set(acknowledges, l.lxd.Socket)
}

func TestHandOverRefusesProfilesThatWouldNotArrive(t *testing.T) {
	for name, c := range map[string]struct {
		nova  string
		spoil func(*agentLab)
		want  string
	}{
		"stale agent":    {withKVM, (*agentLab).silence, "its agent is silent"},
		"released agent": {withKVM, func(l *agentLab) { l.send(control.AgentUpdate{Outcome: &api.Outcome{}}) }, "too old"},
		"no LXD": {withKVM, func(l *agentLab) {
			l.send(control.AgentUpdate{Report: l.describe(func(m *inventory.Machine) { m.LXD = nil })})
		}, "reports no LXD"},
		"restart": {"annotations: {lxd-profiles: xattr}", func(*agentLab) {}, "sets security.syscalls.intercept.setxattr"},
		"VM":      {"annotations: {lxd-profiles: note}, constraints: virt-type=virtual-machine", func(*agentLab) {}, "it is a VM"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newJujuLab(t, c.nova)
			c.spoil(l)
			l.handOverFails("0", "manual:node1", c.want)
			l.equal(l.status().Hosts[0].State, provider.Reserved)
			l.equal(len(l.lxd.Writes()), 0)
		})
	}
}

func TestJujusContainerGetsItsProfilesWithoutApply(t *testing.T) {
	l := newJujuLab(t, withKVM)
	l.handOverFails("0/lxd/0", jujusNova, "has not been handed over")
	storetest.Check(t, l.handOver("0", "manual:node1"))
	l.hasContainer(0, provider.HandedOver, "LXD profiles not in place: the agent of node1")
	l.work()
	l.hasContainer(0, provider.HandedOver, "LXD profiles not in place: Juju has yet to make the container")
	l.hasContainer(1, provider.HandedOver, "")

	l.lxd.Launch(lxdtest.Instance{Name: jujusDB})
	l.lxd.Launch(lxdtest.Instance{Name: jujusNova})
	l.handOverFails("0/lxd/0", "someones", "not a name that Juju gives")
	storetest.Check(t, l.handOver("0/lxd/0", jujusNova))
	l.hasContainer(0, provider.HandedOver, "LXD profiles not in place: the agent of node1")
	l.work()
	l.hasContainer(0, provider.HandedOver, "")
	l.equal(l.lxd.Instance(jujusNova).Profiles, []string{"default", "kvm"})
	l.equal(l.lxd.Instance(jujusDB).Profiles, []string{"default"})

	l.importStatus(jujusStatus)
	l.lxd.EditInstance(jujusNova, func(put *lxdapi.InstancePut) { put.Profiles = []string{"default"} })
	l.work()
	l.hasContainer(1, provider.Confirmed, "")
	l.equal(l.lxd.Instance(jujusNova).Profiles, []string{"default", "kvm"})
	l.handOverFails("7/lxd/4", jujusDB, "export the model again")

	l.silence()
	l.hasContainer(1, provider.Confirmed, "LXD profiles not in place: the agent of node1 is silent")
}

const jujusStatus = `model: {name: default, type: iaas}
machines: {"7": {instance-id: "manual:node1", containers: {7/lxd/3: {instance-id: ` + jujusDB + `}, 7/lxd/4: {instance-id: ` + jujusNova + `}}}}
applications: {a-nova: {charm: nova, units: {a-nova/0: {machine: 7/lxd/4}}}, db: {charm: db, units: {db/0: {machine: 7/lxd/3}}}}`

func TestImportAloneDoesNotShowProfilesInPlace(t *testing.T) {
	l := newJujuLab(t, withKVM)
	l.importStatus(jujusStatus)
	l.hasContainer(1, provider.Confirmed, "LXD profiles not in place: berth apply")
}

func TestAnothersProfileShowsBeforeJujuMakesAnything(t *testing.T) {
	l := newJujuLab(t, withKVM)
	l.lxd.EditProfile("kvm", func(*lxdapi.ProfilePut) {})
	storetest.Check(t, l.handOver("0", "manual:node1"))
	l.work()
	l.hasContainer(0, provider.HandedOver, "a profile called kvm that berth did not create")
}
