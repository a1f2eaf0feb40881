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
	"time"

	"github.com/google/renameio/v2"
)

type file struct {
	content []byte
	mode    fs.FileMode
}

// tree holds files by their paths. Their modes do not depend on the builder's umask.
type tree map[string]file

func (t tree) add(name string, content []byte) { t[name] = file{content, 0o644} }

// copy adds a file from the disk.
func (t tree) copy(name, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	t.add(name, content)
	if info.Mode()&0o100 != 0 {
		t[name] = file{content, 0o755}
	}
	return err
}

// write puts the files in a folder. It replaces each one atomically, so that a running program is not affected.
func (t tree) write(dir string) error {
	for name, f := range t {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := renameio.WriteFile(path, f.content, f.mode, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(f.mode)); err != nil {
			return err
		}
	}
	return nil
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
		if err := w.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}); err != nil {
			return err
		}
		if _, err := w.Write(f.content); err != nil {
			return err
		}
	}
	return nil
}
