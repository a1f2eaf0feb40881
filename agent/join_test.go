package agent_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/trust"
)

func TestJoinSavesAPrivateIdentity(t *testing.T) {
	s, a := newServer(t), newAgent(t)
	equal(t, status(t, a), agent.Status{Reason: "this host has not joined"})
	request := s.join(a).first
	equal(t, request.Join.Secret, s.token.Secret)
	equal(t, []any{request.Report.Name, request.Report.Zone, request.Report.Cores}, []any{"node1", "az1", 4})

	got := status(t, a)
	equal(t, got, agent.Status{Joined: true, Machine: "node1", Authority: s.token.Pin, Servers: s.token.Servers, Zone: "az1", Expires: got.Expires})
	info, err := os.Stat(filePath(a))
	must(t, err)
	equal(t, info.Mode().Perm(), 0o600)
}

func TestAFailedJoinKeepsTheKeyAndTheSettings(t *testing.T) {
	s, a := newServer(t), newAgent(t)
	must(t, a.Configure(setZone("before")))
	refused, err := s.tryJoin(a, refuse)
	failsWith(t, err, "cannot join: the token has expired")
	_, err = s.tryJoin(a, func(*agentConn) api.FromServer { return api.FromServer{Ack: true} })
	failsWith(t, err, "incomplete")

	equal(t, status(t, a).Joined, false)
	settings, err := a.Settings()
	must(t, err)
	equal(t, settings.Zone, "before")
	equal(t, s.join(a).key(), refused.key())
}

func TestJoinsThatSendNothing(t *testing.T) {
	s, a := joinedAgent(t)
	other := newServer(t)
	failsWith(t, errorOf(a.Join(t.Context(), other.token, setZone("az1"))), "machine node1 of another server")
	failsWith(t, errorOf(a.Join(t.Context(), s.token, setZone("a,b"))), "has a comma")

	wrongServer := s.token
	wrongServer.Servers = other.token.Servers
	if _, err := a.Join(t.Context(), wrongServer, setZone("az1")); !errors.Is(err, trust.ErrOtherAuthority) {
		t.Errorf("got %v", err)
	}
	equal(t, len(s.accepted)+len(other.accepted), 0)
	equal(t, status(t, a).Zone, "az1")
}

func TestACloneJoinsWithAKeyOfItsOwn(t *testing.T) {
	s, a := joinedAgent(t)
	original := s.join(a).key()
	a.System.Root = agenttest.Host("node1", "2")
	contains(t, status(t, a).Reason, "a copy of machine node1, with another firmware UUID")
	if s.join(a).key().ID() == original.ID() {
		t.Error("the clone kept the original's key")
	}
	equal(t, status(t, a).Joined, true)
}

func TestAnExpiredCertificateIsNotJoined(t *testing.T) {
	s, a := newServer(t), newAgent(t)
	_, err := s.tryJoin(a, func(c *agentConn) api.FromServer {
		reply := s.admit(c)
		reply.Certificate = s.certify(c.key(), -time.Hour)
		return reply
	})
	must(t, err)
	contains(t, status(t, a).Reason, "has expired")
}

func hasFile(a *agent.Agent) bool {
	_, err := os.Stat(filePath(a))
	return !errors.Is(err, fs.ErrNotExist)
}

func TestLeaveDeletesTheIdentityOnceTheServerKnows(t *testing.T) {
	s, a := joinedAgent(t)
	leave := func() error { return errorOf(a.Leave(t.Context(), false)) }
	_, err := s.answer(leave, refuse)
	failsWith(t, err, "--local leaves without that")
	equal(t, status(t, a).Joined, true)

	c, err := s.answer(leave, func(*agentConn) api.FromServer { return api.FromServer{Ack: true} })
	must(t, err)
	equal(t, []any{c.first.Leave, c.peer.Name, hasFile(a)}, []any{true, "node1", false})
	must(t, leave())
}

func TestLeavesThatTellNoServer(t *testing.T) {
	s, a := joinedAgent(t)
	machine, err := a.Leave(t.Context(), true)
	must(t, err)
	equal(t, []any{machine, hasFile(a)}, []any{"node1", false})

	s.join(a)
	a.System.Root = agenttest.Host("clone", "2")
	machine, err = a.Leave(t.Context(), false)
	must(t, err)
	equal(t, []any{machine, hasFile(a), len(s.accepted)}, []any{"", false, 0})

	must(t, os.WriteFile(filePath(a), []byte(`{"key": "cut sh`), 0o600))
	failsWith(t, errorOf(a.Leave(t.Context(), false)), "is damaged")
	must(t, errorOf(a.Leave(t.Context(), true)))
	equal(t, hasFile(a), false)
}

func TestEveryWriteKeepsTheFieldsOfANewerAgent(t *testing.T) {
	s, a := newServer(t), newAgent(t)
	newer := map[string]any{"list": []any{"a", 1.5}}
	must(t, os.Mkdir(a.Dir, 0o700))
	writeFile(t, a, map[string]any{"newer": newer, "settings": map[string]any{"newer": newer}, "marks": map[string]any{"newer": newer}})
	check := func() {
		t.Helper()
		file := readFile(t, a)
		for _, object := range []any{file, file["settings"], file["marks"]} {
			equal(t, object.(map[string]any)["newer"], any(newer))
		}
	}
	must(t, a.Configure(setZone("az2")))
	check()
	for range 2 {
		s.join(a)
		check()
	}
	start(t, a)
	s.accept().welcome(time.Minute).assign(`{"model":"prod"}`)
	equal(t, status(t, a).Model, "prod")
	check()
}
