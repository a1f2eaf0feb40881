//go:build integration && linux

package speed_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

// BenchmarkAgainstKubeScheduler places 1,000 evenly spread units on 5,000
// machines, first with kube-scheduler and then with berth. The scheduler has
// scoring off, no rate limit and etcd in memory, and is timed from its first
// binding to its last. berth is timed until its commit is on the disk.
//
// BERTH_KUBE_BIN names a folder with etcd, kube-apiserver and kube-scheduler.
func BenchmarkAgainstKubeScheduler(b *testing.B) {
	const units = 1000
	peer := timeKubeScheduler(b)
	state := loadFleet(b, storetest.Folder(b), rig.Fleet(b, 5000))
	file := rig.Bundle(b, "web", 1, units, "cores=8 mem=32G")
	request, err := readRequest(file, "web")
	check(b, err)
	p, _ := startPlugin(b)
	warm(b, p, state)

	compare := func(name string, reserve func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			var runs timings
			for b.Loop() {
				runs.time(func() { reserve(b) })
				b.StopTimer()
				plan, err := p.Status(b.Context(), request.Model)
				check(b, err)
				storetest.Equal(b, len(plan.Hosts), units)
				_, err = p.Release(b.Context(), provider.ReleaseRequest{Model: request.Model, All: true})
				check(b, err)
				b.StartTimer()
			}
			runs.report(b, 50)
			b.ReportMetric(peer.Seconds()*1000, "peer-ms")
			b.ReportMetric(float64(peer)/float64(runs.percentile(50)), "times-faster")
		})
	}
	compare("plugin", func(b *testing.B) {
		_, err := p.Reserve(b.Context(), request)
		check(b, err)
	})
	compare("process", func(b *testing.B) { runBerth(b, 0, "reserve", file, "--state", state, "--model", request.Model) })
}

// timeKubeScheduler returns the best of three runs, in a network namespace that has only loopback.
func timeKubeScheduler(b *testing.B) time.Duration {
	if os.Getenv("BERTH_KUBE_BIN") == "" || os.Geteuid() != 0 {
		rig.Missing(b, "root, and BERTH_KUBE_BIN (conda-forge's kubernetes-server and etcd)")
	}
	bin, err := filepath.Abs(os.Getenv("BERTH_KUBE_BIN"))
	check(b, err)
	logs := b.TempDir()
	run := func(dir, name string, args ...string) string {
		cmd := exec.CommandContext(b.Context(), name, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			b.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	run(rig.Corpus(b, "peers/kube-scheduler"), "go", "build", "-buildvcs=false", "-o", filepath.Join(logs, "driver"), ".")
	// With a PID namespace too, the daemons end when the driver does, however it ends.
	const fastest = "pods1:0:5000:noscore"
	out := run(logs, "unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", `ip link set lo up && exec ./driver "$@"`, "sh",
		"-bin", bin, "-runs", fastest+","+fastest+","+fastest)
	b.Log(out)

	var runs timings
	for _, found := range regexp.MustCompile(`placed=1000 distinct=1000 .* wall=(\S+)`).FindAllStringSubmatch(out, -1) {
		wall, err := time.ParseDuration(found[1])
		check(b, err)
		runs = append(runs, wall)
	}
	if len(runs) == 0 {
		b.Fatalf("kube-scheduler did not place every unit:\n%s", out)
	}
	return runs.percentile(1)
}
