// Package builds finds the agent for each architecture among the files that came with berth.
package builds

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/inventory"
)

// targets are the architectures that the agent is built for.
var targets = map[inventory.Arch]struct {
	goarch  string
	machine elf.Machine
	order   elf.Data
}{
	inventory.AMD64:   {"amd64", elf.EM_X86_64, elf.ELFDATA2LSB},
	inventory.ARM64:   {"arm64", elf.EM_AARCH64, elf.ELFDATA2LSB},
	inventory.PPC64EL: {"ppc64le", elf.EM_PPC64, elf.ELFDATA2LSB},
	inventory.S390X:   {"s390x", elf.EM_S390, elf.ELFDATA2MSB},
	inventory.RISCV64: {"riscv64", elf.EM_RISCV, elf.ELFDATA2LSB},
}

// File is a binary or a snap. It is held open, so a newer one that takes its name does not change it.
type File struct {
	SHA256 string
	file   *os.File
	size   int64
}

// Open opens a file, and computes its checksum.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	size, err := io.Copy(digest, file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{hex.EncodeToString(digest.Sum(nil)), file, size}, nil
}

// Close closes the file. That cannot lose anything, since it was only read.
func (f *File) Close() { _ = f.file.Close() }

// Reader reads the file from its start.
func (f *File) Reader() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.size) }

// Finder looks for agents in some folders, or in one file. It is safe for concurrent use.
type Finder struct {
	file string // if set, there is only this one
	dirs []string

	mu     sync.Mutex
	opened map[string]*File
}

// At returns a finder for one file or folder. With no path, it looks in the running program's
// folder, and then for dist in that folder, beside that folder, and in the working directory.
func At(path string) (*Finder, error) {
	finder := &Finder{opened: map[string]*File{}}
	if path == "" {
		self, err := os.Executable()
		dir := filepath.Dir(self)
		finder.dirs = []string{dir, filepath.Join(dir, "dist"), filepath.Join(dir, "..", "dist"), "dist"}
		return finder, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot find the agent: %w", err)
	}
	finder.dirs = []string{path}
	if !info.IsDir() {
		finder.file = path
	}
	return finder, nil
}

// Binary returns the agent that runs on an architecture.
func (finder *Finder) Binary(arch inventory.Arch) (*File, error) {
	target, known := targets[arch]
	if !known {
		return nil, fmt.Errorf("berth has no agent for %s", arch)
	}
	name, paths := "berth-agent-linux-"+target.goarch, []string{finder.file}
	if finder.file == "" {
		paths = nil
		for _, dir := range finder.dirs {
			paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, "berth-agent"))
		}
	}
	var rejected strings.Builder
	for _, path := range paths {
		program, err := elf.Open(path)
		if err == nil {
			_ = program.Close()
			if program.Class == elf.ELFCLASS64 && program.Machine == target.machine && program.Data == target.order {
				return finder.open(path)
			}
		}
		if errors.Is(err, os.ErrPermission) {
			fmt.Fprintf(&rejected, " (%v)", err)
		} else if !errors.Is(err, os.ErrNotExist) {
			fmt.Fprintf(&rejected, " (%s is not a Linux program for %s)", path, arch)
		}
	}
	return nil, fmt.Errorf("found no agent for %s%s: put %s, which 'make dist' builds, in %s, or name it with --agent", arch, rejected.String(), name, finder.suggestedFolder())
}

func (finder *Finder) suggestedFolder() string {
	if finder.file != "" {
		return "a folder"
	}
	return finder.dirs[0]
}

// Binaries returns the agent of each architecture that has one.
func (finder *Finder) Binaries() map[inventory.Arch]*File {
	found := map[inventory.Arch]*File{}
	for arch := range targets {
		if file, err := finder.Binary(arch); err == nil {
			found[arch] = file
		}
	}
	return found
}

// Snap returns the latest snap for an architecture in the first folder that has any, or nil.
func (finder *Finder) Snap(arch inventory.Arch) (*File, error) {
	if finder.file != "" {
		if filepath.Ext(finder.file) != ".snap" {
			return nil, nil
		}
		return finder.open(finder.file)
	}
	for _, dir := range finder.dirs {
		entries, _ := os.ReadDir(dir) // most of the folders do not exist
		var snaps []os.FileInfo
		for _, entry := range entries {
			// make dist names a snap by Go's architecture, and snapcraft by Debian's.
			rest, ours := strings.CutPrefix(entry.Name(), "berth-agent_")
			if ours && (strings.HasSuffix(rest, "_"+targets[arch].goarch+".snap") || strings.HasSuffix(rest, "_"+string(arch)+".snap")) {
				if info, err := entry.Info(); err == nil {
					snaps = append(snaps, info)
				}
			}
		}
		if len(snaps) > 0 {
			latest := slices.MaxFunc(snaps, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
			return finder.open(filepath.Join(dir, latest.Name()))
		}
	}
	return nil, nil
}

func (finder *Finder) open(path string) (*File, error) {
	finder.mu.Lock()
	defer finder.mu.Unlock()
	if f := finder.opened[path]; f != nil {
		return f, nil
	}
	f, err := Open(path)
	if err == nil {
		finder.opened[path] = f
	}
	return f, err
}

// Close closes the files that the finder has returned.
func (finder *Finder) Close() {
	for _, f := range finder.opened {
		f.Close()
	}
}
