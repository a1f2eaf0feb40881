package spelling

import (
	"fmt"
	"strings"
)

// Some joins names with commas. If there are more than limit, it lists only the first shown, and counts the rest.
func Some(names []string, shown, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// AndLimit is the most names that And lists.
const AndLimit = 8

// And joins names as a sentence does: "a, b and c". It shortens a long list as Some does.
func And(names []string) string {
	if len(names) < 2 || len(names) > AndLimit {
		return Some(names, AndLimit-1, AndLimit)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
