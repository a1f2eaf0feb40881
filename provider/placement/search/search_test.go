package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bitset"
)

// overlappingProblem has a few hosts under overlapping rules, and hardly more machines than they need.
func overlappingProblem(r *rand.Rand) *Problem {
	const sites = 3
	hosts := 6 + r.IntN(9)
	machines := uint(hosts + r.IntN(3))
	p := &Problem{Needs: []*bitset.BitSet{bitset.New(machines).Complement(), bitset.New(machines)}}
	siteOf := make([]int32, machines)
	for machine := range machines {
		siteOf[machine] = r.Int32N(sites)
		p.Needs[1].SetTo(machine, r.IntN(2) == 0)
	}
	p.Machines = NewMachines(siteOf, sites, make([]int64, machines))
	zones := &Partition{Of: []int32{0, 1, 2}, Domains: sites, Unruled: -1}
	for range hosts {
		p.Classes = append(p.Classes, Class{Size: 1, Need: r.IntN(4) / 3, Sites: []int{0, 1, 2}})
	}
	for range 2 + r.IntN(hosts/2) {
		rule := Rule{Partition: zones, Fixed: make([]int, sites), Min: make([]int, sites), Max: []int{1, 1, 1}}
		for _, class := range slices.Sorted(slices.Values(r.Perm(hosts)[:3])) {
			rule.Members = append(rule.Members, Member{class, 1})
		}
		p.Rules = append(p.Rules, rule)
	}
	return p
}

// Small problems never reach annealing or the LP relaxation, so this test runs each method on its own.
func TestEveryMethodAgreesWithBranchAndBound(t *testing.T) {
	solved, annealed, refuted := 0, 0, 0
	for seed := range uint64(1500) {
		start := func() *branchAndBound {
			budget := NewBudget(t.Context(), math.MaxInt32)
			return newBranchAndBound(newIntModel(presolve(overlappingProblem(rand.New(rand.NewPCG(seed, 0))), budget), budget, modelOptions{}), networkOptions{})
		}
		reference := start()
		if reference == nil {
			continue
		}
		reference.run(math.MaxInt)
		solvable := reference.best != nil
		isSolution := func(x assignment) bool {
			check := start()
			for cell := range int32(check.cellCount) {
				if !check.narrow(cell, int(x[cell]), int(x[cell])) {
					return false
				}
			}
			return check.propagateAll()
		}
		if solvable {
			solved++
		}
		if newLPRelaxation(start()).proveInfeasible(100_000) {
			refuted++
			if solvable {
				t.Fatalf("seed %d: the LP relaxation refutes a problem that has a solution", seed)
			}
		}
		diver := start()
		diver.failuresLeft = math.MaxInt
		if !newLPRelaxation(diver).dive(10_000) || (diver.best != nil) != solvable || solvable && !isSolution(diver.best) {
			t.Fatalf("seed %d: the dive found %v, and solvable is %v", seed, diver.best, solvable)
		}
		learning := start()
		cliques := learning.findCliques()
		if learning.refuteByClique(cliques) == nil {
			newLearner(learning, cliques).run(math.MaxInt32)
		}
		if (learning.best != nil) != solvable || solvable && !isSolution(learning.best) {
			t.Fatalf("seed %d: clause learning found %v, and solvable is %v", seed, learning.best, solvable)
		}
		annealing := start()
		if x := newAnnealer(annealing).findSolution(annealing.nets[0].assignment(), 50_000); x != nil {
			annealed++
			if !isSolution(x) {
				t.Fatalf("seed %d: annealing found %v, which is no solution", seed, x)
			}
		}
	}
	if refuted < 20 || annealed < solved*8/10 {
		t.Errorf("the LP relaxation refuted only %d, or annealing solved only %d of %d", refuted, annealed, solved)
	}
}
