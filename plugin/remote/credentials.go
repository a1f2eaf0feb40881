package remote

import (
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
	identity, err = trust.ParseCredentials(text)
	if err != nil {
		return identity, fmt.Errorf("%s %w", path, err)
	}
	return identity, nil
}
