package juju

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// planOf gives the lines of a script that are not the same in all.
func planOf(export *Export) string {
	_, lines, _ := strings.Cut(string(export.Files[ScriptFile]), steps)
	return lines
}

func TestBundleIsInJujusDialect(t *testing.T) {
	model := reserved(t, &provider.Model{}, `machines: {0: {}, db: {constraints: mem=8G pool=fast}}
applications: {vm: {charm: vm, num_units: 1, to: [kvm:db], constraints: features=kvm}}`, "sysid0", "sysid1")
	text, _, err := Bundle(model, []inventory.Machine{{Name: "sysid1", Arch: inventory.S390X}})
	same(t, string(must(text, err)), Mark+`machines:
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

func TestRoutes(t *testing.T) {
	for want, edit := range map[string]func(*provider.Host){
		"'sysid0' 'system-id=sysid0'":               func(*provider.Host) {},
		"'manual:192.0.2.1' 'ssh:ubuntu@192.0.2.1'": func(h *provider.Host) { h.State = provider.Ready },
		"'sysid0' 'system-id=sysid0'\n":             func(h *provider.Host) { h.State, h.KnownAs = provider.HandedOver, "sysid0" },
		"is deploying, and does not run yet":        func(h *provider.Host) { h.State = provider.Deploying },
		"berth apply brings it up":                  func(h *provider.Host) { h.Guest = &provider.Guest{} },
	} {
		model := reserved(t, &provider.Model{}, "applications: {db: {charm: db, num_units: 1}}", "sysid0")
		model.Hosts[0].Address = "192.0.2.1"
		edit(&model.Hosts[0])
		if export, err := Render(model, []inventory.Machine{{Name: "sysid0", Source: "lab"}}); err != nil {
			has(t, err, want)
		} else {
			has(t, planOf(export), want)
		}
	}
}

func TestRenderRefusesWhatJujuWould(t *testing.T) {
	model := reserved(t, &provider.Model{}, "applications: {My_DB: {charm: db}, web: {num_units: 2}}", "a", "b")
	_, err := Render(model, []inventory.Machine{{Name: "a", Arch: inventory.AMD64}, {Name: "b", Arch: inventory.S390X}})
	has(t, err, "cannot call an application My_DB", "web names no charm", "on one architecture")
}

func TestUnknownSettingsAreLeftAlone(t *testing.T) {
	model := reserved(t, &merged(t, &provider.Model{}, bothRun).Model, "applications: {db: {num_units: 0, channel: edge, constraints: mem=1G}}")
	export := must(Render(model, nil))
	same(t, export.Idle, "true")
	has(t, export.Notices, "does not set the constraints of db", "does not change the channel of db")

	model = &merged(t, &provider.Model{}, bothRun, "applications: {db: {charm: db, constraints: arch=amd64 cores=2}}").Model
	export = must(Render(reserved(t, model, "applications: {db: {num_units: 0, constraints: mem=1G pool=x}}"), nil))
	has(t, planOf(export), "run set-constraints 'db' 'mem=1G'\n")
}

func TestLateDisksGetANotice(t *testing.T) {
	model := reserved(t, &merged(t, &provider.Model{}, bothRun).Model, `applications: {osd: {charm: osd, num_units: 1, to: ["0"], storage: {data: "maas,1T"}}}`)
	has(t, must(Render(model, nil)).Notices, "refuse MAAS's disks to osd/0")
}

func TestABaseThatJujuCannotUseGetsANotice(t *testing.T) {
	model := reserved(t, &provider.Model{}, "applications: {db: {charm: db, num_units: 3}}", "a", "b", "c")
	machines := []inventory.Machine{{Name: "a", Base: "ubuntu@24.04"}, {Name: "b", Base: "debian@12"}, {Name: "c"}}
	has(t, must(Render(model, machines)).Notices, "Juju may refuse b (debian@12), as")
	_, notices, err := Bundle(model, machines)
	has(t, must(notices, err), "Juju may refuse b (debian@12), as")
}

func TestKubernetesGrowsByScaling(t *testing.T) {
	running := &provider.Model{Name: "cos", Kubernetes: true, Applications: []provider.Application{{Name: "loki"}}, Units: []provider.Unit{{Name: "loki/0"}}}
	model := &must(Merge(&provider.Model{}, running, nil)).Model
	model = reserved(t, model, "bundle: kubernetes\napplications: {loki: {scale: 3}, agent: {charm: agent, scale: 1, trust: true}}")
	has(t, planOf(must(Render(model, nil))), "deploy 'additions.yaml' 'agent' '--trust'\n", "run scale-application 'loki' '3'\n")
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
		must(Render(&merged(b, &provider.Model{}, status).Model, nil))
	}
}
