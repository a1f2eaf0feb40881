package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bitset"
)

// tangle is a few hosts under overlapping rules, on hardly more machines than they need.
func tangle(r *rand.Rand) *Problem {
	const zones = 3
	hosts := 6 + r.IntN(9)
	machines := uint(hosts + r.IntN(3))
	p := &Problem{Machines: &Machines{Stray: -1, Cost: make([]int64, machines)}}
	for range zones {
		p.Machines.InZone = append(p.Machines.InZone, bitset.New(machines))
	}
	p.Needs = []*bitset.BitSet{bitset.New(machines).Complement(), bitset.New(machines)}
	for machine := range machines {
		zone := r.IntN(zones)
		p.Machines.Zone = append(p.Machines.Zone, int32(zone))
		p.Machines.InZone[zone].Set(machine)
		p.Needs[1].SetTo(machine, r.IntN(2) == 0)
	}
	for range hosts {
		p.Classes = append(p.Classes, Class{Size: 1, Need: r.IntN(4) / 3, Zones: []int{0, 1, 2}})
	}
	for range 2 + r.IntN(hosts/2) {
		rule := Rule{Fixed: make([]int, zones), Min: make([]int, zones), Max: []int{1, 1, 1}}
		for _, class := range slices.Sorted(slices.Values(r.Perm(hosts)[:3])) {
			rule.Members = append(rule.Members, Member{class, 1})
		}
		p.Rules = append(p.Rules, rule)
	}
	return p
}

// Small problems never need the walk or the fractions, so here they are made to answer alone.
func TestEveryMethodAgreesWithTheTree(t *testing.T) {
	solved, walked, refuted := 0, 0, 0
	for seed := range uint64(1500) {
		start := func() *tree {
			meter := NewMeter(t.Context(), math.MaxInt32)
			return newTree(newModel(newSupply(tangle(rand.New(rand.NewPCG(seed, 0))), meter), meter, options{}), networkOptions{})
		}
		judge := start()
		if judge == nil {
			continue
		}
		judge.explore(math.MaxInt)
		solvable := judge.best != nil
		isSolution := func(x values) bool {
			check := start()
			for cell := range int32(check.cellCount) {
				if !check.narrow(cell, int(x[cell]), int(x[cell])) {
					return false
				}
			}
			return check.consistent()
		}
		if solvable {
			solved++
		}
		if newFraction(start()).refute(100_000) {
			if refuted++; solvable {
				t.Fatalf("seed %d: the fractions refute a problem that has a solution", seed)
			}
		}
		diver := start()
		diver.failuresLeft = math.MaxInt
		if !newFraction(diver).dive(10_000) || (diver.best != nil) != solvable || solvable && !isSolution(diver.best) {
			t.Fatalf("seed %d: the dive found %v, and solvable is %v", seed, diver.best, solvable)
		}
		walker := start()
		if x := newWalk(walker).repair(walker.nets[0].read(), 50_000); x != nil {
			if walked++; !isSolution(x) {
				t.Fatalf("seed %d: the walk found %v, which is no solution", seed, x)
			}
		}
	}
	if refuted < 20 || walked < solved*8/10 {
		t.Errorf("the fractions refuted only %d, or the walk solved only %d of %d", refuted, walked, solved)
	}
}
