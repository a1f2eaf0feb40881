package daemon_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

func TestSpecBecomesAnInstance(t *testing.T) {
	f := newCluster(t, lxdtest.Member{VMs: true})
	f.AddPool("fast", "zfs")
	f.EditProfile("default", func(put *api.ProfilePut) { put.Devices = map[string]profiles.Device{"disk0": put.Devices["root"]} })
	f.expect(lxdstate.InstanceSpec{
		Name: "vm", Goal: lxdstate.Make, Owner: "us", VM: true, Cores: 2, Mem: 2048, RootDisk: 10240, Pool: "fast",
		SSHKeys: []string{"ssh-ed25519 AAAA"}, UserData: "#cloud-config",
	}, lxdstate.Unstarted, lxdstate.Created)

	vm := f.Instance("vm")
	maps.DeleteFunc(vm.Config, func(key, _ string) bool {
		return strings.HasPrefix(key, "volatile.") || strings.HasPrefix(key, "image.")
	})
	equal(t, vm.Type, "virtual-machine")
	equal(t, vm.Config, map[string]string{
		"user.berth.instance": "vm", "user.berth.owner": "us", "limits.cpu": "2", "limits.memory": "2048MiB",
		"user.user-data": "#cloud-config", "cloud-init.user-data": "#cloud-config", "user.meta-data": `public-keys: ["ssh-ed25519 AAAA"]` + "\n",
	})
	equal(t, vm.ExpandedDevices, map[string]profiles.Device{"disk0": {"type": "disk", "path": "/", "pool": "fast", "size": "10240MiB"}})
}

func TestChoiceOfImage(t *testing.T) {
	f := newCluster(t, lxdtest.Member{VMs: true})
	local := f.AddImage("ubuntu@22.04", api.InstanceTypeContainer)
	for name, c := range map[string]struct {
		spec       lxdstate.InstanceSpec
		key, value string
	}{
		"local-for-base":     {lxdstate.InstanceSpec{Base: "ubuntu@22.04"}, "volatile.base_image", local},
		"by-fingerprint":     {lxdstate.InstanceSpec{Base: "centos@9", Image: local[:12]}, "volatile.base_image", local},
		"remote-for-vm":      {lxdstate.InstanceSpec{Base: "ubuntu@22.04", VM: true}, "image.version", "22.04"},
		"remote-for-no-base": {lxdstate.InstanceSpec{}, "image.version", "24.04"},
	} {
		c.spec.Name, c.spec.Goal, c.spec.Owner = name, lxdstate.Make, "us"
		f.expect(c.spec, lxdstate.Unstarted, lxdstate.Created)
		equal(t, f.Instance(name).Config[c.key], c.value)
	}
}

func TestImpossibleInstanceIsNotAskedFor(t *testing.T) {
	f := newFixture(t)
	f.AddImage("vm-image", api.InstanceTypeVM)
	f.expectNoWrites(func() {
		for want, spec := range map[string]lxdstate.InstanceSpec{
			"cannot run VMs":                   {VM: true},
			"has no image nosuch":              {Image: "nosuch"},
			"is for a virtual-machine, not a":  {Image: "vm-image"},
			"no container image for base cent": {Base: "centos@9"},
		} {
			spec.Name, spec.Goal, spec.Owner = "c", lxdstate.Make, "us"
			f.expectError(spec, lxdstate.Absent, want)
		}
		f.EditProfile("default", func(put *api.ProfilePut) { delete(put.Devices, "root") })
		f.expectError(ours("c", lxdstate.Make), lxdstate.Absent, "has no root disk")
	})
}

func TestRootDiskOfAProfileGetsTheDefaultPool(t *testing.T) {
	f := newFixture(t, profiles.Profile{Name: "big", Devices: map[string]profiles.Device{"root": {"type": "disk", "path": "/", "size": "50GiB"}}})
	f.expect(ours("c", lxdstate.Make, "big"), lxdstate.Unstarted, lxdstate.Created)
	want := profiles.Device{"type": "disk", "path": "/", "pool": lxdtest.Pool, "size": "50GiB"}
	equal(t, f.Profile("big").Devices["root"], want)
	equal(t, f.Instance("c").ExpandedDevices["root"], want)
}
