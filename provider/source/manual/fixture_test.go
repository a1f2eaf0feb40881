//go:build linux

package manual

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/internal/agentcli"
	"github.com/berth-project/berth/internal/server"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/source/manual/builds"
	"github.com/berth-project/berth/provider/source/manual/install"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// These tests run the real install script, agent and server. A host is a scratch folder, in which a
// stand-in for ssh starts a shell. That shell's PATH holds only the stand-ins below and some plain
// tools, so it cannot find this machine's own sudo, systemctl, snap or agent.

// TestMain makes the test binary serve as berth-agent too.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_AGENT") != "" {
		os.Exit(agentcli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

var tools = strings.Fields("cat chmod cp cut head mkdir mktemp mv rm sed setsid sh sha256sum sleep tr")

// sshScript takes the options that berth gives. A host's file ssh-stderr makes the login fail with that text.
const sshScript = `user=ubuntu port=22 resolve=
while [ "$1" != -- ]; do
	case $1 in -G) resolve=yes ;; -l) user=$2 ;; -p) port=$2 ;; esac
	shift
done
if [ "$resolve" ]; then printf 'user %s\nhostname %s\nport %s\n' "$user" "$2" "$port"; exit; fi
root=$SITE/hosts/$2
[ -d "$root" ] || { echo "ssh: Could not resolve hostname $2: Name or service not known" >&2; exit 255; }
[ ! -e "$root/ssh-stderr" ] || { cat "$root/ssh-stderr" >&2; exit 255; }
exec env -i ROOT="$root" TMPDIR="$root/tmp" LOGIN="$user" PATH="$root/bin:$SITE/bin" sh`

// standIns are on every host. The user guest may not use sudo.
var standIns = map[string]string{
	"id":    `if [ "$LOGIN" = root ]; then echo 0; else echo 1000; fi`,
	"uname": `if [ "$1" = -m ]; then echo x86_64; else echo Linux; fi`,
	"sudo": `[ "$LOGIN" != guest ] || { echo "sudo: a password is required" >&2; exit 1; }
shift; LOGIN=root exec "$@"`,
	"systemctl": `echo "$*" >>"$ROOT/calls"
[ "$1" != cat ] || [ -e "$ROOT/etc/systemd/system/$2" ]`,
}

// snapScript treats the agent's script as its snap.
const snapScript = `echo "$*" >>"$ROOT/calls"
case $1 in
list) [ -e "$ROOT/snap/$2" ] ;;
install) [ ! -e "$ROOT/offline" ] || { echo "cannot reach the store" >&2; exit 1; }; mkdir -p "$ROOT/snap"; cp "$3" "$ROOT/snap/berth-agent" ;;
connect) [ "$2" != berth-agent:kvm ] || { echo "no such slot" >&2; exit 1; } ;;
run) shift 2; IDENTITY=$ROOT/snap/identity exec sh "$ROOT/snap/berth-agent" "$@" ;;
remove) rm -r "$ROOT/snap" ;;
esac`

// agentScript runs the test binary as the agent of the host's fake hardware, which has no LXD. Under the race detector
// it would sleep a second as it ends.
const agentScript = `export BE_THE_AGENT=yes GORACE=atexit_sleep_ms=0 BERTH_AGENT_DIR="${IDENTITY:-$ROOT/var/lib/berth-agent}" LXD_SOCKET="$ROOT/no-lxd"
[ "$1" = --help ] || set -- "$@" --root "$ROOT/hardware"
exec %s "$@"`

// site is an operator's machine, with its inventory and the hosts around it.
type site struct {
	*testing.T
	*Enlister
	dir    string
	engine *engine.Engine
	builds *fakeBuilds
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir(), engine: engine.New(), builds: new(fakeBuilds)}
	for name, script := range standIns {
		writeScript(t, filepath.Join(s.dir, "bin", name), script)
	}
	for _, tool := range tools {
		path, err := exec.LookPath(tool)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(s.dir, "bin", tool)))
	}
	writeScript(t, filepath.Join(s.dir, "client", "ssh"), sshScript)
	t.Setenv("SITE", s.dir)
	t.Setenv("PATH", filepath.Join(s.dir, "client")+":"+os.Getenv("PATH"))

	client, err := ssh.New(ssh.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	must(t, s.engine.Configure(t.Context(), provider.Config{State: filepath.Join(s.dir, "state")}))
	t.Cleanup(func() { must(t, s.engine.Close()) })
	s.builds.binary = s.agentBuild("1")
	s.Enlister = &Enlister{
		SSH: client, Agents: s.builds, Inventory: s.engine, Access: s.engine.Control(), Parallel: 4, Timeout: time.Minute,
		Progress: func(host, message string) { t.Log(host, message) },
		rootOf:   func(route ssh.Route) string { return s.hostDir(route.Host) },
	}
	return s
}

// serve runs a server on the site's state, on loopback.
func (s *site) serve() {
	ctx, cancel := context.WithCancel(context.Background())
	srv, err := server.Listen(ctx, server.Config{
		State: filepath.Join(s.dir, "state"), Listen: "127.0.0.1:0", Agent: s.TempDir(), Log: slog.New(slog.DiscardHandler),
	})
	must(s.T, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := srv.Serve(ctx); err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(func() {
		cancel()
		serving.Wait()
	})
}

func servedSite(t *testing.T) *site {
	s := newSite(t)
	s.serve()
	return s
}

type fakeBuilds struct{ binary, snap *builds.File }

func (b *fakeBuilds) Binary(arch inventory.Arch) (*builds.File, error) {
	if arch != inventory.AMD64 {
		return nil, fmt.Errorf("found no agent for %s", arch)
	}
	return b.binary, nil
}

func (b *fakeBuilds) Snap(inventory.Arch) (*builds.File, error) { return b.snap, nil }

func (*fakeBuilds) Close() {}

func (s *site) agentText(version string) string {
	self, err := os.Executable()
	must(s.T, err)
	return "# version " + version + "\n" + fmt.Sprintf(agentScript, install.Quote(self))
}

func (s *site) agentBuild(version string) *builds.File { return s.build(s.agentText(version)) }

func (s *site) build(script string) *builds.File {
	path := filepath.Join(s.TempDir(), "berth-agent")
	writeScript(s.T, path, script)
	file, err := builds.Open(path)
	must(s.T, err)
	s.Cleanup(file.Close)
	return file
}

// fakeHost is the folder that stands for a host's /.
type fakeHost struct {
	t   *testing.T
	dir string
}

func (s *site) hostDir(address string) string { return filepath.Join(s.dir, "hosts", address) }

// host adds one with systemd, at the address name.example.
func (s *site) host(name string) fakeHost { return s.hostAt(name+".example", name) }

func (s *site) hostAt(address, name string) fakeHost {
	h := fakeHost{s.T, s.hostDir(address)}
	must(s.T, os.CopyFS(h.path("hardware"), agenttest.Host(name, address)))
	for _, dir := range []string{"tmp", "etc/systemd/system", "run/systemd/system"} {
		must(s.T, os.MkdirAll(h.path(dir), 0o700))
	}
	return h
}

func (h fakeHost) path(name string) string { return filepath.Join(h.dir, name) }

func (h fakeHost) write(name, text string) {
	must(h.t, os.WriteFile(h.path(name), []byte(text), 0o600))
}

func (h fakeHost) read(name string) string {
	h.t.Helper()
	text, err := os.ReadFile(h.path(name))
	must(h.t, err)
	return string(text)
}

// command adds a program to this host alone, or replaces one.
func (h fakeHost) command(name, script string) { writeScript(h.t, h.path("bin/"+name), script) }

func (h fakeHost) addSnapd() {
	h.command("snap", snapScript)
	h.write("run/snapd.socket", "")
}

// takeCalls returns the calls to systemctl and snap since it was last called.
func (h fakeHost) takeCalls() string {
	defer h.write("calls", "")
	return h.read("calls")
}

// installed lists the files where berth might write, and its folder of records.
func (h fakeHost) installed() (names []string) {
	must(h.t, fs.WalkDir(os.DirFS(h.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		if err == nil && slices.Contains([]string{"etc", "snap", "tmp", "usr", "var"}, top) && (!entry.IsDir() || name == "var/lib/berth-enlist") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (h fakeHost) status() agent.Status {
	h.t.Helper()
	a := agent.Agent{Dir: h.path("var/lib/berth-agent")}
	a.System.Root = os.DirFS(h.path("hardware"))
	status, err := a.Status()
	must(h.t, err)
	return status
}

func targets(t *testing.T, texts ...string) (parsed []ssh.Target) {
	for _, text := range texts {
		target, err := ssh.ParseTarget(text)
		must(t, err)
		parsed = append(parsed, target)
	}
	return parsed
}

// expect runs an operation on one target, which must have the given outcome.
func (s *site) expect(want Outcome, operation func(context.Context, []ssh.Target) []Result, target string) Result {
	s.Helper()
	result := operation(s.Context(), targets(s.T, target))[0]
	if result.Outcome != want {
		s.Fatalf("got %+v, want it %s", result, want)
	}
	return result
}

func (s *site) machines() []inventory.Machine {
	s.Helper()
	list, err := s.engine.Machines(s.Context(), provider.MachineQuery{})
	must(s.T, err)
	return list.Machines
}

func (s *site) machineNames() (names []string) {
	for _, m := range s.machines() {
		names = append(names, m.Name)
	}
	return names
}

func (s *site) addMachine(m inventory.Machine) {
	_, err := s.engine.AddMachines(s.Context(), []inventory.Machine{m})
	must(s.T, err)
}

// checkTokensSpent fails if a token could still be used.
func (s *site) checkTokensSpent() {
	s.Helper()
	tokens, err := s.engine.Control().Tokens(s.Context())
	must(s.T, err)
	for _, token := range tokens {
		if !token.Revoked && token.Used < token.Uses {
			s.Errorf("a token is still good: %+v", token)
		}
	}
}

func writeScript(t *testing.T, path, script string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func contains(t *testing.T, got any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%q is missing from: %v", want, got)
		}
	}
}
