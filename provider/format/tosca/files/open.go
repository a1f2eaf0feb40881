package files

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-project/berth/document"
)

// Template is the document that a Set starts from.
type Template struct {
	// Name must be the File of its positions.
	Name string
	Text []byte
	// InCSAR is set if it is the entry of a CSAR.
	InCSAR bool
}

// Open reads the file at path, which may be document.Stdin. If that is a CSAR, packed or as a folder,
// the template is its entry. limit is the template's greatest size. The error does not name the path.
func Open(path string, limit int64, o Options) (*Set, Template, error) {
	s := &Set{
		options: o, documents: map[string]File{}, repositories: map[string]map[string]string{"": {}},
		imported: map[string]*document.Node{}, profiles: map[searchedFolder]map[string]File{}, fetched: map[string][]byte{},
	}
	entry, text, err := open(path, limit)
	inCSAR := entry.local == ""
	if err == nil && inCSAR {
		text, err = s.readText(entry, limit)
	}
	if err != nil {
		return nil, Template{}, err
	}
	s.documents[""], s.documents[entry.Name] = entry, entry
	return s, Template{entry.Name, text, inCSAR}, nil
}

// open returns the template's file, with its text unless it is in a CSAR.
func open(path string, limit int64) (entry File, text []byte, err error) {
	info, err := os.Stat(path)
	onDisk := err == nil && path != document.Stdin
	if onDisk && info.IsDir() {
		entry, err = findEntry(folder(path).top())
		if errors.Is(err, errNoEntry) {
			err = errors.New("cannot read the file: is a directory, and no unpacked CSAR")
		}
		return entry, nil, err
	}
	var data []byte
	var packed bool
	err = document.Stream(path, func(stream io.Reader, _ int64) error {
		buffered := bufio.NewReader(stream)
		start, _ := buffered.Peek(signatureSize) // reading meets the error again
		packed = isArchive(start)
		if packed {
			limit = MaxArchiveSize
		}
		data, err = document.ReadAll(buffered, limit)
		return err
	})
	switch {
	case err != nil:
		return File{}, nil, err
	case packed:
		root, err := openArchive(data)
		if err != nil {
			return File{}, nil, err
		}
		entry, err = findEntry(File{Root: root, Path: ".", rootName: document.Name(path)})
		return entry, nil, err
	case slices.Contains([]string{".csar", ".zip"}, filepath.Ext(path)):
		return File{}, nil, errors.New("it is no CSAR: it is neither a zip file nor a tarball")
	case onDisk && info.Mode().IsRegular():
		entry = folder(filepath.Dir(path)).top()
		entry.Path = filepath.Base(path)
	}
	entry.Name, entry.local = document.Name(path), path
	return entry, data, nil
}

func (s *Set) readText(f File, limit int64) ([]byte, error) {
	data, err := s.Read(f, limit)
	if err != nil {
		return nil, err
	}
	return document.Decode(data)
}
