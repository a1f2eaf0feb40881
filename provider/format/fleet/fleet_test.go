package fleet

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
)

// save writes the texts to files called f1, f2 and so on.
func save(t testing.TB, texts ...string) (paths []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, text := range texts {
		paths = append(paths, "f"+strconv.Itoa(i+1))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func names(machines []inventory.Machine) string {
	var all []string
	for _, m := range machines {
		all = append(all, m.Name)
	}
	return strings.Join(all, " ")
}

const maasList = `[{"hostname": "a", "system_id": "id-a", "status": 4, "memory": 8192, "zone": {"name": "az1"}, "tag_names": ["ssd"]},
{"hostname": "b", "system_id": "id-b", "status": 8, "status_name": "Broken"}]`

func TestFormats(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(maasList)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"machines: [{name: a}, {name: b}]",
		"\ufeffmachines:\r\n  - name: a\r\nmachines:\r\n  - name: b\r\n",
		"machines:\n- name: a\n---\nmachines:\n- name: b\n",
		`{"machines": [{"name": "a"}]} {"machines": [{"name": "b"}]}`,
		`[{"name": "a"}, {"name": "b"}]`,
		maasList,
		utf16,
		"Success.\nMachine-readable output follows:\n" + maasList,
		`{"system_id": "a"} {"system_id": "b"}`,
		`{"model": {"name": "m"}, "machines": {"1": {"hostname": "b"}, "0": {"instance-id": "a"}}}`,
		"model: m\nmachines: {0: {instance-id: 'manual:', hostname: a}, 1: {display-name: b}}",
	} {
		if machines, notices, err := Read(save(t, text)...); names(machines) != "a b" || notices != nil || err != nil {
			t.Errorf("%q: got %q, %q, %v", text, names(machines), notices, err)
		}
	}
}

func TestNoMachinesIsNotNil(t *testing.T) {
	for _, texts := range [][]string{nil, {"[]"}, {"machines:"}, {`{"machines": []}`}} {
		if machines, _, err := Read(save(t, texts...)...); machines == nil || len(machines) > 0 || err != nil {
			t.Errorf("%q: got %#v, %v", texts, machines, err)
		}
	}
}

func TestStandardInput(t *testing.T) {
	in, err := os.Open(save(t, maasList)[0])
	if err != nil {
		t.Fatal(err)
	}
	defer func(stdin *os.File) { os.Stdin = stdin; in.Close() }(os.Stdin)
	os.Stdin = in
	if machines, _, err := Read("-", "-"); names(machines) != "a b" || err != nil {
		t.Errorf("got %q, %v", names(machines), err)
	}
}

func TestAllMistakesAtOnce(t *testing.T) {
	_, _, err := Read(append(save(t,
		"machines:\n- name: a\n  arch: z80\n- name: A\n- {name: b, instance-id: x}\n- {name: c, instance-id: x}\n",
		"{\"machines\": [\n{\"name\": \"a\"},\n\n{\"name\": \"a\"}]}",
		"Success.\nMachine-readable output follows:\n[{\"system_id\": \"a\"},\n{\"system_id\": \"b\", \"cpu_count\": -1}]",
		"", "applications: {}", "Model  Controller  Cloud/Region\n",
	), "f7")...)
	want := []string{
		`f1:3: machine "a": arch: "z80" is not`,
		`f1:4: machine "A": the name is also that of machine number 1, on line 2`,
		`f1:6: machine "c": the instance-id "x" is also that of machine "b"`,
		`f2:4: machine "a": the name is also that of machine number 1, on line 2`,
		`f3:4: machine "b": cores is -1`,
		`f4: the file is empty`,
		`f5:1: this looks like a bundle`,
		`f6: this is the table that juju status prints`,
		`f7: cannot read the file`,
	}
	if !slices.EqualFunc(strings.Split(fmt.Sprint(err), "\n"), want, strings.HasPrefix) {
		t.Errorf("got:\n%v", err)
	}
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"over the limit of 250000 machines": `{"machines": [` + strings.Repeat("{},", inventory.MaxMachines) + "{}]}",
		"3000000 lines or values":           "machines: [" + strings.Repeat("1,", document.MaxValues+1) + "]",
		"not listed: the limit is 1000":     "machines: [" + strings.Repeat("{},", 2*document.MaxMistakes) + "]",
	} {
		if _, _, err := Read(save(t, text)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestMergeInAnyOrder(t *testing.T) {
	paths := save(t, maasList,
		"machines: [{name: a, zone: az2, tags: [gpu, ssd], features: []}, {name: b}]",
		"model: {name: m}\nmachines: {0: {instance-id: id-a, hostname: renamed, juju-status: {current: started}, hardware: cores=4 mem=1G}}")
	want := []inventory.Machine{{
		Name: "a", Cores: 4, Mem: 8192, Zone: "az2", Tags: []string{"gpu", "ssd"}, Features: []string{},
		Source: "maas", InstanceID: "id-a", InUse: "machine 0 of Juju model m, with a Juju agent",
		Uses: []inventory.Use{{Kind: inventory.UseJuju, Model: "m", Host: "0", Text: "machine 0 of Juju model m, with a Juju agent"}},
	}, {Name: "b", Source: "maas", InstanceID: "id-b", Unavailable: "MAAS status Broken", Outage: inventory.Broken}}
	for _, order := range [][3]int{{0, 1, 2}, {1, 2, 0}, {2, 1, 0}, {2, 0, 1}} {
		got, notices, err := Read(paths[order[0]], paths[order[1]], paths[order[2]])
		wantNotices := []string{
			`f1: machine "a" has the zone "az1" here, but "az2" is used`,
			`f3: machine "a" has the name "renamed" here, but "a" is used`,
		}
		if err != nil || !reflect.DeepEqual(got, want) || !slices.Equal(notices, wantNotices) {
			t.Errorf("%v: got %+v, %q, %v", order, got, notices, err)
		}
	}
}

func TestEnlistedHostsAreNotFree(t *testing.T) {
	got, _, err := Read(save(t,
		"machines: [{name: a, address: 192.0.2.1}, {name: b}, {name: c}]",
		"model: {name: m}\nmachines: {0: {instance-id: 'manual:192.0.2.1'}, 1: {instance-id: 'manual:192.0.2.2', hostname: B}}")...)
	if err != nil || names(got) != "a b c" || got[0].InUse == "" || got[1].InUse == "" || got[2].InUse != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTwinsInSeveralFilesAreOneMachine(t *testing.T) {
	paths := save(t,
		`{"machines": [{"name": "ubuntu", "cores": 8, "zone": "cloud", "mem-source": "smbios", "nics": [{"name": "eth0", "mac": "3C:EC:EF:00:00:01"}]}]}`,
		"machines: [{name: node01, cores: 4, zone: az1, nics: [{name: eno1, mac: '3c:ec:ef:00:00:01'}]}]")
	for range 2 {
		got, _, err := Read(paths...)
		if err != nil || names(got) != "node01" || got[0].Cores != 8 || got[0].Zone != "az1" {
			t.Errorf("%v: got %+v, %v", paths, got, err)
		}
		if reports, _, err := ReadReports(paths...); err != nil || names(reports) != "node01 node01" || reports[0].Cores+reports[1].Cores != 12 {
			t.Errorf("%v: got the reports %+v, %v", paths, reports, err)
		}
		slices.Reverse(paths)
	}
}

func TestNotices(t *testing.T) {
	_, notices, err := Read(save(t, "machines: [{name: a, mem: 64, zone: az1}, {name: b, disks: [500], zone: AZ1}]")...)
	want := []string{
		`f1: machine "a" has only 64M in mem: a bare number counts MiB, so write 64G if that was meant (2 machines have such sizes)`,
		`the zones "az1" and "AZ1" differ only in letter case, and count as one`,
	}
	if err != nil || !slices.Equal(notices, want) {
		t.Errorf("got %q, %v", notices, err)
	}
}

func BenchmarkRead100k(b *testing.B) {
	machines := make([]inventory.Machine, 100_000)
	for i := range machines {
		name := "node" + strconv.Itoa(i)
		machines[i] = inventory.Machine{
			Name: name, Arch: inventory.AMD64, Cores: 16, Mem: 64*inventory.GiB + inventory.Size(i), RootDisk: 500 * inventory.GiB,
			Disks: []inventory.Size{4 * inventory.TiB, 4 * inventory.TiB}, Zone: "az" + strconv.Itoa(i%3), Tags: []string{"nvme"},
			Spaces: []string{"oam"}, Features: []string{"kvm", "openvswitch"}, Base: "ubuntu@24.04", Address: name + ".example",
		}
	}
	for format, write := range map[string]func(io.Writer, any) error{"json": document.WriteJSON, "yaml": document.WriteYAML} {
		b.Run(format, func(b *testing.B) {
			var text bytes.Buffer
			if err := write(&text, fleetfile.File{Machines: machines}); err != nil {
				b.Fatal(err)
			}
			paths := save(b, text.String())
			b.SetBytes(int64(text.Len()))
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := Read(paths...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
