package spelling

import (
	"strings"
	"testing"
)

func TestAnd(t *testing.T) {
	for words, want := range map[string]string{
		"": "", "a": "a", "a b": "a and b",
		"a b c d e f g h":   "a, b, c, d, e, f, g and h",
		"a b c d e f g h i": "a, b, c, d, e, f, g and 2 more",
	} {
		if got := And(strings.Fields(words)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
