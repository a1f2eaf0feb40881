//go:build integration && unix

package maas_test

import (
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// killAt runs berth, and kills it at the nth point at which MAAS is about to carry
// out a request or to answer one. It reports whether the command lasted that long.
func (o *operator) killAt(server *maastest.Server, n int64, args ...string) bool {
	cmd := o.command(args...)
	var points atomic.Int64
	started, ended := make(chan struct{}), make(chan struct{})
	reachPoint := func() {
		if points.Add(1) == n {
			<-started
			_ = cmd.Process.Kill()
			<-ended
		}
	}
	server.Set(maastest.Options{Before: func(maastest.Call) { reachPoint() }, After: func(maastest.Call) { reachPoint() }, Erase: true})
	storetest.Check(o, cmd.Start())
	close(started)
	err := cmd.Wait()
	close(ended)
	server.Set(maastest.Options{Erase: true})
	if err != nil && points.Load() < n {
		o.Fatalf("berth %s: %v", args, err)
	}
	return err != nil
}

func TestKilledAtEachStep(t *testing.T) {
	for name, c := range map[string]struct {
		// prepare returns the command to kill.
		prepare func(*operator, *maastest.Server, []string) []string
		want    map[string]string
	}{
		"apply": {func(_ *operator, _ *maastest.Server, apply []string) []string { return apply }, threeDeployed},
		"apply that plans again": {func(_ *operator, server *maastest.Server, apply []string) []string {
			server.Edit("id-node1", func(m *maastest.Machine) { m.Take("other", "") })
			return apply
		}, map[string]string{"node0": "Deployed", "node4": "Deployed", "node2": "Deployed"}},
		"apply that retries": {func(o *operator, server *maastest.Server, apply []string) []string {
			server.Edit("id-node1", func(m *maastest.Machine) { m.Failure = "no disk" })
			o.run(1, "no disk", apply...)
			return apply
		}, threeDeployed},
		"release": {func(o *operator, _ *maastest.Server, apply []string) []string {
			o.run(0, "", apply...)
			return []string{"release", "--all", "--yes"}
		}, map[string]string{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n, killed := int64(1), true; killed; n++ {
				server, o := maastest.New(t, maastest.Fleet(6)...), newOperator(t)
				o.run(0, "", o.addSource(server.URL)...)
				args := c.prepare(o, server, []string{"apply", o.file(threeMons), "--deployer", "berth", "--yes"})
				killed = o.killAt(server, n, args...)
				if killed {
					o.run(0, "", args...)
				} else {
					t.Logf("killed at %d points", n-1)
					if n < 10 {
						t.Error("that is too few for this command")
					}
				}
				if got := server.Held("berth"); fmt.Sprint(got) != fmt.Sprint(c.want) {
					t.Fatalf("killed at point %d, and run again: MAAS holds %v, want %v", n, got, c.want)
				}
			}
		})
	}
}

func TestProcessesTakeTurns(t *testing.T) {
	for name, state := range map[string]func(testing.TB) string{"SQLite": storetest.Folder, "PostgreSQL": rig.Postgres} {
		t.Run(name, func(t *testing.T) {
			server, o := maastest.New(t, maastest.Fleet(6)...), newOperator(t, "--state", state(t))
			o.run(0, "", o.addSource(server.URL)...)
			apply := []string{"apply", o.file(threeMons), "--deployer", "berth"}
			storetest.Equal(t, o.killAt(server, 4, apply...), true)
			server.Set(maastest.Options{Reads: 4})
			commands := []*exec.Cmd{o.command(apply...), o.command(apply...), o.command(apply...)}
			for _, cmd := range commands {
				cmd.Stderr = t.Output()
				storetest.Check(t, cmd.Start())
			}
			for _, cmd := range commands {
				storetest.Check(t, cmd.Wait())
			}
			storetest.Equal(t, server.Held("berth"), threeDeployed)
			for name := range threeDeployed {
				storetest.Equal(t, server.Machine("id-"+name).Deployments, 1)
			}
		})
	}
}
