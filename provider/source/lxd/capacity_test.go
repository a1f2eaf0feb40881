package lxd

import (
	"reflect"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

const gib = 1 << 30

// running is a container that uses 1 GiB each of memory and disk.
func running(owner, cpu, mem, disk string) *api.InstanceFull {
	return &api.InstanceFull{
		Name: "c", Type: "container", StatusCode: api.Running,
		Config:          map[string]string{"user.berth.instance": "c", "user.berth.owner": owner},
		ExpandedConfig:  map[string]string{"limits.cpu": cpu, "limits.memory": mem},
		ExpandedDevices: map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "p", "size": disk}},
		State:           &api.InstanceState{Memory: api.InstanceStateMemory{Usage: gib}, Disk: map[string]api.InstanceStateDisk{"root": {Usage: gib}}},
	}
}

func TestCapacity(t *testing.T) {
	vm := running("", "", "", "")
	vm.Type, vm.StatusCode, vm.State = "virtual-machine", api.Stopped, nil
	const g = inventory.GiB
	// Each server has 4 CPUs, 64 GiB of memory and 100 GiB of disk, and uses 4 GiB of each.
	for name, c := range map[string]struct {
		instance *api.InstanceFull
		driver   string
		want     inventory.Capacity
	}{
		"ours gives back what it uses": {running("us", "2", "8GiB", "8GiB"), "dir", inventory.Capacity{Cores: 64, Mem: 61 * g, Disk: 97 * g}},
		"another berth's":              {running("them", "2", "8GiB", "8GiB"), "dir", inventory.Capacity{Cores: 62, Mem: 53 * g, Disk: 89 * g}},
		"without limits":               {running("", "", "", ""), "dir", inventory.Capacity{Cores: 63, Mem: 60 * g, Disk: 96 * g}},
		"pinned, with a share":         {running("", "0-2,7", "50%", ""), "dir", inventory.Capacity{Cores: 60, Mem: 29 * g, Disk: 96 * g}},
		"over everything":              {running("", "100", "1TB", "1TB"), "dir", inventory.Capacity{}},
		"a stopped VM":                 {vm, "dir", inventory.Capacity{Cores: 63, Mem: 59 * g, Disk: 86 * g}},
		"on a pool that is shared":     {running("", "1", "1GiB", "17GiB"), "ceph", inventory.Capacity{Cores: 63, Mem: 60 * g, Disk: 40 * g}},
	} {
		d := &driver{owners: map[string]string{"c": "us"}, daemon: &daemon.Daemon{Server: &api.Server{}}}
		d.daemon.Server.Environment.StorageSupportedDrivers = []api.ServerStorageDriverInfo{{Name: "dir"}, {Name: "ceph", Remote: true}}
		servers := []*server{{instances: []*api.InstanceFull{c.instance}, anonymous: map[instanceKey]int64{{name: "c"}: gib}}, {}}
		for _, s := range servers {
			s.machine = inventory.Machine{Cores: 4, Capacity: &inventory.Capacity{Pool: "p"}}
			s.usage = usage{mem: amount{64 * gib, 4 * gib}, disk: map[string]amount{"p": {100 * gib, 4 * gib}}}
		}
		d.assignCapacity(servers, []api.StoragePool{{Name: "p", Driver: c.driver}})
		c.want.Pool = "p"
		if !reflect.DeepEqual(*servers[0].machine.Capacity, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, servers[0].machine.Capacity, c.want)
		}
	}
}
