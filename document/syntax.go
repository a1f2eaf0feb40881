package document

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

var syntaxErrorPattern = lazy.Regexp(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxHints pair a part of the parser's error with advice on its usual cause.
var syntaxHints = [][2]string{
	{"UTF-8", "save the file as UTF-8"},
	{"control characters", "the file must be UTF-8 text"},
	{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with @, % or `"},
	{"tab character", "indent with spaces, not tabs"},
	{"expected key", "check the indentation and the quotes"},
	{"mapping values are not allowed", "check the indentation, and quote a value that holds a colon and a space"},
	{"unknown anchor", "an anchor must come first, and in the same file"},
}

type artifact struct {
	pattern *regexp.Regexp
	advice  string
}

// pasteArtifacts returns the patterns that often come with text copied from a web page or from source code.
func pasteArtifacts() []artifact {
	return []artifact{
		{regexp.MustCompile("(?m)^(```|~~~)"), "a Markdown fence: remove those lines"},
		{regexp.MustCompile(`(?m)^(//|/\*)|[{\[,][ \t]*//[^\n]*\z|(^|[{\[,])[ \t]*// [^\n]*\n[^\n]*\z`), "a comment that YAML and JSON do not allow: start it with #"},
	}
}

// maxSearched is the longest text in which the line of a syntax error is searched for.
const maxSearched = 256 << 10

func syntaxMistake(name string, text []byte, err error) Mistakes {
	parts := syntaxErrorPattern().FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if strings.Contains(parts[2], "max depth") {
		return Mistakes{{Position{name, max(line, 1)}, errTooDeep.Error()}}
	}
	if len(text) <= maxSearched {
		line = firstFailingLine(text, err)
	}
	message := "not valid YAML or JSON: " + parts[2]
	if hint := syntaxHint(parts[2], text, line); hint != "" {
		message += " (" + hint + ")"
	}
	return Mistakes{{Position{name, line}, message}}
}

func syntaxHint(problem string, text []byte, line int) string {
	// A no-break space is invisible, and the parser may fail only on the line after it.
	lines := bytes.SplitN(text, []byte("\n"), line+1)
	for i := max(0, line-2); i < min(line, len(lines)); i++ {
		if bytes.ContainsRune(lines[i], '\u00a0') {
			return fmt.Sprintf("line %d has a no-break space: type a plain one", i+1)
		}
	}
	// These parse as plain strings, so the error may be many lines later.
	before := bytes.Join(lines[:min(line, len(lines))], []byte("\n"))
	for _, artifact := range pasteArtifacts() {
		if at := artifact.pattern.FindIndex(before); at != nil {
			return fmt.Sprintf("line %d has %s", 1+bytes.Count(before[:at[0]], []byte("\n")), artifact.advice)
		}
	}
	for _, hint := range syntaxHints {
		if strings.Contains(problem, hint[0]) {
			return hint[1]
		}
	}
	return ""
}

// firstFailingLine binary-searches for the shortest prefix that fails with the same error.
// The parser itself reports the start of the enclosing block, which may be far above.
func firstFailingLine(text []byte, failure error) int {
	var ends []int
	for i, c := range text {
		if c == '\n' {
			ends = append(ends, i+1)
		}
	}
	return 1 + sort.Search(len(ends), func(i int) bool {
		_, err := decodeYAML(text[:ends[i]])
		return err != nil && err.Error() == failure.Error()
	})
}
