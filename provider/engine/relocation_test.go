package engine_test

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store/storetest"
)

// benchmarkMoves adds spares to BenchmarkMaintenance's full cloud, and times whole drains of a rack and a rebalance onto a sixth zone.
func benchmarkMoves(b *testing.B, e *engine.Engine) {
	add := func(prefix string, count int, place func(i int) (zone, rack int)) {
		machines := make([]inventory.Machine, count)
		for i := range machines {
			zone, rack := place(i)
			machines[i] = inventory.Machine{Name: fmt.Sprint(prefix, i), Zone: fmt.Sprint("az", zone), Domains: inventory.Domains{"rack": fmt.Sprint("r", rack)}}
		}
		_, err := e.AddMachines(b.Context(), machines)
		storetest.Check(b, err)
	}
	add("spare", 1000, func(i int) (int, int) { return i / 8 % 5, i / 8 })
	drained := 0
	b.Run("drain", func(b *testing.B) {
		for b.Loop() {
			// Each drain is recorded, so each takes another rack. The spares last for some twenty.
			request := provider.DrainRequest{Selectors: []string{fmt.Sprint("rack=r", drained)}, DryRun: drained >= 10}
			result, err := e.Drain(b.Context(), request, provider.Operator{})
			storetest.Check(b, err)
			drained = min(drained+1, 10)
			b.ReportMetric(float64(len(result.Moves)), "moves")
		}
	})
	add("new", 400, func(i int) (int, int) { return 5, i / 40 })
	b.Run("rebalance", func(b *testing.B) {
		for b.Loop() {
			result, err := e.Rebalance(b.Context(), provider.RebalanceRequest{DryRun: true}, provider.Operator{})
			storetest.Check(b, err)
			b.ReportMetric(float64(len(result.Moves)), "moves")
		}
	})
}
