package fleet_test

import (
	"io"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/format/fleet"
)

func FuzzFleetFile(f *testing.F) {
	fuzzMachines(f, `machines:
  - {name: a, arch: x86_64, cores: 16, mem: 64G, root-disk: 500G, disks: [4T, 1.5T], zone: az1,
     tags: [nvme], spaces: [oam], features: [kvm], base: noble, address: a.example}
  - {name: b, platform: lpar, sockets: 2, physical-cores: 4, cordoned: yes, disks: []}
`, `{"machines": [{"name": "a", "mem": 1024, "tags": ["x"], "instance-id": "i"}, {"name": "b", "zone": "z"}]}`)
}

func FuzzMAASMachines(f *testing.F) {
	fuzzMachines(f, `[{"system_id": "abc123", "hostname": "a", "fqdn": "a.maas", "status": 4, "status_name": "Ready", "owner": null,
"architecture": "amd64/generic", "cpu_count": 8, "memory": 16384, "zone": {"name": "az1"}, "pool": {"name": "default"},
"tag_names": ["nvme"], "osystem": "ubuntu", "distro_series": "noble", "power_type": "lxd", "pod": {"name": "p"}, "locked": false,
"boot_disk": {"id": 1, "size": 64000000000}, "ip_addresses": ["192.0.2.1"], "workload_annotations": {"juju-model-uuid": "x"},
"physicalblockdevice_set": [{"id": 1, "size": 64000000000, "partitions": [{"filesystem": {"mount_point": "/"}}]}, {"id": 2, "size": 4000000000000}],
"interface_set": [{"name": "eth0", "type": "physical", "mac_address": "02:00:00:00:00:01", "link_speed": 1000, "vlan": {"space": "oam"},
  "links": [{"ip_address": "192.0.2.1", "subnet": {"space": "oam"}}]}]},
{"system_id": "def456", "hostname": "b", "status": 6, "status_name": "Deployed", "owner": "admin"}]`)
}

// fuzzMachines checks that the machines it reads are valid, and round-trip through a fleet file.
func fuzzMachines(f *testing.F, seeds ...string) {
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		machines, _, err := fleet.Read(fuzztest.File(t, text))
		if fuzztest.HasMistakes(t, err) {
			return
		}
		if err := inventory.Validate(machines); err != nil {
			t.Fatal(err)
		}
		for _, write := range []func(io.Writer, any) error{document.WriteJSON, document.WriteYAML} {
			var written strings.Builder
			if err := write(&written, map[string]any{"machines": machines}); err != nil {
				t.Fatal(err)
			}
			again, _, err := fleet.Read(fuzztest.File(t, written.String()))
			if got, want := fuzztest.JSON(t, again), fuzztest.JSON(t, machines); err != nil || got != want {
				t.Fatalf("read back %s (%v), want %s", got, err, want)
			}
		}
	})
}
