//go:build integration

package lxd_test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
)

// jujuOnLXD wraps the stand-in for juju. It launches each new container in the real LXD, named and marked as Juju does,
// and runs a first hook the moment that a unit is added, which is sooner than Juju could. It kills the script, which has a process
// group of its own, once at each step between making nova's container and adding its unit.
const jujuOnLXD = `#!/bin/sh
set -eu
launch() {
	"$STANDIN" status -m prod --format yaml >/dev/null # lets a pending container get its instance
	status=$("$STANDIN" status -m prod --format yaml)
	for name in $(echo "$status" | sed -n 's/^ *instance-id: \(juju-.*\)/\1/p'); do
		lxc info "$name" >/dev/null 2>&1 || lxc launch -q busybox "$name" -c user.juju-model=model-uuid -c boot.autostart=true >/dev/null </dev/null
		newest=$name
	done
}
cut_once() { if mkdir "$HOME/cut $1" 2>/dev/null; then kill -KILL 0; fi; }
[ "$1 ${4-}" != "add-unit nova" ] || cut_once "after the profiles are attached"
if [ "$1 ${4-}" = "add-machine lxd:7" ]; then
	cut_once "before Juju hears of the container"
	answer=$("$STANDIN" "$@" 2>&1)
	launch
	cut_once "before Juju names the container"
	echo "$answer" >&2
	exit 0
fi
"$STANDIN" "$@"
case $1 in add-machine | add-unit) ;; *) exit 0 ;; esac
launch
[ "$1" = add-unit ] || exit 0
if lxc exec -n "$newest" -- test -c /dev/kvm; then echo "$4 has kvm"; else echo "$4 has none"; fi >>"$HOOKS"
`

// jujuSite is a Juju model whose containers are in a real LXD.
type jujuSite struct {
	*agentHost
	folder string
}

func newJujuSite(t *testing.T, h *agentHost) *jujuSite {
	s := &jujuSite{h, t.TempDir()}
	if out, err := exec.Command("go", "build", "-tags", "integration", "-o", s.path("standin"), "../juju/standin").CombinedOutput(); err != nil {
		t.Fatalf("cannot build the stand-in: %v\n%s", err, out)
	}
	// Neither number is the planned one.
	model, _ := json.Marshal(cloud.Model{Name: "prod", Sequence: map[string]int{"machine": 7, "7/lxd": 3}})
	for name, text := range map[string][]byte{"juju": []byte(jujuOnLXD), "juju.json": model} {
		if err := os.WriteFile(s.path(name), text, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *jujuSite) path(name string) string { return filepath.Join(s.folder, name) }

// deploy runs the script, and reports whether it was killed.
func (s *jujuSite) deploy() (killed bool) {
	s.t.Helper()
	cmd := rig.Command(s.t, s.path("out/deploy.sh"), "prod")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "PATH="+s.folder+":"+rig.Binary("")+":"+os.Getenv("PATH"), "HOME="+s.folder, "LXD_DIR="+s.lxd.Dir,
		"BERTH_STATE="+s.state, "BERTH_POLL=0", "BERTH_WAIT=60",
		"STANDIN="+s.path("standin"), "STANDIN_STATE="+s.path("juju.json"), "HOOKS="+s.path("hooks"))
	if out, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != -1 {
		s.t.Fatalf("the script failed: %v\n%s", err, out)
	}
	return !cmd.ProcessState.Success()
}

func TestJujusContainerHasKVMAtItsFirstHook(t *testing.T) {
	t.Parallel()
	needKVM(t)
	lxd := rig.NewLXDHost(t).Start()
	lxd.LXC("init", rig.LXDImage, "juju-ffffff-7-lxd-0") // another model's
	s := newJujuSite(t, newAgentHost(t, lxd))
	argv := s.agent("run", "--probe-interval", "1h") // so that only an event can restore a profile
	agent := rig.Start(t, lxd.Under(argv...)...)
	s.run(0, "reserve", write(t, "bundle.yaml", `{machines: {0: {}}, applications: {
  db: {charm: db, num_units: 1, to: ["lxd:0"]}, nova: {charm: nova, base: ubuntu@22.04, num_units: 1, to: ["lxd:0"], annotations: {lxd-profiles: kvm}}}}`))
	rig.Eventually(t, "the export finds the agent connected", func() bool {
		return rig.Run(t, "", "berth", "export", "--as", "juju", "--out", s.path("out"), "--state", s.state).Code == 0
	})
	s.statusSays("LXD profiles not in place: Juju has yet to make the container")

	// The last run adds nothing.
	if killed := []bool{s.deploy(), s.deploy(), s.deploy(), s.deploy(), s.deploy()}; !slices.Equal(killed, []bool{true, true, true, false, false}) {
		t.Errorf("these runs were killed: %v", killed)
	}
	if instances := lxd.Instances("default"); len(instances) != 3 {
		t.Errorf("LXD has %d instances, want db's, nova's and the other model's", len(instances))
	}
	if hooks, _ := os.ReadFile(s.path("hooks")); string(hooks) != "db has none\nnova has kvm\n" {
		t.Errorf("the first hooks found:\n%s", hooks)
	}
	if status := s.run(0, "status").Stdout; strings.Contains(status, "not in place") {
		t.Errorf("the status is:\n%s", status)
	}

	t.Log("Juju assigns a charm's profile, by replacing the list")
	nova := fmt.Sprintf("juju-%s-7-lxd-4", cloud.Namespace)
	lxd.LXC("profile", "create", "juju-prod-nova-12")
	lxd.LXC("profile", "assign", nova, "default,juju-prod-nova-12")
	rewritten := time.Now()
	rig.Eventually(t, "the profile is back", func() bool {
		return slices.Equal(lxd.Instances("default")[nova].Profiles, []string{"default", "juju-prod-nova-12", "kvm"})
	})
	t.Log("back after", time.Since(rewritten))
	lxd.LXC("exec", nova, "--", "test", "-c", "/dev/kvm")
	for name, instance := range lxd.Instances("default") {
		if name != nova && len(instance.Profiles) != 1 {
			t.Errorf("%s has the profiles %q", name, instance.Profiles)
		}
	}

	t.Log("without a server, the export stops")
	agent.Stop(syscall.SIGTERM)
	s.server.Stop(syscall.SIGTERM)
	mentions(t, s.run(1, "export", "--as", "juju", "--out", s.path("again")).Stderr, "would not get its LXD profiles", "berth serve is not running")
}
