// Package docs_test checks the manual against the programs. Every test run checks its links, the commands and
// flags that it names, and the command reference. The integration tests also run its examples.
package docs_test

import (
	"io/fs"
	"os"
	"regexp"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// page is a Markdown file.
type page struct {
	name, prose string
	blocks      []block
}

// block is a fenced block of code. The line before it may be a comment such as <!-- not run: needs PostgreSQL -->.
type block struct {
	language, text string
	notRun         bool
}

var (
	checkout = os.DirFS(rig.Root())
	fenced   = regexp.MustCompile("(?ms)^(<!-- not run: [^\n]+ -->\n)?```(\\w*)\n(.*?)^```$")
	span     = regexp.MustCompile("`[^`]+`")
)

func readPages(t *testing.T) map[string]page {
	t.Helper()
	pages := map[string]page{}
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "docs/*.md", "docs/*/*.md", "docs/*/*/*.md"} {
		names, _ := fs.Glob(checkout, pattern)
		if len(names) == 0 {
			t.Fatalf("no page is called %s", pattern)
		}
		for _, name := range names {
			text, err := fs.ReadFile(checkout, name)
			storetest.Check(t, err)
			p := page{name: name, prose: fenced.ReplaceAllString(string(text), "")}
			for _, m := range fenced.FindAllStringSubmatch(string(text), -1) {
				p.blocks = append(p.blocks, block{language: m[2], text: m[3], notRun: m[1] != ""})
			}
			pages[name] = p
		}
	}
	return pages
}
