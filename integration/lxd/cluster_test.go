//go:build integration

package lxd_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestRemoteProject(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	lxd, other, o := host.Start(), host.Start(), newOperator(t, host)
	lxd.Listen(8443)
	other.Listen(8444)
	lxd.LXC("project", "create", "ceph", "-c", "features.images=false")
	lxd.LXC("profile", "device", "add", "default", "root", "disk", "path=/", "pool=default", "--project", "ceph")
	token := lxd.Token("--restricted", "--projects", "ceph")
	add := func(code int, address string) string {
		r := o.run(code, "sources", "add", "far", "--type", "lxd", "--url", address, "--project", "ceph", "--cpu-overcommit", "2",
			"--key-file", write(t, "token", "Client berth certificate add token:\r\n"+token+"\r\n"), "--format=json")
		if text := r.Stdout + r.Stderr; strings.Contains(text, token) || strings.Contains(text, "PRIVATE KEY") {
			t.Errorf("a secret is in:\n%s", text)
		}
		return r.Stderr
	}
	mentions(t, add(1, other.Address), "the token is for")
	mentions(t, add(0, "https://"+lxd.Address+"/"), "does not tell which kernel modules")
	mentions(t, add(1, lxd.Address), "refused the token")
	if m := o.member(); m.Capacity.Cores != 2*m.Cores || m.Features != nil {
		t.Errorf("the server is %+v, with room %+v", m, m.Capacity)
	}
	mentions(t, o.run(3, "plan", bundle(t, 1, ""), "--lxd-profiles", "kvm").Stderr, "unknown")

	plan := o.plan("apply", bundle(t, 1, ""), "--lxd-profiles", "nesting", small)
	checkInstances(t, lxd.Instances("ceph"), plan)
	if len(lxd.Instances("default")) > 0 {
		t.Error("the default project has instances")
	}

	t.Log("another server at the same address is not trusted")
	lxd.Listen(8445)
	other.Listen(8443)
	mentions(t, o.run(1, "sources", "refresh").Stderr, "certificate")
}

func TestCluster(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	members, o := host.Cluster("az1", "az2", ""), newOperator(t, host)
	first := members[0]
	o.run(0, "sources", "add", "far", "--type", "lxd", "--url", members[2].Address, "--key-file", write(t, "token", members[2].Token()))
	locations := func(model, file string) []string {
		t.Helper()
		plan, instances := o.plan("apply", file, "--model", model, small), first.Instances("default")
		zones := map[string]string{"m1": "az1", "m2": "az2", "m3": "m3"}
		var found []string
		for _, h := range plan.Hosts {
			instance := instances[h.Machine]
			found = append(found, instance.Location)
			if instance.Status != "Running" || zones[instance.Location] != h.Zone {
				t.Errorf("host %s in zone %s is %+v", h.ID, h.Zone, instance)
			}
		}
		return slices.Sorted(slices.Values(found))
	}
	distinct := bundle(t, 3, "annotations: {zone-spread: distinct}")
	if got := locations("a", distinct); !slices.Equal(got, []string{"m1", "m2", "m3"}) {
		t.Errorf("distinct units are on %q", got)
	}
	if got := locations("b", bundle(t, 2, "constraints: zones=az2")); !slices.Equal(got, []string{"m2", "m2"}) {
		t.Errorf("units for az2 are on %q", got)
	}

	t.Log("the member that berth talks to goes offline")
	o.run(0, "release", "--model", "a", "--all", "--yes")
	members[2].Kill()
	mentions(t, o.run(3, "apply", distinct, "--model", "c", small).Stderr, "m3")
	first.ExpireHeartbeat("m3")
	had := slices.Sorted(maps.Keys(first.Instances("default")))
	mentions(t, o.run(3, "apply", distinct, "--model", "c", small).Stderr, "offline")
	if got := slices.Sorted(maps.Keys(first.Instances("default"))); !slices.Equal(got, had) {
		t.Errorf("a refusal left %q", got)
	}
	if got := locations("c", bundle(t, 3, "")); slices.Contains(got, "m3") {
		t.Errorf("units are on %q", got)
	}
}
