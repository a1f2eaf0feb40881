package juju

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/bundle"
	"github.com/berth-project/berth/provider/layout"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// reserved adds a bundle to a model, and gives its new hosts the named MAAS machines.
func reserved(t testing.TB, model *provider.Model, text string, machines ...string) *provider.Model {
	t.Helper()
	request, _, err := bundle.Read(file(t, text))
	model = must(layout.Expand(model, *must(request, err), nil)).Model
	for i := range model.Hosts {
		if h := &model.Hosts[i]; h.Machine == "" {
			h.Machine, h.InstanceID, h.State, machines = machines[0], machines[0], provider.Reserved, machines[1:]
		}
	}
	return model
}

// merged imports a status, and perhaps a bundle. A machine's name is its instance id.
func merged(t testing.TB, model *provider.Model, status string, exported ...string) *provider.Plan {
	t.Helper()
	paths := []string{file(t, "model: {name: prod}\n"+status)}
	for _, text := range exported {
		paths = append([]string{file(t, text)}, paths...)
	}
	request, _, err := ReadRunning(paths...)
	for i, h := range must(request, err).Running.Hosts {
		request.Running.Hosts[i].Machine = h.KnownAs
	}
	return must(Merge(model, &request.Running, request.Undescribed))
}

func outline(m *provider.Model) string {
	var words []string
	for _, h := range m.Hosts {
		words = append(words, h.ID+"="+h.Machine+map[bool]string{false: "?"}[h.State == provider.Confirmed])
	}
	for _, u := range m.Units {
		words = append(words, u.Name+"@"+max(u.Host, u.Container)+map[bool]string{false: "?"}[u.Confirmed])
	}
	return strings.Join(words, " ")
}

func same(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func has(t *testing.T, text any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			t.Errorf("%q is missing from:\n%v", word, text)
		}
	}
}

const (
	twoUnits = "applications: {db: {charm: db, num_units: 2, to: [lxd:new]}}"
	bothRun  = `machines: {0: {instance-id: b}, 1: {instance-id: a}}
applications: {db: {units: {db/0: {machine: 0/lxd/3}, db/1: {machine: 1/lxd/0}}}}`
)

func TestMergePlaces(t *testing.T) {
	for name, c := range map[string]struct{ earlier, status, want, difference string }{
		"swapped numbers": {"", bothRun, "0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
		"what waits gets out of the way": {"", "machines: {0: {instance-id: b}}\napplications: {db: {units: {db/0: {machine: 0/lxd/0}}}}",
			"0=b 2=a? db/0@0/lxd/0 db/2@2/lxd/0?", ""},
		"a pending machine uses up its number": {"", "machines: {5: {instance-id: pending}}\napplications: {db: {units: {db/4: {machine: 5}}}}",
			"6=a? 7=b? db/5@6/lxd/0? db/6@7/lxd/0?", ""},
		"a unit went elsewhere": {"", strings.Replace(bothRun, "id: b", "id: c", 1),
			"0=c 1=a db/0@0/lxd/3 db/1@1/lxd/0", "has db/0 in a container on c; it was planned in a container on b"},
		"a machine has gone": {bothRun, "machines: {1: {instance-id: a}}\napplications: {db: {units: {db/1: {machine: 1/lxd/0}}}}",
			"1=a db/1@1/lxd/0", "machine 0 (b) is gone"},
		"an application has gone": {bothRun, "machines: {0: {instance-id: b}, 1: {instance-id: a}}\napplications: {}", "0=b 1=a", "db is gone"},
		"a machine and a unit are broken": {bothRun,
			"machines: {0: {status-error: x}, 1: {instance-id: a}}\napplications: {db: {units: {db/0: {machine: 0/lxd/3}, db/1: {status-error: x}}}}",
			"0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
		"an application is broken": {bothRun, "machines: {0: {instance-id: b}, 1: {instance-id: a}}\napplications: {db: {status-error: x}}",
			"0=b 1=a db/0@0/lxd/3 db/1@1/lxd/0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			model := reserved(t, &provider.Model{}, twoUnits, "a", "b")
			if c.earlier != "" {
				model = &merged(t, model, c.earlier).Model
			}
			plan := merged(t, model, c.status)
			same(t, outline(&plan.Model), c.want)
			same(t, len(plan.Containers), fmt.Sprint(len(plan.Units)))
			if has(t, plan.Differences, c.difference); c.difference == "" {
				same(t, plan.Differences, "[]")
			}
			same(t, merged(t, &plan.Model, c.status).Changes, "[]")
		})
	}
}

func TestNumbersAreNotReused(t *testing.T) {
	model := &merged(t, &provider.Model{}, bothRun).Model
	model = &merged(t, model, "machines: {}\napplications: {db: {}}").Model
	same(t, outline(reserved(t, model, "applications: {db: {num_units: 1}}", "c")), "2=c? db/2@2?")
}

func TestMergeSettings(t *testing.T) {
	const status = "machines: {0: {instance-id: a}}\napplications: {db: {charm: db, charm-channel: latest/stable, units: {db/0: {machine: 0}}}}"
	exported := func(options string) string {
		return "applications: {db: {charm: db, constraints: arch=amd64 mem=8192M, options: " + options + "}}"
	}
	model := reserved(t, &provider.Model{}, `applications: {db: {charm: "ch:db", channel: stable, num_units: 1,
  constraints: mem=8G features=kvm, annotations: {zone-spread: distinct}, options: {ours: 1, theirs: 1, default: 1}}}`, "a")
	plan := merged(t, model, status, exported("{ours: 1, theirs: 1}"))
	same(t, plan.Differences, "[]")
	same(t, layout.Changes(settingsOf(model), settingsOf(&plan.Model)), "[]")

	model = reserved(t, &plan.Model, "applications: {db: {num_units: 0, options: {ours: 2}}}")
	plan = merged(t, model, status, exported("{ours: 1, theirs: 3, unknown: 4}"))
	same(t, plan.Differences, "[{db has other values for the options theirs}]")
	same(t, plan.Applications[0].Kept[keyOptions], `{"default":1,"ours":2,"theirs":3,"unknown":4}`)
	same(t, string(must(Render(&plan.Model, nil)).Files[OptionsFile]), Mark+"db:\n  ours: 2\n")
}

func TestRelationsOfAStatus(t *testing.T) {
	plan := merged(t, &provider.Model{}, `application-endpoints: {far: {url: "admin/cos.far"}}
applications:
  a: {relations: {peers: [a], db: [b], x: [c], y: [c], logs: [far]}}
  b: {relations: {sql: [a]}}
  c: {relations: {p: [a], q: [a]}}
  d: {relations: {m: [{related-application: e, interface: one}], n: [{related-application: e, interface: two}]}}
  e: {relations: {r: [{related-application: d, interface: two}], s: [{related-application: d, interface: one}]}}`)
	same(t, plan.Relations, "[[a:db b:sql] [a:x c] [a:y c] [a:logs far] [d:m e:s] [d:n e:r]]")
	same(t, plan.Kept[keySaas], `{"far":{"url":"admin/cos.far"}}`)
}

func TestImportMistakes(t *testing.T) {
	const named = "model: {name: prod}\n"
	for want, texts := range map[string][]string{
		"is not a machine's number":      {named + "machines: {x: {}}"},
		"which the status does not list": {named + "applications: {db: {units: {db/0: {machine: 4}}}}"},
		"is not a unit of db":            {named + "applications: {db: {units: {web/0: {}}}}"},
		"lists only machines":            {"model: prod\nmachines: {}"},
		"web is not in the status":       {named + bothRun, "applications: {web: {charm: web}}"},
		"not the output of one juju":     {twoUnits, twoUnits},
		"not a bundle":                   {named + bothRun, named + bothRun},
	} {
		var paths []string
		for _, text := range texts {
			paths = append(paths, file(t, text))
		}
		_, _, err := ReadRunning(paths...)
		has(t, err, want)
	}
	_, err := Merge(&merged(t, &provider.Model{Name: "m"}, bothRun).Model, &provider.Model{Name: "staging"}, nil)
	has(t, err, "model m is Juju's prod, and this is staging")
}
