package placement_test

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
)

var hardSeeds = flag.Int("hard-seeds", 0, "run this many seeds of each large, hard cloud")

// TestHardClouds looks for requests that reach the search limit.
func TestHardClouds(t *testing.T) {
	clouds, seeds := []cloud{
		{hosts: 60, zones: 3, apps: 40, units: 3, spread: distinct},
		{hosts: 60, zones: 3, apps: 40, units: 3, spread: distinct, sizes: 3},
		{hosts: 60, zones: 3, apps: 45, units: 3, spread: distinct, unplanted: true},
		{hosts: 30, zones: 3, apps: 12, units: 6, spread: even, sizes: 2},
		{hosts: 60, zones: 3, apps: 20, units: 3, spread: distinct, sizes: 3, moved: 5},
		{hosts: 24, zones: 4, apps: 30, units: 3, spread: distinct, unplanted: true},
	}, 4
	if *hardSeeds > 0 {
		seeds = *hardSeeds
		clouds = append(clouds, []cloud{
			{hosts: 12, zones: 3, apps: 30, units: 3, spread: best, unplanted: true},
			{hosts: 60, zones: 3, apps: 80, units: 3, spread: best, unplanted: true},
			{hosts: 60, zones: 3, apps: 20, units: 9, spread: even},
			{hosts: 60, zones: 5, apps: 30, units: 5, spread: distinct},
			{hosts: 100, zones: 3, apps: 30, units: 12, spread: best, unplanted: true},
			{hosts: 300, zones: 3, apps: 200, units: 3, spread: distinct},
			{hosts: 300, zones: 3, apps: 220, units: 3, spread: distinct, unplanted: true},
			{hosts: 300, zones: 3, apps: 100, units: 3, spread: distinct, sizes: 4},
			{hosts: 999, zones: 3, apps: 100, units: 3, spread: distinct, sizes: 8},
			{hosts: 999, zones: 3, apps: 300, units: 3, spread: distinct, sizes: 30},
			{hosts: 999, zones: 3, apps: 500, units: 3, spread: distinct},
			{hosts: 999, zones: 3, apps: 666, units: 3, spread: distinct},
			{hosts: 999, zones: 3, apps: 1500, units: 3, spread: distinct},
			{hosts: 999, zones: 3, apps: 1200, units: 3, spread: distinct, unplanted: true},
			{hosts: 999, zones: 3, apps: 40, units: 60, spread: even, sizes: 3},
			{hosts: 300, zones: 3, apps: 100, units: 3, spread: distinct, sizes: 4, moved: 50},
			{hosts: 999, zones: 3, apps: 600, units: 3, spread: distinct, moved: 80},
			{hosts: 1000, zones: 10, apps: 200, units: 5, spread: distinct, sizes: 3},
		}...)
	}
	for _, c := range clouds {
		var slowest time.Duration
		verdicts := map[string]int{}
		for seed := range uint64(seeds) {
			machines, r := c.build(seed)
			start := time.Now()
			_, err := place(machines, r)
			slowest = max(slowest, time.Since(start))
			switch {
			case err == nil:
				verdicts["placed"]++
			case errors.Is(err, provider.ErrNoPlacement) && (c.unplanted || c.moved > 0):
				verdicts["refused"]++
			default:
				t.Errorf("%+v, seed %d: %v", c, seed, err)
			}
		}
		t.Logf("%+v: %v, slowest %v", c, verdicts, slowest.Round(time.Millisecond))
	}
}

// Its linear relaxation has a solution. Only the sizes that hosts can really have show that the cloud has none.
func TestSmallZoneOnAnExactFleetIsRefuted(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	machines, r := cloud{hosts: 300, zones: 3, apps: 100, units: 3, spread: distinct, sizes: 4, moved: 50}.build(9)
	if refusal := mustRefuse(t, machines, r); len(refusal.Shortages) == 0 {
		t.Errorf("got %+v, want a shortage", refusal)
	}
}
