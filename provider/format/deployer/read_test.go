package deployer_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/layout"
)

// read reads the target t of main.yaml among some files. Any overlay.yaml is merged in.
func read(t *testing.T, files map[string]string) (*provider.Model, string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var options format.Options
	options.Target = "t"
	if files["overlay.yaml"] != "" {
		options.Overlays = []string{filepath.Join(dir, "overlay.yaml")}
	}
	request, notices, err := format.Read(filepath.Join(dir, "main.yaml"), options)
	if err != nil {
		return nil, "", err
	}
	draft, err := layout.Expand(&provider.Model{}, *request, nil)
	if err != nil {
		return nil, "", err
	}
	return draft.Model, strings.Join(notices, "\n"), nil
}

// summary writes each unit with its place, and then what hosts and applications ask.
func summary(m *provider.Model) string {
	var parts []string
	for _, u := range m.Units {
		parts = append(parts, u.Name+"@"+cmp.Or(u.Container, u.Host))
	}
	for _, h := range m.Hosts {
		if !h.Constraints.IsZero() {
			parts = append(parts, fmt.Sprintf("%s(%s)", h.ID, h.Constraints))
		}
	}
	for _, a := range m.Applications {
		if !a.Constraints.IsZero() {
			parts = append(parts, fmt.Sprintf("%s{%s}", a.Name, a.Constraints))
		}
	}
	return strings.Join(parts, " ")
}

// check compares with a summary, or after ! with a part of the error.
func check(t *testing.T, files map[string]string, want, notice string) *provider.Model {
	t.Helper()
	model, notices, err := read(t, files)
	switch part, fails := strings.CutPrefix(want, "!"); {
	case fails && !strings.Contains(fmt.Sprint(err), part), !fails && err != nil:
		t.Errorf("%v\ngot error %v\nwant %s", files, err, want)
	case !fails && summary(model) != want:
		t.Errorf("%v\ngot  %s\nwant %s", files, summary(model), want)
	case !strings.Contains(notices, notice):
		t.Errorf("%v\ngot notices %q, want %q", files, notices, notice)
	}
	return model
}

func TestServices(t *testing.T) {
	for _, c := range []struct{ service, want, notice string }{
		{"", "s/0@2", "so one unit on a new host"},
		{"num_units: 0", "", ""},
		{"Num-Units: 2", "s/0@2 s/1@3", ""},
		{"charm: 'cs:trusty/ntp-14', num_units: 1", "", "names of subordinate charms"},
		{"charm: ntp, to: new", "s/0@2", ""},
		{"to: 'lxc:a=1'", "s/0@1/lxd/0", ""},
		{"to: [lxc: a=1]", "s/0@1/lxd/0", ""},
		{"to: 'lxd:a/1'", "s/0@1/lxd/0", ""},
		{"force-machine: a", "s/0@0", ""},
		{"num_units: 2, to: [a=0, 'kvm:a']", "s/0@0 s/1@1/kvm/0", ""},
		{"num_units: 2, to: 'lxc:a'", "s/0@0/lxd/0 s/1@2", "more units than to entries"},
		{"to: [a=1, a=0]", "s/0@1", "entries do nothing"},
		{"to: 'lxc:a=2'", "s/0@2", "a has no unit 2"},
		{"to: zone=az1", "s/0@2 2(zones=az1)", ""},
		{"to: 'lxc:maas=node7.maas'", "s/0@node7 node7(maas-name=node7)", "in no container"},
		{"constraints: {cpu-cores: 2, tags: [x, z]}", "s/0@2 s{cores=2 tags=x,z}", ""},
		{"to: a=first", "!is not a placement", ""},
		{"to: b=0", "!no machine or application b", ""},
		{"to: 7", "!machine 7 is not declared", ""},
		{"num_units: many", "!must be a whole number", ""},
		{"num_unit: 3", "!did you mean num_units?", ""},
	} {
		want := c.want
		if !strings.HasPrefix(want, "!") {
			want = strings.TrimSpace("a/0@0 a/1@1 " + want)
		}
		check(t, map[string]string{"main.yaml": "t: {services: {a: {num_units: 2}, s: {" + c.service + "}}}"}, want, c.notice)
	}
	check(t, map[string]string{"main.yaml": "t: {services: {a: {to: 0}, b: {to: 'lxc:0'}}}"}, "a/0@0 b/0@0/lxd/0", "bootstrap node")
}

func TestInheritance(t *testing.T) {
	const base = "base: {services: {a: {num_units: 2, constraints: mem=1G}}}\n"
	for text, want := range map[string]string{
		base + "t: {inherits: base, services: {a: {num_units: 1}}}":                               "a/0@0 a{mem=1G}",
		base + "t: {inherits: base, services: }":                                                  "a/0@0 a/1@1 a{mem=1G}",
		base + "one: {inherits: base, services: {a: {num_units: 1}}}\nt: {inherits: [one, base]}": "a/0@0 a{mem=1G}",
		base + "one: {inherits: base, services: {a: {num_units: 1}}}\nt: {inherits: [base, one]}": "a/0@0 a/1@1 a{mem=1G}",
		base + "t: {inherits: bsae}":                                                              "!did you mean base?",
		base + "t: {inherit: base, services: {b: }}":                                              "!did you mean inherits?",
		"t: {inherits: u}\nu: {inherits: t}":                                                      "!in a circle: t from u from t",
		base:                                                                                      "!there is no target t; there are base",
	} {
		check(t, map[string]string{"main.yaml": text}, want, "")
	}
}

func TestSeveralFiles(t *testing.T) {
	files := map[string]string{
		"main.yaml":    "include-config: more/b.yaml\nt: {services: {a: {num_units: 3, constraints: mem=1G}}}",
		"more/b.yaml":  "t: {services: {a: {num_units: 2}}}",
		"overlay.yaml": "t: {services: {a: {constraints: mem=2G}}}",
	}
	check(t, files, "a/0@0 a/1@1 a{mem=2G}", "")
	files["overlay.yaml"] = "applications: {a: {num_units: 9}}"
	check(t, files, "!under the name of a target", "")
	check(t, map[string]string{"main.yaml": "include-configs: [main.yaml]"}, "!include each other", "")
	check(t, map[string]string{"main.yaml": "include-config: b.yaml"}, "!cannot include b.yaml", "")
}

func TestRelationsAddUp(t *testing.T) {
	model := check(t, map[string]string{"main.yaml": "base: {services: {a: , b: , c: }, relations: {a: {weight: 1, consumes: [b]}}}\n" +
		"t: {inherits: base, relations: [[b, [a, c]]]}"}, "a/0@0 b/0@1 c/0@2", "")
	if got := fmt.Sprint(model.Relations); got != "[[a b] [b c]]" {
		t.Errorf("got relations %s", got)
	}
}

func TestLocalCharmsAndOverrides(t *testing.T) {
	model := check(t, map[string]string{
		"main.yaml":                 "t: {series: trusty, overrides: {debug: true, region: eu, num_units: 5}, services: {a: {options: {debug: false}}, ntp: , side: {num_units: 2}}}",
		"trusty/ntp/metadata.yaml":  "name: ntp",
		"trusty/side/metadata.yaml": "subordinate: true",
		"trusty/side/config.yaml":   "options: {region: {type: string}}",
	}, "a/0@0 ntp/0@1", "will lack them: num_units")
	if a, side := model.Applications[0].Kept["options"], model.Applications[2].Kept["options"]; string(a) != `{"debug":true}` || string(side) != `{"region":"eu"}` {
		t.Errorf("got options %s and %s", a, side)
	}
}
