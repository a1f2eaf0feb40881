package agenttest

import (
	"encoding/json/v2"
	"os"
	"path/filepath"

	"github.com/berth-project/berth/trust"
)

// ReadIdentity returns the key and certificates of the agent whose folder is dir.
func ReadIdentity(dir string) (trust.Identity, error) {
	var identity trust.Identity
	text, err := os.ReadFile(filepath.Join(dir, "identity.json"))
	if err == nil {
		err = json.Unmarshal(text, &identity)
	}
	return identity, err
}
