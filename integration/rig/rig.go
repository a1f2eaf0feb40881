// Package rig sets up what the integration tests run against: the built
// binaries, real daemons and the corpus of other people's files.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// packageDir is read as the process starts, since tests change their working directory.
var packageDir, _ = os.Getwd()

// Root is the top of the checkout.
func Root() string {
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("no go.mod above " + packageDir)
}

// Missing ends a test that lacks a daemon or the corpus. CI must have both, so there it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("missing: %s", what)
	}
	t.Skipf("missing: %s", what)
}

// Corpus returns the path of a file or folder among the real samples, which are
// kept in BERTH_CORPUS or else in a folder called shared beside the checkout.
func Corpus(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("BERTH_CORPUS")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path)
	}
	return path
}

var binDir string

// Main builds the commands, runs a package's tests and cleans up. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "berth-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	// Few packages need the Terraform provider, so TofuMirror builds that.
	build := exec.Command("go", "build", "-o", binDir, "./cmd/berth...")
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("cannot build the commands: %v\n%s", err, out))
	}
	m.Run()
}

// Binary is the path of a command that Main built.
func Binary(name string) string { return filepath.Join(binDir, name) }
