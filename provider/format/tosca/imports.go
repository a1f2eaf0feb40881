package tosca

import "github.com/berth-project/berth/document"

type importKey struct {
	root   *document.Node
	prefix string
}

// readDefinitions gathers the types of a file and of those that it imports.
func (r *reader) readDefinitions(root *document.Node, prefix string) {
	for _, section := range []string{nodeTypes, capabilityTypes, relationshipTypes, policyTypes} {
		for _, f := range r.Fields(root.Get(section), section) {
			key := typeKey{section, prefix + f.Key}
			if other := r.types[key]; other != nil && string(other.body.JSON()) != string(f.Value.JSON()) {
				r.Add(f.At, "type %s is defined in another way at %s", f.Key, other.body.At)
			}
			r.types[key] = &definition{key.name, f.Value, prefix}
		}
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
	if repository := entry.Get("repository"); !repository.IsNull() {
		r.Add(entry.At, "cannot import %s: berth never fetches from a repository (%s): save the file beside this one", path, repository.Text)
		return
	}
	var found document.Mistakes
	root, err := r.includes.Load(entry.At, path, &found)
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
