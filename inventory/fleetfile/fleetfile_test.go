package fleetfile

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

func decode(text string) (machines []inventory.Machine, err error) {
	var mistakes document.Mistakes
	documents, _ := document.Parse("f", SeparateDocuments([]byte(text)), &mistakes)
	for _, doc := range documents {
		some, _ := Decode(doc, &mistakes)
		machines = append(machines, some...)
	}
	return machines, mistakes.Err()
}

func TestEveryFieldReadsBack(t *testing.T) {
	full := inventory.Machine{
		Name: "007", Arch: inventory.ARM64, Cores: 16, Mem: 65537, RootDisk: 500, Disks: []inventory.Size{inventory.TiB, 0},
		Zone: "no", Pool: "1.10", Tags: []string{"a b", "null"}, Spaces: []string{"oam"}, Features: []string{"kvm"},
		Base: "ubuntu@24.04", Address: "2001:db8::1", SSHUser: "ops", Platform: inventory.VM, Hypervisor: "kvm",
		PhysicalCores: 8, Sockets: 2, MemUsableKiB: 1 << 33, MemSource: "dmi",
		NICs: []inventory.NIC{{Name: "eth0", MAC: "52:54:00:00:01:00", SpeedMbps: 1000}},
		GPUs: []inventory.GPU{{Address: "0000:3b:00.0", Vendor: "1002", Device: "1e04"}}, Warnings: []string{"a, b: c"},
		Source: "maas", InstanceID: "123e45", InUse: "no", Unavailable: "broken", Outage: inventory.AgentLeft,
		Uses: []inventory.Use{{Kind: inventory.UseJuju, Model: "prod", Host: "0", Text: "no", Accepted: true}}, Freed: []inventory.Use{{Kind: inventory.UseDeclared}},
		Allocation: &inventory.Allocation{User: "u", Workload: "w"}, Custody: inventory.CustodyModel, Overridden: []string{"zone"},
		Cordoned: true, CordonReason: "new fans", Model: "prod", Taken: "user u has it", ReportedBy: []string{"agent", "maas"},
		Install: &inventory.Install{Images: []string{"ubuntu@24.04"}, MinKernel: "hwe-24.04", ManualPower: true},
		Hardware: &inventory.Hardware{
			CPUModel: "EPYC 7543", CPUFlags: "avx2 svm", NUMANodes: 2, Serial: "0012", HugePages: []inventory.HugePages{{PageKiB: 2048, Total: 4096}},
			DiskDetails: []inventory.DiskDetail{{Name: "sdb", Kind: inventory.SSD, Tags: []string{"fast"}}, {}},
		},
		Capacity: &inventory.Capacity{
			Cores: 256, Mem: 4096, Disk: 8192, VMs: true, Pool: "default", Pools: []inventory.PoolRoom{{Name: "fast", Disk: 1024}}, GroupOnly: true,
			Project: &inventory.Project{
				Name: "team", Quotas: []inventory.Quota{{Key: "limits.disk", Limit: 1 << 50}}, Images: []inventory.Image{{Fingerprint: "0123", Aliases: []string{"a"}, Arch: "arm64"}},
			},
		}, Member: "node01", StoragePool: "fast", Migration: &inventory.Migration{To: "node02", Begun: true},
		Domains: inventory.Domains{"rack": "012", "power": "no", "machine": "kvm/1"}, VMHostID: "4y3h7n", OuterVM: "vm1",
		LXD: &inventory.LXD{
			ID: "ab12/m1", Version: "5.21", Pools: []string{"default"}, VMs: true, Member: "m1", FailureDomain: "az1",
			Project: &inventory.Project{Name: "default"}, RootPool: "default",
			Restrictions: []inventory.Restrictions{{Project: "team", Settings: map[string]string{"restricted.idmap.uid": "1000"}}},
		},
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("the test leaves %s unset", field.Name)
		}
	}
	want := []inventory.Machine{full, {Name: "unknown"}, {Name: "none", Disks: []inventory.Size{}, Spaces: []string{}, Features: []string{}}}
	for format, write := range map[string]func(io.Writer, any) error{"json": document.WriteJSON, "yaml": document.WriteYAML} {
		var text bytes.Buffer
		if err := write(&text, File{want}); err != nil {
			t.Fatal(err)
		}
		if got, err := decode(text.String()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", format, got, err)
		}
		if got, _, err := DecodeExact("f", text.Bytes()); format == "json" && (err != nil || !reflect.DeepEqual(got, want)) {
			t.Errorf("exact: got %+v, %v", got, err)
		}
	}
}

func TestAsPeopleTypeIt(t *testing.T) {
	want := []inventory.Machine{{
		Name: "010", Arch: inventory.AMD64, Cores: 16, RootDisk: 2 * inventory.GiB, Disks: []inventory.Size{inventory.TiB, inventory.TiB},
		Zone: "1.10", Tags: []string{"a", "b"}, Features: []string{"kvm"}, Base: "ubuntu@22.04",
	}}
	const exact = `{"machines": [{"name": " 010", "arch": "X86_64", "cores": 16, "root-disk": "2g", "disks": ["1T", "1T"],
		"zone": "1.10", "tags": ["a, b", null], "features": ["KVM"], "base": "jammy", "pool": null}]}`
	for _, text := range []string{
		exact,
		`Machines: [{Name: 010, arch: x86_64, cores: "16", root_disk: 2 GB, disks: "1T, 1 TiB", zone: 1.10,
  tags: "a, b", features: KVM, base: Jammy, in-use: false, mem: ""}]`,
		`defaults: &d {arch: amd64/generic, cores: 16.0, rootDisk: 2048, disks: [1T, 1T], tags: [a, b], features: [kvm]}
machines: [{<<: *d, name: "010", zone: "1.10", base: ubuntu@22.04}]`,
	} {
		if got, err := decode(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot %+v, %v", text, got, err)
		}
	}
	if got, _, err := DecodeExact("f", []byte(exact)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("exact: got %+v, %v", got, err)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"machines:\n- name: a\n  memory: 8G":             `f:3: machine "a": unknown key "memory" (did you mean mem?)`,
		"machines: [{name: a, zoen: b}]":                 "(did you mean zone?)",
		"machines: [{name: a, tags: b,c}]":               "a list in [ ]",
		"machines: [{name: a, tags: nvme ssd}]":          "put commas between",
		"machines: [{name: a, cores: 1.5}]":              `cores: "1.5" is not a whole number`,
		"machines: [{name: a, mem: 8X}]":                 `mem: "8X" is not a size`,
		"machines: [{name: a, cordoned: maybe}]":         "not true or false",
		"machines: [{name: a, zone: [b]}]":               "zone must be a single value",
		"machines: [{name: a, ssh-user: b, sshUser: c}]": "ssh-user is given twice",
		"machines: [{name: a, nics: [{names: b}]}]":      "(did you mean name?)",
		"machines: [a]":                                  "a machine must be a mapping",
		"machines: {a: {}}":                              "machines must be a list",
		"machine: [{name: a}]":                           `unknown key "machine"`,
		"machines: []\nextra: &e [{name: a}]":            `unknown key "extra"`,
		"name: a":                                        "put this machine in that list",
		"just words":                                     "not a fleet file",
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDecodeExactLeavesTheRest(t *testing.T) {
	for _, text := range []string{
		``, `{}`, `{"machines": null}`, `{"machines": [null]}`, `{"machines": []} x`, `{"machines": []} {}`, `{"machines": [`,
		`{"machines": [{"Name": "a"}]}`, `{"machines": [{"name": "a", "name": "b"}]}`, `{"machines": [{"arch": "z80"}]}`,
		`{"machines": [{"mem": "x"}]}`, `{"machines": [{"nics": [{"x": 1}]}]}`, `{"machines": [], "model": {}}`,
	} {
		if _, _, err := DecodeExact("f", []byte(text)); !errors.Is(err, ErrNotExact) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
