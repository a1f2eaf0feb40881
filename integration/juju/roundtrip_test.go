//go:build integration

package juju

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/provider"
)

const ceph = `default-base: ubuntu@24.04
machines:
  front: {constraints: mem=16G features=kvm}
applications:
  ceph-osd:
    charm: ceph-osd
    channel: squid/stable
    num_units: 3
    to: [front, zone:az2, new]
    constraints: mem=32G features=kvm
    annotations: {zone-spread: even}
    options: {osd-devices: /dev/sdb, nice: 1}
  ceph-mon: {charm: ceph-mon, num_units: 2, to: [lxd:front, lxd:front]}
  dashboard: {charm: dashboard, num_units: 1, to: [ceph-mon/1]}
  ntp: {charm: ntp}
relations:
  - [ceph-mon:osd, ceph-osd:mon]
  - [ntp, ceph-osd]
`

const growth = `default-base: ubuntu@24.04
applications:
  ceph-osd: {num_units: 6, options: {nice: 2}}
  exporter: {charm: exporter, num_units: 2, to: [ceph-mon/0, lxd:ceph-osd/5]}
relations:
  - [exporter:ceph, ceph-mon:metrics]
`

// deployed is a site whose Juju runs the bundle.
func deployed(t *testing.T, bundle string) *site {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", bundle))
	s.export()
	s.wantExit(0, s.script("prod"))
	s.importAndCompare()
	s.editJuju(func(*cloud.Model) {})
	return s
}

func TestRoundTrip(t *testing.T) {
	s := newSite(t)
	first := s.model("reserve", s.write("bundle.yaml", ceph)).Hosts[0]
	s.wantContains(s.berth("export", "--as", "juju").Stdout, "arch=amd64", "osd-devices", "ceph-mon:osd")
	s.wantEqual("state after printing the bundle", s.model("status").Hosts[0].State, provider.Reserved)
	s.export()
	s.shellcheck()
	s.wantEqual("state", s.model("status").Hosts[0].State, provider.HandedOver)

	s.editJuju(func(m *cloud.Model) { m.Swap[first.InstanceID] = "spare1" })
	for range 2 {
		s.wantExit(1, s.script("prod"), "machine 40 is instance spare1, not the planned "+first.Machine)
		s.wantEqual("machines and containers", len(s.cloud().Machines), 3)
		for name, app := range s.cloud().Applications {
			s.wantEqual("units of "+name, len(app.Units), 0)
		}
	}
	s.juju("remove-machine", "40")
	s.wantExit(0, s.script("prod"))
	s.editJuju(func(*cloud.Model) {})
	s.wantExit(0, s.script("prod"))
	s.wantEqual("changes by a second run", s.cloud().Log, "[]")
	s.importAndCompare(s.write("exported.yaml", s.juju("export-bundle")))
	s.wantEqual("changes by the first bundle", s.model("plan", s.path("bundle.yaml")).Changes, "[]")
	s.wantContains(s.export().Stdout, "nothing to do")

	s.editJuju(func(m *cloud.Model) {
		m.Applications["ceph-osd"].Options["osd-devices"] = "/dev/sdc"
		m.Applications["ceph-osd"].Options["secret"] = "by hand"
	})
	s.berth("reserve", s.write("growth.yaml", growth))
	s.export()
	s.shellcheck()
	s.wantExit(0, s.script())
	s.wantEqual("options", s.cloud().Applications["ceph-osd"].Options, "map[nice:2 osd-devices:/dev/sdc secret:by hand]")
	s.wantEqual("machines added", strings.Count(fmt.Sprint(s.cloud().Log), "add-machine"), 3)
	plan := s.importAndCompare()
	s.wantEqual("hosts", len(plan.Hosts), 6)
	s.wantEqual("zones of ceph-osd", plan.Spreads[1].Zones, "[{az1 2 0} {az2 2 0} {az3 2 0}]")
	s.wantContains(s.export().Stdout, "nothing to do")
	s.wantExit(0, s.tryBerth("import", s.write("exported.yaml", s.juju("export-bundle")), s.status()), "other values for the options osd-devices")
}

func TestReplace(t *testing.T) {
	s := deployed(t, ceph)
	dead := s.model("status").Units[0]
	s.berth("replace", dead.Host, "--yes")
	s.wantExit(0, s.tryBerth("import", s.status()), "was replaced", "not in Juju yet")
	s.export()
	s.wantExit(0, s.script(), "juju remove-machine -m maas-1:prod "+dead.Host)
	s.wantEqual("changes", s.cloud().Log[1:], "[add-unit ceph-mon add-unit ceph-mon add-unit ceph-osd add-unit dashboard]")
	for _, h := range s.model("import", s.status()).Hosts {
		s.wantEqual("host "+h.ID+" is confirmed on a living machine", h.State == provider.Confirmed && h.Machine != dead.Machine, true)
	}
	s.juju("remove-machine", dead.Host)
	s.wantEqual("hosts", len(s.importAndCompare().Hosts), 3)
	s.wantEqual("changes by the first bundle", s.model("plan", s.path("bundle.yaml")).Changes, "[]")
}

const withDisks = `applications:
  ceph-osd: {charm: ceph-osd, num_units: 2, storage: {osd-devices: "maas,2,1T"}}
  ceph-mon: {charm: ceph-mon, num_units: 1, to: [lxd:ceph-osd/0]}
`

// TestScriptResumesAfterEveryStep kills the script just after each change in turn, before it reads Juju's reply.
func TestScriptResumesAfterEveryStep(t *testing.T) {
	for name, bundles := range map[string][]string{"new": {ceph}, "growing": {ceph, growth}, "disks": {withDisks}, "offers": {withOffer}} {
		t.Run(name, func(t *testing.T) {
			var s *site
			if len(bundles) == 1 {
				s = newSite(t)
			} else {
				s = deployed(t, bundles[0])
			}
			s.editJuju(func(m *cloud.Model) { m.Juju4 = true })
			s.berth("reserve", s.write("next.yaml", bundles[len(bundles)-1]))
			s.export()
			start := s.cloud()
			s.wantExit(0, s.script("prod"))
			whole := s.cloud()
			for start.KillAfter = 1; start.KillAfter <= len(whole.Log); start.KillAfter++ {
				s.save(start)
				s.ok(os.RemoveAll(s.path(out + "/journal")))
				s.wantExit(-1, s.script("prod"))
				s.wantExit(0, s.script("prod"))
				s.wantEqual(fmt.Sprint("Juju after a cut at ", whole.Log[start.KillAfter-1]), contents(s.cloud()), contents(whole))
			}
			s.importAndCompare()
		})
	}
}

// contents counts what a model has, whatever Juju has numbered it.
func contents(m *cloud.Model) map[string]int {
	counts := map[string]int{"machines": len(m.Machines), "relations": len(m.Relations)}
	sharing := map[string][]string{}
	for name, app := range m.Applications {
		counts[fmt.Sprint(name, app.Offers)]++
		for _, id := range app.Units {
			sharing[id] = append(sharing[id], name)
		}
	}
	for id, names := range sharing {
		host, _, inContainer := strings.Cut(id, "/")
		slices.Sort(names)
		counts[fmt.Sprint(names, m.Machines[host].InstanceID, inContainer)]++
	}
	return counts
}

func TestDisksAreAskedForWithTheMachine(t *testing.T) {
	m := deployed(t, withDisks).cloud()
	for unit, id := range m.Applications["ceph-osd"].Units {
		if !m.Machines[id].Disks {
			t.Errorf("%s got no disks", unit)
		}
	}
}

func TestOverSSH(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	s.save(&cloud.Model{Name: "prod", Sequence: map[string]int{"machine": 1}})
	s.berth("machines", "add", s.write("fleet.yaml", `machines:
- {name: "a b'$(touch pwned)", address: 192.0.2.1, ssh-user: admin, arch: amd64, zone: az1, base: ubuntu@24.04}
- {name: lpar2, arch: amd64, zone: az2}`))
	s.berth("reserve", s.write("bundle.yaml", "applications: {db: {charm: db, num_units: 2}}"))
	s.wantExit(0, s.export(), "will not know the zones", "(az2)")
	s.shellcheck()
	s.wantExit(0, s.script("prod"))
	s.wantContains(fmt.Sprint(s.cloud().Log), "ssh:admin@192.0.2.1", "ssh:ubuntu@lpar2")
	s.importAndCompare()
	_, err := os.Stat(s.path("pwned"))
	s.wantEqual("a name was run as a command", err == nil, false)
}

func TestMachineThatMAASRefuses(t *testing.T) {
	s := newSite(t)
	host := s.model("reserve", s.write("bundle.yaml", ceph)).Hosts[1]
	s.export()
	s.editJuju(func(m *cloud.Model) { delete(m.Nodes, host.InstanceID) })
	s.wantExit(1, s.script("prod"), "No available machine matches", "(resolved to: none)", "berth replace "+host.Machine)
	s.berth("replace", host.Machine, "--yes")
	s.juju("remove-machine", "41")
	s.export()
	s.wantExit(0, s.script("prod"))
	s.importAndCompare()
}

func TestWrongModel(t *testing.T) {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", ceph))
	s.export()
	s.wantExit(2, s.script(), "usage")
	s.juju("add-machine", "ssh:ubuntu@192.0.2.9")
	for name, words := range map[string]string{"other": "the plan knows nothing of", "ceph-osd": "not in the plan"} {
		s.editJuju(func(m *cloud.Model) {
			m.Applications = map[string]*cloud.Application{name: {Charm: name, Units: map[string]string{name + "/0": "40"}}}
		})
		s.wantExit(1, s.script("prod"), words)
		s.wantEqual("changes", s.cloud().Log, "[]")
	}
}

func TestWrongModelAfterImport(t *testing.T) {
	s := deployed(t, ceph)
	s.berth("reserve", s.write("growth.yaml", growth))
	s.export()
	s.editJuju(func(m *cloud.Model) { m.Name = "staging" })
	s.wantExit(1, s.script("staging"), "is for maas-1:prod")
	s.editJuju(func(m *cloud.Model) { m.Name, m.Machines["40"].InstanceID = "prod", "spare1" })
	s.wantExit(1, s.script(), "machine 40 of maas-1:prod is not")
	s.wantEqual("changes", s.cloud().Log, "[]")
}

func TestExportKeepsOtherFiles(t *testing.T) {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", ceph))
	s.wantExit(1, s.tryBerth("export", "--as", "juju", "--out", s.dir), "left alone")
	s.wantEqual("bundle", s.read("bundle.yaml"), ceph)
	s.wantEqual("state", s.model("status").Hosts[0].State, provider.Reserved)
}

func TestWaysPastARefusedExport(t *testing.T) {
	s := deployed(t, ceph)
	s.berth("reserve", s.write("growth.yaml", growth))
	var busy, idle provider.Host
	status := s.model("status")
	for _, h := range status.Hosts {
		gains := slices.ContainsFunc(status.Units, func(u provider.Unit) bool { return u.Host == h.ID && !u.Confirmed })
		if h.State == provider.Confirmed && gains {
			busy = h
		} else if h.State == provider.Confirmed {
			idle = h
		}
	}
	s.editJuju(func(m *cloud.Model) { m.Machines[busy.ID].Disconnected, m.Machines[idle.ID].Disconnected = true, true })
	s.berth("import", s.status())
	refusal := s.wantExit(1, s.tryBerth("export", "--as", "juju", "--out", s.path(out)), busy.Machine+" is down", "berth replace --model default "+busy.ID)
	s.wantEqual("the idle host is named", strings.Contains(refusal.Stderr, idle.Machine), false)

	s.berth("replace", "--model", "default", busy.ID, "--yes")
	s.wantContains(s.export().Stderr, "("+idle.Machine+") is down")
	s.shellcheck()
	s.wantExit(0, s.script(), "juju remove-machine -m maas-1:prod "+busy.ID)
	s.juju("remove-machine", busy.ID)
	s.wantEqual("hosts that are down", s.importAndCompare().Verdict.Down, []string{idle.ID})
}

func TestScriptDoesNotWaitForAReplacedMachine(t *testing.T) {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", "applications: {db: {charm: db, num_units: 1}}"))
	s.export()
	s.editJuju(func(m *cloud.Model) { m.KillAfter = 3 })
	s.wantExit(-1, s.script("prod"))
	s.editJuju(func(m *cloud.Model) {
		m.KillAfter, m.Applications = 0, nil
		m.Machines["40"].PendingPolls = math.MaxInt32
	})
	s.berth("replace", "0", "--yes")
	s.export()
	s.wantExit(0, s.script("prod"), "is machine 41")
}
