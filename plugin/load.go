package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/berth-project/berth/provider"
)

// The failures of a plugin's process that a caller can branch on, with errors.Is.
var (
	// ErrChecksum means that the binary is not the one that WithSHA256 named. It was not run.
	ErrChecksum = errors.New("its SHA-256 checksum is not the one expected")
	// ErrHandshake means that the binary is no berth plugin, speaks another version of the protocol, or failed as it started.
	ErrHandshake = fmt.Errorf("it did not answer as a berth plugin of protocol version %d", ProtocolVersion)
	// ErrStopped means that the plugin crashed, froze or was closed. A call that
	// it cut short may have taken effect: load the plugin again, and repeat the call.
	ErrStopped = errors.New("the plugin has stopped")
)

// Load starts a plugin binary and returns its provider. A path with no slash
// is looked for in PATH. The context limits only the start: the plugin runs
// until Close, or until this process ends.
func Load(ctx context.Context, path string, options ...Option) (provider.Provider, error) {
	conn, err := connect(ctx, path, newSettings(options))
	if err != nil {
		return nil, fmt.Errorf("cannot load the plugin %s: %w", path, err)
	}
	return NewClient(conn), nil
}

func connect(ctx context.Context, path string, s settings) (*connection, error) {
	path, err := exec.LookPath(path)
	if err != nil {
		return nil, errors.Unwrap(err) // Load's message has the path already
	}
	if s.checksum != nil {
		if err := verifyChecksum(path, *s.checksum); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	p := newProcess(path, s)
	var socketDir string
	// The client never reconnects, so the socket is removed at once. A plugin that is killed then leaves nothing behind.
	defer func() { _ = os.RemoveAll(socketDir) }()
	host := goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          pluginSet(nil),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       p.output,
		SyncStderr:       p.output,
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithStaticStreamWindowSize(windowSize), grpc.WithStaticConnWindowSize(windowSize), grpc.WithReadBufferSize(bufferSize),
		},
		// For a runner of our own, go-plugin makes the socket's folder private to the user.
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.cmd.Env = append(p.cmd.Env, template.Env...)
			return p, nil
		},
	})

	limit := max(s.timeout, DefaultPatience)
	starting, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	cancelKill := context.AfterFunc(starting, func() { p.stop(context.Cause(starting)) })
	protocol, err := host.Client()
	if err == nil {
		err = protocol.Ping()
	}
	if !cancelKill() {
		err = context.Cause(starting)
	}
	if err == nil {
		return newConnection(host, protocol.(*goplugin.GRPCClient).Conn, p, s.timeout), nil
	}

	p.stop(err)
	host.Kill()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case p.ID() == "":
		return nil, err
	default:
		return nil, fmt.Errorf("%w: %s%s", ErrHandshake, strings.Join(strings.Fields(err.Error()), " "), p.output.errorSuffix())
	}
}

// verifyChecksum makes a new SecureConfig each time, since go-plugin never resets its hash.
func verifyChecksum(path, checksum string) error {
	want, err := hex.DecodeString(strings.TrimSpace(checksum))
	if err != nil || len(want) != sha256.Size {
		return fmt.Errorf("%q is not a SHA-256 checksum: write 64 hexadecimal digits", checksum)
	}
	secure := goplugin.SecureConfig{Checksum: want, Hash: sha256.New()}
	matches, err := secure.Check(path)
	if err == nil && !matches {
		return fmt.Errorf("%w: it is %x", ErrChecksum, secure.Hash.Sum(nil))
	}
	return err
}
