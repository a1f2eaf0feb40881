//go:build integration && linux

package speed_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store/storetest"
)

// BenchmarkChangeOneHost changes one host of a model of 10,000, each with a unit, in a fleet of 100,000.
// It times the engine alone and through a server, with only the changes as the reply and with the whole model.
// An operation is 200 calls, so that there is a 99th percentile.
func BenchmarkChangeOneHost(b *testing.B) {
	fleet := rig.Fleet(b, 100_000)
	for _, store := range rig.Stores {
		b.Run(store.Name, func(b *testing.B) {
			state := loadFleet(b, store.Start(b)(b), fleet)
			b.Run("package", func(b *testing.B) {
				p := engine.New()
				b.Cleanup(func() { check(b, p.Close()) })
				warm(b, p, state)
				timeHostChanges(b, p)
			})
			b.Run("server", func(b *testing.B) {
				var server served
				server.use(b, state)
				timeHostChanges(b, server.provider)
			})
		})
	}
}

const largeModelHosts = 10_000

func webUnits(units int, changesOnly bool) provider.Request {
	return provider.Request{Applications: []provider.ApplicationRequest{{Name: "web", Units: units}}, ChangesOnly: changesOnly}
}

// hostChanges make the i'th change of a kind to a model that was new before the first.
var hostChanges = []struct {
	name string
	call func(ctx context.Context, p provider.Provider, i int, changesOnly bool) (*provider.Plan, error)
}{
	{"add-host", func(ctx context.Context, p provider.Provider, _ int, changesOnly bool) (*provider.Plan, error) {
		return p.AddHosts(ctx, provider.HostRequest{Count: 1, ChangesOnly: changesOnly})
	}},
	{"reserve", func(ctx context.Context, p provider.Provider, i int, changesOnly bool) (*provider.Plan, error) {
		return p.Reserve(ctx, webUnits(largeModelHosts+1+i, changesOnly))
	}},
	{"release", func(ctx context.Context, p provider.Provider, i int, changesOnly bool) (*provider.Plan, error) {
		return p.Release(ctx, provider.ReleaseRequest{Hosts: []string{scatteredHost(i)}, ChangesOnly: changesOnly})
	}},
	{"replace", func(ctx context.Context, p provider.Provider, i int, changesOnly bool) (*provider.Plan, error) {
		return p.Replace(ctx, provider.ReplaceRequest{Host: scatteredHost(i), ChangesOnly: changesOnly})
	}},
}

// scatteredHost names each host once, in no simple order.
func scatteredHost(i int) string { return strconv.Itoa(i * 3571 % largeModelHosts) }

func timeHostChanges(b *testing.B, p provider.Provider) {
	for _, reply := range []string{"changes", "model"} {
		for _, change := range hostChanges {
			b.Run(reply+"/"+change.name, func(b *testing.B) {
				_, err := p.Reserve(b.Context(), webUnits(largeModelHosts, true))
				check(b, err)
				var runs timings
				for b.Loop() {
					for range 200 {
						runs.time(func() {
							plan, err := change.call(b.Context(), p, len(runs), reply == "changes")
							check(b, err)
							storetest.Equal(b, len(plan.Changes) > 0, true)
						})
					}
				}
				runs.report(b, 50, 99)
				_, err = p.Release(b.Context(), provider.ReleaseRequest{All: true})
				check(b, err)
			})
		}
	}
}
