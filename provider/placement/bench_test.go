package placement_test

import (
	"errors"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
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

// BenchmarkDomains times layout, search and the checker on a fleet that is indexed already.
func BenchmarkDomains(b *testing.B) {
	racked := func(n int) func() []machine { return func() []machine { return inRacks(variedFleet(n), 40) } }
	many := manyApps(100, 100, provider.SpreadEven, 50)
	converged, services := convergedCloud(600, 30, 100, 1)
	for _, c := range []struct {
		name     string
		machines func() []machine
		request  request
	}{
		{"converged cloud of 600", func() []machine { return converged }, services},
		{"10000 units without racks", func() []machine { return variedFleet(100_000) }, many},
		{"10000 units in 2500 racks", racked(100_000), many},
		{"10000 units in 2500 racks distinct", racked(100_000), spreadOver(many, inventory.KindRack, provider.SpreadDistinct)},
		{"10000 units in 2500 racks even", racked(100_000), spreadOver(spreadOver(many, inventory.KindRack, provider.SpreadEven), power, provider.SpreadEven)},
		{"10000 units of one application in 2500 racks", racked(100_000),
			spreadOver(request{Applications: apps{app("web", 10_000, "mem=8G", "")}}, inventory.KindRack, provider.SpreadEven)},
		{"10000 units of one application on 2 feeds", racked(100_000), spreadOver(request{Applications: apps{app("web", 10_000, "mem=8G", "")}}, power, provider.SpreadBest)},
		{"10000 units of one application on 2 feeds even", racked(100_000), spreadOver(request{Applications: apps{app("web", 10_000, "mem=8G", "")}}, power, provider.SpreadEven)},
		{"1000 applications in 2500 racks", racked(100_000), manyApps(1000, 10, "", 50)},
		{"10000 units on 11000 in 275 racks", racked(11_000), manyApps(100, 100, "", 20)},
		{"10000 units on 11000 in 275 racks distinct", racked(11_000), spreadOver(manyApps(200, 50, "", 20), inventory.KindRack, provider.SpreadDistinct)},
	} {
		b.Run(c.name, func(b *testing.B) {
			fleet := placement.NewFleet(c.machines())
			b.ReportAllocs()
			for b.Loop() {
				if _, err := grow(fleet, &provider.Model{Name: "test"}, c.request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
