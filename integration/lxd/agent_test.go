//go:build integration

package lxd_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

// agentHost is a daemon with an agent beside it, called node1, and a server for that.
type agentHost struct {
	*operator
	lxd    *rig.LXD
	server *rig.Server
	dir    string
}

func newAgentHost(t *testing.T, lxd *rig.LXD) *agentHost {
	server := rig.Serve(t, rig.ServerOptions{Under: lxd.Under()})
	h := &agentHost{&operator{t, lxd.LXDHost, server.State}, lxd, server, t.TempDir()}
	cmd := lxd.Command(h.agent("join", "--name", "node1")...)
	cmd.Stdin = strings.NewReader(server.Token(t))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("cannot join: %v\n%s", err, out)
	}
	return h
}

func (h *agentHost) agent(args ...string) []string {
	return append([]string{"env", "LXD_SOCKET=" + h.lxd.Socket, "BERTH_AGENT_DIR=" + h.dir, rig.Binary("berth-agent")}, args...)
}

func (h *agentHost) startAgent() *rig.Process {
	return rig.Start(h.t, h.lxd.Under(h.agent("run", "--probe-interval", "500ms")...)...)
}

func (h *agentHost) statusSays(text string) {
	h.t.Helper()
	rig.Eventually(h.t, "the status says "+text, func() bool { return strings.Contains(h.run(0, "status").Stdout, text) })
}

func TestAgentMakesContainers(t *testing.T) {
	t.Parallel()
	needKVM(t)
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()
	lxd.LXC("init", rig.LXDImage, "berth-default-0-lxd-1")
	h := newAgentHost(t, lxd)
	agent := h.startAgent()
	file := write(t, "bundle.yaml", `{machines: {0: {}}, applications: {web: {charm: web, num_units: 2, to: ["lxd:0", "lxd:0"],
  constraints: cores=1 mem=200M image-id=busybox, annotations: {lxd-profiles: kvm}}}}`)
	if !h.machines()[0].LXD.VMs {
		mentions(t, h.run(1, "apply", bundle(t, 1, "to: ['kvm:new']"), "--deployer", "berth").Stderr, "cannot run VMs")
	}

	mentions(t, h.run(1, "apply", file, "--deployer", "berth").Stderr, "berth-default-0-lxd-1 that this model did not create")
	h.statusSays("did not create")
	if asked := h.run(1, "release").Stderr; strings.Contains(asked, "berth-default-0-lxd-1") {
		t.Errorf("release would delete someone else's container:\n%s", asked)
	}
	lxd.LXC("rename", "berth-default-0-lxd-1", "theirs")
	plan := h.plan("apply")
	for _, c := range plan.Containers {
		got := lxd.Instances("default")[c.InstanceID]
		if c.State != provider.Ready || c.Address == "" || got.Status != "Running" || got.Config["limits.memory"] != "200MiB" || got.Config["limits.cpu"] != "1" {
			t.Fatalf("container %+v is %+v", c, got)
		}
		lxd.LXC("exec", c.InstanceID, "--", "test", "-c", "/dev/kvm")
	}
	checkApplyOnlyReads(t, lxd, h.operator, file)

	t.Log("the agent repairs a profile by itself, and leaves a stopped container stopped")
	first, second := plan.Containers[0].InstanceID, plan.Containers[1].InstanceID
	lxd.LXC("stop", "--force", second)
	_ = syscall.Kill(agent.Pid, syscall.SIGSTOP) // or its repair could race with the edit, and make that fail
	lxd.LXC("profile", "device", "remove", "kvm", "kvm")
	_ = syscall.Kill(agent.Pid, syscall.SIGCONT)
	rig.Eventually(t, "the profile is whole", func() bool { return strings.Contains(lxd.LXC("profile", "show", "kvm"), "/dev/kvm") })
	h.statusSays(second + " is stopped")

	h.run(0, "release", "web/1", "--yes")
	if left := lxd.Instances("default"); len(left) != 2 || left[first].Status != "Running" {
		t.Errorf("LXD is left with %+v", left)
	}

	t.Log("a deletion outlasts the model, and waits for the agent")
	agent.Stop(syscall.SIGKILL)
	h.server.Stop(syscall.SIGTERM)
	mentions(t, h.run(0, "release", "--all", "--yes").Stderr, "yet to be deleted", "berth serve")
	mentions(t, h.run(1, "apply", file, "--deployer", "berth").Stderr, "berth serve is not running")
	rig.Serve(t, rig.ServerOptions{State: h.state, Listen: h.server.Address, Under: lxd.Under()})
	h.startAgent()
	rig.Eventually(t, "the container is gone", func() bool { return len(lxd.Instances("default")) == 1 })
	checkInstances(t, lxd.Instances("default"), provider.Plan{}, "theirs")
}

func TestAgentServesJujusContainers(t *testing.T) {
	t.Parallel()
	needKVM(t)
	lxd := rig.NewLXDHost(t).Cluster("rack7")[0]
	h := newAgentHost(t, lxd)
	h.startAgent()
	m := h.machines()[0]
	if l := m.LXD; m.Zone != "rack7" || l.Member != "m1" || l.Version == "" || !slices.Equal(l.Pools, []string{"default"}) {
		t.Errorf("the agent reports zone %s and %+v", m.Zone, l)
	}
	file := write(t, "bundle.yaml", `{machines: {0: {}}, applications: {
  nova: {charm: nova, num_units: 1, to: ["lxd:0"], annotations: {lxd-profiles: kvm}}, db: {charm: db, num_units: 1, to: ["lxd:0"]}}}`)
	h.run(0, "reserve", file)
	if strings.Contains(lxd.LXC("profile", "list"), "kvm") {
		t.Error("reserving made a profile")
	}
	h.run(0, "apply")
	mentions(t, lxd.LXC("profile", "show", "kvm"), "/dev/kvm")
	if len(lxd.Instances("default")) > 0 {
		t.Error("berth made Juju's containers")
	}

	t.Log("Juju makes them, and numbers them its own way")
	lxd.LXC("init", rig.LXDImage, "juju-ab12cd-0-lxd-3")
	lxd.LXC("init", rig.LXDImage, "juju-ab12cd-0-lxd-4")
	h.run(0, "import", write(t, "status.yaml", fmt.Sprintf(`model: {name: default, type: iaas}
machines:
  "0":
    instance-id: manual:%s
    containers: {0/lxd/3: {instance-id: juju-ab12cd-0-lxd-3}, 0/lxd/4: {instance-id: juju-ab12cd-0-lxd-4}}
applications:
  nova: {charm: nova, units: {nova/0: {machine: 0/lxd/3}}}
  db: {charm: db, units: {db/0: {machine: 0/lxd/4}}}
`, m.Name)))
	rig.Eventually(t, "nova's container has the profile", func() bool {
		return slices.Contains(lxd.Instances("default")["juju-ab12cd-0-lxd-3"].Profiles, "kvm")
	})
	h.run(0, "release", "--all", "--yes")
	if left := lxd.Instances("default"); len(left) != 2 || len(left["juju-ab12cd-0-lxd-4"].Profiles) != 1 {
		t.Errorf("LXD is left with %+v", left)
	}

	t.Log("a machine that becomes a source's member is not free")
	h.run(0, "sources", "add", "lab", "--type", "lxd", "--url", "unix://"+lxd.Socket)
	mentions(t, h.run(0, "machines", "show", "node1").Stdout, "m1 of LXD source lab")
}
