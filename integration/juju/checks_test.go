//go:build integration

package juju

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
)

const sharedContainer = `machines: {0: {}}
applications:
  bind: {charm: bind, num_units: 1, to: [lxd:0]}
  cache: {charm: cache, num_units: 1, to: [bind/0]}
`

const withOffer = `saas: {remote: {url: admin/other.db}}
applications:
  a: {charm: a, num_units: 1, storage: {data: "maas,1T"}}
  b: {charm: b, num_units: 1}
relations: [[b:db, remote]]
---
applications: {a: {offers: {shared: {endpoints: [one, two], acl: {bob: consume}}}}}
`

func TestWhatJujuWouldRefuse(t *testing.T) {
	const mixedBases = "[{name: a, arch: amd64, base: ubuntu@22.04, address: 192.0.2.1}, {name: b, arch: amd64, base: ubuntu@24.04, address: 192.0.2.2}]"
	one := func(body string) string { return "applications: {a: {num_units: 1, " + body + "}}" }
	image := func(m *cloud.Model) any { return m.Machines["0"].Constraints }
	for name, c := range map[string]struct {
		bundle, machines string
		juju4            bool
		outcome, want    string
		got              func(*cloud.Model) any // by default, the reason for a refusal
	}{
		"shared container": {bundle: sharedContainer, outcome: asPlanned, want: "1", got: func(m *cloud.Model) any { return m.DryRuns }},
		"charm store":      {bundle: one("charm: cs:a-18"), outcome: refusedByExport, want: "Charm Store"},
		"revision alone":   {bundle: one("charm: a, revision: 24"), outcome: refusedByExport, want: "channel"},
		"relative paths":   {bundle: one("charm: ./a.charm, resources: {blob: a.charm}"), outcome: asPlanned},
		"missing resource": {bundle: one("charm: a, resources: {blob: ./gone.tar}"), outcome: refusedByExport, want: "./gone.tar"},
		"missing charm":    {bundle: one("charm: missing"), outcome: refusedByScript, want: "cannot resolve"},
		"unknown option":   {bundle: one("charm: old, options: {typo: 1}"), outcome: refusedByScript, want: "unknown option"},
		"trust option":     {bundle: one("charm: a, options: {trust: true}"), outcome: asPlanned},
		"ip-family on 3.6": {bundle: one("charm: a, constraints: ip-family=ipv4"), outcome: refusedByScript, want: "ip-family"},
		"ip-family on 4.0": {bundle: one("charm: a, constraints: ip-family=ipv4"), juju4: true, outcome: asPlanned},
		"machine's image": {
			bundle:  "machines: {0: {constraints: image-id=mine}}\n" + one("charm: a, to: [0]"),
			outcome: asPlanned, want: "image-id=mine", got: image,
		},
		"application's image": {bundle: one("charm: a, constraints: image-id=mine"), outcome: asPlanned, want: "image-id=mine", got: image},
		"two bases":           {bundle: "applications: {a: {charm: a, num_units: 2}}", machines: mixedBases, outcome: refusedByExport, want: "one base"},
		"machine's own base": {
			bundle:  "default-base: ubuntu@24.04\nmachines: {0: {base: ubuntu@22.04}}\n" + one("charm: a, to: [0]"),
			outcome: asPlanned,
		},
		"charm's own base":  {bundle: one("charm: old"), outcome: asPlanned},
		"charms' two bases": {bundle: strings.Replace(sharedContainer, "charm: cache", "charm: old", 1), outcome: refusedByScript, want: "one base"},
		"subordinate on arm64": {
			bundle:   "applications: {a: {charm: a, num_units: 1}, sub: {charm: sub}}\nrelations: [[a, sub]]",
			machines: "[{name: n, arch: arm64, source: maas, instance-id: sysid0}]",
			outcome:  asPlanned, want: "arm64, mem=1G arch=arm64",
			got: func(m *cloud.Model) any { return m.Applications["sub"].Arch + ", " + m.Constraints },
		},
		"offer": {
			bundle: withOffer, juju4: true, outcome: asPlanned, want: "map[shared:{[one two] map[bob:consume]}]",
			got: func(m *cloud.Model) any { return m.Applications["a"].Offers },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := emptySite(t)
			s.save(&cloud.Model{
				Name: "prod", Juju4: c.juju4, Constraints: "mem=1G", Nodes: map[string]string{"sysid0": "n", "sysid1": "o"},
				SSHBases: map[string]string{"192.0.2.1": "ubuntu@22.04"},
				Charms:   map[string]cloud.Charm{"missing": {Missing: true}, "old": {Base: "ubuntu@22.04", Options: []string{"port"}}},
			})
			s.berth("machines", "add", s.write("fleet.yaml", "machines: "+cmp.Or(c.machines, `
- {name: n, arch: amd64, source: maas, instance-id: sysid0, disks: [4T]}
- {name: o, arch: amd64, source: maas, instance-id: sysid1, disks: [4T]}`)))
			s.write("a.charm", "")
			outcome, got := s.attempt(s.write("bundle.yaml", c.bundle))
			s.wantEqual(got, outcome, c.outcome)
			if c.got != nil {
				got = fmt.Sprint(c.got(s.cloud()))
			}
			s.wantContains(got, c.want)
		})
	}
}

func TestMisplacedUnitIsNoSuccess(t *testing.T) {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", sharedContainer))
	s.export()
	s.editJuju(func(m *cloud.Model) { m.Misplace = "cache" })
	for range 2 {
		s.wantExit(1, s.script("prod"), "cache/0 on machine 40")
		s.wantEqual("units", s.cloud().Applications["cache"].Units, "map[cache/0:40]")
	}
	s.editJuju(func(m *cloud.Model) { clear(m.Applications["cache"].Units) })
	s.wantExit(0, s.script("prod"))
	s.wantEqual("units", s.cloud().Applications["cache"].Units, "map[cache/1:40/lxd/0]")

	s.editJuju(func(m *cloud.Model) { m.Applications["cache"].Units["cache/1"] = "40/lxd/1" })
	s.wantExit(1, s.script("prod"), "cache/1 on machine 40/lxd/1")
}

// TestGrowthBeforeImport adds, to a container that the script has made, a unit that comes first in its list.
func TestGrowthBeforeImport(t *testing.T) {
	s := newSite(t)
	for _, bundle := range []string{sharedContainer, sharedContainer + "  agent: {charm: agent, num_units: 2, to: [lxd:0, cache/0]}"} {
		plan := s.model("reserve", s.write("bundle.yaml", bundle))
		s.export()
		s.wantExit(0, s.script("prod"))
		s.wantAsPlanned(plan)
	}
	s.importAndCompare()
}

func TestImportedUnitThatIsGoneStopsTheScript(t *testing.T) {
	s := deployed(t, sharedContainer)
	s.berth("reserve", s.write("more.yaml", "applications: {web: {charm: web, num_units: 1}}"))
	s.export()
	s.editJuju(func(m *cloud.Model) { clear(m.Applications["cache"].Units) })
	s.wantExit(1, s.script(), "cache/0 is not on machine 40/lxd/0")
	s.wantEqual("changes", s.cloud().Log, "[]")
}

func (s *site) scriptWith(variables ...string) rig.Result {
	return s.run("env", append(variables, s.path(out+"/deploy.sh"), "prod")...)
}

func TestSSHKeyStaysAuthorized(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	s.save(&cloud.Model{Name: "prod"})
	s.berth("machines", "add", s.write("fleet.yaml", "machines: [{name: n, address: 192.0.2.1, arch: amd64}]"))
	s.berth("reserve", s.write("bundle.yaml", "applications: {db: {charm: db, num_units: 1}}"))
	s.export()
	s.wantExit(1, s.scriptWith("BERTH_SSH_KEY=key"), "BERTH_SSH_KEY")
	s.wantEqual("changes", s.cloud().Log, "[]")
	s.write("key", "")
	public := s.write("key.pub", "ssh-ed25519 AAAA")
	s.wantExit(0, s.scriptWith("BERTH_SSH_KEY=key"))
	s.wantEqual("the authorized key", s.cloud().AuthorizedKeys["192.0.2.1"], public)
}

func TestSnapReadsOnlyTheHomeFolder(t *testing.T) {
	s := newSite(t)
	s.berth("reserve", s.write("bundle.yaml", sharedContainer))
	s.export()
	s.ok(os.MkdirAll(s.path("snap/bin"), 0o700))
	s.ok(os.Symlink(rig.Binary("juju"), s.path("snap/bin/juju")))
	path := "PATH=" + s.path("snap/bin") + ":" + os.Getenv("PATH")
	s.wantExit(1, s.scriptWith(path, "HOME="+s.path("snap")), "Juju's snap cannot read")
	s.wantEqual("changes", s.cloud().Log, "[]")
	s.wantExit(0, s.scriptWith(path, "HOME="+s.dir))
}
