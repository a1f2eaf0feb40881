// Package lazy puts off work that would otherwise be done as every command starts.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first used. Compiling all of berth's at once would take a quarter of a small command's time.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
