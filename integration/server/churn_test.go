//go:build integration

package server_test

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
)

// restless is a host that has another amount of memory at each probe, once changing is set.
type restless struct {
	files    fs.FS
	changing *atomic.Bool
}

func (r restless) Open(name string) (fs.File, error) {
	if name == agenttest.MemFile && r.changing.Load() {
		return fstest.MapFS{name: {Data: agenttest.MemInfo(64 + rand.IntN(1000))}}.Open(name)
	}
	return r.files.Open(name)
}

// BenchmarkChurn has 10,000 agents join a fleet of 90,000. It gives the server's CPU time for a join, and the time of
// a plan while 100 agents a second report other memory, which changes their machines' rank.
func BenchmarkChurn(b *testing.B) {
	const count, joinedAlone, changers, changeInterval = 10_000, 500, 1000, 10 * time.Second
	fleet := rig.RackedFleet(b, 100_000-count)
	for _, store := range rig.Stores {
		b.Run(store.Name, func(b *testing.B) {
			state := store.Start(b)(b)
			ok(b, exec.CommandContext(b.Context(), rig.Binary("berth"), "--state", state, "machines", "add", fleet).Run())
			s := rig.Serve(b, rig.ServerOptions{State: state, Flags: []string{"--monitor", "127.0.0.1:0"}})
			token, err := api.ParseToken(s.Token(b, "--uses", fmt.Sprint(count)))
			ok(b, err)
			client, err := remote.Dial(b.Context(), provider.Config{Server: s.Address, Credentials: s.Credentials(b, "ops")})
			ok(b, err)
			defer client.Close()

			var changing atomic.Bool
			dirs, agents := b.TempDir(), make([]*agent.Agent, count)
			join := func(i int) error {
				name := fmt.Sprintf("node%05d", i)
				agents[i] = &agent.Agent{
					Dir: filepath.Join(dirs, name), System: probe.System{Root: agenttest.Host(name, name)},
					Log: slog.New(slog.DiscardHandler), ProbeInterval: time.Hour,
				}
				if i%(count/changers) == 0 {
					agents[i].System.Root, agents[i].ProbeInterval = restless{agents[i].System.Root, &changing}, changeInterval
				}
				_, err := agents[i].Join(b.Context(), token, func(s *agent.Settings) { s.Zone = fmt.Sprint("z", i%3) })
				return err
			}
			var joins errgroup.Group
			joins.SetLimit(200)
			for i := joinedAlone; i < count; i++ {
				joins.Go(func() error { return join(i) })
			}
			ok(b, joins.Wait())
			before := cpuTime(b, s.Pid)
			for i := range joinedAlone {
				ok(b, join(i))
			}
			b.ReportMetric((cpuTime(b, s.Pid)-before).Seconds()*1000/joinedAlone, "cpu-ms-per-join")
			idle := planTime(b, client)

			ctx, stop := context.WithCancel(b.Context())
			var running sync.WaitGroup
			defer running.Wait()
			defer stop()
			// Starting them over one interval spreads their probes.
			for i, a := range agents {
				running.Go(func() {
					time.Sleep(changeInterval * time.Duration(i) / count)
					a.Run(ctx)
				})
			}
			rig.Eventually(b, "all are connected", func() bool {
				time.Sleep(250 * time.Millisecond)
				return metric(b, s, "berth_agents_connected") >= count
			})
			changing.Store(true)
			time.Sleep(changeInterval)
			reports, cpu, start := metric(b, s, "berth_reports_total"), cpuTime(b, s.Pid), time.Now()
			var loaded float64
			const rounds = 3
			for range rounds {
				loaded += planTime(b, client) / rounds
			}
			b.ReportMetric((metric(b, s, "berth_reports_total")-reports)/time.Since(start).Seconds(), "reports/s")
			b.ReportMetric(100*float64(cpuTime(b, s.Pid)-cpu)/float64(time.Since(start)), "%cpu-server")
			b.ReportMetric(idle, "ms-plan-idle")
			b.ReportMetric(loaded, "ms-plan-loaded")
			b.ReportMetric(loaded/idle, "ratio")
			b.ReportMetric(peakMegabytes(b, s.Pid), "MB-server-peak")
			b.ReportMetric(0, "ns/op")
		})
	}
}
