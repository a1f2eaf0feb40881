package juju_test

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
	"github.com/berth-project/berth/provider/layout/handover"
)

//go:embed steps.sh
var stepFunctions string

// planOf returns the part of a script that follows the function definitions.
func planOf(export *juju.Export) string {
	_, lines, _ := strings.Cut(string(export.Files[juju.ScriptFile]), stepFunctions)
	return lines
}

func TestBundleIsInJujusDialect(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, `machines: {0: {}, db: {constraints: mem=8G pool=fast}}
applications: {vm: {charm: vm, num_units: 1, to: [kvm:db], constraints: features=kvm}}`, "sysid0", "sysid1")
	text, _, err := juju.Bundle(model, []inventory.Machine{{Name: "sysid1", Arch: inventory.S390X}})
	jujutest.Equal(t, string(jujutest.Must(text, err)), juju.Mark+`machines:
  "1":
    constraints: arch=s390x mem=8G
applications:
  vm:
    charm: vm
    num_units: 1
    to:
      - lxd:1
    constraints: arch=s390x virt-type=virtual-machine
`)
}

func TestPoliciesReachJujuAndComeBack(t *testing.T) {
	const running = `machines: {0: {instance-id: a}}
applications: {osd: {charm: osd, units: {osd/0: {machine: "0"}}}}`
	const annotations = `annotations: {containers-on: osd, apart-from: [rack: osd], rack-spread: even, max-unavailable: 2}`
	model := &jujutest.Import(t, &provider.Model{}, running).Model
	model = jujutest.Reserve(t, model, "applications: {api: {charm: api, num_units: 1, to: [lxd:osd], "+annotations+"}}")
	export := jujutest.Must(juju.Render(model, nil))
	for _, file := range []string{juju.BundleFile, juju.AdditionsFile} {
		jujutest.Contains(t, string(export.Files[file]), "apart-from: rack:osd", "containers-on: osd", "rack-spread: even", `max-unavailable: "2"`)
	}

	status := strings.Replace(running, "applications: {", "applications: {api: {charm: api, units: {api/0: {machine: 0/lxd/0}}}, ", 1)
	exported := string(export.Files[juju.BundleFile])
	imported := &jujutest.Import(t, &provider.Model{}, status, exported).Model
	if !imported.Applications[0].SamePolicies(&model.Applications[0]) {
		t.Errorf("imported as %+v", imported.Applications[0])
	}
	removed := jujutest.Reserve(t, imported, "applications: {api: {num_units: 1, annotations: {containers-on: none, max-unavailable: default, apart-from: none, rack-spread: best}}}")
	if api := jujutest.Import(t, removed, status, exported).Applications[0]; api.HasPolicies() {
		t.Errorf("an import brought removed policies back: %+v", api)
	}
}

func TestImageLeavesTheFirstDocumentValid(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, `machines: {0: {constraints: image-id=my availability-zone=az2}}
applications: {db: {charm: db, num_units: 1, to: [0]}}`, "sysid0")
	text, _, err := juju.Bundle(model, nil)
	first, overlay, _ := strings.Cut(string(jujutest.Must(text, err)), "---")
	jujutest.Contains(t, first, "machines:\n  \"0\": {}")
	jujutest.Contains(t, overlay, "image-id=my", "zones=az2")
}

func TestRoutes(t *testing.T) {
	for want, edit := range map[string]func(*provider.Host){
		"'sysid0' 'system-id=sysid0'":               func(*provider.Host) {},
		"'manual:192.0.2.1' 'ssh:ubuntu@192.0.2.1'": func(h *provider.Host) { h.State = provider.Ready },
		"'sysid0' 'system-id=sysid0'\n":             func(h *provider.Host) { h.State, h.KnownAs = provider.HandedOver, "sysid0" },
		"is deploying, and does not run yet":        func(h *provider.Host) { h.State = provider.Deploying },
		"berth apply brings it up":                  func(h *provider.Host) { h.Guest = &provider.Guest{} },
	} {
		model := jujutest.Reserve(t, &provider.Model{}, "applications: {db: {charm: db, num_units: 1}}", "sysid0")
		model.Hosts[0].Address = "192.0.2.1"
		edit(&model.Hosts[0])
		if export, err := juju.Render(model, []inventory.Machine{{Name: "sysid0", Source: "lab"}}); err != nil {
			jujutest.Contains(t, err, want)
		} else {
			jujutest.Contains(t, planOf(export), want)
		}
	}
}

func TestRenderRefusesWhatJujuWould(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, "applications: {My_DB: {charm: db}, web: {num_units: 2}}", "a", "b")
	_, err := juju.Render(model, []inventory.Machine{{Name: "a", Arch: inventory.AMD64}, {Name: "b", Arch: inventory.S390X}})
	jujutest.Contains(t, err, "cannot call an application My_DB", "web names no charm", "on one architecture")
}

func TestUnknownSettingsAreLeftAlone(t *testing.T) {
	model := jujutest.Reserve(t, &jujutest.Import(t, &provider.Model{}, jujutest.TwoUnitStatus).Model, "applications: {db: {num_units: 0, channel: edge, constraints: mem=1G}}")
	export := jujutest.Must(juju.Render(model, nil))
	jujutest.Equal(t, export.UpToDate, "true")
	jujutest.Contains(t, export.Notices, "does not set the constraints of db", "does not change the channel of db")

	model = &jujutest.Import(t, &provider.Model{}, jujutest.TwoUnitStatus, "applications: {db: {charm: db, constraints: arch=amd64 cores=2}}").Model
	export = jujutest.Must(juju.Render(jujutest.Reserve(t, model, "applications: {db: {num_units: 0, constraints: mem=1G pool=x}}"), nil))
	jujutest.Contains(t, planOf(export), "run set-constraints 'db' 'mem=1G'\n")
}

func TestLateDisks(t *testing.T) {
	model := jujutest.Reserve(t, &jujutest.Import(t, &provider.Model{}, jujutest.TwoUnitStatus).Model, `applications: {osd: {charm: osd, num_units: 1, to: ["0"], storage: {data: "maas,1T"}}}`)
	_, err := juju.Render(model, nil)
	jujutest.Contains(t, err, "refuse MAAS's disks to osd/0")
	model.Applications[len(model.Applications)-1].Storage["data"] = provider.Storage{Pool: "mine", Count: 1}
	jujutest.Contains(t, jujutest.Must(juju.Render(model, nil)).Notices, "if their storage comes from MAAS")
}

func TestCertainFailuresStopOnlyAHandOver(t *testing.T) {
	for body, want := range map[string]string{
		"charm: cs:db":                                          "Charm Store",
		"charm: local:db":                                       "the charm's path",
		"charm: ch:db-12":                                       "no revision in the name",
		"charm: db, revision: 0":                                "only with a channel",
		"charm: ./gone.charm":                                   "where the charm ./gone.charm is",
		"charm: db, resources: {a: ../gone}":                    "where the resource ../gone is",
		"charm: db, annotations: {my.note: a}":                  "no dot",
		"charm: db, expose: true, exposed-endpoints: {web: {}}": "not both",
	} {
		model := jujutest.Reserve(t, &provider.Model{}, "applications: {db: {num_units: 1, "+body+"}}", "sysid0")
		_, err := juju.Render(model, nil)
		jujutest.Contains(t, err, want)
		_, notices, err := juju.Bundle(model, nil)
		jujutest.Contains(t, jujutest.Must(notices, err), want)
	}
}

func TestSteps(t *testing.T) {
	for text, want := range map[string]string{
		"a: {charm: a, num_units: 1, options: {trust: true}}":                                "deploy 'additions.yaml' 'a' '--trust'\n",
		"a: {charm: a, num_units: 1, constraints: image-id=my}":                              "'--constraints' 'arch=s390x image-id=my'\n",
		"a: {charm: a, num_units: 1, constraints: ip-family=ipv4}":                           "expect_juju '4'",
		"a: {charm: a, num_units: 1}":                                                        "add_machine_for 'a' 'sysid0'",
		"a: {charm: a, num_units: 1, to: [lxd:new]}, b: {charm: b, num_units: 1, to: [a/0]}": "new_unit 'a' 'sysid0' 'lxd:0/lxd/0'\nnew_unit 'b' 'sysid0' 'lxd:0/lxd/0'\n",
		"a: {charm: a, num_units: 1}, sub: {charm: sub}}, relations: [[sub, a]], saas: {":    "model_arch 's390x'\n",
	} {
		model := jujutest.Reserve(t, &provider.Model{}, "{applications: {"+text+"}}", "sysid0")
		jujutest.Contains(t, planOf(jujutest.Must(juju.Render(model, []inventory.Machine{{Name: "sysid0", Arch: inventory.S390X}}))), want)
	}
}

func TestOneApplicationOnTwoBases(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, "applications: {db: {charm: db, num_units: 2}}", "a", "b")
	_, err := juju.Render(model, []inventory.Machine{{Name: "a", Base: "ubuntu@24.04"}, {Name: "b", Base: "ubuntu@22.04"}})
	jujutest.Contains(t, err, "one base for db", "machine b has ubuntu@22.04")

	model = &jujutest.Import(t, &provider.Model{}, jujutest.TwoUnitStatus).Model
	model.Containers[0].Base, model.Containers[1].Base = "ubuntu@22.04", "ubuntu@24.04"
	_, err = juju.Render(jujutest.Reserve(t, model, "applications: {db: {num_units: 0}, web: {charm: web, num_units: 2, to: [db/0, db/1]}}"), nil)
	jujutest.Contains(t, err, "one base for web", "container 0/lxd/3 has")
}

func TestABaseThatJujuCannotUseGetsANotice(t *testing.T) {
	model := jujutest.Reserve(t, &provider.Model{}, "applications: {a: {charm: a, num_units: 1}, b: {charm: b, num_units: 2}}", "a", "b", "c")
	machines := []inventory.Machine{{Name: "a", Base: "ubuntu@24.04"}, {Name: "b", Base: "debian@12"}, {Name: "c"}}
	jujutest.Contains(t, jujutest.Must(juju.Render(model, machines)).Notices, "Juju may refuse b (debian@12), as")
	_, notices, err := juju.Bundle(model, machines)
	jujutest.Contains(t, jujutest.Must(notices, err), "Juju may refuse b (debian@12), as")
}

func TestKubernetesGrowsByScaling(t *testing.T) {
	running := &provider.Model{Name: "cos", Kubernetes: true, Applications: []provider.Application{{Name: "loki"}}, Units: []provider.Unit{{Name: "loki/0"}}}
	imported, _, err := handover.Merge(&provider.Model{}, &provider.Model{}, &provider.ImportRequest{Running: *running})
	model := &jujutest.Must(imported, err).Model
	model = jujutest.Reserve(t, model, "bundle: kubernetes\napplications: {loki: {scale: 3}, agent: {charm: agent, scale: 1, trust: true}}")
	jujutest.Contains(t, planOf(jujutest.Must(juju.Render(model, nil))), "deploy 'additions.yaml' 'agent' '--trust'\n", "run scale-application 'loki' '3'\n")
}

// BenchmarkRoundTrip imports and exports 5,000 hosts, each with a unit and a container.
func BenchmarkRoundTrip(b *testing.B) {
	var machines, osds, mons strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&machines, "  %d: {instance-id: id%[1]d}\n", i)
		fmt.Fprintf(&osds, "      osd/%d: {machine: %[1]d}\n", i)
		fmt.Fprintf(&mons, "      mon/%d: {machine: %[1]d/lxd/0}\n", i)
	}
	status := "machines:\n" + machines.String() + "applications:\n  osd:\n    units:\n" + osds.String() + "  mon:\n    units:\n" + mons.String()
	for b.Loop() {
		jujutest.Must(juju.Render(&jujutest.Import(b, &provider.Model{}, status).Model, nil))
	}
}
