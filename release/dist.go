package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const sumsFile = "SHA256SUMS"

// dist builds a release in a folder, in place of any earlier one.
func dist(scratch, dir string, architectures []string) error {
	var builds []*build
	standalone := tree{}
	for _, arch := range architectures {
		b, err := compile(scratch, "linux", arch, append(programs, terraformProgram)...)
		if err != nil {
			return err
		}
		builds = append(builds, b)
		for _, program := range programs {
			if err := standalone.copy(b.standaloneName(program), b.path(program)); err != nil {
				return err
			}
		}
	}
	common, err := commonFiles(builds[0])
	if err != nil {
		return err
	}
	for _, b := range builds {
		common[b.standaloneName(agentProgram)] = standalone[b.standaloneName(agentProgram)]
	}

	if err := remove(dir, "berth*-linux-*", "berth_*.tar.gz", "berth-agent_*.snap", sumsFile); err != nil {
		return err
	}
	if err := standalone.write(dir); err != nil {
		return err
	}
	artifacts := slices.Collect(maps.Keys(standalone))
	_, snapErr := exec.LookPath("snap")
	for _, b := range builds {
		files := maps.Clone(common)
		for _, program := range programs {
			files[program] = standalone[b.standaloneName(program)]
		}
		if err := addTerraform(files, b); err != nil {
			return err
		}
		files.link("terraform/modules", "../"+modulesFolder) // where the examples look, as in a checkout
		name := fmt.Sprintf("berth_%s_%s.tar.gz", b.version, b.arch)
		log.Printf("packing %s", name)
		if err := files.archive(filepath.Join(dir, name), "berth-"+b.version, b.committed); err != nil {
			return err
		}
		artifacts = append(artifacts, name)
		if snapErr == nil {
			if name, err = packSnap(b, dir); err != nil {
				return err
			}
			artifacts = append(artifacts, name)
		}
	}
	if snapErr != nil {
		log.Printf("this release has no snaps: %v", errNoSnap)
	}
	return writeSums(dir, artifacts)
}

// commonFiles are the manual, the examples and the licence.
func commonFiles(b *build) (tree, error) {
	files, err := manual(b)
	if err != nil {
		return nil, err
	}
	for _, top := range []string{"LICENSE", "docs", "examples"} {
		if err := files.copyFolder(top, top); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// remove deletes the files of a folder that match some patterns.
func remove(dir string, patterns ...string) error {
	for _, pattern := range patterns {
		names, err := fs.Glob(os.DirFS(dir), pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeSums lists some files of a folder as sha256sum does.
func writeSums(dir string, names []string) error {
	var sums strings.Builder
	for _, name := range slices.Sorted(slices.Values(names)) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(filepath.Join(dir, sumsFile), []byte(sums.String()), 0o644)
}
