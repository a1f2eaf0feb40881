// Package files finds and reads the files that a TOSCA template names: those in its
// folder or CSAR, and those at a URL, from a local copy or, where allowed, the network.
package files

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/berth-project/berth/document"
)

// Options say where to find what is not in a template's folder or CSAR. The zero value allows nothing else.
type Options struct {
	// Copies maps the start of a URL to the local folder that stands for it, or a whole URL to a file.
	Copies map[string]string
	// Fetch gets the URLs that have no copy. If it is nil, nothing is fetched.
	Fetch Fetch
	// Profiles are folders that hold the profiles which TOSCA 2.0 imports by name.
	Profiles []string
}

// Given returns the flag of an option that is set, or "" if none is.
func (o Options) Given() string {
	switch {
	case len(o.Copies) > 0:
		return "map-url"
	case o.Fetch != nil:
		return "fetch-url"
	case len(o.Profiles) > 0:
		return "tosca-profiles"
	}
	return ""
}

// Set is the files that one template may name. Open makes one.
type Set struct {
	options Options
	// documents are the template and its imports, by the File of their positions.
	documents map[string]File
	// repositories holds the URL of each by its name, for each document and, under "", for all.
	repositories map[string]map[string]string

	imported     map[string]*document.Node // by identity
	importedSize int64
	profiles     map[searchedFolder]map[string]File
	fetched      map[string][]byte
}

// File is a regular file that a template names.
type File struct {
	// Name is what messages call it. It is also the File of the positions in it.
	Name string
	// Root is the folder or archive that holds it, out of which no path or link leads,
	// and Path is its place there. Root is nil for a file that is to be fetched.
	Root fs.FS
	Path string

	rootName string
	url      *url.URL // if it was named by one
	// local is its path on disk, if it is a document whose imports may lie anywhere there.
	local string
}

// Resolve finds the file that a document names at a position. The name is a URL, or a path that starts at the
// repository of that name, if one is given. Any other path starts at the document or, failing that, at the top of
// the template's folder or CSAR, and cannot lead out of it. The error does not repeat the name.
func (s *Set) Resolve(at document.Position, name, repository string) (File, error) {
	from, name, err := s.locate(at, name, repository)
	if err != nil {
		return File{}, err
	}
	if from.url != nil || isURL(name) {
		return s.resolveURL(from.url, name)
	}
	return from.sibling(name)
}

// Read returns a file's content, which must be of at most limit bytes. The error does not name the file.
func (s *Set) Read(f File, limit int64) ([]byte, error) {
	switch {
	case f.local != "":
		return document.ReadBytes(f.local, limit)
	case f.Root != nil:
		return document.ReadFS(f.Root, f.Path, limit)
	}
	return s.fetch(f.url, limit)
}

// locate returns the document at a position, and what a name in it comes to once its repository is put before it.
func (s *Set) locate(at document.Position, name, repository string) (File, string, error) {
	from, known := s.documents[at.File]
	if !known {
		from = s.documents[""] // the name came from an input
	}
	if repository != "" && !isURL(name) {
		base, err := s.repositoryURL(from, repository)
		if err != nil {
			return File{}, "", err
		}
		name = strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(name, "/")
	}
	if rest, isFile := strings.CutPrefix(name, "file:"); isFile && from.url == nil {
		name = strings.TrimPrefix(rest, "//")
	}
	return from, name, nil
}

var errOutside = errors.New("it is outside the template's folder or CSAR")

// sibling finds a file by its path from f's folder or, as xOpera has it, from the top of f's root.
func (f File) sibling(name string) (File, error) {
	if f.Root == nil {
		return File{}, errors.New("a template from a pipe has no folder: give it by its path, or as a CSAR")
	}
	if path.IsAbs(name) {
		found, err := f.within(strings.TrimLeft(path.Clean(name), "/"))
		if err != nil {
			return File{}, errOutside
		}
		return found, nil
	}
	found, err := f.within(path.Join(path.Dir(f.Path), name))
	if err != nil {
		if atTop, errAtTop := f.within(path.Clean(name)); errAtTop == nil {
			return atTop, nil
		}
	}
	return found, err
}

// within returns the file at a clean path in f's root.
func (f File) within(name string) (File, error) {
	if !fs.ValidPath(name) {
		return File{}, errOutside
	}
	info, err := fs.Stat(f.Root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return File{}, missingIn(f.rootName)
	case err != nil:
		return File{}, withoutPath(err)
	case !info.Mode().IsRegular():
		return File{}, errors.New("it is not a regular file")
	}
	return File{Name: filepath.Join(f.rootName, name), Root: f.Root, Path: name, rootName: f.rootName}, nil
}

// missingIn is the error for a file that a folder or archive of this name lacks.
type missingIn string

func (root missingIn) Error() string { return "no such file in " + string(root) }
func (missingIn) Unwrap() error      { return fs.ErrNotExist }

func withoutPath(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}
