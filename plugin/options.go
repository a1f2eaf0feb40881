package plugin

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// DefaultPatience is how long a plugin may fail its health checks before it is killed.
const DefaultPatience = 10 * time.Second

// Option changes how Load runs a plugin.
type Option func(*settings)

type settings struct {
	checksum *string
	env      []string
	log      io.Writer
	// timeout is how long the plugin may fail its health checks, and how long Close waits for running calls.
	timeout time.Duration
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
func WithPatience(timeout time.Duration) Option {
	return func(s *settings) {
		if timeout > 0 {
			s.timeout = timeout
		}
	}
}

func newSettings(options []Option) settings {
	s := settings{env: inheritedEnv(), log: io.Discard, timeout: DefaultPatience}
	for _, option := range options {
		option(&s)
	}
	return s
}

// inheritedEnv is the part of the environment that the plugin needs to find temporary space and reach PostgreSQL.
func inheritedEnv() []string {
	var env []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "PG") || slices.Contains([]string{"HOME", "USER", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}, name) {
			env = append(env, entry)
		}
	}
	return env
}
