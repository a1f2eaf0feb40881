package placement_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

func TestHardwareAndStorageChooseMachines(t *testing.T) {
	withDisk := func(name string, cores int, kind inventory.DiskKind, tags ...string) inventory.Machine {
		m := inventory.Machine{Name: name, Source: "dc1", InstanceID: name, Cores: cores, Mem: inventory.GiB}
		m.SetSpareDisks([]inventory.Disk{{Size: inventory.TiB, Kind: kind, Tags: tags}})
		return m
	}
	metal := []inventory.Machine{withDisk("spinning", 2, inventory.HDD), withDisk("flash", 4, inventory.SSD, "ssd")}
	nvme := []inventory.Machine{withDisk("commissioned", 2, inventory.NVMe, "ssd"), withDisk("tagged", 4, inventory.NVMe, "ssd", "nvme")}
	manual := []inventory.Machine{{Name: "manual"}}
	members := []inventory.Machine{{
		Name: "member", Source: "lxd", Cores: 8, Capacity: &inventory.Capacity{Cores: 8, Mem: inventory.TiB, Disk: inventory.TiB},
		Hardware: &inventory.Hardware{CPUFlags: "avx2", NUMANodes: 2},
	}}
	for _, c := range []struct {
		fleet                []inventory.Machine
		constraints, storage string
		container            provider.ContainerType
		want                 string
	}{
		{fleet: metal, constraints: "disks=ssd", want: "on flash"},
		{fleet: metal, constraints: "disks=nvme", want: "has 1T:hdd, against disks=1:nvme"},
		{fleet: metal, constraints: "gpus=1", want: "{gpus=1 2 2}"}, // both are ruled out as unknown
		{fleet: metal, storage: "fast:ssd,1,500G", want: "on flash"},
		{fleet: nvme, constraints: "disks=nvme", want: "on commissioned"},
		{fleet: nvme, storage: "fast:nvme,1", want: "on tagged"},
		{fleet: nvme, storage: "fast:NVMe,1", want: "not tagged so in MAAS"},
		{fleet: metal, storage: "slow:hdd,1", want: "not tagged so in MAAS"},
		{fleet: metal, storage: "fast,1,500G", want: "chosen by size alone"},
		{fleet: metal, storage: "ebs,1", want: "has only MAAS's storage pools, against storage-pool=ebs"},
		{fleet: manual, storage: "ebs,1", want: "on manual"},
		{fleet: metal, storage: "maas,1", container: provider.LXD, want: "only loop, rootfs and tmpfs"},
		{fleet: metal, storage: "loop,1", container: provider.LXD, want: "on spinning"},
		{fleet: metal, storage: "mine,1", container: provider.LXD, want: "on spinning"},
		{fleet: members, storage: "maas,1", want: "instances, which get no disk"},
		{fleet: members, storage: "1G", want: "on berth-m-0"},
		{fleet: members, constraints: "numa-nodes=2", want: "instances, which get no disk"},
		{fleet: members, constraints: "cpu-flags=avx2", want: "on berth-m-0"},
	} {
		app := provider.ApplicationRequest{Name: "app", Units: 1, Constraints: constraints.MustParse(c.constraints)}
		if c.storage != "" {
			storage, err := provider.ParseStorage(c.storage)
			if err != nil || storage.Tags != "" && storage.String() != c.storage {
				t.Fatalf("%s reads as %v, %v", c.storage, storage, err)
			}
			app.Storage = map[string]provider.Storage{"data": storage}
		}
		if c.container != "" {
			app.To = []provider.Target{{Container: c.container}}
		}
		model := &provider.Model{Name: "m"}
		draft, err := layout.Expand(model, provider.Request{Applications: []provider.ApplicationRequest{app}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := placement.Place(t.Context(), placement.NewFleet(c.fleet), model, draft, placement.Options{})
		got := fmt.Sprint(err)
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
			got = fmt.Sprint(refusal.Clashes)
			for _, shortage := range refusal.Shortages {
				got += fmt.Sprint(shortage.Remedies[0].RuledOut, shortage.Remedies[0].Nearest)
			}
		} else if err == nil {
			got = fmt.Sprint("on ", plan.Hosts[0].Machine, plan.Notices)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s%s: got %s, want %s", c.constraints, c.storage, got, c.want)
		}
	}
}

func TestARunningHostMayHaveUsedItsDisks(t *testing.T) {
	fleet := placement.NewFleet([]inventory.Machine{{Name: "a", Disks: []inventory.Size{}}})
	for state, want := range map[provider.State]int{provider.Reserved: 1, provider.Confirmed: 0} {
		host := provider.Host{ID: "0", Machine: "a", State: state, Constraints: constraints.MustParse("disks=2")}
		if got := placement.Audit(fleet, &provider.Model{Name: "m", Hosts: []provider.Host{host}}).Problems; len(got) != want {
			t.Errorf("%s: got %v, want %d problems", state, got, want)
		}
	}
}
