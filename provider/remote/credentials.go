package remote

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"os"

	"github.com/berth-project/berth/trust"
)

// ReadCredentials reads the file that 'berth credentials issue' wrote.
func ReadCredentials(path string) (identity trust.Identity, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return identity, fmt.Errorf("cannot read the credentials ('berth credentials issue' makes them, on the server): %w", err)
	}
	// The reader's error could quote the key.
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &identity) != nil || identity.Key == "" {
		return identity, fmt.Errorf("%s is not a file that 'berth credentials issue' wrote", path)
	}
	return identity, nil
}
