package bundle

import (
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// deploy adds a bundle to a model.
func deploy(t testing.TB, dir string, model *provider.Model, content string) *provider.Model {
	t.Helper()
	request, _, err := Read(save(t, filepath.Join(dir, "b"), content))
	if err != nil {
		t.Fatalf("%v in\n%s", err, content)
	}
	draft, err := layout.Expand(model, *request, nil)
	if err != nil || draft.Clashes != nil {
		t.Fatalf("%v, %+v in\n%s", err, draft, content)
	}
	return draft.Model
}

func written(t testing.TB, model *provider.Model) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, model); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// colocatedUnits lists which units share each host and each container.
func colocatedUnits(model *provider.Model) []string {
	places := map[string]string{}
	for _, u := range model.Units {
		places[u.Host] += " " + u.Name
		places[u.Host+" "+u.Container] += " " + u.Name
	}
	var groups []string
	for place, units := range places {
		groups = append(groups, fmt.Sprint(strings.Contains(place, "/lxd/"), strings.Contains(place, "/kvm/"), units))
	}
	slices.Sort(groups)
	return groups
}

// checkExport checks that a model's export changes nothing in that model, and rebuilds it from an empty one.
func checkExport(t *testing.T, dir string, model *provider.Model) {
	t.Helper()
	export := written(t, model)
	if changes := layout.Changes(model, deploy(t, dir, model, export)); len(changes) > 0 {
		t.Fatalf("applying this again makes the changes %v:\n%s", changes, export)
	}
	rebuilt := deploy(t, dir, &provider.Model{}, export)
	if again := written(t, rebuilt); again != export || !slices.Equal(colocatedUnits(rebuilt), colocatedUnits(model)) {
		t.Fatalf("%s\nof %q came back as %q:\n%s", export, colocatedUnits(model), colocatedUnits(rebuilt), again)
	}
}

func TestWrite(t *testing.T) {
	model := deploy(t, t.TempDir(), &provider.Model{}, `
description: a test
series: jammy
machines:
  db: {constraints: mem=8192, annotations: {lxd-profiles: kvm, rack: 7}}
applications:
  web:
    options: {debug: no, answer: "no", version: 22.10}
    charm: web
    num_units: 2
    to: [lxd:db, zone:az1]
    bindings: {"": oam}
    storage: {logs: 10G}
    annotations: {zone-spread: distinct, zone-multiple: 1}
    offers: {site: {endpoints: [http]}}
  agent: {num_units: 1, to: [web/0]}
relations: [[web, agent]]
`)
	want := `description: a test
machines:
  "0":
    base: ubuntu@22.04
    constraints: zones=az1
  db:
    base: ubuntu@22.04
    constraints: mem=8G
    annotations:
      lxd-profiles: kvm
      rack: "7"
applications:
  agent:
    base: ubuntu@22.04
    num_units: 1
    to:
      - lxd:db
  web:
    charm: web
    base: ubuntu@22.04
    num_units: 2
    to:
      - agent/0
      - "0"
    bindings:
      "": oam
    storage:
      logs: 1,10G
    annotations:
      zone-multiple: "1"
      zone-spread: distinct
    options:
      debug: false
      answer: "no"
      version: 22.10
relations:
  - - web
    - agent
---
applications:
  web:
    offers:
      site:
        endpoints:
          - http
`
	if got := written(t, model); got != want {
		t.Errorf("got\n%s", got)
	}
	checkExport(t, t.TempDir(), model)
}

func TestExportRoundTrips(t *testing.T) {
	for name, content := range map[string]string{
		"only hosts":           "machines: {0: , spare: {constraints: mem=1G}}",
		"kubernetes":           "bundle: kubernetes\n" + app("charm: a, scale: 2, to: [disk=ssd]"),
		"two in one container": "applications: {a: {num_units: 2, to: [z/0, z/0]}, z: {num_units: 1, to: ['lxd:new']}}",
		"host named as an app": "machines: {a: }\napplications: {a: {num_units: 1, to: [a]}, b: {num_units: 1, to: ['lxd:a/0']}}",
		"host of another base": "series: jammy\nmachines: {0: {series: focal}}\n" + app("num_units: 1, to: [0]"),
		"unknown series":       "series: jammy\n" + app("num_units: 1, series: zany"),
		"images":               "machines: {0: {constraints: image-id=x}}\n" + app("num_units: 1, to: [0], constraints: image-id=y"),
	} {
		t.Run(name, func(t *testing.T) {
			checkExport(t, t.TempDir(), deploy(t, t.TempDir(), &provider.Model{}, content))
		})
	}
}

func TestExportAfterARelease(t *testing.T) {
	dir := t.TempDir()
	model := deploy(t, dir, &provider.Model{}, `applications:
  a: {num_units: 3, to: ["lxd:new"]}
  b: {num_units: 1, to: [a/2]}
  c: {num_units: 1, annotations: {lxd-profiles: kvm}}`)
	model.Units = slices.DeleteFunc(model.Units, func(u provider.Unit) bool { return u.Name == "a/0" || u.Name == "c/0" })
	export := written(t, model)
	if changes := layout.Changes(model, deploy(t, dir, model, export)); len(changes) > 0 || !strings.Contains(export, "- a/1\n") {
		t.Errorf("got the changes %v from\n%s", changes, export)
	}
}

func TestRandomLayoutsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	dir := t.TempDir()
	for range 300 {
		content := "machines: {0: , 2: , db: }\napplications:\n"
		places := []string{"0", "2", "db", "new", "zone:az1"}
		for _, n := range random.Perm(5) {
			to := make([]string, 1+random.IntN(3))
			for i := range to {
				to[i] = []string{"", "", "lxd:", "kvm:"}[random.IntN(4)] + places[random.IntN(len(places))]
			}
			content += fmt.Sprintf("  app%d: {num_units: %d, to: [%s]}\n", n, len(to), strings.Join(to, ", "))
			for i := range to {
				places = append(places, fmt.Sprintf("app%d/%d", n, i))
			}
		}
		checkExport(t, dir, deploy(t, dir, &provider.Model{}, content))
	}
}

// large is a bundle of 100 applications, with a machine and an entry of to for each unit.
func large(units int) string {
	var out strings.Builder
	out.WriteString("machines:\n")
	for i := range units {
		fmt.Fprintf(&out, "  \"%d\":\n    constraints: cores=8 mem=64G zones=az%d\n", i, i%3)
	}
	out.WriteString("applications:\n")
	for i := range units {
		if each := units / 100; i%each == 0 {
			fmt.Fprintf(&out, "  app%d:\n    charm: app\n    num_units: %d\n    to:\n", i/each, each)
		}
		fmt.Fprintf(&out, "    - lxd:%d\n", i)
	}
	return out.String()
}

func BenchmarkRead(b *testing.B) {
	for _, units := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			path := save(b, filepath.Join(b.TempDir(), "b"), large(units))
			for b.Loop() {
				if _, _, err := Read(path); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	model := deploy(b, b.TempDir(), &provider.Model{}, large(10_000))
	for b.Loop() {
		if err := Write(io.Discard, model); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAnnotationsAreWrittenOnce(t *testing.T) {
	model := &provider.Model{Applications: []provider.Application{{
		Name: "a", ContainersOn: "gone", ApartFrom: []provider.Separation{{Kind: "rack", Application: "b"}, {Kind: "rack", Application: "gone"}},
		Kept: provider.Kept{"annotations": []byte(`{"Apart_From": "old", "power-spread": "even"}`)},
	}, {Name: "b"}}}
	var text strings.Builder
	if err := Write(&text, model); err != nil {
		t.Fatal(err)
	}
	if want := "    annotations:\n      apart-from: rack:b\n      power-spread: even\n  b:"; !strings.Contains(text.String(), want) {
		t.Errorf("got\n%s", &text)
	}
}
