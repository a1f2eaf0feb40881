//go:build linux

package manual

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/unit"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

func TestEnlistRepeatUpgradeAndUndo(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	s.Zone, s.Tags = "az1", []string{"nvme"}
	equal(t, s.expect(Enlisted, s.Enlist, "node1.example"),
		Result{Host: "node1.example", Outcome: Enlisted, Machine: "node1", Zone: "az1", Address: "node1.example", Agent: "systemd"})
	m := s.machines()[0]
	equal(t, []any{m.Name, m.Zone, m.Tags, m.Address, m.SSHUser, m.Cores}, []any{"node1", "az1", s.Tags, "node1.example", "ubuntu", 4})
	equal(t, h.read(unit.Path), unit.Text)
	contains(t, h.takeCalls(), "daemon-reload\nenable", "restart "+unit.Name)

	s.expect(Unchanged, s.Enlist, "node1.example")
	if calls := h.takeCalls(); strings.Contains(calls, "restart") || strings.Contains(calls, "reload") {
		t.Errorf("a repeat disturbed the agent:\n%s", calls)
	}

	s.Zone = "az2"
	equal(t, s.expect(Updated, s.Enlist, "node1.example").Zone, "az2")

	s.builds.binary = s.agentBuild("2")
	s.expect(Updated, s.Enlist, "node1.example")
	contains(t, h.read(unit.Binary), "version 2")
	contains(t, h.takeCalls(), "restart")

	s.expect(Removed, s.Undo, "node1.example")
	contains(t, h.takeCalls(), "disable --quiet --now")
	equal(t, h.installed(), nil)
	equal(t, s.machineNames(), nil)
	contains(t, s.expect(Unchanged, s.Undo, "node1.example").Notices, "berth has not enlisted it")
	s.checkTokensSpent()
}

func TestWithoutSystemdTheAgentRunsDetached(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	must(t, os.Remove(h.path("run/systemd/system")))
	t.Cleanup(func() { s.Undo(context.Background(), targets(t, "node1.example")) })
	result := s.expect(Enlisted, s.Enlist, "root@node1.example")
	equal(t, result.Agent, "detached")
	contains(t, result.Notices, "will not survive a reboot")

	process := h.read("var/lib/berth-enlist/process")
	s.expect(Unchanged, s.Enlist, "root@node1.example")
	equal(t, h.read("var/lib/berth-enlist/process"), process)

	s.expect(Removed, s.Undo, "root@node1.example")
	// A process that has ended has no command line, even before it is reaped.
	commandLine, _ := os.ReadFile("/proc/" + strings.Fields(process)[0] + "/cmdline")
	equal(t, string(commandLine), "")
	equal(t, h.installed(), nil)
}

func TestTheSnapIsPreferred(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	h.addSnapd()
	s.builds.snap = s.agentBuild("snap")
	result := s.expect(Enlisted, s.Enlist, "node1.example")
	equal(t, result.Agent, "snap")
	equal(t, result.Notices, []string{"snap connect berth-agent:kvm failed: no such slot"})
	contains(t, h.takeCalls(), "install --dangerous", "connect berth-agent:hardware-observe", "start --enable")

	s.builds.snap = nil
	contains(t, s.expect(Unchanged, s.Enlist, "node1.example").Notices, "its snap stays as it is")
	s.expect(Removed, s.Undo, "node1.example")
	equal(t, h.installed(), nil)

	s.builds.snap = s.agentBuild("snap")
	h.write("offline", "")
	result = s.expect(Enlisted, s.Enlist, "node1.example")
	equal(t, result.Agent, "systemd")
	contains(t, result.Notices, "it gets the plain binary", "cannot reach the store")
}

func TestAnotherInstallersAgentIsLeftAlone(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	writeScript(t, h.path(unit.Binary), s.agentText("theirs"))
	contains(t, s.expect(Enlisted, s.Enlist, "node1.example").Notices, "did not install its agent")

	// Without berth's records, it looks like an agent that someone joined by hand.
	must(t, os.RemoveAll(h.path("var/lib/berth-enlist")))
	equal(t, s.expect(Unchanged, s.Enlist, "node1.example").Agent, "external")
	s.expect(Removed, s.Undo, "node1.example")
	contains(t, h.read(unit.Binary), "version theirs")
}

func TestARefusedHostIsLeftAsItWas(t *testing.T) {
	s := servedSite(t)
	loginFails := func(stderr string) func(fakeHost) { return func(h fakeHost) { h.write("ssh-stderr", stderr) } }
	replace := func(name, script string) func(fakeHost) { return func(h fakeHost) { h.command(name, script) } }
	count := 0
	for want, breakHost := range map[string]func(fakeHost){
		"or give --accept-new-host-keys": loginFails("No ED25519 host key is known for node and you have requested strict checking.\r\n"),
		"never accepts a changed host key": loginFails("@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @\r\n" +
			"Host key for node has changed and you have requested strict checking.\r\n"),
		"use ssh-agent, or give --identity":  loginFails("ubuntu@node: Permission denied (publickey).\r\n"),
		"ssh ended early":                    loginFails(""),
		"cannot use sudo without a password": replace("sudo", "exit 1"),
		`the host runs "FreeBSD"`:            replace("uname", "echo FreeBSD"),
		`"vax" is not an architecture`:       replace("uname", `[ "$1" = -m ] && echo vax || echo Linux`),
		"found no agent for s390x":           replace("uname", `[ "$1" = -m ] && echo s390x || echo Linux`),
		"has the wrong checksum":             replace("cat", "exec tr a b"),
		"Read-only file system":              replace("mv", "echo 'mv: Read-only file system' >&2; exit 1"),
	} {
		count++
		name := fmt.Sprint("node", count)
		h := s.host(name)
		breakHost(h)
		contains(t, s.expect(Failed, s.Enlist, name+".example").Error, want)
		equal(t, h.installed(), nil)
	}
	equal(t, s.machineNames(), nil)
	s.checkTokensSpent()
}

func TestEnlistingNeedsAServer(t *testing.T) {
	s := newSite(t)
	h := s.host("node1")
	contains(t, s.expect(Failed, s.Enlist, "node1.example").Error, "berth serve", "--no-agent")
	equal(t, h.installed(), nil)
}

func TestAHostOfAnotherServerIsRefused(t *testing.T) {
	other, s := servedSite(t), servedSite(t)
	h := s.host("node1")
	s.Inventory, s.Access = other.engine, other.engine.Control()
	s.expect(Enlisted, s.Enlist, "node1.example")
	before := h.installed()

	s.Inventory, s.Access = s.engine, s.engine.Control()
	contains(t, s.expect(Failed, s.Enlist, "node1.example").Error, "machine node1 of another server")
	contains(t, s.expect(Failed, s.Undo, "node1.example").Error, "machine node1 of another server")
	equal(t, h.installed(), before)
	equal(t, other.machineNames(), []string{"node1"})
	s.checkTokensSpent()
}

// hangingUp returns the address of a listener that closes each connection at once.
func hangingUp(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-done
	})
	return listener.Addr().String()
}

func TestOnlyAFirstRunIsRolledBack(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	unreachable := []string{hangingUp(t)}
	s.Servers = unreachable
	contains(t, s.expect(Failed, s.Enlist, "node1.example").Error, "cannot join", "loopback only")
	equal(t, h.installed(), nil)

	s.Servers = nil
	s.expect(Enlisted, s.Enlist, "node1.example")
	before := h.installed()
	s.Servers = unreachable
	s.expect(Failed, s.Enlist, "node1.example")
	s.builds.binary = s.build("exit 1")
	contains(t, s.expect(Failed, s.Enlist, "node1.example").Error, "does not run on this host")
	equal(t, h.installed(), before)
	equal(t, h.status().Joined, true)
	contains(t, h.read(unit.Binary), "version 1")
	s.checkTokensSpent()
}

func TestAnAgentThatDoesNotStartStaysJoined(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	h.command("systemctl", `[ "$1" != is-active ] && [ "$1" != cat ]`)
	contains(t, s.expect(Failed, s.Enlist, "node1.example").Error, "it has joined as node1, but its agent does not start")
	equal(t, h.status().Joined, true)

	must(t, os.Remove(h.path("bin/systemctl")))
	equal(t, s.expect(Updated, s.Enlist, "node1.example").Agent, "systemd")
}

func TestAHostThatHangsTimesOut(t *testing.T) {
	s := newSite(t)
	// This sh prints nothing, and ends when its input does.
	s.host("node1").command("sh", "exec cat 3>&1 >/dev/null")
	s.Timeout = time.Second
	contains(t, s.expect(Failed, s.Probe, "node1.example").Error, "more than the --timeout of 1s")
}

func TestAnInterruptedRunRecordsFinishedHostsAndRevokesItsTokens(t *testing.T) {
	s := servedSite(t)
	s.host("node1")
	// This host cannot finish its upload, so the interruption always comes before it would join.
	s.host("node2").command("sha256sum", "exit 1")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.Enlister.Parallel = 1
	s.Progress = func(host, message string) {
		if host == "node2.example" && strings.HasPrefix(message, "installing") {
			interrupt()
		}
	}
	results := s.Enlist(ctx, targets(t, "node1.example", "node2.example", "node3.example"))
	equal(t, outcomes(results), []Outcome{Enlisted, Failed, Failed})
	contains(t, results[1].Error, "interrupted")
	contains(t, results[2].Error, "interrupted")
	equal(t, s.machines()[0].SSHUser, "ubuntu")
	s.checkTokensSpent()
}

func outcomes(results []Result) (all []Outcome) {
	for _, result := range results {
		all = append(all, result.Outcome)
	}
	return all
}

func TestManyHostsShareTheLimitAndFailAlone(t *testing.T) {
	s := servedSite(t)
	var hosts []ssh.Target
	var want []Outcome
	for i := range 12 {
		name := fmt.Sprintf("node%02d", i)
		hosts = append(hosts, ssh.Target{Host: name + ".example"})
		if i%4 == 1 {
			want = append(want, Failed) // it does not exist
			continue
		}
		s.host(name)
		want = append(want, Enlisted)
	}
	running, peak := 0, 0
	s.Progress = func(_, message string) {
		if message == "connecting" {
			running++
			peak = max(peak, running)
		} else if message == "done" || strings.HasPrefix(message, "failed") {
			running--
		}
	}
	results := s.Enlist(t.Context(), hosts)
	equal(t, outcomes(results), want)
	for i, result := range results {
		equal(t, result.Host, hosts[i].Host)
	}
	if peak < 2 || peak > s.Enlister.Parallel {
		t.Errorf("%d hosts were worked on at once, want 2 to %d", peak, s.Enlister.Parallel)
	}
	equal(t, len(s.machines()), 9)
	s.checkTokensSpent()
}

func TestTwoNamesForOneHost(t *testing.T) {
	s := servedSite(t)
	h := s.host("node1")
	must(t, os.Symlink(h.dir, s.hostDir("alias.example")))
	s.Enlister.Parallel = 1
	results := s.Enlist(t.Context(), targets(t, "node1.example", "ubuntu@node1.example:22", "alias.example"))
	equal(t, outcomes(results), []Outcome{Enlisted, Enlisted, Enlisted})
	for _, duplicate := range results[1:] {
		equal(t, duplicate.Notices, []string{"it is the same host as node1.example"})
	}
	equal(t, s.machineNames(), []string{"node1"})
	equal(t, s.machines()[0].Address, "node1.example")
}

func TestAnOperatorsZoneStays(t *testing.T) {
	s := servedSite(t)
	s.host("node1")
	s.addMachine(inventory.Machine{Name: "node1"})
	_, err := s.engine.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"node1"}, Set: inventory.Overrides{Zone: new("az9")}})
	must(t, err)
	s.Zone = "az1"
	contains(t, s.expect(Enlisted, s.Enlist, "node1.example").Notices, `its zone stays "az9"`)
}
