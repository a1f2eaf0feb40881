package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/inventory"
)

var errNoSnap = errors.New("snap pack is missing (apt-get install snapd squashfs-tools)")

// snaps builds the agent's snap for some architectures.
func snaps(scratch, dir string, architectures []string) error {
	if _, err := exec.LookPath("snap"); err != nil {
		return errNoSnap
	}
	for _, arch := range architectures {
		b, err := compile(scratch, "linux", arch, agentProgram)
		if err != nil {
			return err
		}
		// A folder holds one snap for an architecture, so that nobody has to choose.
		if err := remove(dir, "berth-agent_*_"+arch+".snap"); err != nil {
			return err
		}
		if _, err := packSnap(b, dir); err != nil {
			return err
		}
	}
	return nil
}

// packSnap makes a snap in a folder, and returns its name.
func packSnap(b *build, dir string) (string, error) {
	name := fmt.Sprintf("%s_%s_%s.snap", agentProgram, b.version, b.arch)
	log.Printf("packing %s", name)
	recipe, err := os.ReadFile("snap/snapcraft.yaml")
	if err != nil {
		return "", err
	}
	metadata, err := snapMetadata(recipe, b)
	if err != nil {
		return "", fmt.Errorf("cannot use snap/snapcraft.yaml: %w", err)
	}
	files := tree{}
	prime := b.path("prime")
	files.add("meta/snap.yaml", metadata)
	err = cmp.Or(files.copy("bin/"+agentProgram, b.path(agentProgram)), files.copy("meta/hooks/configure", "snap/hooks/configure"),
		files.write(prime), makeFoldersReadable(prime), os.MkdirAll(dir, 0o755))
	if err != nil {
		return "", err
	}
	pack := exec.Command("snap", "pack", "--filename", name, "--", prime, dir)
	pack.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", b.committed.Unix())) // for mksquashfs
	if out, err := pack.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot pack %s: %w\n%s", name, err, out)
	}
	return name, nil
}

// makeFoldersReadable undoes the builder's umask, since snapd refuses a snap that not everyone can read.
func makeFoldersReadable(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}

// snapMetadata turns snapcraft.yaml into the snap.yaml of one build.
func snapMetadata(recipe []byte, b *build) ([]byte, error) {
	var snap map[string]any
	if err := yaml.Unmarshal(recipe, &snap); err != nil {
		return nil, err
	}
	// berth's names for architectures are Debian's, as snapd's are.
	arch, err := inventory.ParseArch(b.arch)
	if err != nil {
		return nil, err
	}
	platforms, _ := snap["platforms"].(map[string]any)
	if _, listed := platforms[string(arch)]; !listed {
		return nil, fmt.Errorf("%s is not among its platforms", arch)
	}
	for _, key := range []string{"adopt-info", "build-base", "parts", "platforms"} {
		delete(snap, key)
	}
	snap["version"] = b.version
	snap["architectures"] = []inventory.Arch{arch}
	return yaml.Marshal(snap)
}
