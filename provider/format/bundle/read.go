// Package bundle reads Juju bundles into requests, and writes models as bundles.
package bundle

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// The limits of one bundle.
const (
	MaxFileSize  = 16 << 20 // of the bundle, and of each overlay
	MaxIncluded  = 8 << 20  // of all included files together
	MaxDocuments = 100      // in the bundle and its overlays together
)

// reader holds the state of one Read.
type reader struct {
	document.Mistakes
	request provider.Request

	notices []string
	noticed map[string]bool

	constraints  map[string]constraints.Value // a cache by text, since most machines share their constraints
	included     int64
	units        int
	targets      int
	invalidCount map[string]bool // applications whose num_units is a mistake
}

// Read reads a bundle, merges its later documents and the overlays into it, and
// returns what it asks for, with notices for the operator. A path may be document.Stdin.
//
// The error is document.Mistakes. Even then the request is not nil: it holds
// what could be read, and may be used to find further mistakes, but not for placement.
func Read(path string, overlays ...string) (*provider.Request, []string, error) {
	files, err := Load(LoadFile, path, overlays...)
	if err != nil {
		return &provider.Request{}, nil, err
	}
	return ReadFiles(files)
}

// File is a parsed file of any format.
type File struct {
	Name      string
	Documents []*document.Node
	// Mistakes were found while parsing. Broken is set if they were fatal, so that there are no documents.
	Mistakes document.Mistakes
	Broken   bool
}

// LoadFile parses one file.
func LoadFile(path string) File {
	file := File{Name: document.Name(path)}
	documents, ok := document.Load(path, MaxFileSize, &file.Mistakes)
	file.Documents, file.Broken = documents, !ok
	return file
}

// Load parses a file with loadFirst, and then its overlays. It reads each once, as pipes require.
func Load(loadFirst func(path string) File, path string, overlays ...string) ([]File, error) {
	paths := append([]string{path}, overlays...)
	if first := slices.Index(paths, document.Stdin); first >= 0 && slices.Contains(paths[first+1:], document.Stdin) {
		return nil, document.Mistakes{{Message: "only one of the bundle and its overlays can come from standard input"}}
	}
	files := make([]File, len(paths))
	count := 0
	load := loadFirst
	for i, path := range paths {
		files[i] = load(path)
		load = LoadFile
		file := &files[i]
		count += len(file.Documents)
		if count > MaxDocuments {
			file.Mistakes.Add(document.Position{File: file.Name}, "the bundle and its overlays are over the limit of %d documents", MaxDocuments)
			return nil, file.Mistakes
		}
	}
	return files, nil
}

// ReadFiles is Read for files that are loaded already.
func ReadFiles(files []File) (*provider.Request, []string, error) {
	r := newReader()
	if documents := r.documents(files); documents != nil {
		bundle := r.normalize(documents[0])
		for _, overlay := range documents[1:] {
			bundle = r.merge(bundle, r.normalize(overlay))
		}
		r.read(bundle)
	}
	return &r.request, r.notices, r.Err()
}

// ReadDialect reads a document that differs from a bundle only in some spellings and defaults.
// translate converts it to a bundle, after its keys are normalized and services is renamed to applications.
func ReadDialect(root *document.Node, translate func(*document.Node) *document.Node) (*provider.Request, []string, error) {
	r := newReader()
	r.read(translate(r.normalize(root)))
	return &r.request, r.notices, r.Err()
}

func newReader() *reader {
	return &reader{noticed: map[string]bool{}, constraints: map[string]constraints.Value{}, invalidCount: map[string]bool{}}
}

// documents returns the base document and then the overlays, or nil unless all are usable.
func (r *reader) documents(files []File) []*document.Node {
	var all []*document.Node
	usable := true
	for i, f := range files {
		file := document.Position{File: f.Name}
		documents := f.Documents
		ok := !f.Broken
		r.Mistakes = append(r.Mistakes, f.Mistakes...)
		switch {
		case ok && len(documents) == 0 && i == 0:
			r.Add(file, "not a bundle: the file is empty")
			ok = false
		case ok && len(documents) == 0:
			r.notice(file, "the overlay is empty")
		}
		all = append(all, documents...)
		for _, root := range documents {
			if what := describeOtherFormat(root); what != "" {
				r.Add(root.At, "not a bundle: %s", what)
				ok = false
			}
		}
		usable = usable && ok
	}
	if !usable {
		return nil
	}
	return all
}

// notice records a notice once, at the first position where it applies.
func (r *reader) notice(at document.Position, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !r.noticed[text] {
		r.noticed[text] = true
		r.notices = append(r.notices, document.Mistake{Position: at, Message: text}.String())
	}
}

// read fills in the request from the merged bundle.
func (r *reader) read(bundle *document.Node) {
	applications, machines := bundle.Get(keyApplications), bundle.Get(keyMachines)
	if what := whyNothingToDeploy(applications, machines); what != "" {
		r.Add(bundle.At, "not a whole bundle: %s", what)
		return
	}
	r.request.Kubernetes = r.isKubernetes(bundle)
	r.request.Kept = passThrough(bundle, topLevel)
	r.request.Base = r.base(bundle, keyDefaultBase, &r.request.Kept)
	r.readRelations(bundle.Get(keyRelations))
	declared := r.readMachines(machines)
	r.readApplications(applications)
	if !declared {
		// Every to would seem to name a machine that is not there.
		for i := range r.request.Applications {
			r.request.Applications[i].To = nil
		}
	}
	r.guessCounts()
}

// guessCounts gives each application with an invalid num_units enough units for
// the to entries that involve it, so that one mistake does not cause others.
func (r *reader) guessCounts() {
	if len(r.invalidCount) == 0 {
		return
	}
	needed := map[string]int{}
	for _, app := range r.request.Applications {
		for _, target := range app.To {
			needed[target.Name] = max(needed[target.Name], target.Unit+1)
		}
	}
	for i := range r.request.Applications {
		if app := &r.request.Applications[i]; r.invalidCount[app.Name] {
			app.Units = max(1, len(app.To), needed[app.Name])
		}
	}
}
