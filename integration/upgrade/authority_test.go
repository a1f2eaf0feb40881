//go:build integration && linux

package upgrade_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/integration/rig"
)

func TestReleasedProgramsOutliveARotation(t *testing.T) {
	server := rig.Serve(t, rig.ServerOptions{Flags: []string{"--stale-after", "3s"}})
	berth, oldAgent := today(t, server.State), released(t, "bin/berth-agent")
	join := func(name, token string) []string {
		flags := []string{"--dir", t.TempDir(), "--root", t.TempDir()}
		if err := os.CopyFS(flags[3], agenttest.Host(name, name)); err != nil {
			t.Fatal(err)
		}
		if got := rig.RunProgram(t, token, oldAgent, append([]string{"join"}, flags...)...); got.Code != 0 {
			t.Fatalf("%s cannot join: %+v", name, got)
		}
		return flags
	}
	connects := func(program string, flags []string) {
		t.Helper()
		agent := rig.Start(t, append([]string{program, "run"}, flags...)...)
		rig.Eventually(t, "the agent connects", func() bool { return strings.Contains(agent.Log(), "msg=connected") })
		agent.Stop(syscall.SIGTERM)
	}
	before, token := join("before", server.Token(t)), server.Token(t)
	credentials := write(t, "ops.json", "")
	berth.run("credentials", "issue", "ops", "--out", credentials)
	via := []string{"--server", server.Address, "--credentials", credentials}

	berth.run("authority", "rotate", "--yes")
	during, after := join("during", token), join("after", server.Token(t))
	releasedBerth(t, via...).run("machines")
	berth.run("authority", "retire", "--yes")
	if got := releasedBerth(t, via...).try("machines"); !strings.Contains(got.Stderr, "berth credentials renew") {
		t.Errorf("with a retired authority's credentials: %+v", got)
	}
	client{t, rig.Binary("berth"), via}.run("credentials", "renew")
	releasedBerth(t, via...).run("machines")
	// The second connection of one is with the certificate that its first got.
	for _, flags := range [][]string{before, before, during, after} {
		connects(oldAgent, flags)
	}

	if got := berth.try("authority", "rotate", "--yes"); got.Code != 1 || !strings.Contains(got.Stderr, "(2, such as before, during): upgrade them") {
		t.Fatalf("a second rotation gave %+v", got)
	}
	berth.run("authority", "rotate", "--yes", "--force")
	connects(oldAgent, after)
	connects(rig.Binary("berth-agent"), before)
}

func TestKeptCredentialsCanBeReplacedWithoutAGap(t *testing.T) {
	server := rig.Serve(t, rig.ServerOptions{State: keptState(t)})
	old, path := client{t, rig.Binary("berth"), viaServer(server)}, write(t, "new.json", "")
	name := strings.Fields(strings.Split(old.run("credentials", "list"), "\n")[1])[0]
	today(t, server.State).run("credentials", "issue", name, "--replace", "--out", path)
	old.run("credentials", "list")
	client{t, rig.Binary("berth"), []string{"--server", server.Address, "--credentials", path}}.run("credentials", "list")
	if got := old.try("machines"); !strings.Contains(got.Stderr, "revoked") {
		t.Errorf("the replaced credentials gave %+v", got)
	}
}
