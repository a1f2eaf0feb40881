package agent_test

import (
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"log/slog"
	"net"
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
	"github.com/berth-project/berth/trust"
)

// fakeServer accepts agents on loopback. The test plays the server's part on each connection.
type fakeServer struct {
	t         *testing.T
	authority *trust.Authority
	listener  net.Listener
	token     api.Token
	accepted  chan *tls.Conn
}

func newServer(t *testing.T) *fakeServer {
	identity, err := trust.NewAuthority()
	must(t, err)
	authority, err := trust.LoadAuthority(identity)
	must(t, err)
	return listen(t, authority)
}

func listen(t *testing.T, authority *trust.Authority) *fakeServer {
	config, err := authority.ServerConfig(api.Protocol)
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", config)
	must(t, err)
	s := &fakeServer{
		t: t, authority: authority, listener: listener, accepted: make(chan *tls.Conn, 100),
		token: api.Token{Servers: []string{listener.Addr().String()}, Pin: authority.Pin(), Secret: "secret"},
	}
	var acceptor sync.WaitGroup
	acceptor.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			if secure := conn.(*tls.Conn); secure.Handshake() == nil {
				s.accepted <- secure
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		acceptor.Wait()
	})
	return s
}

// agentConn is the server's end of a connection, and the first message on it.
type agentConn struct {
	*api.ServerConn
	t     *testing.T
	peer  trust.Peer
	first api.FromAgent
}

func (s *fakeServer) accept() *agentConn {
	s.t.Helper()
	select {
	case conn := <-s.accepted:
		c := &agentConn{ServerConn: api.NewServerConn(conn), t: s.t, peer: trust.PeerOf(conn.ConnectionState())}
		c.first = c.next(func(api.FromAgent) bool { return true })
		return c
	case <-time.After(api.Timeout):
		s.t.Fatal("no agent connected")
		return nil
	}
}

// next returns the first message that is wanted, and acknowledges those before it.
func (c *agentConn) next(wanted func(api.FromAgent) bool) api.FromAgent {
	c.t.Helper()
	for deadline := time.Now().Add(api.Timeout); ; {
		message, err := c.Receive(time.Until(deadline))
		must(c.t, err)
		if wanted(message) {
			return message
		}
		c.send(api.FromServer{Ack: true})
	}
}

func (c *agentConn) send(message api.FromServer) {
	c.t.Helper()
	must(c.t, c.Send(message))
}

func (c *agentConn) welcome(heartbeat time.Duration) *agentConn {
	c.t.Helper()
	c.send(api.FromServer{Ack: true, Welcome: &api.Welcome{Machine: "node1", HeartbeatMS: heartbeat.Milliseconds()}})
	return c
}

// assign sends an assignment as raw JSON, which may have any field, and returns the first outcome.
func (c *agentConn) assign(assignment string) *api.Outcome {
	c.t.Helper()
	_, err := c.Write([]byte(`{"orders":` + assignment + "}\n"))
	must(c.t, err)
	return c.next(hasOutcome).Outcome
}

func hasOutcome(message api.FromAgent) bool { return message.Outcome != nil }

// key is the one that a join asks to have certified.
func (c *agentConn) key() trust.PublicKey {
	c.t.Helper()
	key, err := trust.ReadRequest(c.first.Join.Request)
	must(c.t, err)
	return key
}

func (s *fakeServer) certify(key trust.PublicKey, lifetime time.Duration) string {
	certificate, err := s.authority.Certify(key, trust.RoleAgent, "node1", time.Now().Add(lifetime))
	must(s.t, err)
	return certificate
}

// admit is the reply to a join that succeeds.
func (s *fakeServer) admit(c *agentConn) api.FromServer {
	return api.FromServer{Ack: true, Welcome: &api.Welcome{Machine: "node1"}, Certificate: s.certify(c.key(), time.Hour), Authority: s.authority.Certificate()}
}

func refuse(*agentConn) api.FromServer {
	return api.FromServer{Refusal: &api.Refusal{Code: api.BadToken, Message: "the token has expired"}}
}

// answer runs a call that sends one message, and replies to that.
func (s *fakeServer) answer(call func() error, reply func(*agentConn) api.FromServer) (*agentConn, error) {
	s.t.Helper()
	done := make(chan error, 1)
	go func() { done <- call() }()
	c := s.accept()
	c.send(reply(c))
	return c, <-done
}

func (s *fakeServer) tryJoin(a *agent.Agent, reply func(*agentConn) api.FromServer) (*agentConn, error) {
	s.t.Helper()
	return s.answer(func() error { return errorOf(a.Join(s.t.Context(), s.token, setZone("az1"))) }, reply)
}

func (s *fakeServer) join(a *agent.Agent) *agentConn {
	s.t.Helper()
	c, err := s.tryJoin(a, s.admit)
	must(s.t, err)
	return c
}

func newAgent(t *testing.T) *agent.Agent {
	return &agent.Agent{
		Dir: filepath.Join(t.TempDir(), "agent"), System: probe.System{Root: agenttest.Host("node1", "1")},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

// joinedAgent starts a parallel test.
func joinedAgent(t *testing.T) (*fakeServer, *agent.Agent) {
	t.Parallel()
	s, a := newServer(t), newAgent(t)
	s.join(a)
	return s, a
}

// start runs the agent until the test ends.
func start(t *testing.T, a *agent.Agent) {
	var running sync.WaitGroup
	running.Go(func() { a.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func setZone(zone string) func(*agent.Settings) { return func(s *agent.Settings) { s.Zone = zone } }

func status(t *testing.T, a *agent.Agent) agent.Status {
	t.Helper()
	got, err := a.Status()
	must(t, err)
	return got
}

func filePath(a *agent.Agent) string { return filepath.Join(a.Dir, "identity.json") }

func readFile(t *testing.T, a *agent.Agent) (file map[string]any) {
	t.Helper()
	text, err := os.ReadFile(filePath(a))
	must(t, err)
	must(t, json.Unmarshal(text, &file))
	return file
}

func writeFile(t *testing.T, a *agent.Agent, file map[string]any) {
	t.Helper()
	text, err := json.Marshal(file)
	must(t, err)
	must(t, os.WriteFile(filePath(a), text, 0o600))
}

func errorOf[T any](_ T, err error) error { return err }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("got %q, want it to contain %q", text, want)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", want)
	}
	contains(t, err.Error(), want)
}
