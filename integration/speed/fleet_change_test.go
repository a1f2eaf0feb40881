//go:build integration && linux

package speed_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

var fleetKinds = []struct {
	name  string
	write func(testing.TB, int) string
}{{"plain", rig.Fleet}, {"racked", rig.RackedFleet}}

// machineEdits keep a machine's place in the order of preference, or move it.
var machineEdits = []struct {
	name string
	set  func(i int) inventory.Overrides
}{
	{"cordon", func(int) inventory.Overrides { return inventory.Overrides{Cordoned: new(true)} }},
	{"tags", func(i int) inventory.Overrides { return inventory.Overrides{Tags: &[]string{fmt.Sprint("t", i%10)}} }},
}

// BenchmarkSetThenPlan changes one machine and plans three units through a server. It gives the mean time with
// 1,000 machines and with 100,000, which take turns, and their ratio.
func BenchmarkSetThenPlan(b *testing.B) {
	const calls = 200
	sizes := [2]int{1000, 100_000}
	request, err := readRequest(rig.Bundle(b, "small", 1, 3, "cores=8 mem=32G"), newModel)
	check(b, err)
	for _, store := range rig.Stores {
		for _, kind := range fleetKinds {
			b.Run(store.Name+"/"+kind.name, func(b *testing.B) {
				var servers [2]served
				newState := store.Start(b)
				for i, size := range sizes {
					servers[i].use(b, loadFleet(b, newState(b), kind.write(b, size)))
					_, err := servers[i].provider.Plan(b.Context(), request)
					check(b, err)
				}
				for _, edit := range machineEdits {
					b.Run(edit.name, func(b *testing.B) {
						var runs [2]timings
						for b.Loop() {
							for i, size := range sizes {
								for call, machine := range rand.Perm(size)[:calls] {
									runs[i].time(func() {
										p := servers[i].provider
										_, err := p.EditMachines(b.Context(), provider.MachineEdit{Names: []string{fmt.Sprint("n", machine)}, Set: edit.set(call)})
										check(b, err)
										plan, err := p.Plan(b.Context(), request)
										check(b, err)
										storetest.Equal(b, len(plan.Hosts), 3)
									})
								}
							}
						}
						b.ReportMetric(runs[0].mean(), "ms-small")
						b.ReportMetric(runs[1].mean(), "ms-large")
						b.ReportMetric(runs[1].mean()/runs[0].mean(), "ratio")
					})
				}
			})
		}
	}
}

// BenchmarkSmallCommands runs whole processes that concern a few machines out of 100,000.
func BenchmarkSmallCommands(b *testing.B) {
	for _, store := range rig.Stores {
		for _, kind := range fleetKinds {
			b.Run(store.Name+"/"+kind.name, func(b *testing.B) {
				state := loadFleet(b, store.Start(b)(b), kind.write(b, 100_000))
				runBerth(b, 0, "--state", state, "reserve", rig.Bundle(b, "small", 3, 3, "cores=8 mem=32G"))
				for _, args := range [][]string{{"machines", "show", "n54321"}, {"status"}} {
					b.Run(args[0], func(b *testing.B) {
						var runs timings
						for b.Loop() {
							for range 21 {
								runs.time(func() { runBerth(b, 0, append([]string{"--state", state}, args...)...) })
							}
						}
						runs.report(b, 50)
					})
				}
			})
		}
	}
}

// mean is in milliseconds.
func (t timings) mean() (ms float64) {
	for _, run := range t {
		ms += run.Seconds() * 1000 / float64(len(t))
	}
	return ms
}
