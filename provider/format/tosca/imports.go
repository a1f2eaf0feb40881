package tosca

import (
	"cmp"
	"strings"

	"github.com/berth-project/berth/document"
)

type importKey struct {
	root   *document.Node
	prefix string
}

// readDefinitions gathers the types of a file and of those that it imports.
func (r *reader) readDefinitions(root *document.Node, prefix string) {
	for _, section := range []string{nodeTypes, capabilityTypes, relationshipTypes, policyTypes, interfaceTypes, artifactTypes, dataTypes} {
		for _, f := range r.Fields(root.Get(section), section) {
			key := typeKey{section, prefix + f.Key}
			if other := r.types[key]; other == nil {
				r.types[key] = &definition{name: key.name, body: f.Value, prefix: prefix}
			} else if string(other.body.JSON()) != string(f.Value.JSON()) {
				other.conflict = f.Value
			}
		}
	}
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
		if entry.Get("file") == nil && len(entry.Fields) == 1 {
			entry = entry.Fields[0].Value // before 1.2, each import had a name
		}
		r.readImport(entry, prefix)
	}
}

func (r *reader) readImport(entry *document.Node, prefix string) {
	file := entry
	if entry.Kind == document.Map {
		file = entry.Get("file")
	}
	path := r.Text(file, "the file of an import")
	if own := r.Text(entry.Get("namespace_prefix"), "namespace_prefix"); own != "" {
		prefix = own + ":"
	}
	if path == "" {
		r.Add(entry.At, "an import must name a file")
		return
	}
	var found document.Mistakes
	root, err := r.files.Import(entry.At, path, r.Text(entry.Get("repository"), "repository"), &found)
	if err != nil {
		r.Mistakes = append(r.Mistakes, found...)
		r.Add(entry.At, "cannot import %s: %v", path, err)
		return
	}
	// Imports are often third-party files, and Tacker's has a duplicate key, so these are only notices.
	for _, mistake := range found {
		r.notice(mistake.Position, "%s; this is passed over", mistake.Message)
	}
	if key := (importKey{root, prefix}); !r.imported[key] && r.Fields(root, "an imported file") != nil {
		r.imported[key] = true
		r.readDefinitions(root, prefix)
	}
}
