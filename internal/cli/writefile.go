package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// writeFile writes a private file whole or not at all. "-" is standard output.
func (a *app) writeFile(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.Out)
	}
	// A device or a pipe must be written to, not replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if a.isStateFile(path) {
		return fmt.Errorf("cannot write %s: it is part of the state", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".berth-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}

// isStateFile reports whether path is the state's database or one of its logs.
func (a *app) isStateFile(path string) bool {
	folder, _ := os.Stat(filepath.Dir(path))
	state, _ := os.Stat(a.stateLocation())
	return os.SameFile(folder, state) && slices.Contains([]string{"berth.db", "berth.db-wal", "berth.db-shm"}, filepath.Base(path))
}
