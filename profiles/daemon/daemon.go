// Package daemon brings an LXD daemon to a desired set of profiles and instances.
//
// It keeps no state of its own. It marks whatever it creates, with user.berth keys set in the same request, and
// changes or deletes only what is marked. So any call is safe to repeat, and finishes what a killed one left.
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
	"sync/atomic"
	"time"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"
)

const (
	// Concurrency is how many instances are worked on at once. More would only queue for LXD's database.
	Concurrency = 8
	// requestTimeout bounds a request that starts no operation, since a frozen daemon still accepts connections.
	requestTimeout = 2 * time.Minute
	// connectTimeout lets systemd start the daemon behind its socket.
	connectTimeout = 30 * time.Second
	// waitSeconds is the timeout of one long poll of an operation.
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
	// Server is what the daemon reported about itself on connecting.
	Server      *api.Server
	Project     string
	client      *lxd.ProtocolLXD
	profileLock chan struct{} // held while profiles are written
	images      sync.Map      // a cache by name, so that all instances of one run get the same image
	archs       sync.Map      // inventory.Arch, by member
	pools       atomic.Pointer[[]string]
	newProfiles newProfiles
	quotaMu     sync.Mutex // held while an instance is created under quotas

	rulesMu sync.Mutex
	rules   *Rules
}

// Connect connects to a daemon. Server.Auth says whether the daemon trusts the client.
func Connect(ctx context.Context, at Endpoint) (*Daemon, error) {
	args := &lxd.ConnectionArgs{
		UserAgent: "berth", SkipGetServer: true, HTTPClient: &http.Client{Timeout: requestTimeout},
		TLSServerCert: at.ServerCert, TLSClientCert: at.ClientCert, TLSClientKey: at.ClientKey,
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var client lxd.InstanceServer
	var err error
	if socket, local := strings.CutPrefix(at.URL, UnixScheme); local {
		client, err = lxd.ConnectLXDUnixWithContext(ctx, socket, args)
	} else {
		client, err = lxd.ConnectLXDWithContext(ctx, at.URL, args)
	}
	d := &Daemon{Project: cmp.Or(at.Project, api.ProjectDefaultName), profileLock: make(chan struct{}, 1)}
	if err == nil {
		d.Server, _, err = client.GetServer()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach LXD at %s: %w", at.URL, explain(err))
	}
	d.client = client.UseProject(d.Project).(*lxd.ProtocolLXD)
	return d, nil
}

// explain drops the request's URL from an error, since a socket's is a placeholder, and adds a hint if access was
// denied.
func explain(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w (it takes root, or the group lxd)", err)
	}
	return err
}

// Client returns an LXD client for the project, whose requests are cancelled with ctx.
func (d *Daemon) Client(ctx context.Context) lxd.InstanceServer { return d.client.WithContext(ctx) }

func (d *Daemon) url(path ...string) *api.URL {
	return api.NewURL().Path(append([]string{"1.0"}, path...)...).Project(d.Project)
}

// write sends a change and waits for its operation. The LXD client's own methods would wait on an event websocket,
// over which the daemon also sends every line of its debug log.
func (d *Daemon) write(ctx context.Context, method string, at *api.URL, body any, etag string) error {
	response, _, err := d.Client(ctx).RawQuery(method, at.String(), body, etag)
	if err != nil || response.Type != api.AsyncResponse {
		return explain(err)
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
		// LXD 5.0.3 to 6.9 send the status 200 before they wait, and then an error, both if the wait times out
		// and if the operation fails. Only the operation itself tells which.
		if api.StatusErrorCheck(err, http.StatusOK, http.StatusGatewayTimeout) {
			current, _, readErr := d.Client(ctx).RawQuery(http.MethodGet, d.url("operations", operation.ID).String(), nil, "")
			if readErr == nil {
				response, err = current, nil
			}
		}
		if err == nil {
			operation, err = response.MetadataAsOperation()
		}
		if err != nil {
			return explain(err)
		}
	}
	if operation.StatusCode != api.Success {
		return errors.New(cmp.Or(operation.Err, operation.Status))
	}
	return nil
}

func notFound(err error) bool { return api.StatusErrorCheck(err, http.StatusNotFound) }
