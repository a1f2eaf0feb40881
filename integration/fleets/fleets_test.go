//go:build integration

// Package fleets_test reads what real MAAS and Juju servers wrote.
package fleets_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
	"github.com/berth-project/berth/provider/format/fleet"
	"github.com/berth-project/berth/provider/format/juju"
)

// recorded gives the body of one of MAAS's answers.
func recorded(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(rig.Corpus(t, "maas/recorded/"+name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	var exchange struct {
		Body jsontext.Value `json:"body"`
	}
	if err := json.Unmarshal(data, &exchange); err != nil {
		t.Fatal(err)
	}
	return exchange.Body
}

func save(t testing.TB, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t testing.TB, path string) []inventory.Machine {
	t.Helper()
	machines, _, err := fleet.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return machines
}

func checkReadsBack(t *testing.T, machines []inventory.Machine) {
	t.Helper()
	for _, write := range []func(io.Writer, any) error{document.WriteJSON, document.WriteYAML} {
		var text bytes.Buffer
		if err := write(&text, fleetfile.File{Machines: machines}); err != nil {
			t.Fatal(err)
		}
		if got := read(t, save(t, text.Bytes())); !reflect.DeepEqual(got, machines) {
			t.Errorf("read back as %+v\nwant %+v", got, machines)
		}
	}
}

func TestMAAS(t *testing.T) {
	for name, want := range map[string][]string{
		"07-machines-admin": {
			`small amd64 1 8G 64G [] az1 [internal] vm "" ""`,
			`medium amd64 4 16G 240G [2000G] az2 [internal storage] metal "" ""`,
			`armbox arm64 8 4G 128G [] az3 [] metal "" ""`,
			`large amd64 32 128G 960G [] az1 [internal] metal "" ""`,
			`theirs amd64 2 4G 64G [] az2 [internal] metal "" "MAAS status Allocated, owner other"`,
			`broken amd64 2 2G 64G [] default [internal] metal "" "MAAS status Broken"`,
		},
		"09-machine-read":                 {`small amd64 1 8G 64G [] az1 [internal] vm "" ""`},
		"25-machine-deployed":             {`large amd64 32 128G 960G [] az1 [internal] metal "ubuntu@22.04" "MAAS status Deployed, owner berth"`},
		"33-allocate-dry-run-composes-vm": {`casual-man amd64 2 4G 0M [] default [] vm "" "not deployable: it has no disk; no interface is configured on a subnet"`},
	} {
		machines := read(t, save(t, recorded(t, name)))
		var got []string
		for _, m := range machines {
			got = append(got, fmt.Sprintf("%s %s %d %s %s %s %s %s %s %q %q",
				m.Name, m.Arch, m.Cores, m.Mem, m.RootDisk, m.Disks, m.Zone, m.Spaces, m.Platform, m.Base, m.Unavailable))
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, want)
		}
		checkReadsBack(t, machines)
	}
}

func TestJuju(t *testing.T) {
	for name, want := range map[string]struct{ hosts, containers int }{
		"k8s-cos-3.6.yaml":        {0, 0},
		"lxd-kafka-3.1.json":      {2, 0},
		"maas-openstack-2.9.json": {45, 74},
		"openstack-vms-3.4.json":  {12, 0},
	} {
		path := rig.Corpus(t, "juju/status/"+name)
		status, err := juju.LoadStatus(path)
		if err != nil {
			t.Fatal(err)
		}
		containers := 0
		for _, m := range status.Machines {
			containers += len(m.Containers)
		}
		machines := read(t, path)
		if len(machines) != want.hosts || containers != want.containers {
			t.Errorf("%s: got %d machines and %d containers, want %v", name, len(machines), containers, want)
		}
		for _, m := range machines {
			if m.InUse == "" || m.Unavailable != "" || m.Base == "" || m.Arch != inventory.AMD64 || m.Address == "" {
				t.Errorf("%s: got %+v", name, m)
			}
		}
		checkReadsBack(t, machines)
	}
}

func BenchmarkMAAS10k(b *testing.B) {
	machine := recorded(b, "09-machine-read")
	var text []byte
	for i := range 10_000 {
		one := bytes.ReplaceAll(machine, []byte("sncqcg"), fmt.Appendf(nil, "id%d", i))
		text = append(append(text, ','), bytes.ReplaceAll(one, []byte(`"small"`), fmt.Appendf(nil, `"n%d"`, i))...)
	}
	text[0] = '['
	path := save(b, append(text, ']'))
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		read(b, path)
	}
}
