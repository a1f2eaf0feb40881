package maas

import (
	"reflect"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestSpareDisksAreThoseOfTheStorageFilter(t *testing.T) {
	got, _ := convert(t, `"cpu_count": 4, "boot_disk": {"id": 1, "size": 1000000000},
		"physicalblockdevice_set": [
			{"id": 1, "name": "sda", "size": 1000000000},
			{"id": 2, "name": "sdb", "size": 2000000000, "tags": ["rotary"]},
			{"id": 3, "name": "nvme0n1", "size": 3000000000, "tags": ["ssd"]},
			{"id": 4, "name": "sdc", "size": 4000000000, "filesystem": {"fstype": "raid"}}],
		"virtualblockdevice_set": [
			{"id": 5, "name": "md0", "size": 5000000000},
			{"id": 6, "name": "bcache0", "size": 6000000000},
			{"id": 7, "name": "md1", "size": 7000000000, "filesystem": {"fstype": "bcache-backing"}}],
		"raids": [{"virtual_device": {"id": 5}}, {"virtual_device": {"id": 7}}], "bcaches": [{"virtual_device": {"id": 6}}]`)
	want := []inventory.Disk{
		{Size: 2 * inventory.GiB, Name: "sdb", Kind: inventory.HDD, Tags: []string{"rotary"}},
		{Size: 3 * inventory.GiB, Name: "nvme0n1", Kind: inventory.NVMe, Tags: []string{"ssd"}},
		{Size: 5 * inventory.GiB, Name: "md0", Kind: inventory.RAID},
		{Size: 6 * inventory.GiB, Name: "bcache0", Kind: inventory.Bcache},
	}
	if !reflect.DeepEqual(got.SpareDisks(), want) {
		t.Errorf("got %+v\nwant %+v", got.SpareDisks(), want)
	}
}

func TestADisklessMachineHasNoSpareDisk(t *testing.T) {
	if got, _ := convert(t, `"cpu_count": 4, "physicalblockdevice_set": []`); got.Disks == nil {
		t.Error("the disks of a commissioned machine are unknown")
	}
	if got, _ := convert(t, `"cpu_count": 0, "physicalblockdevice_set": []`); got.Disks != nil {
		t.Error("the disks of a machine that was never commissioned are known")
	}
}

func TestHardware(t *testing.T) {
	node := `{"hugepages_set": [{"page_size": 2097152, "total": 1073741824}]}`
	got, _ := convert(t, `"cpu_count": 4, "hardware_info": {"cpu_model": "EPYC 7543 ", "system_serial": "Unknown"},
		"numanode_set": [`+node+`,`+node+`], "interface_set": [{"name": "eth0", "type": "physical", "sriov_max_vf": 64}]`)
	want := &inventory.Hardware{CPUModel: "EPYC 7543", NUMANodes: 2, HugePages: []inventory.HugePages{{PageKiB: 2048, Total: 2 * inventory.GiB}}}
	if !reflect.DeepEqual(got.Hardware, want) || got.NICs[0].MaxVFs != 64 {
		t.Errorf("got %+v and %+v", got.Hardware, got.NICs)
	}
}
