//go:build integration

package server_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestMain(m *testing.M) { rig.Main(m) }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks a command's exit code, and that its output includes some texts.
func expect(t testing.TB, got rig.Result, code int, texts ...string) rig.Result {
	t.Helper()
	if got.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got.Stdout+got.Stderr, text) }) {
		t.Fatalf("got %+v, want code %d and %q", got, code, texts)
	}
	return got
}

// host is the built agent on made-up hardware.
type host struct{ dir, root string }

func newHost(t testing.TB, name string) host {
	h := host{filepath.Join(t.TempDir(), "agent"), t.TempDir()}
	ok(t, os.CopyFS(h.root, agenttest.Host(name, name)))
	return h
}

func (h host) agent(t testing.TB, stdin string, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, stdin, "berth-agent", append(args, "--dir", h.dir, "--root", h.root)...)
}

func (h host) run(t testing.TB) *rig.Process {
	return rig.Start(t, rig.Binary("berth-agent"), "run", "--dir", h.dir, "--root", h.root, "--probe-interval", "100ms")
}

func (h host) setMemory(t testing.TB, gib int) {
	ok(t, os.WriteFile(filepath.Join(h.root, "new"), agenttest.MemInfo(gib), 0o600))
	ok(t, os.Rename(filepath.Join(h.root, "new"), filepath.Join(h.root, agenttest.MemFile)))
}

func machines(t testing.TB, s *rig.Server) []inventory.Machine {
	var list provider.MachineList
	ok(t, json.Unmarshal([]byte(s.Berth(t, "machines", "--format", "json")), &list))
	return list.Machines
}

var monitorClient = &http.Client{Timeout: time.Minute}

func get(t testing.TB, s *rig.Server, path string) string {
	t.Helper()
	reply, err := monitorClient.Get("http://" + s.Monitor + path)
	ok(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", path, reply.Status, err)
	}
	return string(text)
}

func metric(t testing.TB, s *rig.Server, name string) (value float64) {
	t.Helper()
	_, rest, _ := strings.Cut(get(t, s, "/metrics"), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("no metric %s: %v", name, err)
	}
	return value
}

const monitors = `applications:
  ceph-mon: {charm: ceph-mon, num_units: 3, constraints: mem=64G, annotations: {zone-spread: distinct}}
`

func TestThreeZonesOneSilent(t *testing.T) {
	t.Parallel()
	// With less, a pause of a loaded machine would make the other agents stale too.
	s := rig.Serve(t, rig.ServerOptions{Flags: []string{"--stale-after", "10s", "--monitor", "127.0.0.1:0", "--log-level", "debug"}})
	credentials := s.Credentials(t, "ops")
	berth := func(args ...string) rig.Result {
		return rig.Run(t, "", "berth", append(args, "--server", "https://"+s.Address, "--credentials", credentials)...)
	}
	var hosts []host
	var agents []*rig.Process
	var secrets []string
	for _, n := range []string{"1", "2", "3"} {
		h := newHost(t, "node"+n)
		hosts, agents = append(hosts, h), append(agents, h.run(t))
		expect(t, h.agent(t, "", "status"), 3, `"joined": false`)
		text := expect(t, berth("token", "--zone", "az"+n), 0).Stdout
		expect(t, h.agent(t, text, "join", "--tags", "ceph, nvme"), 0, "node"+n)
		token, err := api.ParseToken(text)
		ok(t, err)
		secrets = append(secrets, strings.TrimSpace(text), string(token.Secret))
	}
	bundle := filepath.Join(t.TempDir(), "bundle.yaml")
	ok(t, os.WriteFile(bundle, []byte(monitors), 0o600))
	expect(t, berth("reserve", bundle), 0, "node1", "node2", "node3")
	expect(t, berth("status", "--plugin", rig.Binary("berth-provider")), 0, "az1", "az2", "az3")
	rig.Eventually(t, "an agent hears of its model", func() bool { return strings.Contains(hosts[0].agent(t, "", "status").Stdout, `"model": "default"`) })

	ok(t, syscall.Kill(agents[1].Pid, syscall.SIGSTOP))
	rig.Eventually(t, "node2 is stale", func() bool { return machines(t, s)[1].Stale() })
	expect(t, berth("status", "--check"), 5, "node2 is stale: its agent is silent", "the agents of 3 hosts were last watched")
	rig.Eventually(t, "the metrics have the verdict", func() bool { return metric(t, s, `berth_model_hosts_down{model="default"}`) == 1 })
	expect(t, berth("machines"), 0, "held by model default; stale")
	rig.Eventually(t, "the metrics count it", func() bool { return metric(t, s, "berth_agents_stale") == 1 })
	ok(t, syscall.Kill(agents[1].Pid, syscall.SIGCONT))
	rig.Eventually(t, "node2 is back", func() bool { return berth("status", "--check").Code == 0 })

	hosts[2].setMemory(t, 32)
	rig.Eventually(t, "the loss shows", func() bool { return strings.Contains(berth("status").Stdout, "node3 has 32G, against mem=64G") })

	expect(t, berth("release", "--all", "--yes"), 0)
	expect(t, hosts[0].agent(t, "", "leave"), 0, "no longer machine node1")
	expect(t, hosts[0].agent(t, "", "status"), 3)
	log := expect(t, berth("log"), 0, "ops", "Reserve", "wrote reservations node1,node2,node3", "removed machines node1", "(local)").Stdout
	if get(t, s, "/healthz") != "ok\n" || s.Stop(syscall.SIGTERM) != 0 || agents[2].Stop(syscall.SIGTERM) != 0 {
		t.Error("the server is unwell, or something did not stop cleanly")
	}

	database, err := os.ReadFile(filepath.Join(s.State, "berth.db"))
	ok(t, err)
	written := log + s.Log() + agents[0].Log() + agents[1].Log() + agents[2].Log()
	for _, secret := range secrets {
		if strings.Contains(written+string(database), secret) || strings.Contains(written, "PRIVATE KEY") {
			t.Fatal("a secret is in a log or the state")
		}
	}
	for _, path := range []string{credentials, hosts[1].dir, filepath.Join(hosts[1].dir, "identity.json")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private (%v)", path, err)
		}
	}
}

func TestRefusalsOnTheCommandLine(t *testing.T) {
	t.Parallel()
	s, other, h := rig.Serve(t, rig.ServerOptions{}), rig.Serve(t, rig.ServerOptions{}), newHost(t, "node")
	expect(t, rig.Run(t, "", "berth", "token"), 1, "start 'berth serve' first")
	expect(t, h.agent(t, s.Token(t, "--ttl", "1ms"), "join"), 1, "expired")
	expect(t, h.agent(t, s.Token(t, "--advertise", other.Address), "join"), 1, "another certificate authority")
	var grant map[string]string
	ok(t, json.Unmarshal([]byte(s.Token(t, "--format", "json")), &grant))
	s.Berth(t, "token", "revoke", grant["id"])
	expect(t, h.agent(t, grant["token"], "join"), 1, "revoked")

	token := s.Token(t)
	for _, misplaced := range [][]string{{"join", token}, {"join", "--token-file", token}} {
		if got := expect(t, h.agent(t, "", misplaced...), 2); strings.Contains(got.Stderr, token) {
			t.Errorf("the token is quoted: %s", got.Stderr)
		}
	}
	expect(t, h.agent(t, token, "join", "--tags", "\x1b[2J"), 1, `"\x1b[2J" has a control character`)
	expect(t, h.agent(t, token, "join"), 0)
	expect(t, newHost(t, "second").agent(t, token, "join"), 1, "used up")

	as := func(credentials string, args ...string) rig.Result {
		return rig.Run(t, "", "berth", append(args, "--server", s.Address, "--credentials", credentials)...)
	}
	identity, err := agenttest.ReadIdentity(h.dir)
	ok(t, err)
	text, err := json.Marshal(identity)
	ok(t, err)
	agents := filepath.Join(t.TempDir(), "credentials.json")
	ok(t, os.WriteFile(agents, text, 0o600))
	expect(t, as(agents, "machines"), 1, "an agent may not")
	expect(t, as(other.Credentials(t, "ops"), "machines"), 1, "another certificate authority")
	expect(t, as(filepath.Join(h.dir, "none"), "machines"), 1, "berth credentials issue")
	ops := s.Credentials(t, "ops")
	expect(t, as(ops, "backup", "-"), 2, "not through a server")
	expect(t, as(ops, "credentials", "revoke", "ops"), 0)
	expect(t, as(ops, "machines"), 1, "revoked")
}

func TestABackupMovesAServer(t *testing.T) {
	t.Parallel()
	flags := []string{"--monitor", "127.0.0.1:0"}
	old, h := rig.Serve(t, rig.ServerOptions{Flags: flags}), newHost(t, "node")
	expect(t, h.agent(t, old.Token(t), "join"), 0)
	credentials, backup, state := old.Credentials(t, "ops"), filepath.Join(t.TempDir(), "backup"), rig.Postgres(t)
	old.Berth(t, "backup", backup)
	old.Stop(syscall.SIGKILL)
	expect(t, rig.Run(t, "", "berth", "restore", backup, "--state", state), 0)

	moved := rig.Serve(t, rig.ServerOptions{State: state, Listen: old.Address, Flags: flags})
	h.run(t)
	rig.Eventually(t, "the agent connects", func() bool { return metric(t, moved, "berth_agents_connected") == 1 })
	moved.Token(t)
	expect(t, rig.Run(t, "", "berth", "log", "--server", moved.Address, "--credentials", credentials), 0, "Join", "berth token")
	moved.Berth(t, "backup", backup)
}
