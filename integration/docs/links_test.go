package docs_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link    = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// anchors are the names that GitHub gives to the page's headings.
func (p page) anchors() (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestLinks(t *testing.T) {
	pages := readPages(t)
	listed := map[string]bool{"README.md": true}
	for name, p := range pages {
		for _, m := range link.FindAllStringSubmatch(span.ReplaceAllString(p.prose, ""), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			target := name
			if m[1] != "" {
				target = path.Join(path.Dir(name), m[1])
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s, which is not there", name, target)
			} else if m[2] != "" && !slices.Contains(pages[target].anchors(), m[2]) {
				t.Errorf("%s links to #%s, which is no heading of %s", name, m[2], target)
			}
			listed[target] = listed[target] || name != target
		}
	}
	for name := range pages {
		if !listed[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}
