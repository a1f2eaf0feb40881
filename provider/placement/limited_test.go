package placement_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

// A limit to some pools places just as if another model held all the other machines.
func TestALimitToPoolsIsExact(t *testing.T) {
	var placed, refused int
	for seed := range uint64(worldCount() / 4) {
		w := randomWorld(rand.New(rand.NewPCG(seed, 0)))
		holders := map[string]string{}
		for _, m := range w.machines {
			if m.Pool == "lab" {
				holders[m.Name] = "another"
			}
		}
		fleet := placement.NewFleet(w.machines)
		want, wantErr := grow(fleet.WithHolders(holders), &provider.Model{Name: "test"}, w.request())
		got, err := grow(fleet.Limited([]string{"Default"}, nil), &provider.Model{Name: "test"}, w.request())
		switch {
		case err == nil && wantErr == nil && reflect.DeepEqual(got.Hosts, want.Hosts):
			placed++
		case errors.Is(err, provider.ErrNoPlacement) && errors.Is(wantErr, provider.ErrNoPlacement):
			refused++
		default:
			t.Fatalf("seed %d: got %+v, %v; want %+v, %v\n%s", seed, got, err, want, wantErr, w)
		}
	}
	if least := worldCount() / 100; placed < least || refused < least {
		t.Errorf("%d were placed and %d refused: the generator has gone stale", placed, refused)
	}
}

func TestDefaultsFollowThePools(t *testing.T) {
	machines := append(zoned(plain, 3),
		machine{Name: "arm", Pool: "edge", Zone: "az1", Arch: inventory.ARM64},
		machine{Name: "member", Pool: "lab", Zone: "az1", Arch: inventory.AMD64, Source: "cluster", Capacity: &inventory.Capacity{Cores: 4, Mem: 8 * gib, Disk: 100 * gib}},
	)
	for pool, want := range map[string]string{"edge": "arm", "lab": "berth-test-0"} {
		fleet := placement.NewFleet(slices.Clone(machines)).Limited([]string{pool}, nil)
		plan, err := grow(fleet, &provider.Model{Name: "test"}, request{Applications: apps{app("web", 1, "", provider.SpreadBest)}})
		if err != nil || plan.Hosts[0].Machine != want {
			t.Errorf("pool %s: got %+v, %v; want a host on %s", pool, plan, err, want)
		}
	}
}

// BenchmarkLimited times a plan of three units on a fleet that is indexed already. Each call has a limit of its own.
func BenchmarkLimited(b *testing.B) {
	machines := variedFleet(100_000)
	for i := range machines {
		machines[i].Pool = []string{"web", "db", "lab", ""}[i%4]
	}
	fleet := placement.NewFleet(machines)
	for name, pools := range map[string][]string{"no limit": nil, "one pool of four": {"web"}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := grow(fleet.Limited(pools, nil), &provider.Model{Name: "test"}, request{Applications: apps{app("web", 3, "", provider.SpreadEven)}}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
