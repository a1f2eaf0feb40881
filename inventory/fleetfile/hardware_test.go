package fleetfile

import (
	"reflect"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestDisksMayBeDescribed(t *testing.T) {
	got, err := decode(`machines:
  - {name: a, disks: [4T, {size: 1T, kind: NVMe, tags: fast}], hardware: {cpu-flags: [avx2, svm]}}
  - {name: b, disks: [4T]}`)
	want := []inventory.Machine{
		{Name: "a", Disks: []inventory.Size{4 * inventory.TiB, inventory.TiB}, Hardware: &inventory.Hardware{
			CPUFlags: "avx2 svm", DiskDetails: []inventory.DiskDetail{{}, {Kind: inventory.NVMe, Tags: []string{"fast"}}},
		}},
		{Name: "b", Disks: []inventory.Size{4 * inventory.TiB}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, fields := range []string{"disks: [{kind: tape}]", "disks: [{size: 1T}], hardware: {disk-details: [{kind: ssd}]}"} {
		if _, err := decode("machines: [{name: a, " + fields + "}]"); err == nil {
			t.Errorf("%s is accepted", fields)
		}
	}
}
