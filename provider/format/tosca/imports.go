package tosca

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

type importKey struct {
	root   *document.Node
	prefix string
}

// maxImports limits how often files are imported: each is read again for every namespace that it is given.
const maxImports = 5000

// readDefinitions gathers the types and repositories of a file and of those that it imports.
func (r *reader) readDefinitions(root *document.Node, prefix string) {
	if r.imported[importKey{root, prefix}] || slices.Contains(r.importing, root) {
		return
	}
	r.imported[importKey{root, prefix}] = true
	if len(r.imported) == maxImports {
		r.Add(root.At, "with their namespaces, the imports are over the limit of %d", maxImports)
	}
	if len(r.imported) >= maxImports {
		return
	}
	r.importing = append(r.importing, root)
	defer func() { r.importing = r.importing[:len(r.importing)-1] }()
	if isVersion2(root) && !r.respelled[root] {
		respell(root, r.respelled)
		r.respelled[root] = true
	} else if !isVersion2(root) && !r.version2 {
		escapeKeys(root, r.respelled)
	}
	r.readTypes(root, prefix)
	for _, f := range r.entries(root.Get("repositories"), "repositories") {
		r.files.AddRepository(f.At, f.Key, strings.TrimSpace(cmp.Or(f.Value.Get("url"), f.Value).Text))
	}
	imports := root.Get("imports")
	if !imports.IsNull() && imports.Kind == document.Map {
		for _, f := range imports.Fields {
			r.readImport(f.Value, prefix)
		}
		return
	}
	for _, entry := range r.Items(imports, "imports") {
		if len(entry.Fields) == 1 && !isVersion2(root) {
			entry = entry.Fields[0].Value // before 1.2, each import had a name
		}
		r.readImport(entry, prefix)
	}
}

func (r *reader) readTypes(root *document.Node, prefix string) {
	version2 := isVersion2(root)
	for _, section := range typeSections {
		if !r.countExpansion(root.Get(section)) {
			return
		}
		for _, f := range r.entries(root.Get(section), section) {
			d := &definition{name: prefix + f.Key, body: f.Value, prefix: prefix, document: root}
			if version2 {
				d.standsFor = conventionalTypes[typeKey{section, f.Key}]
			}
			r.define(r.types, typeKey{section, d.name}, d)
			if prefix != "" && !version2 {
				r.define(r.unprefixed, typeKey{section, f.Key}, new(*d))
			}
		}
	}
}

func (r *reader) define(types map[typeKey]*definition, key typeKey, d *definition) {
	switch other := types[key]; {
	case other == nil:
		types[key] = d
	case slices.Contains(r.importing, other.document): // a file's own definition beats one that it imports
	default:
		other.others = append(other.others, d.body)
	}
}

func (r *reader) readImport(entry *document.Node, prefix string) {
	file := entry
	if entry.Kind == document.Map {
		file = cmp.Or(entry.Get("file"), entry.Get("url"), entry.Get("profile"))
	}
	name := r.Text(file, "the file of an import")
	if own := r.Text(entry.Get("namespace_prefix"), "namespace_prefix"); own != "" {
		prefix = own + ":"
	} else if own := r.Text(entry.Get("namespace"), "namespace"); own != "" {
		prefix += own + ":"
	}
	if name == "" {
		r.Add(entry.At, "an import must name a file")
		return
	}
	if slices.Contains(simpleProfiles, name) {
		r.simplePrefixes = append(r.simplePrefixes, prefix)
		return
	}
	var found document.Mistakes
	root, err := r.load(entry, name, &found)
	if err != nil {
		r.Mistakes = append(r.Mistakes, found...)
		r.Add(entry.At, "cannot import %s: %v", withoutPassword(name), err)
		return
	}
	// Imports are often third-party files, and Tacker's has a duplicate key, so these are only notices.
	for _, mistake := range found {
		r.notice(mistake.Position, "%s; this is passed over", mistake.Message)
	}
	if r.Fields(root, "an imported file") == nil {
		return
	}
	offer := substitute{topologyOf(root), prefix}
	if offer.mappings() != nil && !r.imported[importKey{root, prefix}] && !slices.Contains(r.importing, root) {
		r.substitutes = append(r.substitutes, offer)
	}
	r.readDefinitions(root, prefix)
}

// withoutPassword makes a file's name, which may be a URL, fit for a message.
func withoutPassword(name string) string {
	if u, err := url.Parse(name); err == nil && u.User != nil {
		return u.Redacted()
	}
	return name
}

// load parses the file or the profile that an import names.
func (r *reader) load(entry *document.Node, name string, found *document.Mistakes) (*document.Node, error) {
	if entry.Get("profile") != nil {
		return r.files.ImportProfile(entry.At, name, found)
	}
	root, err := r.files.Import(entry.At, name, r.Text(entry.Get("repository"), "repository"), found)
	if errors.Is(err, fs.ErrNotExist) && strings.Contains(name, ":") && !strings.Contains(name, "/") {
		// Some 1.3 templates import a profile by the name that it declares as its namespace, such as org.example:1.0.
		return r.files.ImportProfile(entry.At, name, found)
	}
	return root, err
}
