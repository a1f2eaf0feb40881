//go:build integration

package lxd_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// One cluster serves every case, since starting it takes longer than they do.
func TestRestrictedProject(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	lxd, o := host.Cluster("az1", "az2")[0], newOperator(t, host)
	lxd.LXC("project", "create", "team", "-c", "features.images=false", "-c", "restricted=true", "-c", "limits.instances=4", "-c", "limits.memory=1GiB")
	lxd.LXC("profile", "device", "add", "default", "root", "disk", "path=/", "pool=default", "--project", "team")
	create := func(name string) { lxd.LXC("init", "--empty", name, "-c", "limits.memory=256MiB", "--project", "team") }
	create("theirs")
	token := write(t, "token", lxd.Token("--restricted", "--projects", "team"))
	mentions(t, o.run(0, "sources", "add", "far", "--type", "lxd", "--url", lxd.Address, "--project", "team", "--key-file", token).Stderr, "has no zones")
	refuses := func(reason, file string, flags ...string) {
		t.Helper()
		refusal := o.run(3, append([]string{"apply", file, small}, flags...)...).Stderr
		t.Log(refusal)
		mentions(t, refusal, reason)
	}

	t.Log("what LXD would refuse is refused with nothing written")
	o.run(0, "machines", "set", "m1", "m2", "--features", "kvm")
	writes := lxd.Writes(func() {
		refuses("restricted.devices.unix-char", bundle(t, 1, ""), "--lxd-profiles", "kvm")
		refuses("limits.instances=4, with 1 in use", bundle(t, 4, ""))
		refuses("limits.memory=1G, with 256M in use", bundle(t, 2, "constraints: mem=512M"))
		refuses("no storage pool fast", bundle(t, 1, "constraints: root-disk-source=fast"))
		refuses("az1", bundle(t, 1, "constraints: zones=az1"))
	})
	if len(writes) > 0 {
		t.Errorf("refusals sent %q", writes)
	}

	t.Log("LXD chooses the member, and the plan has no zone")
	h := o.plan("apply", bundle(t, 1, ""), small).Hosts[0]
	if instance := lxd.Instances("team")[h.Machine]; instance.Status != "Running" || h.Zone != "" || h.Guest.Member != instance.Location {
		t.Errorf("host %+v, on %s, is %+v", h, h.Guest.Member, instance)
	}
	o.run(0, "release", "--all", "--yes")

	t.Log("an administrator chooses all the same")
	admin := newOperator(t, host)
	admin.run(0, "sources", "add", "near", "--type", "lxd", "--url", "unix://"+lxd.Socket, "--project", "team")
	if zone := admin.plan("plan", bundle(t, 1, "constraints: maas-name=m2"), small).Hosts[0].Zone; zone != "az2" {
		t.Errorf("m2 is in zone %q", zone)
	}

	t.Log("berth chooses among the project's cluster groups, and what it makes leaves the project working")
	lxd.LXC("cluster", "group", "create", "ours")
	lxd.LXC("cluster", "group", "assign", "m2", "default,ours")
	lxd.LXC("project", "set", "team", "restricted.cluster.groups=ours", "restricted.cluster.target=allow", "restricted.containers.nesting=allow")
	plan, instances := o.plan("apply", bundle(t, 2, ""), "--model", "two", "--lxd-profiles", "nesting", small), lxd.Instances("team")
	checkInstances(t, instances, plan, "theirs")
	for _, h := range plan.Hosts {
		if instance := instances[h.Machine]; instance.Location != "m2" || h.Zone != "az2" || instance.Config["security.nesting"] != "true" {
			t.Errorf("host %s, in zone %s, is %+v", h.ID, h.Zone, instance)
		}
	}
	create("theirs-too")
	refuses("limits.instances=4, with 4 in use", bundle(t, 1, ""), "--model", "three")
	if got := lxd.LXC("profile", "list", "--project", "team", "--format", "csv"); strings.Contains(got, "kvm") {
		t.Errorf("the project has profiles:\n%s", got)
	}
}
