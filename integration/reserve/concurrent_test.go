//go:build integration && linux

package reserve_test

import (
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

const processes, unitsEach = 32, 3

// race runs a reserve for each process at once. It returns the plans of those
// that succeeded, and fails on anything but success or a refusal.
func race(t *testing.T, s state, args func(i int) []string) (plans []provider.Plan) {
	t.Helper()
	results := make([]rig.Result, processes)
	var running sync.WaitGroup
	start := make(chan struct{})
	for i := range results {
		args := append([]string{"reserve"}, args(i)...)
		running.Go(func() {
			<-start
			results[i] = s.try(t, args...)
		})
	}
	close(start)
	running.Wait()
	for i, result := range results {
		if result.Code == 0 {
			plans = append(plans, decode[provider.Plan](t, result.Stdout))
		} else if result.Code != 3 {
			t.Fatalf("process %d: exit code %d\n%s", i, result.Code, result.Stderr)
		}
	}
	return plans
}

func TestProcessesAtOnce(t *testing.T) {
	bundle := rig.Bundle(t, "web", 1, unitsEach, "")
	enough, short := rig.Fleet(t, processes*unitsEach), rig.Fleet(t, processes*unitsEach-1)
	ownModel := func(i int) []string { return []string{bundle, "--model", fmt.Sprint("m", i)} }
	ownApplication := func(i int) []string { return []string{rig.Bundle(t, fmt.Sprint("web", i), 1, unitsEach, "")} }
	cases := []struct {
		name, fleet               string
		args                      func(i int) []string
		succeed, models, machines int
	}{
		{"a model each", enough, ownModel, processes, processes, processes * unitsEach},
		{"one model", enough, ownApplication, processes, 1, processes * unitsEach},
		{"one bundle", rig.Fleet(t, unitsEach), func(int) []string { return []string{bundle} }, processes, 1, unitsEach},
		{"one machine short", short, ownModel, processes - 1, processes - 1, (processes - 1) * unitsEach},
		{"no state yet", "", func(i int) []string { return append(ownModel(i), "--fleet", enough) }, processes, processes, processes * unitsEach},
	}
	onEachStore(t, func(t *testing.T, newState storetest.NewState) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				s := state(newState(t))
				if c.fleet != "" {
					s.run(t, "machines", "add", c.fleet)
				}
				plans := race(t, s, c.args)
				storetest.Equal(t, len(plans), c.succeed)

				// What each process was told that it took is what the state holds.
				told := map[string]string{}
				for _, plan := range plans {
					for _, change := range plan.Changes {
						if change.Action != provider.AddHost {
							continue
						}
						if told[change.Machine] != "" {
							t.Errorf("two processes took machine %s", change.Machine)
						}
						told[change.Machine] = plan.Name
					}
				}
				storetest.Equal(t, len(told), c.machines)
				storetest.Equal(t, len(s.audit(t)), c.models)
				held := map[string]string{}
				for _, m := range decode[provider.MachineList](t, s.run(t, "machines")).Machines {
					held[m.Name] = m.Model
				}
				maps.DeleteFunc(held, func(_, model string) bool { return model == "" })
				storetest.Equal(t, held, told)
			})
		}
	})
}
