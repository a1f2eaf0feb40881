package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
)

// metaPaths are where a CSAR says which file is its entry. TOSCA 2.0 allows the second.
var metaPaths = []string{"TOSCA-Metadata/TOSCA.meta", "TOSCA.meta"}

const maxMetaSize = 4 << 20

var (
	entryPattern = lazy.Regexp(`(?im)^Entry-Definitions[ \t]*:[ \t]*(.*)$`)
	// templatePattern finds the key that a template has and a file of types or inputs lacks, in YAML or JSON.
	templatePattern = lazy.Regexp(`(?m)(^ *|")(topology|service)_template["']?\s*:`)

	errNoEntry = errors.New("it is no CSAR: it has neither TOSCA-Metadata/TOSCA.meta nor a template at its top")
)

// findEntry returns a CSAR's template: the one that its TOSCA.meta names, or else the only one at its top.
func findEntry(top File) (File, error) {
	for _, name := range metaPaths {
		if meta, err := top.within(name); err == nil {
			return namedEntry(top, meta)
		}
	}
	names, err := fs.ReadDir(top.Root, ".")
	if err != nil {
		return File{}, withoutPath(err)
	}
	var templates []File
	for _, name := range names {
		if f, err := top.within(name.Name()); err == nil && isYAML(f.Path) && templatePattern().Match(textOf(f, document.MaxIncludedSize)) {
			templates = append(templates, f)
		}
	}
	switch len(templates) {
	case 0:
		return File{}, errNoEntry
	case 1:
		return templates[0], nil
	}
	return File{}, fmt.Errorf("both %s and %s are templates: name one as Entry-Definitions in %s", templates[0].Path, templates[1].Path, metaPaths[0])
}

func namedEntry(top, meta File) (File, error) {
	match := entryPattern().FindSubmatch(textOf(meta, maxMetaSize))
	if match == nil {
		return File{}, fmt.Errorf("%s has no line that names the template, such as Entry-Definitions: service.yaml", meta.Path)
	}
	name := strings.Trim(string(match[1]), "\"' \t")
	entry, err := top.sibling(strings.ReplaceAll(name, `\`, "/"))
	if err != nil {
		return File{}, fmt.Errorf("%s names %q as the template: %w", meta.Path, name, err)
	}
	return entry, nil
}

// isYAML leaves out hidden files, such as those that macOS adds to an archive.
func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name))) && !strings.HasPrefix(path.Base(name), ".")
}

// textOf is for searching among files: one that cannot be read has no text.
func textOf(f File, limit int64) []byte {
	data, _ := document.ReadFS(f.Root, f.Path, limit)
	return searchable(data)
}

// searchable decodes a file's bytes, and ends each line with the \n that patterns look for.
func searchable(data []byte) []byte {
	text, _ := document.Decode(data)
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
