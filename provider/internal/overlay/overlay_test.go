package overlay

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestEveryVersionKeepsItsContent(t *testing.T) {
	const keys = 3 * maxChanges
	random := rand.New(rand.NewPCG(1, 2))
	versions, want := []Map[int, int]{{}}, []map[int]int{{}}
	for range 200 {
		from := max(0, len(versions)-1-random.IntN(3))
		editor, plain := versions[from].Edit(), maps.Clone(want[from])
		for range random.IntN(100) {
			key := random.IntN(keys)
			if random.IntN(3) == 0 {
				editor.Delete(key)
				delete(plain, key)
			} else {
				plain[key] = random.Int()
				editor.Set(key, plain[key])
			}
		}
		versions, want = append(versions, editor.Done()), append(want, plain)
	}
	for i, version := range versions {
		for key := range keys {
			got, present := version.Get(key)
			if value, wanted := want[i][key]; got != value || present != wanted {
				t.Fatalf("version %d has %d, %v under %d; want %d, %v", i, got, present, key, value, wanted)
			}
		}
	}
}
