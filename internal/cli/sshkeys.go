package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/berth-project/berth/document"
)

// readSSHKeys reads public keys from some files or, given none, from the user's own.
func readSSHKeys(paths []string) ([]string, error) {
	chosen := len(paths) > 0
	if home, err := os.UserHomeDir(); err == nil && !chosen {
		paths, _ = filepath.Glob(filepath.Join(home, ".ssh", "id_*.pub"))
	}
	var keys []string
	for _, path := range paths {
		text, err := document.ReadText(path, maxKeyFile)
		found := len(keys)
		for line := range strings.Lines(string(text)) {
			// Only what parses as a public key is sent, so a private one given by mistake stays here.
			if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil && !strings.Contains(key.Type(), "-cert-") {
				keys = append(keys, strings.TrimSpace(line))
			}
		}
		if err == nil && len(keys) == found {
			err = fmt.Errorf("%s holds no public SSH key, as a .pub file does", document.Name(path))
		}
		if err != nil && chosen {
			return nil, err
		}
	}
	return keys, nil
}
