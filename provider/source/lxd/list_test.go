package lxd

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

func mustOpen(t *testing.T, config provider.Source) source.InstanceDriver {
	t.Helper()
	opened, err := open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(opened.Close)
	return opened.(source.InstanceDriver)
}

func openFake(t *testing.T, fake *lxdtest.Server) source.InstanceDriver {
	t.Helper()
	return mustOpen(t, mustConnect(t, provider.Source{Name: "lab", URL: fake.URL}))
}

func list(t *testing.T, d source.Driver) (machines map[string]inventory.Machine, notices string) {
	t.Helper()
	machines = map[string]inventory.Machine{}
	lines, err := d.List(t.Context(), func(m inventory.Machine) { machines[m.Name] = m })
	if err != nil {
		t.Fatal(err)
	}
	return machines, strings.Join(lines, "\n")
}

func TestListMembers(t *testing.T) {
	fake := lxdtest.NewCluster(t,
		lxdtest.Member{FailureDomain: "az1", Groups: []string{"gpu"}, VMs: true, Architecture: "aarch64", Cores: 4, Mem: 8 * inventory.GiB, Disk: 100 * inventory.GiB},
		lxdtest.Member{},
		lxdtest.Member{Config: map[string]string{"scheduler.instance": "manual"}},
		lxdtest.Member{})
	fake.Evacuate("m4")
	machines, notices := list(t, openFake(t, fake))
	first := machines["m1"]
	equal(t, first, inventory.Machine{
		Name: "m1", Zone: "az1", Arch: "arm64", Cores: 4, Mem: 8 * inventory.GiB, Tags: []string{"gpu"}, Features: []string{"kvm"},
		Capacity: &inventory.Capacity{Cores: 64, Mem: 8 * inventory.GiB, Disk: 100 * inventory.GiB, VMs: true, Pool: "default", Project: first.Capacity.Project},
		LXD:      first.LXD, InstanceID: "lxd:" + first.LXD.ID + "/default",
	})
	equal(t, machines["m2"].Zone, "m2")
	equal(t, machines["m3"].Unavailable, "its scheduler.instance is manual")
	equal(t, machines["m4"].Unavailable, "LXD shows it as evacuated")
	equal(t, machines["m4"].Outage, "")
	if strings.Contains(notices, "\n") || !strings.Contains(notices, "which kernel modules m2 has") {
		t.Errorf("the notices are %q", notices)
	}
}

func TestListInstancesOfOthers(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "theirs", Config: map[string]string{"limits.cpu": "2", "limits.memory": "4GiB", "image.os": "Ubuntu", "image.release": "jammy"}})
	fake.AddProject("other").Launch(lxdtest.Instance{Name: "elsewhere", Config: map[string]string{"limits.cpu": "1", "limits.memory": "8GiB"}})
	d := openFake(t, fake)
	_, err := d.Acquire(t.Context(), guest("ours", "m1"))
	equal(t, err, nil)
	d.SetOwners(map[string]string{"ours": "us", "theirs": "us"})

	machines, _ := list(t, d)
	equal(t, slices.Sorted(maps.Keys(machines)), []string{"m1", "theirs"})
	room := machines["m1"].Capacity
	equal(t, *room, inventory.Capacity{Cores: 8*16 - 3, Mem: 20 * inventory.GiB, Disk: 1024 * inventory.GiB, Pool: "default", Project: room.Project})
	m := machines["theirs"]
	equal(t, m, inventory.Machine{
		Name: "theirs", InstanceID: "theirs", Zone: "m1", Arch: "amd64", Platform: inventory.Container, Cores: 2, Mem: 4 * inventory.GiB, Base: "ubuntu@22.04",
		InUse: "an instance that berth did not create", Address: fake.Instance("theirs").State.Network["eth0"].Addresses[0].Address,
		Domains: inventory.Domains{inventory.KindMachine: "m1"}, VMHostID: machines["m1"].InstanceID,
	})
}

func TestListWithARestrictedCertificate(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "hidden"})
	fake.AddProject("ceph").Launch(lxdtest.Instance{Name: "visible"})
	config := provider.Source{URL: fake.MemberURL("m1"), Key: provider.Secret(fake.Token("ceph")), Options: map[string]string{ProjectOption: "ceph", OvercommitOption: "2"}}
	machines, _ := list(t, mustOpen(t, mustConnect(t, config)))
	equal(t, slices.Sorted(maps.Keys(machines)), []string{"m1", "visible"})
	equal(t, machines["m1"].Capacity.Cores, 8*2-1)
}

func TestListWithoutARootDisk(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{VMs: true})
	fake.EditProfile("default", func(put *api.ProfilePut) { delete(put.Devices, "root") })
	machines, notices := list(t, openFake(t, fake))
	equal(t, machines["m1"].Capacity.Disk, 0)
	equal(t, notices, "source lab has no room: the default profile of LXD's project default has no root disk")
}

func TestUnreadableResourcesFailOnlyASingleServer(t *testing.T) {
	broken := lxdtest.Fault{Status: http.StatusInternalServerError, Message: "sysfs is gone"}
	cluster := lxdtest.NewCluster(t, lxdtest.Member{})
	cluster.Inject(lxdtest.GetResources, broken)
	machines, _ := list(t, openFake(t, cluster))
	equal(t, machines["m1"].Unavailable, "cannot read its resources: sysfs is gone")
	equal(t, machines["m1"].Outage, "")

	single := lxdtest.New(t, lxdtest.Member{})
	single.Inject(lxdtest.GetResources, broken)
	_, err := openFake(t, single).List(t.Context(), func(m inventory.Machine) { t.Errorf("visited %s", m.Name) })
	errorHas(t, err, "sysfs is gone")
}
