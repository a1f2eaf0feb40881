package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestReadSSHKeys(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA me"
	home := t.TempDir()
	t.Setenv("HOME", home)
	dir := filepath.Join(home, ".ssh")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"id_ed25519.pub": "\uFEFF# mine\r\n" + key + "\r\n", "id_old.pub": "", "id_ed25519": "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := readSSHKeys(nil); err != nil || !slices.Equal(got, []string{key}) {
		t.Errorf("the user's own: got %q, %v", got, err)
	}
	if got, err := readSSHKeys([]string{filepath.Join(dir, "id_ed25519")}); err == nil {
		t.Errorf("a private key gave %q", got)
	}
}
