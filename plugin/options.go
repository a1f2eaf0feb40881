package plugin

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// DefaultPatience is how long a plugin may give no sign of life before it is killed.
const DefaultPatience = 10 * time.Second

// Option changes how Load runs a plugin.
type Option func(*settings)

type settings struct {
	checksum *string
	env      []string
	log      io.Writer
	patience time.Duration
}

// WithSHA256 refuses to run a binary that does not have this checksum, in hexadecimal.
func WithSHA256(checksum string) Option {
	return func(s *settings) { s.checksum = &checksum }
}

// WithEnv adds KEY=VALUE entries to the plugin's environment.
func WithEnv(entries ...string) Option {
	return func(s *settings) { s.env = append(s.env, entries...) }
}

// WithLog sends what the plugin prints to w. By default it is discarded.
func WithLog(w io.Writer) Option {
	return func(s *settings) { s.log = w }
}

// WithPatience replaces DefaultPatience, if it is above zero. It does not limit
// how long a call may take while the plugin is alive; the call's context does.
func WithPatience(patience time.Duration) Option {
	return func(s *settings) {
		if patience > 0 {
			s.patience = patience
		}
	}
}

func newSettings(options []Option) settings {
	s := settings{env: slices.DeleteFunc(os.Environ(), withheld), log: io.Discard, patience: DefaultPatience}
	for _, option := range options {
		option(&s)
	}
	return s
}

// withheld keeps from the plugin all but what it needs to find temporary space and reach PostgreSQL.
func withheld(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return !strings.HasPrefix(name, "PG") && !slices.Contains([]string{"HOME", "USER", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}, name)
}
