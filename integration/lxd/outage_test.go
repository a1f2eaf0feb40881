//go:build integration

package lxd_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestInstancesThatMoveStopAndVanish(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	members, o := host.Cluster("az1", "az2", "az3"), newOperator(t, host)
	lxd := members[0]
	lxd.LXC("profile", "set", "default", "boot.host_shutdown_timeout=1") // busybox ignores the request
	o.run(0, "sources", "add", "lab", "--type", "lxd", "--url", "unix://"+lxd.Socket)
	in := map[string]provider.Host{}
	for _, h := range o.plan("apply", bundle(t, 3, "annotations: {zone-spread: distinct}"), small).Hosts {
		in[h.Zone] = h
	}
	check := func(when string, down ...string) {
		t.Helper()
		instances := lxd.Instances("default")
		for _, h := range o.plan("status").Hosts {
			if instance, exists := instances[h.Machine]; exists && h.Zone != "az"+instance.Location[1:] {
				t.Errorf("%s, host %s is in %s, and its instance on %s", when, h.ID, h.Zone, instance.Location)
			}
			if (h.Down != "") != slices.Contains(down, h.ID) {
				t.Errorf("%s, host %s has down %q; want only %q down", when, h.ID, h.Down, down)
			}
		}
	}

	lxd.LXC("cluster", "evacuate", "m2", "--force")
	o.run(0, "sources", "refresh")
	check("after an evacuation")
	if exported := o.run(0, "export", "--as", "ansible").Stdout; strings.Contains(exported, "az2") {
		t.Errorf("the export still has az2:\n%s", exported)
	}
	lxd.LXC("cluster", "restore", "m2", "--force")

	moved := in["az2"]
	lxd.LXC("stop", "--force", moved.Machine)
	lxd.LXC("move", moved.Machine, "--target", "m1")
	mentions(t, o.run(1, "apply").Stderr, "host "+moved.ID, "is stopped")
	check("after a move", moved.ID)
	if config := lxd.Instances("default")[moved.Machine].Config; config["volatile.last_state.power"] == "" {
		t.Errorf("a move has lost the sign that the instance has run: %v", config)
	}
	lxd.LXC("start", moved.Machine)

	lxd.LXC("stop", "--force", in["az3"].Machine) // a killed daemon would leave its cgroup behind
	members[2].Kill()
	lxd.ExpireHeartbeat("m3")
	more := write(t, "more.yaml", "applications: {db: {charm: db, num_units: 1}}")
	mentions(t, o.run(1, "apply", more).Stderr, "host "+in["az3"].ID, "does not answer")
	check("with a member dead", in["az3"].ID)
	if added := lxd.Instances("default")["berth-default-3"]; added.Status != "Running" {
		t.Errorf("the new host's instance is %+v", added)
	}
}

func TestReleaseSparesAnInstanceThatTookAHostsName(t *testing.T) {
	t.Parallel()
	lxd, o := localSource(t)
	hosts := o.plan("apply", bundle(t, 2, ""), small).Hosts
	lxd.LXC("delete", "--force", hosts[0].Machine, hosts[1].Machine)
	lxd.LXC("launch", rig.LXDImage, hosts[0].Machine)
	asked := o.run(1, "release").Stderr
	t.Log(asked)
	if strings.Contains(asked, "with its data") || strings.Contains(asked, "erased") {
		t.Error("release says that it deletes something")
	}
	o.run(0, "release", "--all", "--yes")
	checkInstances(t, lxd.Instances("default"), provider.Plan{}, hosts[0].Machine)
}

func TestDaemonDiesInACreation(t *testing.T) {
	t.Parallel()
	lxd, o := localSource(t)
	apply := []string{"apply", bundle(t, 16, ""), small}
	cmd := o.command(apply...)
	must(t, cmd.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if made, _ := os.ReadDir(filepath.Join(lxd.Dir, "containers")); len(made) > 0 {
			break
		}
	}
	lxd.Kill()
	if cmd.Wait() == nil {
		t.Fatal("apply ended before LXD died")
	}
	lxd.Launch()
	halfCreated := 0
	for _, instance := range lxd.Instances("default") {
		if instance.Config["volatile.apply_template"] == "" {
			halfCreated++
		}
	}
	t.Logf("%d instances are half created", halfCreated)
	plan := o.plan(apply...)
	checkInstances(t, lxd.Instances("default"), plan)
}

func TestPageCacheMakesNoRoom(t *testing.T) {
	lxd, o := localSource(t)
	name := o.plan("apply", bundle(t, 1, "constraints: mem=2G"), small).Hosts[0].Machine
	lxd.LXC("exec", name, "--", "busybox", "dd", "if=/dev/zero", "of=/file", "bs=1M", "count=900")
	type resources struct {
		Memory struct {
			Total int `json:"total"`
			Used  int `json:"used"`
		} `json:"memory"`
	}
	freeMiB := func() int {
		memory := decode[resources](t, lxd.LXC("query", "/1.0/resources")).Memory
		return (memory.Total - memory.Used) >> 20
	}
	// The host's own use moves meanwhile, hence a reading on each side of berth's, and the margin.
	before := freeMiB()
	o.run(0, "sources", "refresh")
	free := max(before, freeMiB())
	if more := int(o.member().Capacity.Mem/inventory.MiB) - free; more > 450 {
		t.Errorf("after a container wrote 900M, the room is %dM above what LXD has free", more)
	}
}
