// Package document reads the YAML and JSON files that people write, and says
// where in them each mistake is.
package document

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Position is a place in a file. It is zero for input that came from no file.
type Position struct {
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Mistake is one thing wrong with the input.
type Mistake struct {
	Position
	Message string `json:"message"`
}

func (m Mistake) String() string {
	if m.Position == (Position{}) {
		return m.Message
	}
	return m.Position.String() + ": " + m.Message
}

// MaxMistakes is how many of one file's mistakes are worth listing. A reader may stop once it has found more.
const MaxMistakes = 1000

// Mistakes is the error for bad input. It holds everything that is wrong, not only the first.
type Mistakes []Mistake

// Add records a mistake.
func (ms *Mistakes) Add(at Position, format string, args ...any) {
	*ms = append(*ms, Mistake{at, fmt.Sprintf(format, args...)})
}

// Err returns the mistakes in file order and without repeats, or nil if there are none.
func (ms Mistakes) Err() error {
	if len(ms) == 0 {
		return nil
	}
	slices.SortFunc(ms, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ms)
}

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.String()
	}
	return strings.Join(lines, "\n")
}
