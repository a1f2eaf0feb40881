//go:build unix

package ssh

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// local opens a shell through a stand-in for ssh, which runs a script here.
func local(t *testing.T, script string) (*Shell, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ssh"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	c, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c.Open(t.Context(), Route{named: Target{Host: "node"}})
}

func TestInputIsNeverTakenForCommands(t *testing.T) {
	s, err := local(t, "printf Welcome; exec sh")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	input := strings.Repeat("exit 9\n", 50_000)
	if _, err := s.Run("echo 'no such' >&2; echo luck >&2; exit 3", strings.NewReader(input)); err == nil || err.Error() != "no such; luck" {
		t.Errorf("got %v", err)
	}
	if _, err := s.Run("if (", nil); err == nil {
		t.Error("a broken script went well")
	}
	if out, err := s.Run("cat", strings.NewReader(input)); err != nil || out != strings.TrimSpace(input) {
		t.Errorf("got %d bytes and %v", len(out), err)
	}
}

func TestEndlessOutputIsCutShort(t *testing.T) {
	if _, err := local(t, "exec yes"); err == nil || !strings.Contains(err.Error(), "more than 8 MiB") {
		t.Errorf("got %v", err)
	}
}
