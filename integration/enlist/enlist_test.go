//go:build integration && linux

package enlist_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

const threeMons = `applications:
  ceph-mon: {charm: ceph-mon, num_units: 3, constraints: tags=ceph, annotations: {zone-spread: distinct}}
`

func TestThreeZonesAndAHostCutOff(t *testing.T) {
	s := newSite(t)
	s.serve("--stale-after", "3s")
	hosts := []*rig.SSHHost{s.host("node1"), s.host("node2"), s.host("node3")}
	before := footprint(hosts[2])
	for i, user := range []string{"root@", "ssh:ubuntu@", "ubuntu@"} {
		result := s.enlist("enlisted", user+hosts[i].Address, "--zone", fmt.Sprint("az", i+1), "--tags", "ceph")[0]
		s.contains(result.Notices, "will not survive a reboot")
	}
	bundle := s.write("bundle.yaml", threeMons)
	for _, h := range decode[provider.Plan](s, s.Must(s.argv("reserve", bundle)...)).Hosts {
		n := int(h.Machine[4] - '1')
		storetest.Equal(t, []string{h.Zone, h.Address, h.SSHUser}, []string{fmt.Sprint("az", n+1), hosts[n].Address, []string{"root", "ubuntu", "ubuntu"}[n]})
	}

	hosts[1].Plug(false)
	rig.Eventually(t, "node2 alone is stale", func() bool {
		m := s.machines()
		return !m["node1"].Stale() && m["node2"].Stale() && !m["node3"].Stale()
	})
	storetest.Equal(t, s.machines()["node2"].Model, "default")
	problems := decode[provider.Plan](s, s.Must(s.argv("status")...)).Problems
	if len(problems) != 1 || problems[0].Machine != "node2" {
		t.Errorf("got the problems %+v", problems)
	}
	hosts[1].Plug(true)
	rig.Eventually(t, "node2 is back", func() bool { return !s.machines()["node2"].Stale() })
	storetest.Equal(t, s.machines()["node2"].Model, "default")

	s.contains(s.enlist("removed", "--undo", "ubuntu@"+hosts[2].Address)[0].Notices, "model default holds it")
	storetest.Equal(t, footprint(hosts[2]), before)
	storetest.Equal(t, s.machines()["node3"].Stale(), true)
}

func TestAgainUpgradeAndUndo(t *testing.T) {
	s := newSite(t)
	server, h := s.serve(), s.host("node1")
	s.stateFlags = []string{"--server", "127.0.0.1", "--credentials", server.Credentials(t, "ops")}
	before, target := footprint(h), "ubuntu@"+h.Address
	s.enlist("enlisted enlisted", target, "ssh:"+target, "--zone", "az1", "--tags", "a,b")
	agent := h.Sh(listAgents)
	storetest.Equal(t, len(strings.Fields(agent)), 1)
	storetest.Equal(t, h.Sh(`stat -c %a /var/lib/berth-agent /var/lib/berth-agent/*`), "700\n600")
	s.enlist("unchanged", target, "--zone", "az1")
	s.enlist("updated", target, "--zone", "az2", "--tags", "c")
	m := s.machines()["node1"]
	storetest.Equal(t, fmt.Sprint(m.Zone, m.Tags, h.Sh(listAgents)), "az2[c]"+agent)

	s.enlist("updated", target, "--agent", s.newerAgent())
	storetest.Equal(t, h.Sh(`tail -c 5 "$(dirname "$1")/exe"`, h.Sh(listAgents)), "newer")
	h.Sh(`kill -9 "$(echo "$1" | cut -d / -f 3)"`, h.Sh(listAgents))
	s.enlist("updated", target)
	storetest.Equal(t, len(strings.Fields(h.Sh(listAgents))), 1)

	s.enlist("removed", "--undo", target)
	s.enlist("unchanged", "--undo", target)
	storetest.Equal(t, footprint(h), before)
	storetest.Equal(t, len(s.machines()), 0)
	for _, token := range s.tokens() {
		if token.Uses != 1 || token.Spent(time.Now()) == "" {
			t.Errorf("a token is still good: %+v", token)
		}
	}
	if strings.Contains(server.Log(), "berth1_") {
		t.Error("the server logged a token")
	}
}

func TestFailuresLeaveNothingAndStopNobodyElse(t *testing.T) {
	s := newSite(t)
	good, bad := s.host("good"), s.host("bad")
	before := footprint(bad)
	s.contains(s.enlist("failed", "root@"+bad.Address)[0].Error, "berth serve", "--no-agent")
	s.serve()
	results := s.enlist("failed enlisted failed failed", "guest@"+bad.Address, "root@"+good.Address, "root@"+bad.Address+":2222", "nobody@"+bad.Address)
	s.contains(results[0].Error, "sudo")
	s.contains(results[2].Error, "Connection refused")
	s.contains(results[3].Error, "Permission denied")
	s.contains(s.enlist("failed", "root@"+bad.Address, "--advertise", rig.NetworkAddress+":1")[0].Error, "cannot join")

	bad.Sh(`printf '#!/bin/sh\n[ "$1" = -m ] && echo s390x || echo Linux\n' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname`)
	s.contains(s.enlist("failed", "root@"+bad.Address, "--agent", s.newerAgent())[0].Error, "berth-agent-linux-s390x")
	bad.Sh(`cd /usr/local/bin; mv uname cat; printf '#!/bin/sh\nexec tr a b\n' >cat`)
	s.contains(s.enlist("failed", "root@"+bad.Address)[0].Error, "checksum")
	bad.Sh(`rm /usr/local/bin/cat; mount -o remount,size=1m /usr/local`)
	s.contains(s.enlist("failed", "root@"+bad.Address)[0].Error, "No space left")
	bad.Sh(`echo 'sleep 60' >/root/.bashrc`)
	s.contains(s.enlist("failed", "root@"+bad.Address, "--timeout", "1s")[0].Error, "--timeout")
	bad.Sh(`rm /root/.bashrc`)
	storetest.Equal(t, footprint(bad), before)
	storetest.Equal(t, len(s.machines()), 1)

	other := s.dir + "/other"
	rig.Serve(t, rig.ServerOptions{State: other, Listen: rig.NetworkAddress + ":7442", Under: s.Under})
	s.stateFlags = []string{"--state", other}
	s.contains(s.enlist("failed", "root@"+good.Address)[0].Error, "another server")
	s.contains(s.enlist("failed", "--undo", "root@"+good.Address)[0].Error, "another server")
	s.contains(good.Sh("berth-agent status"), `"good"`)
}

func TestNamesAndTagsStayText(t *testing.T) {
	s := newSite(t)
	s.serve()
	const name, zone = "$(touch${IFS}/tmp/a);'`id`", `az'; touch /tmp/b; '"`
	tags := []string{"$(touch /tmp/c)", "x');DROP TABLE machines;--", "`touch /tmp/d`", "--help", `\n%s*`}
	h := s.host(name)
	for wanted, flag := range map[string]string{"no agent": "--no-agent", "an agent": "--parallel=1"} {
		s.enlist("enlisted", "ubuntu@"+h.Address, flag, "--zone", zone, "--tags", strings.Join(tags, ","))
		m := s.machines()[name]
		if m == nil || m.Zone != zone || len(m.Tags) != len(tags) {
			t.Fatalf("with %s: got %+v of %v", wanted, m, s.machines())
		}
		s.contains(m.Tags, tags...)
		s.enlist("removed", "--undo", "ubuntu@"+h.Address)
	}
	storetest.Equal(t, h.Sh("ls -A /tmp"), "")

	s.configure("Host *\nProxyCommand touch " + s.dir + "/ran %h")
	for _, args := range [][]string{{"--", "-oProxyCommand=id"}, {"a;id"}, {"$(id)@node"}, {"a\x1b[2J"}, {h.Address, "--tags", "a\x1b[2J"}} {
		got := s.Network.Run(s.argv(append([]string{"enlist", "-F", s.config}, args...)...)...)
		if got.Code != 1 || got.Stdout != "" || strings.Contains(got.Stderr, "\x1b") {
			t.Errorf("%q: %+v", args, got)
		}
	}
	storetest.Equal(t, s.Must("find", s.dir, "-name", "ran"), "")
}

func TestNoAgent(t *testing.T) {
	s := newSite(t)
	a, b := s.host("ubuntu"), s.host("ubuntu")
	a.Sh(`mount -o remount,noexec /tmp; mount -o remount,noexec /var/tmp; echo 'printf "Welcome"' >/home/ubuntu/.bashrc`)
	before := footprint(a) + footprint(b)
	targets := []string{"--no-agent", "ubuntu@" + a.Address, "guest@" + b.Address}
	s.contains(s.enlist("enlisted enlisted", append(targets, "--zone", "az1", "--tags", "nvme")...)[1].Notices, "without root")
	s.enlist("unchanged unchanged", targets...)
	machines := s.machines()
	for name, want := range map[string]string{"ubuntu": "ubuntu@" + a.Address, "ubuntu-" + b.Address: "guest@" + b.Address} {
		if m := machines[name]; m == nil || m.SSHUser+"@"+m.Address != want || m.Zone != "az1" || len(m.Tags) != 1 || m.Cores == 0 {
			t.Errorf("%s: got %+v", name, m)
		}
	}
	a.Sh(`for dir in /dev/shm /run /root /var; do mount -o remount,bind,noexec $dir; done`)
	s.contains(s.enlist("failed", targets[:2]...)[0].Error, "noexec")
	storetest.Equal(t, footprint(a)+footprint(b), before)

	s.serve()
	storetest.Equal(t, s.enlist("enlisted", "root@"+b.Address)[0].Machine, "ubuntu-"+b.Address)
	s.enlist("removed removed", "--undo", targets[1], "root@"+b.Address)
	storetest.Equal(t, len(s.machines()), 0)
}

func TestUndoWhileTheServerIsDown(t *testing.T) {
	s := newSite(t)
	server, h := s.serve(), s.host("node1")
	before := footprint(h)
	s.enlist("enlisted", "root@"+h.Address)
	server.Stop(9)
	s.enlist("removed", "--undo", "root@"+h.Address)
	storetest.Equal(t, footprint(h), before)
	storetest.Equal(t, len(s.machines()), 0)
}

func TestInterruptedDuringTheUpload(t *testing.T) {
	s := newSite(t)
	s.serve()
	h := s.host("node1")
	// This cat keeps a part of an upload, and waits.
	h.Sh(`printf '#!/bin/sh\n[ ! /proc/$$/fd/1 -ef /dev/null ] || exec /bin/cat\nhead -c 1000; /bin/cat >/dev/null; : >/run/held; until [ ! -e /run/held ]; do sleep 0.05; done\n' >/usr/local/bin/cat; chmod +x /usr/local/bin/cat`)
	before := footprint(h)
	for _, flag := range []string{"--no-agent", "--parallel=1"} {
		cmd := s.Command(s.argv("enlist", "-F", s.config, "root@"+h.Address, flag)...)
		storetest.Check(t, cmd.Start())
		rig.Eventually(t, "the upload is held", func() bool { return h.Sh("ls /run/held 2>/dev/null || :") != "" })
		storetest.Check(t, cmd.Process.Signal(os.Interrupt))
		storetest.Equal(t, fmt.Sprint(cmd.Wait()), "exit status 1")
		h.Sh("rm /run/held")
		rig.Eventually(t, "the host is as it was", func() bool { return footprint(h) == before })
	}
	storetest.Equal(t, s.tokens()[0].Revoked, true)
}
