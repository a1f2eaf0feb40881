package placement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// The members are 87% full, but each holds only three 64G instances, and twenty such places are needed.
func TestClusterIsRefutedByCounting(t *testing.T) {
	var members []machine
	r := request{SearchLimit: 100_000, Applications: apps{app("db", 1, "cores=4 mem=128G", best)}}
	for i, mem := range []inventory.Size{241, 243, 244, 246, 247, 249} {
		members = append(members, member(fmt.Sprint("m", i), fmt.Sprint("az", i%3), mem))
		r.Applications = append(r.Applications, app(fmt.Sprint("a", i), 3, fmt.Sprintf("cores=%d mem=64G", 1+i%4), best))
	}
	if remedies := mustRefuse(t, members, r).Shortages[0].Remedies; len(remedies) == 0 {
		t.Error("the refusal names no missing instance")
	}
}

// Deciding the zones first and packing each afterwards takes far more steps than these may.
func TestTightClustersOverZonesAreDecided(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	for _, spread := range []provider.Spread{none, even} {
		placed := 0
		const seeds = 40
		for seed := range uint64(seeds) {
			r := rand.New(rand.NewPCG(seed, 5))
			var members []machine
			room := 0
			for i := range pick(r, 12, 24, 48) {
				mem := 238 + r.IntN(12)
				members = append(members, member(fmt.Sprint("m", i), fmt.Sprint("az", i%3), inventory.Size(mem)))
				room += mem
			}
			req := request{SearchLimit: 100_000_000}
			for room = room * pick(r, 92, 95, 97) / 100; ; {
				units, mem := 2+r.IntN(9), pick(r, 32, 48, 64, 96, 128)
				units = min(units, room/mem)
				if units == 0 {
					break
				}
				room -= units * mem
				req.Applications = append(req.Applications, app(fmt.Sprint("a", len(req.Applications)), units, fmt.Sprintf("mem=%dG", mem), spread))
			}
			if _, err := place(members, req); err == nil {
				placed++
			} else if refusal, refused := errors.AsType[*provider.Refusal](err); !refused || len(refusal.Shortages[0].Remedies) == 0 {
				t.Errorf("%s, seed %d: %v", spread, seed, err)
			}
		}
		if placed < seeds/5 || placed > seeds*4/5 {
			t.Errorf("%s: %d were placed: the generator has gone stale", spread, placed)
		}
	}
}
