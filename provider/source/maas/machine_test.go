package maas

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/berth-project/berth/inventory"
)

func convert(t *testing.T, fields string) (inventory.Machine, []string) {
	t.Helper()
	m, err := DecodeMachine([]byte(`{"system_id": "abc123", "hostname": "n1", ` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return m.Inventory()
}

func TestReadyMachine(t *testing.T) {
	got, notices := convert(t, `"status": 4, "owner": null, "architecture": "amd64/generic", "cpu_count": 1, "memory": 8192,
		"zone": {"name": "az1"}, "pool": {"name": "batch"}, "pod": {"name": "host"}, "tag_names": ["ssd"],
		"osystem": "ubuntu", "distro_series": "jammy", "boot_disk": {"id": 1, "size": 64999999999},
		"physicalblockdevice_set": [
			{"id": 1, "size": 64999999999},
			{"id": 2, "size": 2000398934016, "filesystem": null, "partition_table_type": null},
			{"id": 3, "size": 500000000000, "filesystem": {"mount_point": null}},
			{"id": 4, "size": 500000000000, "partition_table_type": "GPT"}],
		"interface_set": [
			{"name": "eth0", "type": "physical", "vlan": null, "links": [{"subnet": {"space": "oam"}}, {}]},
			{"name": "bond0", "type": "bond", "vlan": {"space": "ceph"}, "links": [{"subnet": {"space": "undefined"}}]}]`)
	want := inventory.Machine{
		Name: "n1", Arch: inventory.AMD64, Cores: 1, Mem: 8 * inventory.GiB, RootDisk: 64 * inventory.GiB,
		Disks: []inventory.Size{2000 * inventory.GiB}, Zone: "az1", Pool: "batch", Tags: []string{"ssd"},
		Spaces: []string{"ceph", "oam"}, Platform: inventory.VM, NICs: []inventory.NIC{{Name: "eth0"}},
		Source: "maas", InstanceID: "abc123", Domains: inventory.Domains{inventory.KindMachine: "host"},
	}
	if !reflect.DeepEqual(got, want) || notices != nil {
		t.Errorf("got %+v, %q\nwant %+v", got, notices, want)
	}
}

func TestRootOnRAID(t *testing.T) {
	got, _ := convert(t, `"boot_disk": {"size": 100000000000},
		"virtualblockdevice_set": [{"size": 200000000000, "partitions": [{"filesystem": {"mount_point": "/"}}]}]`)
	if got.RootDisk != 200*inventory.GiB {
		t.Errorf("root disk = %s, want 200G", got.RootDisk)
	}
}

func TestUncommissionedIsUnknown(t *testing.T) {
	got, notices := convert(t, `"status": 0, "status_name": "New", "architecture": "z80/generic", "cpu_count": 0, "memory": 0,
		"boot_disk": null, "physicalblockdevice_set": [], "interface_set": []`)
	want := inventory.Machine{Name: "n1", Source: "maas", InstanceID: "abc123", Unavailable: "MAAS status New"}
	if !reflect.DeepEqual(got, want) || len(notices) != 1 {
		t.Errorf("got %+v, %q", got, notices)
	}
}

func TestUnavailable(t *testing.T) {
	for fields, want := range map[string]string{
		`"status": 10, "status_name": "Allocated", "owner": "other"`:                               "MAAS status Allocated, owner other",
		`"status": 4, "status_name": "Ready", "locked": true`:                                      "MAAS status Ready, locked",
		`"node_type": 4, "node_type_name": "Region and rack controller"`:                           "it is a MAAS region and rack controller",
		`"status": 4, "interface_set": [], "node_type_name": "Machine"`:                            "not deployable: no interface is configured on a subnet",
		`"status": 4, "interface_set": [{"name": "eth0"}], "physicalblockdevice_set": [{"id": 1}]`: "",
		`"status": 99`: "MAAS status 99",
	} {
		if got, _ := convert(t, fields); got.Unavailable != want {
			t.Errorf("got %q, want %q", got.Unavailable, want)
		}
	}
}

func TestDeployedMachine(t *testing.T) {
	got, _ := convert(t, `"status": 6, "osystem": "ubuntu", "distro_series": "jammy", "ip_addresses": ["192.0.2.1", "192.0.2.2"],
		"boot_interface": {"links": [{"ip_address": "192.0.2.2"}]}`)
	if got.Base != "ubuntu@22.04" || got.Address != "192.0.2.2" {
		t.Errorf("got %+v", got)
	}
}

func TestMachines(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{`[]`, ""},
		{`{"system_id": "a"}`, "a"},
		{`[{"system_id": "a"}, {"system_id": "b"}] [{"system_id": "c"}]`, "a; b; c"},
		{"[{\n},\n{\"system_id\": \"a\",\n\"memory\": []},\n{\"system_id\": \"b\"}]",
			`f:1: this is not a MAAS machine: it has no system_id; f:4: the value of "machine/memory" is not of the type that MAAS writes there; b`},
		{"[{\"system_id\": \"a\"},\n{\n\"sys", "a; f:3: MAAS's output is not valid JSON: it ends early, so machines are missing"},
		{`[{"system_id": "a"}`, "a; f:1: MAAS's output is not valid JSON: it ends early, so machines are missing"},
		{"", "f:1: there is no list of machines: the input is empty"},
		{`[{"description": "` + strings.Repeat("x", 2*MaxMachineBytes) + `"}]`, "f:1: a machine is over the limit of 8 MiB of JSON"},
	} {
		var got []string
		for m, err := range Machines("f", strings.NewReader(test.text)) {
			if err != nil {
				m.SystemID = err.Error()
			}
			got = append(got, m.SystemID)
		}
		if got := strings.Join(got, "; "); got != test.want {
			t.Errorf("%.60q:\ngot  %s\nwant %s", test.text, got, test.want)
		}
	}
}

func TestMachinesArriveBeforeAReadError(t *testing.T) {
	lost := errors.New("connection lost")
	var errs []error
	for _, err := range Machines("f", io.MultiReader(strings.NewReader(`[{"system_id": "a"}, {"sys`), iotest.ErrReader(lost))) {
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], lost) {
		t.Errorf("got %v, want one machine and then the reader's error", errs)
	}
}
