package constraints

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestHardwareIsSpeltOneWay(t *testing.T) {
	for text, want := range map[string]string{
		"disks=500g,2X4tb:ssd,4T:ssd": "disks=3x4T:ssd,500G",
		"disks=2":                     "disks=2",
		"disks=2:4T:hdd,ssd:1tb":      "disks=2x4T:hdd,1T:ssd",
		"disks=0":                     "disks=",
		"disks=nvme,2xxfs":            "disks=1:nvme,2:xfs",
		"disks=2xȺȺȺ":                 "disks=2:ȺȺȺ",
		"disks=1:7200rpm":             "disks=1:7200rpm",
		"gpus=2:a100":                 "gpus=2:a100",
		"nic-speed=2500":              "nic-speed=2.5G",
		"nic-speed=100m":              "nic-speed=100M",
		"sriov=true":                  "sriov=1",
		"huge-pages=16g:1024,1G:64k":  "huge-pages=16G:1G,1G:64K",
	} {
		got, err := Parse(text)
		if err != nil || got.String() != want || !MustParse(want).Equal(got) {
			t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
		}
	}
	for _, text := range []string{
		"disks=2x500", "disks=1.5", "disks=-1", "disks=5000", "disks=4T:", "disks=^ssd", "disks=7200rpm", "gpus=2x40G",
		"nic-speed=fast", "nic-speed=NaN", "sriov=1.5", "huge-pages=1G:2G", "huge-pages=1G:", "serial=^a",
	} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%s: got %q, want a mistake", text, got)
		}
	}
}

func TestHardwareFilters(t *testing.T) {
	m := inventory.Machine{
		NICs: []inventory.NIC{{SpeedMbps: 25000}, {SpeedMbps: 1000, MaxVFs: 8}},
		GPUs: []inventory.GPU{{Vendor: "10de", Device: "20f1", Model: "GA100 [A100 PCIe 40GB]"}},
		Hardware: &inventory.Hardware{
			CPUModel: "AMD EPYC 7543 32-Core", CPUFlags: "avx2 svm", NUMANodes: 2, Serial: "AB12",
			HugePages: []inventory.HugePages{{PageKiB: 2048, Total: 4096}, {PageKiB: 1 << 20, Total: 8192}},
		},
	}
	m.SetSpareDisks([]inventory.Disk{{Size: inventory.TiB, Kind: inventory.NVMe}, {Size: 4 * inventory.TiB, Kind: inventory.HDD}})
	const met = ""
	for text, found := range map[string]string{
		"disks=1T:ssd,1T": met, "disks=2T:ssd": "4T:hdd,1T:nvme", "disks=3": "4T,1T",
		"gpus=nvidia:a100": met, "gpus=1:10de:20f1": met, "gpus=a10": "1:GA100 [A100 PCIe 40GB]",
		"nic-speed=25G": met, "nic-speed=40G": "25G", "sriov=8": met, "sriov=9": "8", "numa-nodes=2": met, "numa-nodes=4": "2",
		"huge-pages=12G": met, "huge-pages=12G:1G": "4G:2M,8G:1G",
		"cpu-model=xeon,epyc-7543": met, "cpu-model=754": m.Hardware.CPUModel,
		"cpu-flags=avx2,^vmx": met, "cpu-flags=avx,^svm": "no avx and svm", "serial=ab12": met, "serial=AB1": "AB12",
	} {
		term := MustParse(text).Terms()[0]
		holds, known := term.Filter()(&m)
		if !known || holds != (found == met) || !holds && term.Found(&m) != found {
			t.Errorf("%s: holds %v, known %v, found %q, want %q", text, holds, known, term.Found(&m), found)
		}
		if _, known := term.Filter()(&inventory.Machine{}); known {
			t.Errorf("%s is known of a machine of which nothing is", text)
		}
	}
}

func TestADiskOfUnknownKindLeavesTheAnswerUnknown(t *testing.T) {
	m := &inventory.Machine{Disks: []inventory.Size{inventory.TiB}}
	for text, want := range map[string]bool{"disks=ssd": false, "disks=2:ssd": true, "disks=2T:ssd": true} {
		if holds, known := MustParse(text).Terms()[0].Filter()(m); holds || known != want {
			t.Errorf("%s: holds %v, known %v", text, holds, known)
		}
	}
}

func TestDisksAreMatchedAsByBruteForce(t *testing.T) {
	var fits func(wanted []Devices, disks []inventory.Disk) bool
	fits = func(wanted []Devices, disks []inventory.Disk) bool {
		if len(wanted) == 0 {
			return true
		}
		for i, disk := range disks {
			if disk.Size >= wanted[0].Size && all(wanted[0].Tags, disk.Is) && fits(wanted[1:], slices.Concat(disks[:i], disks[i+1:])) {
				return true
			}
		}
		return false
	}
	random := rand.New(rand.NewPCG(1, 2))
	tags := func() []string {
		return slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return random.IntN(2) == 0 })
	}
	met := 0
	for range 5000 {
		disks := make([]inventory.Disk, 6)
		for i := range disks {
			disks[i] = inventory.Disk{Size: inventory.Size(1 + random.IntN(3)), Kind: inventory.HDD, Tags: tags()}
		}
		wanted := make([]Devices, 1+random.IntN(5))
		for i := range wanted {
			wanted[i] = Devices{Count: 1, Size: inventory.Size(random.IntN(3)), Tags: tags()}
		}
		var m inventory.Machine
		m.SetSpareDisks(disks)
		got, _ := DevicesTerm(Disks, wanted).Filter()(&m)
		if got != fits(wanted, disks) {
			t.Fatalf("%v on %v: got %v", wanted, disks, got)
		}
		if got {
			met++
		}
	}
	if met < 500 || met > 4500 {
		t.Errorf("%d of 5000 cases are met, so the test is one-sided", met)
	}
}
