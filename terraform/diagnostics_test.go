package terraform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/value"
)

func TestDiagnostics(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	for want, config := range map[string]value.Map{
		`applications.web: No placement exists for model ceph: In applications["web"].units:`:       model("db", app(1), "web", app(9)),
		`applications.web: No placement exists for model ceph: In applications["web"].constraints:`: model("db", app(1), "web", app(1, "constraints", "mem=1T")),
		`In applications["web"].annotations["zone-spread"]:` + "\nThis zone policy cannot hold":     model("web", app(4, "annotations", value.Map{"zone-spread": "distinct"})),
		"It fits with:\n  map_spaces = { \"oam-space\" = \"oam\" }":                                 model("web", app(1, "bindings", value.Map{"": "oam-space"})),
		"map_machines.0: No placement exists":                                                       with(model("web", app(1, "constraints", "mem=1T", "to", value.List{"0"})), "machines", value.Map{"0": value.Map{}}, "map_machines", value.Map{"0": "node01"}),
		`In applications["web"].constraints:` + "\napplication web:":                                model("web", app(1, "constraints", "mme=1G")),
		"unknown key zone-sprad (did you mean zone-spread?)":                                        model("web", app(1, "annotations", value.Map{"zone-sprad": "even"})),
		`In applications["web"].to[1]:`:                                                             model("web", app(2, "to", value.List{"new", "nowhere"})),
		"application web: units must be a whole number":                                             model("web", app(-1)),
		"at applications: Cannot declare model ceph: give at le":                                    model(),
		"at applications: Cannot declare model ceph: give appl":                                     with(model("web", app(1)), "bundle", "x"),
		"at bundle: Cannot declare model ceph: bundle:3:":                                           {"name": "ceph", "bundle": "applications:\n  web:\n    num_units: many\n"},
		"at overlays.0:":                      {"name": "ceph", "bundle": "applications: {web: {num_units: 1}}", "overlays": value.List{"a: ["}},
		"at revision: revision cannot be set": with(model("web", app(1)), "revision", int64(1)),
		"at applications.web: Cannot declare model ceph: application web is null": model("web", nil),
		`write file("ceph/bundle.yaml")`:                                          {"name": "ceph", "bundle": "ceph/bundle.yaml"},
		"at name:":                                                                with(model("web", app(1)), "name", "a b"),
		"at constraints:":                                                         with(model("web", app(1)), "constraints", "mem=lots"),
		"at deployer:":                                                            with(model("web", app(1)), "deployer", "ansible"),
		"at deploy_timeout:":                                                      with(model("web", app(1)), "deploy_timeout", "soon"),
		"at erase:":                                                               with(model("web", app(1)), "erase", "yes"),
		"at source:":                                                              with(model("web", app(1)), "source", "dc9"),
		"at kernel:":                                                              with(model("web", app(1)), "kernel", "a b"),
		"at lxd_profiles:":                                                        with(model("web", app(1)), "lxd_profiles", value.List{"nope"}),
		"at timeouts.create":                                                      with(model("web", app(1)), "timeouts", value.Map{"create": "soon"}),
	} {
		s.workspace("a").refused(config, want)
	}
	w := s.workspace("a")
	w.apply(with(model("db", app(1), "web", app(1, "constraints", "instance-role=x")), "join", true))
	w.says("WARNING at applications.web: Notice on model ceph, application web", "WARNING at join:")
}

// Terraform has no flag that shows more, so a diagnostic leaves nothing out.
func TestDiagnosticsAreComplete(t *testing.T) {
	t.Parallel()
	s := newSite(t, 5)
	w := s.workspace("a")
	w.refused(with(model("web", app(15)), "machines", value.Map{"7": value.Map{}}), "web/12", "Notice: machine 7 is in no application's to")
	w.refused(value.Map{"name": "ceph", "bundle": "{constraints: mem=1G, applications: {web: {num_units: 16}}}"}, "top-level constraints do nothing")

	w.apply(model("web", app(15)))
	var broken []inventory.Machine
	var findings []string
	for i, h := range s.status().Hosts {
		broken = append(broken, inventory.Machine{Name: h.Machine, Zone: h.Zone, Unavailable: fmt.Sprint("fault ", i)})
		findings = append(findings, fmt.Sprintf("%s is down (fault %d)", h.Machine, i))
	}
	_, err := s.AddMachines(t.Context(), broken)
	s.ok(err)
	w.plan(model("web", app(15)))
	w.says(findings...)
}

func TestAdviceIsInTheWordsOfTheArguments(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	for want, config := range map[string]value.Map{
		`give deployer = "berth", or leave them out`:                           with(model("web", app(1)), "ephemeral", true),
		`for each SPACE in:` + "\n" + `  map_spaces = { "storage" = "SPACE" }`: model("web", app(1, "bindings", value.Map{"": "storage"})),
		"this is a fleet file":  {"name": "ceph", "bundle": "machines: [{name: a}]"},
		"this file in overlays": {"name": "ceph", "bundle": "applications: {web: {options: {a: b}}}"},
	} {
		w := s.workspace("a")
		w.refused(config, want)
		if strings.Contains(w.said, "--") {
			t.Errorf("a flag is named in:\n%s", w.said)
		}
	}
}

func TestACommandKeepsItsFlags(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	w := s.workspace("a")
	w.apply(model("web", app(1)))
	h := s.status().Hosts[0]
	known := inventory.Machine{Name: h.Machine, Source: inventory.JujuSource, InstanceID: "manual:" + h.Address}
	_, err := s.Import(t.Context(), provider.ImportRequest{
		Model: "ceph", Machines: []provider.RunningMachine{{Host: "0", Machine: known}},
		Running: provider.Model{
			Name: "prod", Hosts: []provider.Host{{ID: "0", KnownAs: known.InstanceID}},
			Applications: []provider.Application{{Name: "web"}}, Units: []provider.Unit{{Name: "web/0", Host: "0"}},
		},
	})
	s.ok(err)
	w.apply(nil)
	w.says("berth machines set --free " + h.Machine)
}
