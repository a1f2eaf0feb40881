//go:build integration

package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestCredentialsWarnAndRenew(t *testing.T) {
	t.Parallel()
	s := rig.Serve(t, rig.ServerOptions{Flags: []string{"--monitor", "127.0.0.1:0", "--stale-after", "2s"}})
	// They are expiring for the last third of their life, in which two commands must run, on a loaded machine too.
	fixed, renewable := admin(t, s, "fixed", "--ttl", "30s"), admin(t, s, "renewable", "--ttl", "30s", "--renewable")
	link := filepath.Join(t.TempDir(), "link")
	ok(t, os.Symlink(renewable, link))
	expect(t, through(t, s, fixed, "credentials", "renew"), 1, "not issued as renewable", "issue fixed --replace")
	rig.Eventually(t, "both are expiring", func() bool { return metric(t, s, "berth_credentials_expiring") == 2 })
	expect(t, through(t, s, link, "credentials", "list"), 0, "expire at", "berth credentials renew", "expiring")
	expect(t, through(t, s, link, "credentials", "renew"), 0, "Renewed")
	rig.Eventually(t, "one expires", func() bool { return through(t, s, fixed, "machines").Code != 0 })
	expect(t, through(t, s, fixed, "credentials", "renew"), 1, "expired", "issue fixed --replace")
	if got := expect(t, through(t, s, renewable, "machines"), 0); strings.Contains(got.Stderr, "expire") {
		t.Errorf("renewed credentials still get %q", got.Stderr)
	}
}

func TestRevokingOffersWhatWasIssued(t *testing.T) {
	t.Parallel()
	s, dir := rig.Serve(t, rig.ServerOptions{}), t.TempDir()
	ann, bob, cat := admin(t, s, "ann", "--ttl", "1h"), filepath.Join(dir, "bob"), filepath.Join(dir, "cat")
	expect(t, through(t, s, ann, "credentials", "issue", "bob", "--role", "admin", "--out", bob), 0, "with your own")
	expect(t, through(t, s, bob, "credentials", "issue", "cat", "--role", "admin", "--out", cat), 0)
	token := expect(t, through(t, s, cat, "token", "--uses", "2", "--ttl", "8h"), 0, "with your credentials").Stdout
	expect(t, newHost(t, "node").agent(t, token, "join"), 0)
	other := admin(t, s, "other")

	expect(t, through(t, s, other, "credentials", "revoke", "ann"), 0, "2 operators: bob, cat", "1 token", "1 agent: node", "ann --issued revoke")
	expect(t, through(t, s, ann, "machines"), 1, "revoked")
	expect(t, through(t, s, cat, "machines"), 0)
	expect(t, through(t, s, bob, "credentials", "renew"), 1, "ann, who issued them, has been revoked")
	expect(t, through(t, s, other, "credentials", "revoke", "ann", "bob", "--issued", "revoke"), 0, "with 2 other operators and 1 token")
	expect(t, through(t, s, cat, "machines"), 1, "revoked")
	expect(t, newHost(t, "second").agent(t, token, "join"), 1, "revoked")
}

func TestRestoreKeepsOutWhatWasRevoked(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]string{"SQLite": t.TempDir(), "PostgreSQL": rig.Postgres(t)} {
		t.Run(name, func(t *testing.T) {
			s, backup := rig.Serve(t, rig.ServerOptions{State: state}), filepath.Join(t.TempDir(), "backup")
			gone, replaced, token := admin(t, s, "gone"), admin(t, s, "replaced"), s.Token(t)
			removed, reinstalled := newHost(t, "removed"), newHost(t, "reinstalled")
			expect(t, removed.agent(t, s.Token(t), "join"), 0)
			expect(t, reinstalled.agent(t, s.Token(t), "join"), 0)
			s.Berth(t, "backup", backup)

			s.Berth(t, "credentials", "revoke", "gone")
			replacement := admin(t, s, "replaced", "--replace")
			s.Berth(t, "machines", "remove", "removed", "--yes")
			successor := newHost(t, "reinstalled")
			expect(t, successor.agent(t, s.Token(t, "--machine", "reinstalled"), "join"), 0)
			s.Berth(t, "authority", "rotate", "--yes")
			expect(t, through(t, s, replacement, "credentials", "renew"), 0)
			expect(t, through(t, s, replacement, "token", "revoke", strings.Fields(strings.Split(s.Berth(t, "token", "list"), "\n")[1])[0]), 0)

			kept := []string{"2 operators: gone, replaced", "1 token", "2 agents: reinstalled, removed"}
			expect(t, rig.Run(t, "n\n", "berth", "restore", backup, "--state", state), 1, append(kept, "stay out", "nothing was changed")...)
			for range 2 {
				expect(t, rig.Run(t, "y\n", "berth", "restore", backup, "--state", state), 0, append(kept, "keeps its certificate authority")...)
			}
			expect(t, through(t, s, gone, "machines"), 1, "revoked")
			expect(t, through(t, s, replaced, "machines"), 1, "revoked")
			expect(t, through(t, s, replacement, "machines"), 0)
			expect(t, newHost(t, "new").agent(t, token, "join"), 1, "revoked")
			for _, m := range machines(t, s) {
				if lost := m.Unavailable != "" || m.Outage != ""; lost != (m.Name == "removed") {
					t.Errorf("after the restore, %s is %+v", m.Name, m)
				}
			}
			agents := map[*rig.Process]string{removed.run(t): "was removed", reinstalled.run(t): "was removed", successor.run(t): "msg=connected"}
			for agent, says := range agents {
				rig.Eventually(t, "an agent logs "+says, func() bool { return strings.Contains(agent.Log(), says) })
			}

			expect(t, rig.Run(t, "", "berth", "restore", backup, "--state", t.TempDir()), 0, append(kept, "lets these into")...)
			expect(t, rig.Run(t, "", "berth", "restore", backup, "--state", state, "--readmit", "--yes"), 0, append(kept, "lets these into", "keeps its certificate authority")...)
			rig.Eventually(t, "the revoked are back", func() bool { return through(t, s, gone, "machines").Code == 0 })
			expect(t, through(t, s, gone, "authority"), 0, "It replaced")
		})
	}
}

func TestReplacingOneLimitKeepsTheRest(t *testing.T) {
	t.Parallel()
	s := rig.Serve(t, rig.ServerOptions{})
	issue := func(flags ...string) []string {
		s.Berth(t, append([]string{"credentials", "issue", "team", "--out", filepath.Join(t.TempDir(), "team.json")}, flags...)...)
		for line := range strings.Lines(s.Berth(t, "credentials", "list")) {
			if fields := strings.Fields(line); fields[0] == "team" {
				return fields
			}
		}
		return nil
	}
	for _, step := range []struct{ flags, want string }{
		{"--role reader", " reader"},
		{"--replace --models web", " reader web"},
		{"--replace --role operator --pools a", " operator web a"},
		{"--replace --pools a,b", " operator web a,b"},
		{"--replace --pools *", " operator web"},
	} {
		if got := strings.Join(issue(strings.Fields(step.flags)...), " "); !strings.HasSuffix(got, step.want) {
			t.Errorf("after %s: got %q, want it to end in %q", step.flags, got, step.want)
		}
	}
}

// A connected agent does not say again what it trusts.
func TestReadmittingRemembersWhoFollowedARotation(t *testing.T) {
	t.Parallel()
	state, backup, host := t.TempDir(), filepath.Join(t.TempDir(), "backup"), newHost(t, "node")
	s := rig.Serve(t, rig.ServerOptions{State: state, Flags: []string{"--stale-after", "3s"}})
	expect(t, host.agent(t, s.Token(t), "join"), 0)
	s.Berth(t, "backup", backup)
	s.Berth(t, "authority", "rotate", "--yes")
	host.run(t)
	const followed = "trust it alone: 1 of 1"
	rig.Eventually(t, "the agent follows", func() bool { return strings.Contains(s.Berth(t, "authority"), followed) })

	s.Berth(t, "restore", backup, "--readmit", "--yes")
	expect(t, rig.Run(t, "", "berth", "authority", "--state", state), 0, followed)
}

func TestIssuingNoticesAPoolWithNoMachine(t *testing.T) {
	t.Parallel()
	s := rig.Serve(t, rig.ServerOptions{})
	root := admin(t, s, "root")
	issue := func(pools string) string {
		return expect(t, through(t, s, root, "credentials", "issue", "team", "--replace", "--pools", pools, "--out", "-"), 0, "certificate").Stderr
	}
	if got := issue("storage"); !strings.Contains(got, "no machine is in pool storage:") {
		t.Errorf("an empty inventory gives %q", got)
	}
	const fleet = "machines: [{name: a, pool: storage}, {name: b}]"
	expect(t, rig.Run(t, fleet, "berth", "machines", "add", "-", "--state", s.State), 0)
	if got := issue("storgae,Storage"); !strings.Contains(got, "pool storgae (did you mean storage?)") || strings.Count(got, "no machine") != 1 {
		t.Errorf("a misspelt pool gives %q", got)
	}
	if got := issue("web"); !strings.Contains(got, "pool web (the pools are default, storage)") {
		t.Errorf("a pool like no other gives %q", got)
	}
	for _, pools := range []string{"STORAGE,default", "*"} {
		if got := issue(pools); strings.Contains(got, "pool") {
			t.Errorf("--pools %s gives %q", pools, got)
		}
	}
}
