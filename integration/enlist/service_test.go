//go:build integration && linux

package enlist_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-project/berth/agent/unit"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// These stand in for systemctl and snap, which need a whole system. The snap is the agent itself.
const (
	systemctl = `[ "$1" != cat ] || exec test -e "/etc/systemd/system/$2"`
	snap      = `case $1 in
list) [ "$2" = lxd ] || [ -e /run/snapped ] ;;
install) [ ! -e /run/offline ] || { echo "cannot reach the store" >&2; exit 1; }; install "$3" /run/snapped ;;
connect) [ "$2" != berth-agent:kvm ] || { echo "no such slot" >&2; exit 1; } ;;
run) shift 2; BERTH_AGENT_DIR=/run/snapped.d exec /run/snapped "$@" ;;
remove) rm -r /run/snapped /run/snapped.d ;;
esac`
)

// standIn installs a program that logs its calls, and returns what reads and clears that log.
func standIn(h *rig.SSHHost, name, script string) (calls func() string) {
	h.Sh(`printf '#!/bin/sh\necho "$*" >>/run/calls\n%s\n' "$2" >"/usr/local/bin/$1"; chmod +x "/usr/local/bin/$1"; : >/run/calls`, name, script)
	return func() string { return h.Sh("cat /run/calls; : >/run/calls") }
}

func TestSystemd(t *testing.T) {
	s := newSite(t)
	s.serve()
	h := s.host("node1")
	h.Sh("mkdir /run/systemd/system")
	calls, target := standIn(h, "systemctl", systemctl), "ubuntu@"+h.Address
	before := footprint(h)
	storetest.Equal(t, s.enlist("enlisted", target)[0].Agent, "systemd")
	storetest.Equal(t, h.Sh("cat "+unit.Path), strings.TrimSpace(unit.Text))
	s.contains(calls(), "daemon-reload\nenable", "restart "+unit.Name)
	s.enlist("unchanged", target)
	if got := calls(); strings.Contains(got, "re") {
		t.Errorf("a repeat reloaded or restarted:\n%s", got)
	}
	s.enlist("updated", target, "--agent", s.newerAgent())
	s.contains(calls(), "restart")
	s.enlist("removed", "--undo", target)
	s.contains(calls(), "disable --quiet --now")
	storetest.Equal(t, footprint(h), before)
}

func TestSnap(t *testing.T) {
	s := newSite(t)
	s.serve()
	h, dist := s.host("node1"), s.newerAgent()
	s.Must("cp", rig.Binary("berth-agent"), filepath.Join(dist, "berth-agent_1.0_"+runtime.GOARCH+".snap"))
	h.Sh(": >/run/snapd.socket")
	calls, args := standIn(h, "snap", snap), []string{"ubuntu@" + h.Address, "--agent", dist}
	before := footprint(h)
	result := s.enlist("enlisted", args...)[0]
	storetest.Equal(t, result.Agent, "snap")
	s.contains(result.Notices, "snap connect berth-agent:kvm failed: no such slot")
	s.contains(calls(), "install --dangerous", ":hardware-observe", ":kernel-module-observe", ":mount-observe", "berth-agent:lxd lxd:lxd", "run berth-agent join\n")
	s.enlist("unchanged", args...)
	storetest.Equal(t, strings.Contains(calls(), "install"), false)
	s.enlist("removed", append(args, "--undo")...)
	storetest.Equal(t, footprint(h), before)

	h.Sh(": >/run/offline")
	result = s.enlist("enlisted", args...)[0]
	storetest.Equal(t, result.Agent, "detached")
	s.contains(result.Notices, "cannot reach the store")
}

func TestAnotherInstallersAgentIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.serve()
	h := s.host("node1")
	s.Must("sh", "-c", `ssh -F "$1" "$2" 'cat >/usr/local/bin/berth-agent; chmod +x /usr/local/bin/berth-agent' <"$3"/berth-agent`, "-", s.config, "root@"+h.Address, s.newerAgent())
	before := footprint(h)
	s.contains(s.enlist("enlisted", "root@"+h.Address)[0].Notices, "did not install its agent")
	s.enlist("removed", "--undo", "root@"+h.Address)
	storetest.Equal(t, footprint(h)+h.Sh("tail -c 5 "+unit.Binary), before+"newer")
}
