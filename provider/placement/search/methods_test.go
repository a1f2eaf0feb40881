package search

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bitset"
)

// cloud has services on shared hosts, planted on a fleet with no machine to spare.
type cloud struct {
	hosts, sites, services, units int
	// Each machine has one of so many amounts of each of two resources, which its host asks for.
	mems, cores int
	// moved is how many machines of the first site are then put in the second.
	moved int
	// larger is how many machines are then made as large as any, so that hosts have a choice of sizes.
	larger int
	seed   uint64
}

func (c cloud) problem() *Problem {
	r := rand.New(rand.NewPCG(c.seed, 1))
	p := &Problem{}
	siteOf, sizes := make([]int32, c.hosts), make([][2]int, c.hosts)
	var needs [][2]int
	for host := range c.hosts {
		siteOf[host], sizes[host] = int32(host%c.sites), [2]int{r.IntN(c.mems), r.IntN(c.cores)}
		if !slices.Contains(needs, sizes[host]) {
			needs = append(needs, sizes[host])
		}
	}
	// The hosts come in another order than their machines.
	classOf := r.Perm(c.hosts)
	p.Classes = make([]Class, c.hosts)
	for host, class := range classOf {
		p.Classes[class] = Class{Size: 1, Need: slices.Index(needs, sizes[host]), Sites: allSites(c.sites)}
	}
	for machine := range c.larger {
		sizes[machine] = [2]int{c.mems, c.cores}
	}
	for _, need := range needs {
		set := bitset.New(uint(c.hosts))
		for machine, size := range sizes {
			set.SetTo(uint(machine), size[0] >= need[0] && size[1] >= need[1])
		}
		p.Needs = append(p.Needs, set)
	}
	partition := bySites(c.sites)
	for range c.services {
		var classes []int
		for sites := r.Perm(c.sites); len(classes) < c.units; {
			if class := classOf[sites[len(classes)%c.sites]+c.sites*r.IntN(c.hosts/c.sites)]; !slices.Contains(classes, class) {
				classes = append(classes, class)
			}
		}
		p.Rules = append(p.Rules, ruleOn(partition, c.units/c.sites, ceilDiv(c.units, c.sites), classes...))
	}
	for i := range c.moved {
		siteOf[i*c.sites] = 1
	}
	p.Machines = NewMachines(siteOf, c.sites, make([]int64, c.hosts))
	return p
}

// colouring keeps the ends of each edge in different sites.
func colouring(vertices, sites int, edges [][2]int) *Problem {
	p := &Problem{Machines: NewMachines(nil, sites, nil), Classes: slices.Repeat([]Class{{Size: 1, Sites: allSites(sites)}}, vertices)}
	partition := bySites(sites)
	for _, edge := range edges {
		p.Rules = append(p.Rules, ruleOn(partition, 0, 1, edge[:]...))
	}
	return p
}

// queens needs a site for each set of queens on a board that do not attack each other.
func queens(size, sites int) *Problem {
	var edges [][2]int
	for a := range size * size {
		for b := range a {
			rows, columns := a/size-b/size, a%size-b%size
			if rows == 0 || columns == 0 || rows == columns || rows == -columns {
				edges = append(edges, [2]int{a, b})
			}
		}
	}
	return colouring(size*size, sites, edges)
}

// crowd has one host more than sites, all apart. Each lacks a site of its own, so that no two sites are alike.
func crowd(sites int) *Problem {
	var edges [][2]int
	for a := range sites + 1 {
		for b := range a {
			edges = append(edges, [2]int{a, b})
		}
	}
	p := colouring(sites+1, sites, edges)
	for site := range sites {
		p.Classes[site].Sites = slices.Delete(allSites(sites), site, site+1)
	}
	return p
}

// fullSites has hosts of several sizes that take nearly all the room of some unlike sites.
func fullSites(sites int, seed uint64) *Problem {
	r := rand.New(rand.NewPCG(seed, 2))
	p := &Problem{Machines: NewMachines(nil, sites, nil)}
	room := 0
	for site := range sites {
		p.Limits = append(p.Limits, Limit{Site: site, Resource: 1, Max: 100 + site})
		room += 100 + site
	}
	for room > 0 {
		size := min(room, 23+r.IntN(25))
		room -= size
		for site := range sites {
			p.Limits[site].Weights = append(p.Limits[site].Weights, Weight{len(p.Classes), site, size})
		}
		p.Classes = append(p.Classes, Class{Size: 1, Sites: allSites(sites)})
	}
	return p
}

// Each method has a problem that is decided within some steps, and is not without that method.
func TestEachMethodEarnsItsPlace(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	t.Cleanup(func() { withheld = 0 })
	for _, c := range []struct {
		name    string
		method  method
		problem *Problem
		steps   int64
	}{
		{"clause learning", clauseLearning, queens(6, 6), 1_000_000},
		{"symmetry breaking", symmetryBreaking, queens(6, 6), 1_000_000},
		{"cliques", cliqueBounds, crowd(14), 1_000_000},
		{"relabelling", relabel, cloud{hosts: 60, sites: 6, services: 40, units: 5, mems: 3, cores: 1, seed: 3}.problem(), 8_000_000},
		{"pruning", pruning, cloud{hosts: 150, sites: 3, services: 50, units: 3, mems: 4, cores: 4, moved: 24, seed: 4}.problem(), 500_000},
		{"totals", totals, fullSites(6, 1), 1_000_000},
		{"breakout", weighting, cloud{hosts: 240, sites: 12, services: 150, units: 5, mems: 3, cores: 1, larger: 6}.problem(), 2_000_000},
		{"branch and bound", depthFirst, cloud{hosts: 300, sites: 3, services: 100, units: 3, mems: 8, cores: 8, larger: 12, seed: 2}.problem(), 5_000_000},
		{"the LP relaxation", farkas, cloud{hosts: 150, sites: 3, services: 60, units: 3, mems: 1, cores: 1, moved: 27, seed: 2}.problem(), 10_000_000},
	} {
		withheld = 0
		if err := Feasible(c.problem, NewBudget(t.Context(), c.steps)); err != nil && !errors.Is(err, ErrInfeasible) {
			t.Errorf("with %s: %v", c.name, err)
		}
		withheld = c.method
		if err := Feasible(c.problem, NewBudget(t.Context(), c.steps)); !errors.Is(err, ErrLimit) {
			t.Errorf("without %s: got %v, want the limit", c.name, err)
		}
	}
}

// Where not every service can be even, annealing finds a better balance than branch and bound alone.
func TestAnnealingEarnsItsPlace(t *testing.T) {
	t.Cleanup(func() { withheld = 0 })
	r := rand.New(rand.NewPCG(1, 3))
	p := colouring(90, 3, nil)
	p.BalanceSteps = 8_000_000
	partition := bySites(3)
	for range 120 {
		rule := ruleOn(partition, 0, NoMax, r.Perm(90)[:3]...)
		rule.Balance = true
		p.Rules = append(p.Rules, rule)
	}
	imbalance := func(without method) (squares int) {
		withheld = without
		solution, err := Solve(p, NewBudget(t.Context(), NoMax))
		if err != nil {
			t.Fatal(err)
		}
		for _, rule := range p.Rules {
			for site := range 3 {
				units := 0
				for _, member := range rule.Members {
					units += solution.Counts[member.Class][site]
				}
				squares += units * units
			}
		}
		return squares
	}
	if with, without := imbalance(0), imbalance(annealing); with >= without {
		t.Errorf("the imbalance is %d with annealing, and %d without", with, without)
	}
}
