package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

type file struct {
	content []byte
	mode    fs.FileMode
	// target is set on a symbolic link, which has no content.
	target string
}

// tree holds files by their paths. Their modes do not depend on the builder's umask.
type tree map[string]file

func (t tree) add(name string, content []byte) { t[name] = file{content: content, mode: 0o644} }

func (t tree) link(name, target string) { t[name] = file{mode: 0o777, target: target} }

// copy adds a file from the disk.
func (t tree) copy(name, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	t.add(name, content)
	if info.Mode()&0o100 != 0 {
		t[name] = file{content: content, mode: 0o755}
	}
	return err
}

// copyFolder adds the regular files below a folder of the disk, under another name.
func (t tree) copyFolder(name, from string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return t.copy(name+strings.TrimPrefix(path, from), path)
	})
}

// write puts the files in a folder. It replaces each one atomically, so that a running program is not affected.
func (t tree) write(dir string) error {
	for name, f := range t {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := f.write(path); err != nil {
			return err
		}
	}
	return nil
}

func (f file) write(path string) error {
	if f.target != "" {
		return renameio.Symlink(f.target, path)
	}
	return renameio.WriteFile(path, f.content, f.mode, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(f.mode))
}

// archive writes a tar.gz that unpacks into one folder.
func (t tree) archive(path, folder string, modified time.Time) (err error) {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(out)
	w := tar.NewWriter(zipped)
	defer func() { err = errors.Join(err, w.Close(), zipped.Close(), out.Close()) }()
	for _, name := range slices.Sorted(maps.Keys(t)) {
		f := t[name]
		header := &tar.Header{Name: folder + "/" + name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}
		if f.target != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.target
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(f.content); err != nil {
			return err
		}
	}
	return nil
}
