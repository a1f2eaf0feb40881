package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store/storetest"
)

// cloudShapes give each of 500 applications its allowance, and its machines among 5,000.
var cloudShapes = []struct {
	name        string
	application func(r *rand.Rand, number int) (provider.Allowance, []int)
}{
	{"dedicated", func(_ *rand.Rand, number int) (provider.Allowance, []int) { return "", span(10*number, 10) }},
	{"overlapping", func(r *rand.Rand, _ int) (provider.Allowance, []int) {
		return []provider.Allowance{"", "", "2", "25%", "zone"}[r.IntN(5)], r.Perm(5000)[:3+r.IntN(35)]
	}},
	{"tangled", func(r *rand.Rand, _ int) (provider.Allowance, []int) { return "", r.Perm(5000)[:60] }},
	{"converged", func(r *rand.Rand, number int) (provider.Allowance, []int) {
		if number < 2 {
			return []provider.Allowance{"rack", "1%"}[number], span(0, 5000)
		}
		return "", r.Perm(5000)[:3]
	}},
}

func span(first, count int) (numbers []int) {
	for i := range count {
		numbers = append(numbers, first+i)
	}
	return numbers
}

// BenchmarkMaintenance times whole calls on a stored state.
func BenchmarkMaintenance(b *testing.B) {
	machines := make([]inventory.Machine, 5000)
	for i := range machines {
		machines[i] = inventory.Machine{Name: fmt.Sprint("node", i), Zone: fmt.Sprint("az", i/40%5), Domains: inventory.Domains{"rack": fmt.Sprint("r", i/40)}}
	}
	for _, shape := range cloudShapes {
		b.Run(shape.name, func(b *testing.B) {
			request := provider.Request{MapMachines: provider.MachineMap{Existing: true}}
			for _, m := range machines {
				request.Hosts = append(request.Hosts, provider.HostSpec{Key: m.Name})
			}
			r := rand.New(rand.NewPCG(1, 0))
			for number := range 500 {
				allowance, on := shape.application(r, number)
				app := provider.ApplicationRequest{Name: fmt.Sprintf("app%dx", number), MaxUnavailable: allowance, Units: len(on)}
				for _, machine := range on {
					target, err := provider.ParseTarget(machines[machine].Name)
					storetest.Check(b, err)
					app.To = append(app.To, target)
				}
				request.Applications = append(request.Applications, app)
			}
			e := engine.New()
			b.Cleanup(func() { storetest.Check(b, e.Close()) })
			storetest.Check(b, e.Configure(b.Context(), provider.Config{State: b.TempDir()}))
			_, err := e.AddMachines(b.Context(), machines)
			storetest.Check(b, err)
			_, err = e.Reserve(b.Context(), request)
			storetest.Check(b, err)
			b.Run("what-if", func(b *testing.B) {
				for b.Loop() {
					_, err := e.WhatIf(b.Context(), provider.WhatIfRequest{Selectors: []string{"rack=r7"}})
					storetest.Check(b, err)
				}
			})
			b.Run("waves", func(b *testing.B) {
				for b.Loop() {
					schedule, err := e.Waves(b.Context(), provider.WavesRequest{Selectors: []string{"*"}})
					storetest.Check(b, err)
					b.ReportMetric(float64(len(schedule.Waves)), "waves")
					b.ReportMetric(float64(schedule.AtLeast), "at-least")
				}
			})
			benchmarkMoves(b, e)
		})
	}
}
