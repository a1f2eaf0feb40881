package files

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
)

// Import parses the document that another names, as Resolve has it. Importing a file again returns the same Node,
// and an empty file returns nil. Mistakes in the file are added to mistakes.
//
// A template that is no CSAR may import from anywhere on disk: types are only read, and are often shared.
func (s *Set) Import(at document.Position, name, repository string, mistakes *document.Mistakes) (*document.Node, error) {
	from, path, err := s.locate(at, name, repository)
	if err != nil {
		return nil, err
	}
	if from.local == "" || isURL(path) {
		f, err := s.Resolve(at, name, repository)
		if err != nil {
			return nil, err
		}
		return s.parse(f, mistakes)
	}
	local, _, err := document.Beside(document.Position{File: from.local}, path)
	if err == nil {
		return s.parse(from.onDisk(local), mistakes)
	}
	if atTop, err := from.sibling(path); err == nil {
		return s.parse(from.onDisk(atTop.Name), mistakes)
	}
	if above, found := fromAbove(from.local, path); found {
		return s.parse(from.onDisk(above), mistakes)
	}
	return nil, err
}

// fromAbove finds a path that starts with the name of a folder above a document, as data/types/a.yaml does
// in data/types/b.yaml. Such paths are written for tosca-parser, which also looks in the folder that it runs in.
func fromAbove(documentPath, path string) (string, bool) {
	first, rest, _ := strings.Cut(path, "/")
	up := ""
	for dir := filepath.Dir(absolute(documentPath)); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == first {
			found, _, err := document.Beside(document.Position{File: documentPath}, up+rest)
			return filepath.Clean(found), err == nil
		}
		up += "../"
	}
	return "", false
}

// onDisk returns the document at a path on disk. It has f's root, though it may lie outside that.
func (f File) onDisk(local string) File {
	f.Name, f.local, f.Path = local, local, ".."
	if inRoot, err := filepath.Rel(absolute(f.rootName), absolute(local)); err == nil {
		f.Path = inRoot
	}
	return f
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
}

// identity is the same for every name of one file, so that imports in a circle end.
func (f File) identity() string {
	if resolved, err := filepath.EvalSymlinks(f.local); f.local != "" && err == nil {
		return absolute(resolved)
	}
	return f.Name
}

var errTooManyImports = fmt.Errorf("that is over the limit of %d files and %d MiB in all", document.MaxIncludedFiles, document.MaxIncludedSize>>20)

func (s *Set) parse(f File, mistakes *document.Mistakes) (*document.Node, error) {
	identity := f.identity()
	if root, found := s.imported[identity]; found {
		return root, nil
	}
	if len(s.imported) == document.MaxIncludedFiles || s.importedSize > document.MaxIncludedSize {
		return nil, errTooManyImports
	}
	s.imported[identity] = nil // a file that fails is reported once
	text, err := s.readText(f, document.MaxIncludedSize)
	if err != nil {
		return nil, err
	}
	s.importedSize += int64(len(text))
	if s.importedSize > document.MaxIncludedSize {
		return nil, errTooManyImports
	}
	s.documents[f.Name] = f
	switch documents, ok := document.Parse(f.Name, text, mistakes); {
	case !ok:
		return nil, errors.New("it cannot be read")
	case len(documents) > 1:
		return nil, errors.New("it holds more than one YAML document")
	case len(documents) == 1:
		s.imported[identity] = documents[0]
	}
	return s.imported[identity], nil
}

// AddRepository records a repository that a document defines. Other documents can name it too, unless they define their own.
func (s *Set) AddRepository(at document.Position, name, url string) {
	if s.repositories[at.File] == nil {
		s.repositories[at.File] = map[string]string{}
	}
	s.repositories[at.File][name] = url
	s.repositories[""][name] = cmp.Or(s.repositories[""][name], url)
}

func (s *Set) repositoryURL(from File, name string) (string, error) {
	url := cmp.Or(s.repositories[from.Name][name], s.repositories[""][name])
	if url == "" {
		return "", fmt.Errorf("there is no repository %s with a url%s", name, spelling.Hint(name, slices.Sorted(maps.Keys(s.repositories[""]))))
	}
	return url, nil
}
