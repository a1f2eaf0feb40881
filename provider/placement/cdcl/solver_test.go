package cdcl

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type row struct {
	terms  []Term
	lo, hi int64
}

func (r row) holds(x []int32) bool {
	var sum int64
	for _, t := range r.terms {
		sum += t.Factor * int64(x[t.Var])
	}
	return r.lo <= sum && sum <= r.hi
}

func allHold(rows []row, x []int32) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return !r.holds(x) })
}

// solvable tries every value of every variable, from 0 to its bound.
func solvable(rows []row, bounds, x []int32) bool {
	if len(x) == len(bounds) {
		return allHold(rows, x)
	}
	for value := range bounds[len(x)] + 1 {
		if solvable(rows, bounds, append(x, value)) {
			return true
		}
	}
	return false
}

func never() bool { return false }

// Rows are added one at a time, with a search after each, as lazy constraints are.
func TestAgreesWithBruteForce(t *testing.T) {
	verdicts := map[Result]int{}
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		s := New(new(int64), 0)
		bounds := make([]int32, 4+r.IntN(4))
		for v := range bounds {
			bounds[v] = 1 + r.Int32N(2)*r.Int32N(5)
			s.AddVar(0, bounds[v], r.Int32N(5), true)
		}
		var rows []row
		for result := Satisfied; result == Satisfied && len(rows) < 8; {
			var added row
			for _, v := range r.Perm(len(bounds))[:2+r.IntN(3)] {
				added.terms = append(added.terms, Term{Var(v), r.Int64N(9) - 4})
				added.lo += added.terms[len(added.terms)-1].Factor * r.Int64N(int64(bounds[v])+1)
			}
			added.hi = added.lo + r.Int64N(3)*r.Int64N(5)
			rows = append(rows, added)
			s.AddRange(added.terms, added.lo, added.hi)
			result = s.Solve(never)
			verdicts[result]++
			x := make([]int32, len(bounds))
			for v := range x {
				x[v] = s.Value(Var(v))
			}
			if result == Satisfied && !allHold(rows, x) || result != Satisfied && solvable(rows, bounds, make([]int32, 0, len(x))) {
				t.Fatalf("seed %d: got %v with %v for %v within %v", seed, result, x, rows, bounds)
			}
		}
	}
	if verdicts[Satisfied] < 1000 || verdicts[Infeasible] < 1000 {
		t.Errorf("the verdicts are lopsided: %v", verdicts)
	}
}

// Refuting this takes thousands of conflicts, so it also restarts and forgets clauses.
func TestPigeonsOutnumberHoles(t *testing.T) {
	if testing.Short() {
		t.Skip("a long search")
	}
	const holes = 8
	for pigeons, want := range map[int]Result{holes: Satisfied, holes + 1: Infeasible} {
		s := New(new(int64), 0)
		inHole := make([][]Term, holes)
		for range pigeons {
			var choices []Term
			for hole := range holes {
				choices = append(choices, Term{s.AddVar(0, 1, 0, true), 1})
				inHole[hole] = append(inHole[hole], choices[hole])
			}
			s.AddRange(choices, 1, 1)
		}
		for _, terms := range inHole {
			s.AddRange(terms, 0, 1)
		}
		if got := s.Solve(never); got != want {
			t.Errorf("%d pigeons: got %v, want %v", pigeons, got, want)
		}
	}
}
