package document

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The limits of what one file brings in, directly or through others.
const (
	MaxIncludedFiles = 500
	MaxIncludedSize  = 16 << 20
)

// Beside finds a regular file that the file at from names. A relative path starts there.
func Beside(from Position, path string) (string, os.FileInfo, error) {
	if !filepath.IsAbs(path) {
		// Not filepath.Join, which could leave the bare name that means standard input.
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

// Load returns the document in the file that the file at from names: the same
// Node for the same file, and nil for an empty one. Mistakes in it go to mistakes.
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
	in.files, in.size = append(in.files, file), in.size+info.Size()
	return file.root, err
}
