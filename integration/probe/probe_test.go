//go:build integration

package probe_test

import (
	"encoding/csv"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
)

func TestMain(m *testing.M) { rig.Main(m) }

func probe(t *testing.T, args ...string) inventory.Machine {
	t.Helper()
	result := rig.Run(t, "", "berth-agent", append([]string{"probe"}, args...)...)
	var fleet struct {
		Machines []inventory.Machine `json:"machines"`
	}
	err := json.Unmarshal([]byte(result.Stdout), &fleet, json.RejectUnknownMembers(true))
	if result.Code != 0 || err != nil || len(fleet.Machines) != 1 || fleet.Machines[0].Name == "" {
		t.Fatalf("want one named machine, got %+v (%v)", result, err)
	}
	return fleet.Machines[0]
}

// fitted is what the captures' own records give beyond the table: memory, root disk, spare disks, NICs and GPUs.
var fitted = map[string]string{
	"amd64-kvm.tar.gz":        "2G 20G [] 1 0",
	"amd64-numa-dimms.tar.gz": "32G 238475M [] 3 0",
	"amd64-numa-smt.tar.gz":   "64G 476416M [] 0 0",
	"s390x-z16-smt.tar.gz":    "110G 0M [] 0 0",
}

func TestCapturedMachines(t *testing.T) {
	file, err := os.Open(rig.Corpus(t, "hardware/expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	table := csv.NewReader(file)
	table.Comma, table.LazyQuotes = '\t', true
	rows, err := table.ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("read %d rows: %v", len(rows), err)
	}
	for _, row := range rows[1:] {
		t.Run(row[0], func(t *testing.T) {
			root := t.TempDir()
			if out, err := exec.Command("tar", "-xzf", rig.Corpus(t, "hardware/"+row[0]), "-C", root).CombinedOutput(); err != nil {
				t.Fatalf("cannot unpack: %v\n%s", err, out)
			}
			uname := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64", "ppc64el", "ppc64le").Replace(row[1])
			checkRow(t, probe(t, "--root", root, "--uname", uname), rows[0], row)
			checkRow(t, probe(t, "--root", root), rows[0], row)
		})
	}
}

func checkRow(t *testing.T, m inventory.Machine, columns, row []string) {
	t.Helper()
	got := map[string]any{
		"arch": m.Arch, "online_cpus": m.Cores, "physical_cores": m.PhysicalCores, "sockets": m.Sockets,
		"memtotal_kib": m.MemUsableKiB, "platform": m.Platform, "hypervisor": m.Hypervisor,
	}
	for i, column := range columns {
		if column != "file" && column != "evidence" && row[i] != "-" && fmt.Sprint(got[column]) != row[i] {
			t.Errorf("%s = %v, want %s", column, got[column], row[i])
		}
	}
	if uint64(m.Mem)*1024 < m.MemUsableKiB {
		t.Errorf("mem = %s, below the usable %d KiB", m.Mem, m.MemUsableKiB)
	}
	rest := fmt.Sprint(m.Mem, m.RootDisk, m.Disks, len(m.NICs), len(m.GPUs))
	if want, ok := fitted[row[0]]; ok && rest != want {
		t.Errorf("memory, root disk, disks, NICs, GPUs = %s, want %s", rest, want)
	}
	if hasGPU := strings.Contains(row[0], "gpu"); hasGPU != (len(m.GPUs) > 0) {
		t.Errorf("GPUs = %v", m.GPUs)
	}
}

func TestThisMachine(t *testing.T) {
	m := probe(t)
	if name, _ := os.Hostname(); m.Name != name || m.Arch == "" || m.Cores == 0 || m.Mem == 0 {
		t.Errorf("machine = %+v, want the name %q, an architecture, CPUs and memory", m, name)
	}
}

// BenchmarkAgainstLshw runs the two whole processes by turns, so that both meet the same load.
func BenchmarkAgainstLshw(b *testing.B) {
	lshw, err := exec.LookPath("lshw")
	if err != nil {
		rig.Missing(b, "lshw")
	}
	timed := func(program, arg string) time.Duration {
		start := time.Now()
		if err := exec.Command(program, arg).Run(); err != nil {
			b.Fatalf("%s: %v", program, err)
		}
		return time.Since(start)
	}
	var ours, theirs time.Duration
	for b.Loop() {
		ours += timed(rig.Binary("berth-agent"), "probe")
		theirs += timed(lshw, "-json")
	}
	ratio := theirs.Seconds() / ours.Seconds()
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(b.N), "lshw-ns/op")
	b.ReportMetric(ratio, "times-faster")
	if ratio < 2 {
		b.Errorf("the probe is %.1f times as fast as lshw, want at least 2", ratio)
	}
}
