// Package ssh runs scripts on hosts through the system's OpenSSH client, which
// alone reads an ssh config, its keys and known_hosts exactly as the user means them.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/berth-project/berth/document"
)

const (
	maxConfig = 16 << 20
	// maxJumps is below the 10 unfinished logins at which sshd starts to drop connections.
	maxJumps = 8
)

// config wraps the user's. ssh keeps the first value that it reads, so what comes
// before theirs is forced and what follows is a default. It is a file since
// ssh hands -F on to the ssh that it starts for a jump host, and not -o.
const config = `BatchMode yes
StrictHostKeyChecking %s
NoHostAuthenticationForLocalhost no
ForwardAgent no
ForwardX11 no
ClearAllForwardings yes
PermitLocalCommand no
RemoteCommand none
RequestTTY no
LogLevel ERROR
Include %s
ConnectTimeout 15
ServerAliveInterval 10
`

// Options set up a client.
type Options struct {
	// Config, if set, is read instead of the user's and the system's, as with ssh -F.
	Config string
	// Identities are more private keys to try, as with ssh -i.
	Identities []string
	// AcceptNewKeys records the key of a host that known_hosts lacks. A changed key is always refused.
	AcceptNewKeys bool
}

// Client opens shells. It is safe for concurrent use.
type Client struct {
	options Options
	dir     string
	flags   []string
	jumps   *semaphore.Weighted
	sockets atomic.Int64 // counts the shared connections
}

// New returns a client, which the caller must close.
func New(options Options) (*Client, error) {
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, fmt.Errorf("install OpenSSH's client: %w", err)
	}
	dir, err := os.MkdirTemp("", "berth-ssh")
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, dir: dir, jumps: semaphore.NewWeighted(maxJumps)}
	if err := c.configure(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Client) configure() error {
	path := filepath.Join(c.dir, "config")
	include := "~/.ssh/config /etc/ssh/ssh_config"
	checking := "yes"
	if c.options.AcceptNewKeys {
		checking = "accept-new"
	}
	// A shared connection to the host may have been opened with no check of its key.
	c.flags = []string{"-F", path, "-S", "none"}
	for _, identity := range c.options.Identities {
		if _, err := os.Stat(identity); err != nil {
			return fmt.Errorf("cannot use the identity: %w", err)
		}
		c.flags = append(c.flags, "-i", identity)
	}
	if c.options.Config != "" {
		// Include takes a pattern, and passes over a missing file, so it gets a copy.
		text, err := document.ReadText(c.options.Config, maxConfig)
		if err == nil {
			err = os.WriteFile(c.configCopy(), text, 0o600)
		}
		if err != nil {
			return err
		}
		include = `"` + c.configCopy() + `"`
	}
	return os.WriteFile(path, fmt.Appendf(nil, config, checking, include), 0o600)
}

func (c *Client) configCopy() string { return filepath.Join(c.dir, "included") }

// Close removes the client's files.
func (c *Client) Close() error { return os.RemoveAll(c.dir) }

// Route is a target as the ssh config completes it.
type Route struct {
	Target
	// Proxy is its ProxyJump or ProxyCommand, if it has one.
	Proxy string
	// named is the target as the operator wrote it, which is what ssh must be given.
	named Target
	// socket, if set, is where the shell's connection is shared.
	socket string
}

// maxSocketPath leaves room, in a socket's name, for the suffix that ssh adds while it binds.
const maxSocketPath = 80

// Share returns a route whose shell lets others use its connection, and the command with which they run one
// command line on the host. Once that shell has closed, the command makes a connection of its own.
func (c *Client) Share(route Route) (Route, []string) {
	var shared []string
	if socket := filepath.Join(c.dir, strconv.FormatInt(c.sockets.Add(1), 10)); len(socket) <= maxSocketPath && !strings.ContainsAny(socket, "%$") {
		route.socket = socket
		shared = []string{"-S", socket, "-o", "ControlMaster=no"}
	}
	return route, slices.Concat([]string{"ssh"}, c.flags, shared, route.named.arguments())
}

// Resolve says where a target leads. It makes no connection.
func (c *Client) Resolve(ctx context.Context, target Target) (Route, error) {
	out, err := exec.CommandContext(ctx, "ssh", slices.Concat(c.flags, []string{"-G"}, target.arguments())...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return Route{}, c.explain(string(exit.Stderr), err)
	}
	r := Route{named: target}
	fields := map[string]*string{"user": &r.User, "hostname": &r.Host, "port": &r.Port, "proxyjump": &r.Proxy, "proxycommand": &r.Proxy}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if fields[key] != nil {
			*fields[key] = value
		}
	}
	return r, err
}

// HostKeyError is a refusal of the host's key, which trying again will not mend.
type HostKeyError struct{ error }

// explain makes one line of what ssh wrote as it failed.
func (c *Client) explain(stderr string, exit error) error {
	var advice string
	lines := strings.FieldsFunc(strings.ReplaceAll(stderr, c.configCopy(), c.options.Config), func(r rune) bool { return r == '\n' || r == '\r' })
	keepLinesWith := func(words ...string) {
		lines = slices.DeleteFunc(lines, func(line string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
		})
	}
	switch {
	case strings.Contains(stderr, "IDENTIFICATION HAS CHANGED"):
		keepLinesWith("has changed", "Offending")
		advice = " berth never accepts a changed host key: if you expected it, remove the old one with ssh-keygen -R"
	case strings.Contains(stderr, "host key is known for"):
		keepLinesWith("host key is known for")
		advice = " Add the host key to known_hosts, or give --accept-new-host-keys"
	case strings.Contains(stderr, "Permission denied ("):
		advice = " berth asks for no password or passphrase: use ssh-agent, or give --identity"
	case strings.Contains(stderr, "stdio forwarding failed"):
		return errors.New("the jump host cannot reach it, or forwards no connections")
	case len(lines) == 0:
		return fmt.Errorf("ssh ended early: %w", exit)
	}
	err := errors.New(strings.Join(lines, " ") + advice)
	if strings.Contains(stderr, "Host key verification failed") {
		return HostKeyError{err}
	}
	return err
}
