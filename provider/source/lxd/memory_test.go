package lxd

import (
	"net/http"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider/source"
)

func TestPageCacheMakesNoRoom(t *testing.T) {
	const g = inventory.GiB
	fake := lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{Mem: 32 * g, VMs: true})
	other := fake.AddProject("other")
	other.Launch(lxdtest.Instance{Name: "ours", Member: "m2", Config: map[string]string{"limits.memory": "8GiB"}})
	fake.Launch(lxdtest.Instance{Name: "unlimited", Member: "m2"})
	fake.Launch(lxdtest.Instance{Name: "vm", Member: "m2", VM: true, Config: map[string]string{"limits.memory": "4GiB"}})
	d := openFake(t, fake)
	expect(t, d.Start, guest("ours", "m2"), source.Starting, "")
	fake.Move("ours", "m2")
	d.SetOwners(map[string]string{"ours": "us"})
	room := func() inventory.Size {
		machines, _ := list(t, d)
		return machines["m2"].Capacity.Mem
	}
	for _, cache := range []inventory.Size{0, 5 * g} {
		fake.SetMemory("ours", lxdtest.Memory{Anonymous: g, Cache: cache})
		fake.SetMemory("unlimited", lxdtest.Memory{Anonymous: 3 * g, Cache: cache})
		fake.SetMemory("vm", lxdtest.Memory{Anonymous: 2 * g})
		other.SetMemory("ours", lxdtest.Memory{Anonymous: 2 * g, Cache: cache})
		equal(t, room(), (32-8-3-4)*g)
	}

	t.Log("without metrics, what an instance uses counts on top of its limit")
	forbidden := lxdtest.Fault{Status: http.StatusForbidden, Message: "not authorized"}
	fake.Inject(lxdtest.GetMetrics, forbidden)
	equal(t, room(), (32-8-3-4-2)*g)
	fake.Inject(lxdtest.GetMetrics, forbidden, forbidden)
	equal(t, room(), (32-8-3-4-2-1)*g)
}

func TestParseAnonymousMemory(t *testing.T) {
	equal(t, parseAnonymousMemory(`# TYPE lxd_memory_Active_anon_bytes gauge
lxd_memory_Active_anon_bytes{name="a",project="default",type="container"} 4096
lxd_memory_Active_anon_bytes{name="vm",project="default",type="virtual-machine"} 8192
lxd_memory_Cached_bytes{name="a",project="default",type="container"} 8192
lxd_memory_Inactive_anon_bytes{name="a",project="default",type="container"} 2.4e+09
lxd_memory_Shmem_bytes{name="a",project="default",type="container"} 96
`), map[instanceKey]int64{{"default", "a"}: 2_400_004_000})
}
