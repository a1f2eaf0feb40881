package server

import (
	"context"
	"encoding/json/v2"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/trust"
)

// quick is a StaleAfter for the tests that wait for it.
const quick = 1200 * time.Millisecond

// site is a running server, and a second engine on its state, as a local command would be.
type site struct {
	*testing.T
	*Server
	local *engine.Engine
	stop  func()
}

func serve(t *testing.T, config Config, prepare ...func(*Server)) *site {
	t.Helper()
	if config.State == "" {
		config.State = t.TempDir()
	}
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := Listen(t.Context(), config)
	ok(t, err)
	for _, change := range prepare {
		change(server)
	}
	s := &site{T: t, Server: server, local: engine.New()}
	s.stop = background(t, func(ctx context.Context) {
		if err := server.Serve(ctx); err != nil {
			t.Error(err)
		}
	})
	ok(t, s.local.Configure(t.Context(), provider.Config{State: config.State}))
	t.Cleanup(func() { ok(t, s.local.Close()) })
	return s
}

func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *site) token(request access.TokenRequest) api.Token {
	s.Helper()
	grant, err := s.local.Control().NewToken(s.Context(), request)
	ok(s.T, err)
	token, err := api.ParseToken(string(grant.Text))
	ok(s.T, err)
	return token
}

func (s *site) machines() (names []string) {
	s.Helper()
	list, err := s.local.Machines(s.Context(), provider.MachineQuery{})
	ok(s.T, err)
	for _, m := range list.Machines {
		names = append(names, m.Name)
	}
	return names
}

func (s *site) machine(name string) *inventory.Machine {
	s.Helper()
	list, err := s.local.Machines(s.Context(), provider.MachineQuery{Names: []string{name}})
	ok(s.T, err)
	return &list.Machines[0]
}

func (s *site) add(machines ...inventory.Machine) {
	s.Helper()
	ok(s.T, errorOf(s.local.AddMachines(s.Context(), machines)))
}

// credentials issues an admin's, and returns the configuration that uses them.
func (s *site) credentials(name string) provider.Config {
	s.Helper()
	return s.granted(name, access.Grant{Role: access.Admin})
}

func (s *site) granted(name string, grant access.Grant) provider.Config {
	s.Helper()
	identity, err := trust.NewIdentity()
	ok(s.T, err)
	request, err := identity.Request()
	ok(s.T, err)
	certified, err := s.local.Control().IssueCredentials(s.Context(), access.CredentialsRequest{Name: name, Request: request, Grant: grant})
	ok(s.T, err)
	identity.Certificate, identity.Authority = certified.Certificate, certified.Authority
	text, err := json.Marshal(identity)
	ok(s.T, err)
	path := filepath.Join(s.TempDir(), "credentials.json")
	ok(s.T, os.WriteFile(path, text, 0o600))
	return provider.Config{Server: s.Address(), Credentials: path}
}

func (s *site) dial(config provider.Config) *remote.Client {
	s.Helper()
	client, err := remote.Dial(s.Context(), config)
	ok(s.T, err)
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// host is an agent on made-up hardware, which a test may change while it runs.
type host struct {
	*agent.Agent
	t    *testing.T
	root string
}

func newHost(t *testing.T, name, serial string) *host {
	h := &host{t: t, root: t.TempDir()}
	ok(t, os.CopyFS(h.root, agenttest.Host(name, serial)))
	h.Agent = &agent.Agent{
		Dir: t.TempDir(), System: probe.System{Root: os.DirFS(h.root)},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("host", serial), ProbeInterval: 50 * time.Millisecond,
	}
	return h
}

func (h *host) write(path string, data []byte) {
	ok(h.t, os.WriteFile(filepath.Join(h.root, "new"), data, 0o600))
	ok(h.t, os.Rename(filepath.Join(h.root, "new"), filepath.Join(h.root, path)))
}

func (h *host) join(token api.Token) (string, error) {
	return h.Join(h.t.Context(), token, func(*agent.Settings) {})
}

func (h *host) joins(token api.Token, want string) *host {
	h.t.Helper()
	got, err := h.join(token)
	ok(h.t, err)
	same(h.t, got, want)
	return h
}

func (h *host) run() (stop func()) { return background(h.t, h.Run) }

func (h *host) status() agent.Status {
	h.t.Helper()
	status, err := h.Status()
	ok(h.t, err)
	return status
}

func (h *host) identity() trust.Identity {
	h.t.Helper()
	identity, err := agenttest.ReadIdentity(h.Dir)
	ok(h.t, err)
	return identity
}

// copyDisk gives another host this one's identity, as cloning its disk would.
func (h *host) copyDisk(to *host) {
	text, err := fs.ReadFile(os.DirFS(h.Dir), "identity.json")
	ok(h.t, err)
	ok(h.t, os.WriteFile(filepath.Join(to.Dir, "identity.json"), text, 0o600))
}

func (s *site) joined(name string) *host {
	s.Helper()
	return newHost(s.T, name, name).joins(s.token(access.TokenRequest{}), name)
}
