package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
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
	switch {
	case a.isStateFile(path):
		return fmt.Errorf("cannot write %s: it is part of the state", path)
	case a.isInput(path):
		return fmt.Errorf("cannot write %s: this command reads it", path)
	}
	return replaceFile(path, write)
}

// replaceFile puts a private file in place of whatever has its path, whole or not at all.
func replaceFile(path string, write func(io.Writer) error) error {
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

// isStateFile reports whether path is the state's database, one of its logs or one of its locks, which need not exist yet.
func (a *app) isStateFile(path string) bool {
	state := cmp.Or(a.state, remote.DefaultState())
	inState := sameFile(filepath.Dir(path), state)
	for _, name := range []string{"berth.db", "berth.db-wal", "berth.db-shm"} {
		if inState && filepath.Base(path) == name || sameFile(path, filepath.Join(state, name)) {
			return true
		}
	}
	return inState && filepath.Ext(path) == ".lock"
}

// isInput reports whether path is a file that the command has read, or the credentials or the plugin that it works through.
func (a *app) isInput(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	var config provider.Config
	_ = a.locate(&config) // the command has got past any error here
	return a.inputs.Has(info) || sameFile(path, config.Credentials) || sameFile(path, a.plugin)
}

// sameFile is false if either is missing.
func sameFile(one, other string) bool {
	oneInfo, _ := os.Stat(one)
	otherInfo, _ := os.Stat(other)
	return os.SameFile(oneInfo, otherInfo)
}
