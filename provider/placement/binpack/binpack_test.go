package binpack

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

type steps struct{ used, limit int }

func (s *steps) Spend(n int)     { s.used += n }
func (s *steps) Exhausted() bool { return s.used >= s.limit }

func seeded(generate func(*rand.Rand) Problem, seed uint64) Problem {
	return generate(rand.New(rand.NewPCG(seed, 0)))
}

// decide solves a problem, and checks the packing if there is one.
func decide(t *testing.T, p Problem, limit int, use methods) Verdict {
	t.Helper()
	packing, verdict := solve(p, &steps{limit: limit}, use)
	if verdict != Packed {
		return verdict
	}
	left := slices.Clone(p.Rooms)
	for i, item := range p.Items {
		if len(packing[i]) != item.Count {
			t.Fatalf("item %d has %d bins, want %d", i, len(packing[i]), item.Count)
		}
		for _, bin := range packing[i] {
			left[bin].Add(&item.Size, -1)
			if !slices.Contains(item.Bins, bin) || slices.Min(left[bin][:]) < 0 {
				t.Fatalf("item %d does not fit in bin %d", i, bin)
			}
		}
	}
	return verdict
}

// packsByBruteForce tries every bin for every copy. Copies of one item take their bins in order.
func packsByBruteForce(p Problem) bool {
	left := slices.Clone(p.Rooms)
	var try func(item, placed, from int) bool
	try = func(item, placed, from int) bool {
		if item == len(p.Items) {
			return true
		}
		it := p.Items[item]
		if placed == it.Count {
			return try(item+1, 0, 0)
		}
		for i := from; i < len(it.Bins); i++ {
			room := &left[it.Bins[i]]
			room.Add(&it.Size, -1)
			if slices.Min(room[:]) >= 0 && try(item, placed+1, i) {
				return true
			}
			room.Add(&it.Size, 1)
		}
		return false
	}
	return try(0, 0, 0)
}

// Bin completion decides small problems at once, so the other methods also run without it.
func TestAgainstBruteForce(t *testing.T) {
	const seeds = 3000
	for name, c := range map[string]struct {
		use          methods
		limit        int
		inconclusive int
	}{
		"all":        {allMethods, 1e6, 0},
		"completion": {useCompletion | useMemo | useMaximality, 1e6, 0},
		"patterns":   {useDiving | useBranchAndPrice, 1e7, 0},
		"repair":     {useRepair | useRounding | useDropping, 3e4, seeds / 4},
	} {
		t.Run(name, func(t *testing.T) {
			verdicts := map[Verdict]int{}
			for seed := range uint64(seeds) {
				p := seeded(small, seed)
				verdict := decide(t, p, c.limit, c.use)
				if verdict != Inconclusive && (verdict == Packed) != packsByBruteForce(p) {
					t.Fatalf("seed %d: the verdict %d is wrong for %+v", seed, verdict, p)
				}
				verdicts[verdict]++
			}
			if verdicts[Inconclusive] > c.inconclusive || min(verdicts[Packed], verdicts[Infeasible]) < seeds/5 {
				t.Errorf("the verdicts are %v", verdicts)
			}
		})
	}
}

// These are too large for brute force, but the complete search and the relaxation share no reasoning.
func TestRelaxationAgreesWithCompletion(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	refuted := 0
	for seed := range uint64(150) {
		for _, generate := range []func(*rand.Rand) Problem{twoResources(4, 6, 98), triplets(24, 2)} {
			p := seeded(generate, seed)
			want := decide(t, p, 1e8, useCompletion|useMemo|useMaximality)
			if got := decide(t, p, 1e8, useDiving|useBranchAndPrice); got != want || got == Inconclusive {
				t.Fatalf("seed %d: the verdict is %d, want %d", seed, got, want)
			}
			if want == Infeasible {
				refuted++
			}
		}
	}
	if refuted < 50 {
		t.Errorf("only %d were refuted", refuted)
	}
}

func TestTightFamiliesAreDecided(t *testing.T) {
	for name, c := range map[string]struct {
		generate func(*rand.Rand) Problem
		seeds    uint64
		limit    int
		planted  bool
	}{
		"cluster":            {cluster, 300, 2e5, false},
		"restricted cluster": {restricted(cluster), 100, 2e5, false},
		"u120":               {uniform(120), 10, 2e6, false},
		"u250":               {uniform(250), 3, 3e6, false},
		"t60":                {triplets(60, 0), 10, 1e7, true},
		"t120":               {triplets(120, 0), 1, 1e7, true},
		"cores and memory":   {twoResources(24, 12, 98), 10, 1e6, false},
		"to the last GiB":    {brimful(100, false, 17, 23, 31, 48, 64, 77, 96), 3, 3e6, true},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range c.seeds {
				if verdict := decide(t, seeded(c.generate, seed), c.limit, allMethods); verdict == Inconclusive || c.planted && verdict != Packed {
					t.Errorf("seed %d: the verdict is %d", seed, verdict)
				}
			}
		})
	}
}

// Each case is decided within its limit, but not within five times that if the method is left out.
func TestEachMethodIsNeeded(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	for name, c := range map[string]struct {
		method  methods
		problem Problem
		limit   int
	}{
		"rounding":         {useRounding, seeded(twoResources(10, 20, 100), 8), 1e4},
		"dropping":         {useDropping, seeded(unevenDisks(uniform(120)), 3), 1e6},
		"repair":           {useRepair, seeded(twoResources(300, 100, 96), 0), 1e6},
		"diving":           {useDiving, seeded(uniform(120), 11), 1e6},
		"completion":       {useCompletion, seeded(brimful(12, true, 4, 8, 16, 32, 64), 3), 2e4},
		"memo":             {useMemo, seeded(triplets(36, 1), 8), 2e4},
		"maximality":       {useMaximality, seeded(cluster, 13), 1e4},
		"branch and price": {useBranchAndPrice, seeded(triplets(60, 3), 29), 15e6},
	} {
		t.Run(name, func(t *testing.T) {
			if decide(t, c.problem, c.limit, allMethods) == Inconclusive {
				t.Error("undecided with the method")
			}
			if decide(t, c.problem, 5*c.limit, allMethods&^c.method) != Inconclusive {
				t.Error("decided without the method")
			}
		})
	}
}

func TestPlentyOfRoomIsSharedOut(t *testing.T) {
	p := problemOf([]Vector{{64, 100}, {64, 100}, {64, 100}}, slices.Repeat([]Vector{{1, 10}}, 5))
	if got, _ := Solve(p, &steps{}); !reflect.DeepEqual(got, Packing{{0, 1, 2, 0, 1}}) {
		t.Errorf("got %v", got)
	}
}

func TestStopsNearItsLimit(t *testing.T) {
	budget := &steps{limit: 2e6}
	if _, verdict := Solve(seeded(triplets(249, 0), 0), budget); verdict != Inconclusive || budget.used > 22e5 {
		t.Errorf("the verdict is %d after %d steps", verdict, budget.used)
	}
}

func TestAnswersRepeat(t *testing.T) {
	p := seeded(restricted(twoResources(24, 12, 96)), 1)
	first, second := &steps{limit: 1e8}, &steps{limit: 1e8}
	want, verdict := Solve(p, first)
	if got, _ := Solve(p, second); verdict != Packed || !reflect.DeepEqual(got, want) || *first != *second {
		t.Errorf("got %v in %d steps, and then %v in %d", want, first.used, got, second.used)
	}
}
