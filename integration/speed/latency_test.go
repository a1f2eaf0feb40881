//go:build integration && linux

package speed_test

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/store/storetest"
)

// BenchmarkReserveOne reserves single machines out of 100,000 through a running
// plugin. An operation is 1,000 of them, so that there is a 99th percentile,
// and a model that grows always reaches the same size.
func BenchmarkReserveOne(b *testing.B) {
	const calls = 1000
	wanted, err := constraints.Parse("cores=8 mem=32G")
	check(b, err)
	fleet := rig.Fleet(b, 100_000)
	for _, store := range rig.Stores {
		b.Run(store.Name, func(b *testing.B) {
			p, _ := startPlugin(b)
			warm(b, p, loadFleet(b, store.Start(b)(b), fleet))
			for _, perModel := range []int{1, 100, calls} {
				b.Run(fmt.Sprint("models-growing-to-", perModel), func(b *testing.B) {
					var runs timings
					for b.Loop() {
						for i := range calls {
							request := provider.Request{Model: fmt.Sprint("m", i/perModel), Applications: []provider.ApplicationRequest{
								{Name: "web", Constraints: wanted, Units: i%perModel + 1},
							}}
							runs.time(func() {
								plan, err := p.Reserve(b.Context(), request)
								check(b, err)
								storetest.Equal(b, len(plan.Hosts), i%perModel+1)
							})
						}
						b.StopTimer()
						for i := range calls / perModel {
							_, err := p.Release(b.Context(), provider.ReleaseRequest{Model: fmt.Sprint("m", i), All: true})
							check(b, err)
						}
						b.StartTimer()
					}
					runs.report(b, 50, 99)
				})
			}
		})
	}
}
