//go:build integration

package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// peakMegabytes is the most memory that a process has had resident.
func peakMegabytes(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	ok(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	ok(b, err)
	return kib * 1024 / 1e6
}

// cpuTime sums the scheduler's own count over a process's threads, which is finer than clock ticks.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	ok(b, err)
	for _, thread := range threads {
		var ran time.Duration
		text, err := os.ReadFile(thread)
		ok(b, err)
		_, err = fmt.Sscan(string(text), &ran)
		ok(b, err)
		total += ran
	}
	if total == 0 {
		b.Fatal("this kernel keeps no scheduler statistics")
	}
	return total
}

func cpuPercent(b *testing.B, pid int, over time.Duration) float64 {
	before := cpuTime(b, pid)
	time.Sleep(over)
	return 100 * float64(cpuTime(b, pid)-before) / float64(over)
}

// planTime is the median time, in milliseconds, to plan 300 units over the zones.
func planTime(b *testing.B, p provider.Provider) float64 {
	request := provider.Request{Applications: []provider.ApplicationRequest{{Name: "osd", Units: 300, Constraints: constraints.MustParse("mem=64G")}}}
	times := make([]float64, 101)
	for i := range times {
		start := time.Now()
		_, err := p.Plan(b.Context(), request)
		ok(b, err)
		times[i] = time.Since(start).Seconds() * 1000
		time.Sleep(30 * time.Millisecond)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// BenchmarkTenThousandAgents runs the agent's own code 10,000 times in this
// process, each with its own key and connection, against the built server.
func BenchmarkTenThousandAgents(b *testing.B) {
	const count = 10_000
	options := rig.ServerOptions{Flags: []string{"--monitor", "127.0.0.1:0"}}
	s := rig.Serve(b, options)
	token, err := api.ParseToken(s.Token(b, "--uses", fmt.Sprint(count)))
	ok(b, err)
	client, err := remote.Dial(b.Context(), provider.Config{Server: s.Address, Credentials: s.Credentials(b, "ops")})
	ok(b, err)
	defer client.Close()

	dirs, agents, start := b.TempDir(), make([]*agent.Agent, count), time.Now()
	var joins errgroup.Group
	joins.SetLimit(200)
	for i := range agents {
		name := fmt.Sprintf("node%05d", i)
		agents[i] = &agent.Agent{
			Dir: filepath.Join(dirs, name), System: probe.System{Root: agenttest.Host(name, name)},
			// Their probes would run on their own machines, not on the server's cores.
			Log: slog.New(slog.DiscardHandler), ProbeInterval: time.Hour,
		}
		joins.Go(func() error {
			_, err := agents[i].Join(b.Context(), token, func(s *agent.Settings) { s.Zone = fmt.Sprint("az", i%3) })
			return err
		})
	}
	ok(b, joins.Wait())
	b.ReportMetric(time.Since(start).Seconds(), "s-to-join")
	b.ReportMetric(planTime(b, client), "ms-plan-idle")

	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, a := range agents {
		running.Go(func() { a.Run(ctx) })
	}
	allBack := func(reports float64) {
		rig.Eventually(b, "all are connected", func() bool {
			time.Sleep(250 * time.Millisecond)
			return metric(b, s, "berth_agents_connected") >= count && metric(b, s, "berth_reports_total") >= reports
		})
	}
	allBack(2 * count)
	b.ReportMetric(cpuPercent(b, s.Pid, 20*time.Second), "%cpu-server")
	b.ReportMetric(planTime(b, client), "ms-plan-loaded")

	h := newHost(b, "growing")
	expect(b, h.agent(b, s.Token(b), "join"), 0)
	process := h.run(b)
	rig.Eventually(b, "it connects", func() bool { return strings.Contains(process.Log(), "msg=connected") })
	h.setMemory(b, 512)
	start = time.Now()
	rig.Eventually(b, "the change can be matched", func() bool {
		list, err := client.Machines(b.Context(), provider.MachineQuery{Constraints: constraints.MustParse("mem=512G")})
		ok(b, err)
		return len(list.Machines) == 1
	})
	b.ReportMetric(time.Since(start).Seconds(), "s-to-match")
	process.Stop(syscall.SIGTERM)

	peak := peakMegabytes(b, s.Pid)
	s.Stop(syscall.SIGKILL)
	options.State, options.Listen, start = s.State, s.Address, time.Now()
	s = rig.Serve(b, options)
	allBack(count)
	b.ReportMetric(time.Since(start).Seconds(), "s-all-back")
	b.ReportMetric(metric(b, s, "berth_changes_total"), "writes-on-return")
	b.ReportMetric(max(peak, peakMegabytes(b, s.Pid)), "MB-server-peak")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkIdleAgent watches the built agent, with its defaults, on this machine for a minute.
func BenchmarkIdleAgent(b *testing.B) {
	s, dir := rig.Serve(b, rig.ServerOptions{}), b.TempDir()
	expect(b, rig.Run(b, s.Token(b), "berth-agent", "join", "--dir", dir), 0)
	process := rig.Start(b, rig.Binary("berth-agent"), "run", "--dir", dir)
	rig.Eventually(b, "it connects", func() bool { return strings.Contains(process.Log(), "msg=connected") })
	time.Sleep(3 * time.Second)
	b.ReportMetric(cpuPercent(b, process.Pid, time.Minute), "%cpu")
	b.ReportMetric(peakMegabytes(b, process.Pid), "MB-resident")
	b.ReportMetric(0, "ns/op")
}
