package document

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

// The size of a summary.
const (
	maxSummaryLines = 16
	// maxAlike is how many different messages of one pattern are shown, such as unknown keys.
	maxAlike = 5
)

var (
	// subject matches the start of a message that names an item, such as `machine "a": ` and `application b: `.
	subject = lazy.Regexp(`^[a-z]+(?: [a-z]+)? (?:"(?:[^"\\]|\\.)*"|[^\s"]+): `)
	// particulars match the quoted values and the numbers in a message.
	particulars = lazy.Regexp(`"(?:[^"\\]|\\.)*"|\d+`)
)

// repeats is a mistake, and the later ones that it stands for.
type repeats struct {
	first    Mistake
	more     int
	lastLine int
}

// Summary lists the mistakes in about a screen. If they need more, it shows each kind once, with how often it
// is repeated, and complete is false.
func (ms Mistakes) Summary() (text string, complete bool) {
	if len(ms) <= maxSummaryLines {
		return ms.Error(), true
	}
	groups := ms.group()
	var lines []string
	unlisted := 0
	for _, g := range groups {
		if len(lines) >= maxSummaryLines {
			unlisted += 1 + g.more
			continue
		}
		line := g.first.String()
		if g.more > 0 {
			line += fmt.Sprintf(" [and %d more like it", g.more)
			if g.lastLine > g.first.Line {
				line += fmt.Sprintf(", down to line %d", g.lastLine)
			}
			line += "]"
		}
		lines = append(lines, line)
	}
	if unlisted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", unlisted))
	}
	return strings.Join(lines, "\n"), false
}

// group joins the mistakes of a file that differ only in their subject. Where a pattern has more than
// maxAlike such messages, as when each quotes another value, they are all one group.
func (ms Mistakes) group() (groups []*repeats) {
	type key struct{ file, message string }
	messages, patterns := make([]key, len(ms)), map[key]key{}
	variety := map[key]int{}
	for i, m := range ms {
		message := key{m.File, m.Message[len(subject().FindString(m.Message)):]}
		messages[i] = message
		if _, seen := patterns[message]; !seen {
			patterns[message] = key{m.File, particulars().ReplaceAllString(message.message, "")}
			variety[patterns[message]]++
		}
	}
	byKey := map[key]*repeats{}
	for i, m := range ms {
		k := messages[i]
		if variety[patterns[k]] > maxAlike {
			k = patterns[k]
		}
		if g := byKey[k]; g != nil {
			g.more++
			g.lastLine = m.Line
		} else {
			byKey[k] = &repeats{first: m}
			groups = append(groups, byKey[k])
		}
	}
	return groups
}
