//go:build integration

package server_test

import (
	"encoding/json/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/control/access"
)

func authority(t *testing.T, s *rig.Server) (a access.Authority) {
	ok(t, json.Unmarshal([]byte(s.Berth(t, "authority", "--format", "json")), &a))
	return a
}

// through runs berth through a server.
func through(t *testing.T, s *rig.Server, credentials string, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, "", "berth", append(args, "--server", s.Address, "--credentials", credentials)...)
}

func admin(t *testing.T, s *rig.Server, name string, flags ...string) string {
	path := filepath.Join(t.TempDir(), name+".json")
	s.Berth(t, append([]string{"credentials", "issue", name, "--role", "admin", "--out", path}, flags...)...)
	return path
}

func TestRotationOnTwoServers(t *testing.T) {
	t.Parallel()
	options := rig.ServerOptions{State: rig.Postgres(t), Flags: []string{"--stale-after", "3s"}}
	one, two := rig.Serve(t, options), rig.Serve(t, options)
	on, off, late := newHost(t, "on"), newHost(t, "off"), newHost(t, "late")
	expect(t, on.agent(t, one.Token(t), "join"), 0)
	expect(t, off.agent(t, one.Token(t), "join"), 0)
	again := newHost(t, "again")
	expect(t, again.agent(t, one.Token(t), "join"), 0)
	on.run(t)
	ops, early, unused := admin(t, one, "ops"), one.Token(t), one.Token(t)
	awaitBehind := func(want ...string) {
		t.Helper()
		rig.Eventually(t, "the agents follow", func() bool { return slices.Equal(authority(t, one).Behind.Agents, want) })
	}

	expect(t, through(t, one, ops, "authority", "retire"), 1, "rotate")
	expect(t, through(t, one, ops, "authority", "rotate"), 1, "--yes")
	expect(t, through(t, one, ops, "authority", "rotate", "--yes"), 0, "1 operator: ops", "2 tokens")
	rig.Eventually(t, "the other server has it", func() bool { return through(t, two, ops, "machines").Stderr != "" })
	expect(t, through(t, two, ops, "machines"), 0, "rotated", "berth credentials renew")
	expect(t, late.agent(t, early, "join"), 0)
	late.run(t)
	expect(t, again.agent(t, one.Token(t), "join"), 0)
	again.run(t)
	awaitBehind("off")

	expect(t, through(t, two, ops, "authority", "retire", "--yes"), 0, "is retired")
	expect(t, newHost(t, "later").agent(t, unused, "join"), 1, "revoked")
	one.Berth(t, "authority", "rotate", "--yes")
	one.Berth(t, "authority", "retire", "--yes")
	expect(t, through(t, one, ops, "machines"), 1, "retired", "berth credentials renew")
	expect(t, through(t, one, ops, "credentials", "renew"), 0, "Renewed ops")
	if got := expect(t, through(t, two, ops, "machines"), 0); got.Stderr != "" {
		t.Errorf("renewed credentials still get %q", got.Stderr)
	}

	// This one has missed two rotations, and their retirements.
	off.run(t)
	awaitBehind()
	for _, h := range []host{on, off, late, again} {
		identity, err := agenttest.ReadIdentity(h.dir)
		ok(t, err)
		if want := authority(t, two).Pin; identity.Pin() != want {
			t.Errorf("an agent trusts %s, want %s", identity.Pin(), want)
		}
	}
	expect(t, newHost(t, "last").agent(t, two.Token(t), "join"), 0)
}

func TestTheRevokedAreNotToldToRenew(t *testing.T) {
	t.Parallel()
	s := rig.Serve(t, rig.ServerOptions{})
	gone, stays := admin(t, s, "gone"), admin(t, s, "stays")
	s.Berth(t, "credentials", "revoke", "gone")
	for _, step := range []struct{ command, othersHear string }{{"rotate", "has been rotated"}, {"retire", "has been retired"}} {
		s.Berth(t, "authority", step.command, "--yes")
		rig.Eventually(t, "the server follows", func() bool { return strings.Contains(through(t, s, stays, "machines").Stderr, step.othersHear) })
		for _, args := range [][]string{{"machines"}, {"log"}, {"credentials", "renew"}} {
			if got := expect(t, through(t, s, gone, args...), 1, "revoked"); strings.Contains(got.Stderr, "renew") {
				t.Errorf("after %s, %s says %q", step.command, args, got.Stderr)
			}
		}
	}
}
