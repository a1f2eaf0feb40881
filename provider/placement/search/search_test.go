package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bitset"
)

func bySites(sites int) *Partition {
	p := &Partition{Domains: sites, Unruled: -1}
	for site := range sites {
		p.Of = append(p.Of, int32(site))
	}
	return p
}

func allSites(sites int) []int {
	list := make([]int, sites)
	for site := range list {
		list[site] = site
	}
	return list
}

// ruleOn allows each domain from least to most of the hosts of some classes.
func ruleOn(partition *Partition, least, most int, classes ...int) Rule {
	rule := Rule{
		Partition: partition, Fixed: make([]int, partition.Domains),
		Min: slices.Repeat([]int{least}, partition.Domains), Max: slices.Repeat([]int{most}, partition.Domains),
	}
	for _, class := range slices.Sorted(slices.Values(classes)) {
		rule.Members = append(rule.Members, Member{class, 1})
	}
	return rule
}

// overlappingProblem has a few hosts under overlapping rules of every kind, in sites that are often alike, and hardly
// more machines than they need.
func overlappingProblem(r *rand.Rand) *Problem {
	sites := 3 + r.IntN(2)
	p := &Problem{}
	hosts := 0
	for range 5 + r.IntN(5) {
		p.Classes = append(p.Classes, Class{Size: 1 + r.IntN(6)/5, Need: r.IntN(4) / 3, Sites: allSites(sites)})
		hosts += p.Classes[len(p.Classes)-1].Size
	}
	machines := uint(hosts + r.IntN(4))
	p.Needs = []*bitset.BitSet{bitset.New(machines).Complement(), bitset.New(machines)}
	siteOf := make([]int32, machines)
	alike := r.IntN(2) == 0
	for machine := range machines {
		siteOf[machine] = r.Int32N(int32(sites))
		if alike {
			siteOf[machine] = int32(machine) % int32(sites)
		}
		p.Needs[1].SetTo(machine, r.IntN(3) > 0)
	}
	p.Machines = NewMachines(siteOf, sites, make([]int64, machines))
	fine, coarse := bySites(sites), &Partition{Of: []int32{0, 0, 1, 1}[:sites], Domains: 2, Unruled: -1}
	for range 2 + r.IntN(len(p.Classes)) {
		classes := r.Perm(len(p.Classes))
		switch at := len(p.Rules); r.IntN(12) {
		case 0:
			p.Rules = append(p.Rules, ruleOn(coarse, 1, 2, classes[:3]...))
		case 1:
			p.Rules = append(p.Rules, ruleOn(fine, 0, NoMax, classes[:2]...), ruleOn(fine, 0, NoMax, classes[2:4]...))
			p.Rules[at].Excludes, p.Rules[at+1].Excludes = []int{at + 1}, []int{at}
		case 2:
			p.Rules = append(p.Rules, ruleOn(fine, 0, NoMax, classes[:4]...))
			p.Rules[at].Levels = [][]int{allSites(sites)[r.IntN(2):]}
		case 3:
			for site := range sites {
				limit := Limit{Site: site, Resource: 1 + len(p.Limits)/sites, Max: 5}
				for i, class := range classes[:4] {
					limit.Weights = append(limit.Weights, Weight{class, site, 2 + i})
				}
				p.Limits = append(p.Limits, limit)
			}
		default:
			p.Rules = append(p.Rules, ruleOn(fine, 0, 1, classes[:2+r.IntN(2)]...))
		}
	}
	return p
}

// Small problems are decided by the first method that gets a turn, so this test runs each on its own.
func TestEveryMethodAgreesWithBranchAndBound(t *testing.T) {
	decided := map[method]int{}
	solvable := 0
	for seed := range uint64(1200) {
		budget := NewBudget(t.Context(), math.MaxInt64)
		problem := overlappingProblem(rand.New(rand.NewPCG(seed, 0)))
		start := func() *branchAndBound {
			return newBranchAndBound(newIntModel(presolve(problem, budget), budget, modelOptions{}), networkOptions{})
		}
		reference := start()
		if reference == nil {
			continue
		}
		reference.run(math.MaxInt)
		if reference.best != nil {
			solvable++
		} else {
			checkCore(t, seed, problem)
		}
		for _, m := range []method{clauseLearning, weighting, farkas} {
			d := &decider{branchAndBound: start()}
			switch m {
			case clauseLearning:
				d.learning()(math.MaxInt32)
			case weighting:
				d.weighting()(20_000)
			default:
				d.lp()(50_000)
			}
			if d.decided() {
				decided[m]++
			}
			if d.refuted != nil && reference.best != nil || d.best != nil && !start().admits(d.best) || m == clauseLearning && !d.decided() {
				t.Fatalf("seed %d: method %b gave %v and %v, but branch and bound %v", seed, m, d.best, d.refuted, reference.best)
			}
		}
	}
	if decided[farkas] < 20 || decided[weighting] < solvable*8/10 {
		t.Errorf("the methods decided too few: %v, with %d solvable", decided, solvable)
	}
}

func (bb *branchAndBound) admits(x assignment) bool {
	for cell := range int32(bb.cellCount) {
		if !bb.narrow(cell, int(x[cell]), int(x[cell])) {
			return false
		}
	}
	return bb.propagateAll()
}

// checkCore tests that the rules of a core cannot hold without the others.
func checkCore(t *testing.T, seed uint64, p *Problem) {
	t.Helper()
	budget := NewBudget(t.Context(), math.MaxInt64)
	core, _ := Core(p, budget)
	fewer := *p
	fewer.Rules = slices.Clone(p.Rules)
	for i := range fewer.Rules {
		if !slices.Contains(core, i) {
			fewer.Rules[i].Members = nil
			fewer.Rules[i].Min = make([]int, len(fewer.Rules[i].Min))
		}
	}
	if core != nil && Feasible(&fewer, budget) == nil {
		t.Fatalf("seed %d: the rules %v can hold together", seed, core)
	}
}
