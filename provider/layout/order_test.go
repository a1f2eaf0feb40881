package layout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortAppendedSorts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		list := r.Perm(r.IntN(12))
		sorted := r.IntN(len(list) + 1)
		slices.Sort(list[:sorted])
		got := slices.Clone(list)
		sortAppended(got, sorted, func(a, b *int) int { return *a - *b })
		if !slices.Equal(got, slices.Sorted(slices.Values(list))) {
			t.Fatalf("%v, of which %d are sorted, becomes %v", list, sorted, got)
		}
	}
}
