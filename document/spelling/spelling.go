// Package spelling finds the word that someone meant to type, and lists names in messages.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word of which word is most likely a typo, if any is close enough.
func Nearest(word string, known []string) (string, bool) {
	// Edit distance takes quadratic time, and a longer word is not a typo.
	const longest = 255
	if len(word) > longest {
		return "", false
	}
	word = strings.ToLower(word)
	// Two edits cover a swapped pair, but would turn any short word into any other.
	best := ""
	limit := min(2, len(word)/3+len(word)/4)
	for _, candidate := range known {
		if max(len(word)-len(candidate), len(candidate)-len(word)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best, best != ""
}

// Hint returns " (did you mean X?)" to end a message with, or nothing.
func Hint(word string, known []string) string {
	if meant, ok := Nearest(word, known); ok {
		return " (did you mean " + meant + "?)"
	}
	return ""
}
