//go:build integration && linux

package reserve_test

import (
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// killAfter sends SIGKILL to a command after a delay, and reports whether that came before its end.
func (s state) killAfter(t *testing.T, delay time.Duration, args ...string) bool {
	t.Helper()
	cmd := s.command(t, args...)
	storetest.Check(t, cmd.Start())
	defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	if cmd.ProcessState.Exited() {
		storetest.Check(t, err)
	}
	return err != nil
}

// TestKilled kills a large reservation ever later, and ever earlier once it has
// been saved, so that on any machine most kills land close around the commit.
func TestKilled(t *testing.T) {
	const units, kills = 1500, 40
	fleet, bundle := rig.Fleet(t, units+3), rig.Bundle(t, "web", 1, units, "")
	onEachStore(t, func(t *testing.T, newState storetest.NewState) {
		s := state(newState(t))
		s.run(t, "machines", "add", fleet)
		s.run(t, "reserve", rig.Bundle(t, "db", 1, 3, ""), "--model", "bystander")
		start := time.Now()
		s.run(t, "reserve", bundle)
		step := time.Since(start) / 20
		s.run(t, "release", "--all")

		none, whole := 0, 0
		for delay := time.Duration(0); none+whole < kills || whole == 0; {
			s.killAfter(t, delay, "reserve", bundle)
			// A commit that the server has received goes on without its client. Any writer waits for it.
			s.run(t, "machines", "uncordon", "n0")
			if got := s.audit(t); len(got) == 1 {
				storetest.Equal(t, got, map[string]int{"bystander": 3})
				none, delay = none+1, delay+step
			} else {
				storetest.Equal(t, got, map[string]int{"bystander": 3, "default": units})
				whole, delay = whole+1, delay-step*3/2
				s.run(t, "release", "--all")
			}
		}
		t.Logf("%d kills left none, and %d the whole", none, whole)
		storetest.Equal(t, len(s.plan(t, "reserve", bundle).Units), units)
	})
}

// TestKilledWhileMakingTheState kills the first command that a state ever sees, until one ends by itself.
func TestKilledWhileMakingTheState(t *testing.T) {
	reserve := []string{"reserve", rig.Bundle(t, "web", 1, 3, ""), "--fleet", rig.Fleet(t, 3)}
	onEachStore(t, func(t *testing.T, newState storetest.NewState) {
		for delay, killed := 3*time.Millisecond, true; killed; delay += delay / 4 {
			s := state(newState(t))
			killed = s.killAfter(t, delay, reserve...)
			s.run(t, "models")
			s.run(t, reserve...)
			storetest.Equal(t, s.audit(t), map[string]int{"default": 3})
		}
	})
}
