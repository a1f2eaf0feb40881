package document

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The limits on what one file includes, directly or indirectly.
const (
	MaxIncludedFiles = 500
	MaxIncludedSize  = 16 << 20
)

// Beside resolves a path that appears in the file at from, relative to that file's folder.
// The result must be a regular file.
func Beside(from Position, path string) (string, os.FileInfo, error) {
	if !filepath.IsAbs(path) {
		// filepath.Join would clean "./-" to "-", which means standard input.
		path = filepath.Dir(from.File) + string(filepath.Separator) + path
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", nil, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return "", nil, errors.New("it is not a regular file")
	}
	return path, info, nil
}

// Includes loads the local documents that other documents name. The zero value is ready.
type Includes struct {
	files []included
	size  int64
}

type included struct {
	info os.FileInfo
	root *Node
}

// Load returns the document at a path that appears in the file at from. Loading a file again
// returns the same Node, and an empty file returns nil. Mistakes in the file are added to mistakes.
func (in *Includes) Load(from Position, path string, mistakes *Mistakes) (*Node, error) {
	if strings.Contains(path, "://") {
		return nil, errors.New("berth never fetches a URL: save the file beside this one, and name it by its path")
	}
	path, info, err := Beside(from, path)
	if err != nil {
		return nil, err
	}
	for _, file := range in.files {
		if os.SameFile(file.info, info) {
			return file.root, nil
		}
	}
	if len(in.files) == MaxIncludedFiles || in.size+info.Size() > MaxIncludedSize {
		return nil, fmt.Errorf("that is over the limit of %d files and %d MiB in all", MaxIncludedFiles, MaxIncludedSize>>20)
	}
	documents, ok := Load(path, MaxIncludedSize-in.size, mistakes)
	file := included{info: info}
	switch {
	case !ok:
		err = errors.New("it cannot be read")
	case len(documents) > 1:
		err = errors.New("it holds more than one YAML document")
	case len(documents) == 1:
		file.root = documents[0]
	}
	in.files = append(in.files, file)
	in.size += info.Size()
	return file.root, err
}
