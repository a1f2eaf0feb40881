// Package daemon brings an LXD daemon to a wanted set of profiles and instances.
//
// It keeps no state of its own. Whatever it creates gets a mark in the same
// request, and it changes or deletes only what has one. So any call is safe to
// repeat, and finishes what a killed one left.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
)

const (
	// AtOnce is how many instances are worked on together. More only queue for LXD's database.
	AtOnce = 8
	// answerTimeout bounds a request that starts no operation, since a frozen daemon still accepts connections.
	answerTimeout = 2 * time.Minute
	// helloTimeout lets systemd start the daemon behind its socket.
	helloTimeout = 30 * time.Second
	// waitSeconds is the length of one wait for an operation.
	waitSeconds = "60"
)

// Endpoint says how to reach a daemon.
type Endpoint struct {
	// URL is unix://PATH or https://HOST:PORT.
	URL string
	// Project is the default one if empty.
	Project string
	// For HTTPS, in PEM. The server must show exactly ServerCert.
	ServerCert, ClientCert, ClientKey string
}

// UnixScheme starts the URL of a local socket.
const UnixScheme = "unix://"

// LocalSocket finds this machine's daemon as lxc does. It returns "" if there is none.
func LocalSocket() string {
	candidates := []string{"/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket"}
	if socket := os.Getenv("LXD_SOCKET"); socket != "" {
		candidates = []string{socket}
	} else if dir := os.Getenv("LXD_DIR"); dir != "" {
		candidates = []string{filepath.Join(dir, "unix.socket")}
	}
	for _, socket := range candidates {
		if _, err := os.Stat(socket); !errors.Is(err, os.ErrNotExist) {
			return socket
		}
	}
	return ""
}

// Daemon is one project of an LXD server or cluster. It is safe for concurrent use, and is meant for one run.
type Daemon struct {
	// Server is what the daemon said of itself on connecting.
	Server  *api.Server
	Project string
	client  *lxd.ProtocolLXD
	turn    chan struct{} // held while profiles are written
	images  sync.Map      // by the name asked for, so that all instances of one run get the same
}

// Connect reaches a daemon. Whether it trusts us is in Server.Auth.
func Connect(ctx context.Context, at Endpoint) (*Daemon, error) {
	args := &lxd.ConnectionArgs{
		UserAgent: "berth", SkipGetServer: true, HTTPClient: &http.Client{Timeout: answerTimeout},
		TLSServerCert: at.ServerCert, TLSClientCert: at.ClientCert, TLSClientKey: at.ClientKey,
	}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	var client lxd.InstanceServer
	var err error
	if socket, local := strings.CutPrefix(at.URL, UnixScheme); local {
		client, err = lxd.ConnectLXDUnixWithContext(ctx, socket, args)
	} else {
		client, err = lxd.ConnectLXDWithContext(ctx, at.URL, args)
	}
	d := &Daemon{Project: cmp.Or(at.Project, api.ProjectDefaultName), turn: make(chan struct{}, 1)}
	if err == nil {
		d.Server, _, err = client.GetServer()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach LXD at %s: %w", at.URL, cause(err))
	}
	d.client = client.UseProject(d.Project).(*lxd.ProtocolLXD)
	return d, nil
}

// cause drops the request's URL, which for a socket is made up.
func cause(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w (it takes root, or the group lxd)", err)
	}
	return err
}

// Client gives the project's API, for requests that end with ctx.
func (d *Daemon) Client(ctx context.Context) lxd.InstanceServer { return d.client.WithContext(ctx) }

func (d *Daemon) url(path ...string) *api.URL {
	return api.NewURL().Path(append([]string{"1.0"}, path...)...).Project(d.Project)
}

// write sends a change and waits for its end. The client's own calls would open
// a websocket for that, down which the daemon sends every line of its debug log.
func (d *Daemon) write(ctx context.Context, method string, at *api.URL, body any, etag string) error {
	response, _, err := d.Client(ctx).RawQuery(method, at.String(), body, etag)
	if err != nil || response.Type != api.AsyncResponse {
		return cause(err)
	}
	operation, err := response.MetadataAsOperation()
	if err != nil {
		return err
	}
	return d.wait(ctx, operation)
}

func (d *Daemon) wait(ctx context.Context, operation *api.Operation) error {
	for !operation.StatusCode.IsFinal() {
		at := d.url("operations", operation.ID, "wait").WithQuery("timeout", waitSeconds)
		response, _, err := d.Client(ctx).RawQuery(http.MethodGet, at.String(), nil, "")
		if api.StatusErrorCheck(err, http.StatusGatewayTimeout) {
			continue
		}
		if err == nil {
			operation, err = response.MetadataAsOperation()
		}
		if err != nil {
			return cause(err)
		}
	}
	if operation.StatusCode != api.Success {
		return errors.New(cmp.Or(operation.Err, operation.Status))
	}
	return nil
}

func notFound(err error) bool { return api.StatusErrorCheck(err, http.StatusNotFound) }
