package colouring

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-project/berth/provider/placement/search"
)

func randomProblem(r *rand.Rand) Problem {
	p := Problem{Items: 5 + r.IntN(6)}
	for range 1 + r.IntN(12) {
		rule := Rule{Capacity: r.IntN(5)}
		for _, item := range r.Perm(p.Items)[:2+r.IntN(4)] {
			if rule.Capacity == 0 {
				rule.Members = append(rule.Members, Member{Item: item, Label: r.IntN(3)})
			} else {
				rule.Members = append(rule.Members, Member{Item: item, Weight: 1 + r.IntN(rule.Capacity)})
			}
		}
		p.Rules = append(p.Rules, rule)
	}
	return p
}

// obeys checks the colours of the first items.
func obeys(p Problem, colours []int) bool {
	for _, rule := range p.Rules {
		for _, a := range rule.Members {
			weight := 0
			for _, b := range rule.Members {
				if max(a.Item, b.Item) < len(colours) && colours[a.Item] == colours[b.Item] {
					weight += b.Weight
					if a.Label != b.Label || weight > rule.Capacity {
						return false
					}
				}
			}
		}
	}
	return true
}

func colourable(p Problem, most int, colours []int) bool {
	for colour := range min(most, count(colours)+1) {
		next := append(slices.Clone(colours), colour)
		if obeys(p, next) && (len(next) == p.Items || colourable(p, most, next)) {
			return true
		}
	}
	return false
}

// The greedy methods settle most small problems, so this also runs tabu search and the solver on their own.
func TestAgainstBruteForce(t *testing.T) {
	foundByTabu := 0
	for seed := range uint64(400) {
		p := randomProblem(rand.New(rand.NewPCG(seed, 0)))
		result, err := Fewest(t.Context(), p, math.MaxInt32)
		if err != nil || !obeys(p, result.Colours) || result.AtLeast != result.Count || colourable(p, result.Count-1, nil) {
			t.Fatalf("seed %d: got %+v, %v", seed, result, err)
		}
		critical := Problem{Items: p.Items}
		for _, rule := range result.Critical {
			critical.Rules = append(critical.Rules, p.Rules[rule])
		}
		if colourable(critical, result.Count-1, nil) {
			t.Fatalf("seed %d: the rules %v do not need %d colours", seed, result.Critical, result.Count)
		}
		distinct := make([]int, p.Items)
		for item := range distinct {
			distinct[item] = item
		}
		if colours := newGraph(p).tabu(distinct, result.Count, search.NewBudget(t.Context(), math.MaxInt32)); colours != nil {
			foundByTabu++
			if !obeys(p, colours) || count(colours) != result.Count {
				t.Fatalf("seed %d: tabu search found %v", seed, colours)
			}
		}
		for most := max(1, result.Count-1); most <= result.Count; most++ {
			colours, _, err := newGraph(p).colourWith(most, search.NewBudget(t.Context(), math.MaxInt32))
			isRight := err == nil && obeys(p, colours) && count(colours) == most && slices.Min(colours) == 0
			if most < result.Count {
				isRight = errors.Is(err, search.ErrInfeasible)
			}
			if !isRight {
				t.Fatalf("seed %d: with %d colours, of %d needed, got %v, %v", seed, most, result.Count, colours, err)
			}
		}
	}
	if foundByTabu < 360 {
		t.Errorf("tabu search solved only %d", foundByTabu)
	}
}

func TestOnlyAProofRaisesTheBound(t *testing.T) {
	ring := Problem{Items: 7}
	for i := range ring.Items {
		ring.Rules = append(ring.Rules, Rule{1, []Member{{Item: i, Weight: 1}, {Item: (i + 1) % ring.Items, Weight: 1}}})
	}
	for steps, want := range map[int64]int{1: 2, math.MaxInt32: 3} {
		if result, err := Fewest(t.Context(), ring, steps); err != nil || result.Count != 3 || result.AtLeast != want {
			t.Errorf("with %d steps: got %+v, %v", steps, result, err)
		}
	}
}
