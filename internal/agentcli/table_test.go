package agentcli

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestTableShowsEveryKnownField(t *testing.T) {
	var got strings.Builder
	must(t, writeMachineTable(&got, inventory.Machine{
		Name: "n1", Cores: 8, Mem: 16 * inventory.GiB, MemUsableKiB: 15 << 20, Platform: inventory.Metal,
		Disks: []inventory.Size{inventory.TiB, 2 * inventory.TiB}, Features: []string{},
		NICs:     []inventory.NIC{{Name: "eth0", MAC: "52:54:00:00:01:00", SpeedMbps: 1000}, {Name: "eth1"}},
		GPUs:     []inventory.GPU{{Address: "0000:3b:00.0", Vendor: "10de", Device: "1e04"}},
		Warnings: []string{"unreadable"}, Pool: "gold", InUse: "busy",
	}))
	const want = `name        n1
platform    metal
cores       8
mem         16G
mem-usable  15G
disks       1T 2T
nic         eth0 52:54:00:00:01:00 1000 Mb/s
nic         eth1
gpu         0000:3b:00.0 10de:1e04
features    none
pool        gold
in-use      busy
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", got.String(), want)
	}
}

func TestTableShowsHardware(t *testing.T) {
	m := inventory.Machine{
		NICs: []inventory.NIC{{Name: "eth0", SpeedMbps: 25000, MaxVFs: 64}},
		GPUs: []inventory.GPU{{Vendor: "10de", Device: "20b0", VendorName: "NVIDIA", Model: "GA100"}},
		Hardware: &inventory.Hardware{
			CPUModel: "POWER9", CPUFlags: "altivec vsx", NUMANodes: 2, Serial: "S1", HugePages: []inventory.HugePages{{PageKiB: 2048, Total: 1024}},
		},
	}
	m.SetSpareDisks([]inventory.Disk{{Size: inventory.TiB, Name: "md0", Kind: inventory.RAID, Tags: []string{"raid1", "ssd"}}})
	var got strings.Builder
	must(t, writeMachineTable(&got, m))
	const want = `disk        md0 1T raid raid1 ssd
nic         eth0 25000 Mb/s SR-IOV (64 VFs)
gpu         10de:20b0 NVIDIA GA100
cpu-model   POWER9
cpu-flags   altivec vsx
numa-nodes  2
huge-pages  1G in pages of 2048 KiB
serial      S1
`
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", got.String(), want)
	}
}
