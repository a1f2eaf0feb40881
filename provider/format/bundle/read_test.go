package bundle

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

func save(t testing.TB, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// readText reads a bundle from a file called b.
func readText(t *testing.T, content string) (*provider.Request, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	return Read(save(t, "b", content))
}

// summary puts a request on a line, leaving out what is unset.
func summary(r *provider.Request) string {
	var words []string
	add := func(label string, value any) {
		if kept, ok := value.(provider.Kept); ok {
			text, _ := json.Marshal(kept, json.Deterministic(true))
			value = string(text)
		}
		if text := fmt.Sprint(value); !slices.Contains([]string{"", "0", "false", "[]", "map[]", "{}"}, text) {
			words = append(words, label+text)
		}
	}
	add("k8s=", r.Kubernetes)
	add("", r.Base)
	add("", r.Kept)
	add("", r.Relations)
	for _, h := range r.Hosts {
		add("", "#"+h.Key)
		add("", h.Constraints)
		add("", h.Base)
		add("", h.Profiles)
		add("", h.Kept)
	}
	for _, a := range r.Applications {
		add(a.Name, fmt.Sprintf("*%d", a.Units))
		add("to", a.To)
		add("", a.Constraints)
		add("", a.Base)
		add("", a.Spread)
		add("", a.Spreads)
		add("apart", a.ApartFrom)
		add("on=", a.ContainersOn)
		add("x", a.Multiple)
		add("", a.Profiles)
		add("", a.Bindings)
		add("", a.Storage)
		add("", a.Kept)
	}
	return strings.Join(words, " ")
}

// app is a bundle of one application, a.
func app(body string) string { return "applications: {a: {" + body + "}}" }

func TestRead(t *testing.T) {
	const base = "applications:\n  a: {num_units: 2, to: [new], constraints: mem=1G, options: {p: 1, q: 2}}\n  b: {num_units: 1}\n" +
		"machines: {0: }\nrelations: [[a:x, b:y]]\n---\n"
	const a = `a*2 to[new] mem=1G {"options":{"p":1,"q":2}}`
	for _, c := range []struct{ name, bundle, want, notice string }{
		{"services", "services: {a: {num_units: 2}}", "a*2", ""},
		{"subordinate", app("charm: ntp"), `a*0 {"charm":"ntp"}`, ""},
		{"only machines", "machines: {db: {constraints: cpu=1.0}, 1: }", "#db cores=1 #1", ""},
		{"every to", app(`num_units: 9, to: [0, new, "lxd:0", "kvm:new", b/1, "lxd:b/0", b, "zone:az1", "lxd:db"]`),
			"a*9 to[0 new lxd:0 kvm:new b/1 lxd:b/0 b zone:az1 lxd:db]", ""},
		{"lxc", app(`num_units: 2, to: ["lxc:0", "LXC:1"]`), "a*2 to[lxd:0 lxd:1]", "b:1: lxc: is read as lxd:"},
		{"scalar to", app("num_units: '1', to: 0"), "a*1 to[0]", "not a list"},
		{"spaced to", app("num_units: 1.0, to: [lxd: 0]"), "a*1 to[lxd:0]", "space after its colon"},
		{"blank count", app("num_units: "), "a*0", "means no units"},
		{"policies", app("num_units: 3, annotations: {zone-spread: Even, zone-multiple: '3', lxd-profiles: 'kvm, openvswitch', gui-x: 10}"),
			`a*3 even x3 [kvm openvswitch] {"annotations":{"gui-x":"10"}}`, ""},
		{"domains", app("num_units: 3, annotations: {rack-spread: Even, power-spread: best, apart-from: 'v Rack : m; w,', containers-on: ' o', worker-thread: 1}"),
			`a*3 map[power:best rack:even] apart[v rack:m w] on=o {"annotations":{"worker-thread":"1"}}`, ""},
		{"a kind as typed", app("annotations: {Power_Feed spread: distinct, apart-from: 'Power_Feed:b'}"), "a*0 map[power-feed:distinct] apart[power-feed:b]", "is read as power-feed-spread"},
		{"apart as typed", app("annotations: {apart_from: b}"), "a*0 apart[b]", "is read as apart-from"},
		{"apart as a list", app("annotations: {apart-from: [v, 'zone:w', rack: m]}"), "a*0 apart[v zone:w rack:m]", "Juju would refuse"},
		{"machine profiles", "machines: {0: {annotations: {lxd-profiles: [kvm], rack: r1}}}", `#0 [kvm] {"annotations":{"rack":"r1"}}`, ""},
		{"separators", app("num-units: 3"), "a*3", "num-units is read as num_units"},
		{"case", app("num_units: 3, annotations: {Zone_Spread: even}"), "a*3 even", "is read as zone-spread"},
		{"bindings and storage", app(`bindings: {"": oam, db: int}, storage: {osd: "2,1T"}`), "a*0 map[:oam db:int] map[osd:2,1T]", ""},
		{"bases", "series: jammy\nmachines: {0: {series: focal}, 1: }\n" + app("base: ubuntu@24.04/stable, series: noble"),
			"ubuntu@22.04 #0 ubuntu@20.04 #1 a*0 ubuntu@24.04", ""},
		{"unknown series", "series: zany\n" + app("num_units: 1"), `{"series":"zany"} a*1`, "series zany is not one"},
		{"kubernetes", "bundle: kubernetes\n" + app("scale: 2, to: [disk=ssd], series: kubernetes"), `k8s=true a*2 {"to":["disk=ssd"]}`, ""},
		{"scale and no units", app("scale: 2, num_units: 0"), "a*2", ""},
		{"kept values", app(`charm: c, channel: 1.30, options: {a: yes, b: "on", c: 22.10, d: "22.10", e: 18446744073709551615, f: null}`),
			`a*0 {"channel":"1.30","charm":"c","options":{"a":true,"b":"on","c":22.10,"d":"22.10","e":18446744073709551615,"f":null}}`, ""},
		{"unknown keys", "local_overlay_enabled: false\nx-series: 1\n" + app("num_units: 1, name: n1, date: d, todo: t, options: {spread: 1, to: me, lxd-profile: p}"),
			`{"local_overlay_enabled":false,"x-series":1} a*1 {"date":"d","name":"n1","options":{"spread":1,"to":"me","lxd-profile":"p"},"todo":"t"}`, ""},
		{"anchors", "variables: {n: &n 3}\napplication: &d {num_units: *n, constraints: mem=1G}\napplications: {a: *d, b: {<<: *d, num_units: 1}}",
			"a*3 mem=1G b*1 mem=1G", ""},
		{"json", "{\n\t\"applications\": {\"a\": {\"charm\": \".\\/c\", \"num_units\": 1}}\n}", `a*1 {"charm":"./c"}`, ""},
		{"windows", "\ufeffapplications:\r\n  a:\r\n    num_units: 1\r\n", "a*1", ""},

		{"overlay replaces", base + app("scale: 3, to: [0], constraints: cores=2, options: {p: null, r: 3}"),
			`[[a:x b:y]] #0 a*3 to[0] cores=2 {"options":{"q":2,"r":3}} b*1`, ""},
		{"overlay clears", base + app("options: , to: []"), "[[a:x b:y]] #0 a*2 mem=1G b*1", ""},
		{"overlay removes", base + "applications: {b: , c: {num_units: 1}}\nrelations: [[a, c]]", "[[a c]] #0 " + a + " c*1", ""},
		{"overlay machines", base + "machines: {1: }\nseries: noble", "ubuntu@24.04 [[a:x b:y]] #1 " + a + " b*1", ""},
		{"overlay default-base", base + "default-base: ubuntu@24.04", "[[a:x b:y]] #0 " + a + " b*1", "does nothing in an overlay"},
		{"repeated relation", base + "relations: [[b:y, a:x]]", "[[a:x b:y]] #0 " + a + " b*1", "given twice"},
		{"overlay does not change an alias", "applications: {a: &d {num_units: 1, annotations: {zone-spread: even}}, b: *d}\n---\n" +
			app("annotations: {zone-spread: ''}"), "a*1 b*1 even", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			request, notices, err := readText(t, c.bundle)
			if got := summary(request); got != c.want || err != nil {
				t.Errorf("got  %s, %v\nwant %s", got, err, c.want)
			}
			if len(notices) != min(1, len(c.notice)) || !strings.Contains(strings.Join(notices, ""), c.notice) {
				t.Errorf("notices are %q, want %q", notices, c.notice)
			}
		})
	}
}

// Each bundle has one mistake, which must not lead layout to find a second.
func TestOneMistake(t *testing.T) {
	const follower = "\n  b: {num_units: 1, to: [a/2]}"
	for content, want := range map[string]string{
		"# nothing":                                   "b: not a bundle: the file is empty",
		"hello":                                       `found "hello"`,
		"- {system_id: abc}":                          "list of MAAS machines",
		"machines: [{name: n1}]":                      "this is a fleet file",
		"model: {name: m}\nmachines: {}":              "juju status",
		"tosca_definitions_version: x":                "TOSCA",
		"stack: {services: {a: {}}}":                  "juju-deployer",
		"relations: [[a, b]]":                         "it has no applications; if it is an overlay",
		app("options: {p: 1}"):                        "no application has a charm or num_units",
		"applications:\n  a:" + follower:              "b:2: application a has no body",
		"applications: [a]":                           "applications must be a mapping",
		"aplications: {a: &a {num_units: 1}}":         "did you mean applications?",
		"services: {a: {charm: a}}\napplications: {}": "b:2: applications repeats services on line 1",

		"applications:\n  a: {num_unit: 3}" + follower:                   "b:2: application a: unknown key num_unit (did you mean num_units?)",
		"applications:\n  a: {num_units: three}" + follower:              "must be a whole number",
		"applications:\n  a: {num_units: 1000000000}" + follower:         "over the limit of 100000 units",
		"applications:\n  a: {charm: a, options: {num_units: 3}}":        "does nothing under options",
		"applications: {a: {num_units: 60000}, b: {num_units: 60000}}":   "application b: num_units",
		"machine: {0: }\n" + app("num_units: 1, to: [0]"):                "did you mean machines?",
		"machines: [0]\n" + app("num_units: 1, to: [0]"):                 "machines must be a mapping",
		"annotations: {zone-spread: even}\n" + app("num_units: 1"):       "in the bundle's annotations",
		"zone-spread: even\n" + app("num_units: 1"):                      "under an application's annotations",
		"bundle: kubernetes\nmachines: {0: }\n" + app("scale: 1"):        "cannot have machines",
		"bundle: kubernets\n" + app("scale: 1, to: [a=b]"):               "bundle must be kubernetes",
		"relations: [[a]]\n" + app("num_units: 1"):                       "two endpoints",
		"series: focal\ndefault-base: ubuntu@22.04\n" + app("charm: a"):  "give one of them",
		app("charm: a") + strings.Repeat("\n---\nname: n", MaxDocuments): "limit of 100 documents",
		app("charm: a") + "\n#" + strings.Repeat(" ", MaxFileSize):       "limit of 16 MiB",

		"machines: {0: {annotations: {zone-spread: even}}}": "does nothing on a machine",
		"machines: {0: {lxd-profiles: kvm}}":                "annotations",
		"machines: {0: {zone: az1}}":                        "write it in constraints",
		"machines: {New: }":                                 "cannot be called new",
		"applications: {a b: {charm: a}}":                   `"a b" cannot name an application`,

		app("units: 3"):                                 "did you mean num_units?",
		app("num_units: -1"):                            "whole number",
		app("num_units: 1.5"):                           "whole number",
		app("num_units: 010"):                           "whole number",
		app("num_units: 99999999999999999999"):          "over the limit",
		app("num_units: 1, scale: 1"):                   "not both",
		app("num_units: 1, num-units: 2"):               "num-units repeats num_units",
		app("num_units: 1, ot: [new]"):                  "did you mean to?",
		app("num_units: 1, placement: new"):             "did you mean to?",
		app("num_units: 1, to: ['docker:0']"):           "is not a placement",
		app("num_units: 1, to: [[0]]"):                  "not a list",
		app("contraints: mem=1G"):                       "did you mean constraints?",
		app("constraints: {mem: 1G}"):                   "must be one text",
		app("constraints: men=1G"):                      "did you mean mem?",
		app("storage: {osd: '1,2'}"):                    "count is given twice",
		app("base: 22.04"):                              "is not a base",
		app("series: $SERIES"):                          "is not a base",
		app("charm: a, zone_spread: even"):              "put zone-spread under",
		app("charm: a, options: {zone-spread: even}"):   "in the options of a",
		app("anotations: {zone-spread: even}"):          "did you mean annotations?",
		app("annotations: {zone-spraed: even}"):         "did you mean zone-spread?",
		app("annotations: {zones-spread: even}"):        "did you mean zone-spread?",
		app("annotations: {racks-spread: even}"):        "did you mean rack-spread?",
		app("annotations: {machines-spread: best}"):     "did you mean machine-spread?",
		app("annotations: {rack-sprad: even}"):          "did you mean rack-spread?",
		app("annotations: {spread-over-racks: even}"):   "did you mean rack-spread?",
		app("annotations: {powerSpread: even}"):         "did you mean power-spread?",
		app("annotations: {container-on: none}"):        "did you mean containers-on?",
		app("annotations: {containers-on: 'lxd:b'}"):    "did you mean b?",
		app("annotations: {containers-on: [b, c]}"):     "must name one application",
		app("annotations: {apart-from: ''}"):            "names no application",
		app("annotations: {apart-from: 'rack:'}"):       "as in rack:ceph-mon",
		app("annotations: {machine-spread: even}"):      "cannot be even",
		app("annotations: {all-spread: even}"):          "reserved",
		app("charm: a, rack-spread: even"):              "put rack-spread under",
		app("charm: a, options: {rack-spread: even}"):   "in the options of a",
		app("charm: a, options: {apart-from: b}"):       "in the options of a",
		app("annotations: {spread: even}"):              "did you mean zone-spread?",
		app("annotations: {zone-spread: evne}"):         "did you mean even?",
		app("annotations: {zone-spread: }"):             "is not even, distinct",
		app("annotations: {zone-spread: [even]}"):       "single value",
		app("annotations: {zone-multiple: 0}"):          "from 1 to",
		app("annotations: {num_units: 3}"):              "does nothing under annotations",
		app("annotations: {k: 'include-file://.'}"):     "not a regular file",
		app("scale: 1, annotations: {lxd-profile: ''}"): "did you mean lxd-profiles?",
	} {
		request, _, err := readText(t, content)
		mistakes, _ := errors.AsType[document.Mistakes](err)
		if len(mistakes) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want only %q", content, err, want)
		}
		if _, err := layout.Expand(&provider.Model{}, *request, nil); err != nil {
			t.Errorf("%.80q led to %v", content, err)
		}
	}
}

func TestAllMistakesWithTheirFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	_, _, err := Read(
		save(t, "b", "applications:\n  a:\n    num_unit: 1\n    constraints: mem=x cores=y\n    to:\n    - new\n    - '?'\n"),
		save(t, "o", "applications:\n  a:\n    annotations:\n      zone-spread: odd\n"))
	mistakes, _ := errors.AsType[document.Mistakes](err)
	var places []string
	for _, m := range mistakes {
		places = append(places, m.Position.String())
	}
	if want := []string{"b:3", "b:4", "b:4", "b:7", "o:4"}; !slices.Equal(places, want) {
		t.Errorf("got %v, want mistakes at %v", err, want)
	}
}

func TestInclude(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "-", "beside the bundle\n")
	save(t, "site/key", "\xff\x00")
	request, notices, err := Read(
		save(t, "b", app("charm: a, options: {p: 'include-file://-', q: 'include-file://replaced', r: 'include-file://absent'}")),
		save(t, "site/o", app("options: {q: 'include-base64://key'}")))
	want := `a*0 {"charm":"a","options":{"p":"beside the bundle\n","q":"/wA=","r":"include-file://absent"}}`
	if got := summary(request); got != want || err != nil || len(notices) != 1 || !strings.Contains(notices[0], "absent is missing") {
		t.Errorf("got %s, %q, %v", got, notices, err)
	}

	save(t, "half", strings.Repeat("x", MaxIncluded/2+1))
	_, _, err = Read(save(t, "b", app("charm: a, options: {p: 'include-file://site/key', q: &h 'include-file://half', r: *h}")))
	if err == nil || !strings.Contains(err.Error(), "use include-base64") || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestStandardInput(t *testing.T) {
	file, err := os.Open(save(t, filepath.Join(t.TempDir(), "b"), app("num_units: 2")))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = file
	if _, _, err := Read("-", "-"); err == nil {
		t.Error("standard input was read twice")
	}
	if request, _, err := Read("-"); err != nil || summary(request) != "a*2" || request.Applications[0].At.String() != "standard input:1" {
		t.Errorf("got %+v, %v", request, err)
	}
}
