//go:build integration && linux

package upgrade_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// command runs a tool in a folder, and returns its output.
func command(dir string, stdin []byte, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, buildEnv
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}

// buildEnv is read before a test sets a proxy, which would keep go from its modules.
var buildEnv = append(os.Environ(), "CGO_ENABLED=0")

var archiveRelease = sync.OnceValues(func() ([]byte, error) {
	return command(rig.Root(), nil, "git", "archive", releasedCommit)
})

// buildRelease unpacks the release in scratch, and builds its programs into bin there.
// With -trimpath the folder's name is in no cache key, so a later run compiles nothing.
var buildRelease = sync.OnceValue(func() error {
	archive, err := archiveRelease()
	if err != nil {
		return err
	}
	if _, err := command(scratch, archive, "tar", "-x"); err != nil {
		return err
	}
	_, err = command(scratch, nil, "go", "build", "-trimpath", "-o", "bin/", "./cmd/berth", "./cmd/berth-agent", "./examples/deploytool")
	return err
})

// released is the path of a file in the release's source, or of a program in its bin.
func released(t *testing.T, name string) string {
	t.Helper()
	if _, err := archiveRelease(); err != nil {
		rig.Missing(t, fmt.Sprintf("commit %s in git's history (%v)", releasedCommit, err))
	}
	if err := buildRelease(); err != nil {
		t.Fatalf("cannot build the release: %v", err)
	}
	return filepath.Join(scratch, name)
}
