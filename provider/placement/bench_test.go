package placement_test

import (
	"errors"
	"testing"

	"github.com/berth-project/berth/provider"
)

// BenchmarkPlace times all from a list of machines and a request to a checked
// plan: indexing the fleet, layout, search and the checker.
func BenchmarkPlace(b *testing.B) {
	even := func(units int) request {
		return request{Applications: apps{app("web", units, "cores=8 mem=32G", provider.SpreadEven)}}
	}
	short := manyApps(100, 100, provider.SpreadEven, 80)
	short.Applications[0] = app("huge", 100, "cores=128 mem=1000G", provider.SpreadEven)
	converged, convergedRequest := cloud{hosts: 60, zones: 3, apps: 40, units: 3, spread: provider.SpreadDistinct}.build(1)
	for _, c := range []struct {
		name     string
		machines func() []machine
		request  request
		want     error
	}{
		{"3 units on 10", func() []machine { return eightSizeFleet(10) }, even(3), nil},
		{"1000 units on 5000", func() []machine { return eightSizeFleet(5000) }, even(1000), nil},
		{"1000 units refused on 5000", func() []machine { return eightSizeFleet(5000) },
			request{Applications: apps{app("web", 1000, "mem=1024G", provider.SpreadEven)}}, provider.ErrNoPlacement},
		{"10000 units on 100000", func() []machine { return eightSizeFleet(100_000) }, manyApps(100, 100, provider.SpreadEven, 80), nil},
		{"10000 units on 100000 unlike", func() []machine { return variedFleet(100_000) }, manyApps(100, 100, provider.SpreadEven, 80), nil},
		{"10000 units refused on 100000 unlike", func() []machine { return variedFleet(100_000) }, short, provider.ErrNoPlacement},
		{"10000 units on 11000 unlike", func() []machine { return variedFleet(11_000) }, manyApps(100, 100, provider.SpreadBest, 20), nil},
		{"10000 units on 11000 with a small zone", func() []machine {
			machines := variedFleet(11_000)
			for i := 0; i < len(machines); i += 6 {
				machines[i].Zone = "az2"
			}
			return machines
		}, manyApps(100, 100, provider.SpreadBest, 20), nil},
		{"1000 applications on 100000 unlike", func() []machine { return variedFleet(100_000) }, manyApps(1000, 10, provider.SpreadBest, 80), nil},
		{"converged cloud of 60", func() []machine { return converged }, convergedRequest, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			machines := c.machines()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := place(machines, c.request); !errors.Is(err, c.want) {
					b.Fatalf("got %v, want %v", err, c.want)
				}
			}
		})
	}
}
