//go:build integration

package lxd_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
)

// BenchmarkTwentyContainers sets berth apply against a loop of lxc launch, on one daemon. The share
// of the machine's CPU time that was idle during apply shows how much any client could still gain.
func BenchmarkTwentyContainers(b *testing.B) {
	const n = 20
	lxd, o := localSource(b)
	file := bundle(b, n, "")
	var loop, apply, again, own, daemon time.Duration
	var idle, total float64
	for b.Loop() {
		began := time.Now()
		for i := range n {
			lxd.LXC("launch", rig.LXDImage, fmt.Sprint("c", i), "-c", "limits.cpu=1", "-c", "limits.memory=128MiB")
		}
		loop += time.Since(began)
		lxd.LXC("stop", "--all", "--force")
		for i := range n {
			lxd.LXC("delete", fmt.Sprint("c", i))
		}

		cmd := o.command("apply", file, small)
		daemon -= lxd.CPU()
		idleBefore, totalBefore := cpuTicks(b)
		began = time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		apply += time.Since(began)
		own += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		idleAfter, totalAfter := cpuTicks(b)
		idle += idleAfter - idleBefore
		total += totalAfter - totalBefore
		daemon += lxd.CPU()

		began = time.Now()
		o.run(0, "apply", file)
		again += time.Since(began)
		o.run(0, "release", "--all", "--yes")
	}
	for unit, d := range map[string]time.Duration{"loop-s": loop, "apply-s": apply, "repeat-s": again, "berth-cpu-s": own, "lxd-cpu-s": daemon} {
		b.ReportMetric(d.Seconds()/float64(b.N), unit)
	}
	b.ReportMetric(loop.Seconds()/apply.Seconds(), "speedup")
	b.ReportMetric(100*idle/total, "idle-%")
}

func cpuTicks(b *testing.B) (idle, total float64) {
	text, err := os.ReadFile("/proc/stat")
	var user, nice, system, waiting float64
	if err == nil {
		_, err = fmt.Sscanf(string(text), "cpu %f %f %f %f %f", &user, &nice, &system, &idle, &waiting)
	}
	if err != nil {
		b.Fatal(err)
	}
	return idle + waiting, user + nice + system + idle + waiting
}
