//go:build integration

package probe_test

import (
	"encoding/csv"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"slices"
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

// wantHardware is what the captures' own records give beyond the table: memory, root disk, spare disks, NICs and GPUs.
var wantHardware = map[string]string{
	"amd64-kvm.tar.gz":        "2005M 20G [] 1 0",
	"amd64-numa-dimms.tar.gz": "32G 238475M [] 3 0",
	"amd64-numa-smt.tar.gz":   "64G 476416M [] 0 0",
	"s390x-z16-smt.tar.gz":    "110G 0M [] 0 0",
}

// wantCPUs is the model, one of the flags, and the number of NUMA nodes. No capture has POWER's auxiliary vector, and so its flags.
var wantCPUs = map[string]struct {
	model, flag string
	nodes       int
}{
	"amd64-cpuset.tar.gz":         {"AMD Opteron(tm) Processor 6134", "svm", 8},
	"amd64-numa-smt.tar.gz":       {"Intel(R) Xeon(R) CPU L5640 @ 2.27GHz", "sse4_2", 2},
	"arm64-2socket.tar.gz":        {"Kunpeng-920", "asimd", 4},
	"ppc64el-powernv-gpus.tar.gz": {"POWER9", "", 2},
	"riscv64-board.tar.gz":        {"sifive,u74-mc", "zba", 1},
	"s390x-z16-smt.tar.gz":        {"IBM 3931 z16", "nnpa", 1},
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
		// The table has lscpu's figure, a socket for each core, but this partition's kernel knows no package ids.
		if row[0] == "ppc64-lpar.tar.gz" {
			row[slices.Index(rows[0], "sockets")] = "0"
		}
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
	if want, ok := wantHardware[row[0]]; ok && rest != want {
		t.Errorf("memory, root disk, disks, NICs, GPUs = %s, want %s", rest, want)
	}
	h := m.Hardware.OrZero()
	if want, ok := wantCPUs[row[0]]; ok && (h.CPUModel != want.model || h.NUMANodes != want.nodes || want.flag != "" && !h.CPUFlags.Has(want.flag)) {
		t.Errorf("hardware = %+v, want %+v", h, want)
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
