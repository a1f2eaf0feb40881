package remote

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/berth-project/berth/provider"
)

// Locate completes a configuration as the command line does, so that it names either a state or a server and its credentials.
// What it names already overrides the environment, and BERTH_SERVER overrides BERTH_STATE.
func Locate(config *provider.Config) error {
	if config.State == "" {
		config.Server = cmp.Or(config.Server, os.Getenv("BERTH_SERVER"))
	}
	if config.Server == "" {
		config.State, config.Credentials = cmp.Or(config.State, DefaultState()), ""
		return nil
	}
	config.Credentials = cmp.Or(config.Credentials, os.Getenv("BERTH_CREDENTIALS"))
	if config.Credentials != "" {
		return nil
	}
	dir, err := os.UserConfigDir()
	config.Credentials = filepath.Join(dir, "berth", "credentials.json")
	return err
}

// DefaultState is the state to use when none is named. It is "" only if the user has no home folder either.
func DefaultState() string {
	if state := os.Getenv("BERTH_STATE"); state != "" {
		return state
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "berth")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "berth")
	}
	return ""
}
