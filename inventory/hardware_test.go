package inventory

import (
	"reflect"
	"slices"
	"testing"
)

func TestDiskDetailsStayWithTheirDisks(t *testing.T) {
	agent := Machine{Name: "a", Source: AgentSource, Hardware: &Hardware{CPUFlags: "avx2"}}
	agent.SetSpareDisks([]Disk{{Size: GiB, Kind: SSD}})
	maas := Machine{Name: "a", Source: "maas", Base: "ubuntu@24.04", Disks: []Size{TiB}, Hardware: &Hardware{Serial: "S1"}}
	got := Combine(agent, maas)
	if !reflect.DeepEqual(got.SpareDisks(), []Disk{{Size: TiB}}) || got.Hardware.CPUFlags != "avx2" || got.Hardware.Serial != "S1" {
		t.Errorf("got %+v and %+v", got.SpareDisks(), got.Hardware)
	}
	if agent.SpareDisk(0).Kind != SSD || agent.Hardware.Serial != "" {
		t.Errorf("the report has changed to %+v", agent.Hardware)
	}
	agent.Disks = append(agent.Disks, GiB)
	if Validate([]Machine{agent}) == nil {
		t.Error("two disks with the details of one are valid")
	}
}

func TestHardwareIsCorrectedAndResetByKey(t *testing.T) {
	report := Machine{Name: "a", Cores: 2, NICs: []NIC{{Name: "eno1", MAC: "02:00:00:00:00:01"}}}
	report.SetSpareDisks([]Disk{{Size: GiB, Kind: SSD}})
	record := Record{Reports: []Machine{report}}
	edit := func(set HardwareOverrides, reset ...string) Machine {
		var err error
		record, _, err = record.Edit(Overrides{Hardware: set.OrNil()}, reset)
		if err != nil {
			t.Fatal(err)
		}
		return record.Reconcile()
	}
	edit(HardwareOverrides{Cores: new(8), NICs: &[]NIC{{Name: "eno1", SpeedMbps: 1000}}})
	got := edit(HardwareOverrides{Disks: &[]Disk{{Size: TiB}}})
	if got.Cores != 8 || got.SpareDisk(0).Kind != "" || got.NICs[0] != (NIC{Name: "eno1", MAC: "02:00:00:00:00:01", SpeedMbps: 1000}) ||
		!slices.Equal(got.Overridden, []string{"cores", "disks", "nics"}) {
		t.Errorf("got %+v", got)
	}
	got = edit(HardwareOverrides{}, "cores", "disks", "nics")
	if !reflect.DeepEqual(got, report) || record.Edited() {
		t.Errorf("after the reset, got %+v", got)
	}
}
