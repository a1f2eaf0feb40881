package files

import (
	"io/fs"
	"os"
)

// folder is a folder on disk, out of which no path or symbolic link leads. Unlike an os.Root, it need not be closed.
type folder string

// top is the File from which those in a folder are found.
func (dir folder) top() File { return File{Root: dir, Path: ".", rootName: string(dir)} }

func (dir folder) Open(name string) (fs.File, error) {
	return inRoot(dir, func(root fs.FS) (fs.File, error) { return root.Open(name) })
}

// Stat does not open the file, which would block on a named pipe.
func (dir folder) Stat(name string) (fs.FileInfo, error) {
	return inRoot(dir, func(root fs.FS) (fs.FileInfo, error) { return fs.Stat(root, name) })
}

func inRoot[T any](dir folder, use func(fs.FS) (T, error)) (result T, err error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return result, err
	}
	defer root.Close()
	return use(root.FS())
}
