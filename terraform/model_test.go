package terraform

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/value"
)

func app(units int, more ...any) value.Map {
	return with(value.Map{"units": int64(units)}, more...)
}

// with copies a map, and sets some pairs of key and value.
func with(m value.Map, pairs ...any) value.Map {
	m = maps.Clone(m)
	for pair := range slices.Chunk(pairs, 2) {
		m[value.As[string](pair[0])] = pair[1]
	}
	return m
}

func model(applications ...any) value.Map {
	return value.Map{"name": "ceph", "applications": with(value.Map{}, applications...)}
}

func ceph(osds, mons int) value.Map {
	return model("osd", app(osds, "constraints", "mem=64G", "annotations", value.Map{"zone-spread": "even"}),
		"mon", app(mons, "annotations", value.Map{"containers-on": "osd", "zone-spread": "distinct"}, "bindings", value.Map{"": "oam", "public": "public"}))
}

func TestOutputs(t *testing.T) {
	t.Parallel()
	w := newSite(t, 3).workspace("a")
	config := ceph(6, 3)
	config["relations"] = value.List{value.List{"mon:osd", "osd"}}
	state := w.apply(config)
	same(t, "planned hosts", value.Keys(w.planned["hosts"]), []string{"0", "1", "2", "3", "4", "5"})
	same(t, "planned containers", value.Keys(w.planned["containers"]), []string{"mon/0", "mon/1", "mon/2"})
	same(t, "a new unit's host", at(w.planned, "units", "osd/4", "host"), "4")
	same(t, "a new host's machine", at(w.planned, "hosts", "4", "machine"), value.Unknown)
	status := w.status()
	for _, h := range status.Hosts {
		for name, want := range (value.Map{"machine": h.Machine, "zone": h.Zone, "address": h.Address, "ssh_user": "ubuntu", "arch": "amd64", "source_type": "manual", "system_id": nil}) {
			same(t, name, at(state, "hosts", h.ID, name), want)
		}
	}
	for _, u := range status.Units[:3] {
		same(t, "container", at(state, "containers", u.Name, "id"), u.Container)
		same(t, "its host", at(state, "containers", u.Name, "host"), u.Host)
		same(t, "its constraints", at(state, "containers", u.Name, "constraints"), "spaces=oam,public")
		same(t, "its key", at(state, "units", u.Name, "container_key"), u.Name)
	}
	same(t, "relations", state["resolved_relations"], config["relations"])
	w.apply(nil)
	if _, err := w.Status(t.Context(), "ceph"); !errors.Is(err, provider.ErrNotFound) {
		t.Errorf("after the destroy: %v", err)
	}
}

func TestEntriesHaveTheFieldsOfTheJSON(t *testing.T) {
	t.Parallel()
	// kept may hold secrets, and only a former host has erase.
	left := []string{"kept", "erase"}
	for typ, attributes := range map[reflect.Type][]string{
		reflect.TypeFor[provider.Host]():      slices.Collect(maps.Keys(hostFields.attributes())),
		reflect.TypeFor[provider.Guest]():     slices.Collect(maps.Keys(guestFields.attributes())),
		reflect.TypeFor[provider.Container](): slices.Collect(maps.Keys(containerFields.attributes())),
		reflect.TypeFor[provider.Unit]():      slices.Collect(maps.Keys(unitFields.attributes())),
		reflect.TypeFor[provider.Change]():    slices.Collect(maps.Keys(changeFields.attributes())),
	} {
		for _, f := range reflect.VisibleFields(typ) {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if !f.Anonymous && key != "-" && !slices.Contains(left, key) && !slices.Contains(attributes, strings.ReplaceAll(key, "-", "_")) {
				t.Errorf("the outputs lack %s of a %s", key, typ.Name())
			}
		}
	}
}

func TestEverySettingHasAnArgument(t *testing.T) {
	t.Parallel()
	settings := reflect.ValueOf(declare(ceph(1, 1)).request.Settings)
	for field, setting := range settings.Fields() {
		if setting.IsNil() && field.Name != "Manager" {
			t.Errorf("no argument sets %s", field.Name)
		}
	}
}

// Whatever is declared, and whatever happens outside, a plan is kept to, the next is empty, and what stays does not move.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newSite(t, 9).workspace("a")
		for step := range 8 {
			config := ceph(3+random.IntN(5), 1+random.IntN(3))
			applications := value.As[value.Map](config["applications"])
			if random.IntN(2) == 0 {
				applications["api"] = app(1+random.IntN(3), "to", value.List{"lxd:new"}, "options", value.Map{"step": fmt.Sprint(step)})
			}
			if random.IntN(2) == 0 {
				applications["agent"] = app(1, "to", value.List{"mon"}, "constraints", fmt.Sprintf("cores=%d", 1+step%2))
			}
			if random.IntN(2) == 0 {
				config["zones"], config["deployer"] = value.List{"az3", "AZ2", "az1"}, "juju"
			}
			var before *provider.Plan
			if step > 0 {
				disturb(w.site, random)
				before = w.status()
			}
			w.apply(config)
			if before != nil {
				checkNothingMoved(t, before, w.status())
			}
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
		}
	}
}

func disturb(s *site, random *rand.Rand) {
	status := s.status()
	host := status.Hosts[random.IntN(len(status.Hosts))]
	var err error
	switch random.IntN(5) {
	case 0:
		_, err = s.Replace(s.Context(), provider.ReplaceRequest{Model: "ceph", Host: host.ID})
	case 1:
		_, err = s.Release(s.Context(), provider.ReleaseRequest{Model: "ceph", Units: []string{status.Units[0].Name}})
	case 2:
		_, err = s.Reserve(s.Context(), provider.Request{Model: "ceph", Settings: provider.SettingsChange{Source: new("manual")}})
	}
	s.ok(err)
}

func checkNothingMoved(t *testing.T, before, after *provider.Plan) {
	t.Helper()
	for _, was := range before.Units {
		if i := slices.IndexFunc(after.Units, func(u provider.Unit) bool { return u.Name == was.Name }); i >= 0 {
			same(t, "unit", after.Units[i], was)
		}
	}
}

func TestADrainIsNotUndone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	w := s.workspace("a")
	config := with(ceph(3, 3), "search_limit", int64(1<<62+1))
	before := w.apply(config)
	_, err := s.Drain(t.Context(), provider.DrainRequest{Selectors: []string{value.As[string](at(before, "hosts", "1", "machine"))}}, provider.Operator{})
	s.ok(err)
	drained := s.status()
	after := w.apply(config)
	same(t, "the revision", s.status().Basis.Revision, drained.Basis.Revision)
	for _, h := range drained.Hosts {
		same(t, "its machine", at(after, "hosts", h.ID, "machine"), h.Machine)
		same(t, "whether it stayed", reflect.DeepEqual(at(before, "hosts", h.ID), at(after, "hosts", h.ID)), h.ID != "1")
	}
}

func TestDroppingEveryUnit(t *testing.T) {
	t.Parallel()
	w := newSite(t, 1).workspace("a")
	w.apply(model("old", app(1)))
	w.refused(model("old", value.Map{}), "ERROR at applications.old", "write units = 0")
	same(t, "units", value.Keys(w.apply(model("new", app(1)))["units"]), []string{"new/0"})
}

func TestAContainerKeepsItsKey(t *testing.T) {
	t.Parallel()
	w := newSite(t, 1).workspace("a")
	db, agent := app(1, "to", value.List{"lxd:0"}), app(1, "to", value.List{"db"})
	machines := value.Map{"0": value.Map{}}
	w.apply(with(model("db", db), "machines", machines))
	state := w.apply(with(model("db", db, "agent", agent), "machines", machines))
	same(t, "with a unit that sorts first", value.Keys(state["containers"]), []string{"db/0"})
	state = w.apply(with(model("agent", app(1)), "machines", machines))
	same(t, "without its first unit", value.Keys(state["containers"]), []string{"db/0"})
	same(t, "its unit's", at(state, "units", "agent/0", "container_key"), "db/0")
}

func TestWhatChangedOutside(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	w := s.workspace("a")
	config := with(model("store", app(1, "to", value.List{"db"}), "web", app(2)), "machines", value.Map{"db": value.Map{}}, "map_machines", value.Map{"db": "node04"})
	same(t, "the mapped machine", at(w.apply(config), "hosts", "db", "machine"), "node04")

	_, err := s.AddMachines(t.Context(), []inventory.Machine{{Name: "node04", Zone: "az2", Unavailable: "no power"}})
	s.ok(err)
	same(t, "a host that is down", at(w.apply(config), "hosts", "db", "down"), "no power")
	w.says("WARNING at name: Model ceph is NOT OK", "node04 is down (no power)", "berth replace")
	same(t, "warnings", strings.Count(w.said, "WARNING"), 1)

	_, err = s.Replace(t.Context(), provider.ReplaceRequest{Model: "ceph", Host: "db", With: "node07"})
	s.ok(err)
	revision := s.status().Basis.Revision
	same(t, "a host that was replaced", at(w.apply(config), "hosts", "db", "machine"), "node07")
	same(t, "the revision after that", s.status().Basis.Revision, revision)

	_, err = s.Release(t.Context(), provider.ReleaseRequest{Model: "ceph", Units: []string{"web/1"}})
	s.ok(err)
	same(t, "units after a release", value.Keys(w.apply(config)["units"]), []string{"store/0", "web/0", "web/2"})
	w.says("Model ceph differs from its arguments", "add-unit")
}

func TestAPlanIsStaleOnceItsModelChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	w := s.workspace("a")
	w.apply(ceph(3, 1))
	prior, planned, _ := w.plan(ceph(6, 1))
	_, err := s.Replace(t.Context(), provider.ReplaceRequest{Model: "ceph", Host: "0"})
	s.ok(err)
	if w.applyPlan(prior, planned, ceph(6, 1)) {
		t.Error("a stale plan was applied")
	}
	w.says("Model ceph has changed since it was read")
	same(t, "hosts", len(s.status().Hosts), 3)
	w.apply(ceph(6, 1))
}

func TestAFailureAfterThePlanChangesNoKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	w := s.workspace("a")
	w.apply(model("web", app(4, "annotations", value.Map{"zone-spread": "none"})))
	config := model("web", app(3, "annotations", value.Map{"zone-spread": "none"}))
	prior, planned, _ := w.plan(config)
	kept := value.Keys(planned.values["hosts"])
	_, err := s.AddMachines(t.Context(), []inventory.Machine{{Name: value.As[string](at(prior.values, "hosts", kept[0], "machine")), Unavailable: "no power"}})
	s.ok(err)
	if !w.applyPlan(prior, planned, config) {
		t.Fatal(w.said)
	}
	same(t, "hosts", value.Keys(w.apply(config)["hosts"]), kept)
}

func TestAnotherModelOfTheName(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	ours, theirs := s.workspace("ours"), s.workspace("theirs")
	prior, planned, _ := ours.plan(ceph(3, 1))
	theirs.apply(ceph(3, 1))
	if ours.applyPlan(prior, planned, ceph(3, 1)) {
		t.Error("a model that was made since the plan was adopted")
	}
	ours.refused(ceph(3, 1), "ERROR at name: Model ceph exists already", "import")

	_, err := s.Release(t.Context(), provider.ReleaseRequest{Model: "ceph", All: true})
	s.ok(err)
	_, err = s.Reserve(t.Context(), declare(ceph(3, 1)).request)
	s.ok(err)
	ours.refused(ceph(3, 1), "exists already")
	stored := theirs.stored
	theirs.apply(nil)
	theirs.says("no longer this resource's")
	r := s.start("theirs")
	r.apply("berth_model", stored, object{}, nil) // as with -refresh=false
	same(t, "hosts after the destroy of an earlier model", len(s.status().Hosts), 3)
}

func TestAModelThatAKilledApplyLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	w := s.workspace("a")
	hosts := w.apply(ceph(3, 1))["hosts"]
	lost := w.stored
	w.stored = object{}
	w.refused(ceph(6, 1), "exists already")
	same(t, "hosts", w.apply(ceph(3, 1))["hosts"], hosts)
	w.says("Model ceph is left from an earlier apply")

	w.stored = lost
	w.apply(nil)
	same(t, "hosts after a destroy from the state that was lost", len(s.status().Hosts), 3)
}

func TestOneNameTwiceInAnApply(t *testing.T) {
	t.Parallel()
	r := newSite(t, 4).start("a")
	planned, _ := r.plan("berth_model", object{}, ceph(3, 1))
	_, first := r.apply("berth_model", object{}, planned, ceph(3, 1))
	_, second := r.apply("berth_model", object{}, planned, ceph(3, 1))
	same(t, "created", []bool{first, second}, []bool{true, false})
}

// A resource that is renamed without a moved block is destroyed and created at once. One that is copied would take the other's model.
func TestTwoResourcesForOneModel(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	w := s.workspace("a")
	w.apply(ceph(3, 1))
	for what, oldConfig := range map[string]value.Map{"destroyed": nil, "kept": ceph(3, 1), "given another name": with(ceph(3, 1), "name", "other")} {
		for _, newFirst := range []bool{false, true} {
			r := s.start("a")
			if newFirst {
				r.plan("berth_model", object{}, ceph(3, 1))
			}
			prior, _ := r.refresh("berth_model", w.stored)
			r.plan("berth_model", prior, oldConfig)
			if !newFirst {
				r.plan("berth_model", object{}, ceph(3, 1))
			}
			if said := strings.Join(r.said, "\n"); !strings.Contains(said, "Two resources are for model ceph") {
				t.Errorf("the old resource is %s, the new one is planned first: %v; the plan said:\n%s", what, newFirst, said)
			}
		}
	}
}

// Terraform destroys a tainted resource with the private state of its successor's plan, which is empty.
func TestReplacingATaintedModel(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	w := s.workspace("a")
	earlier := object{values: w.apply(ceph(3, 1))}
	tainted := object{values: w.apply(ceph(6, 1))}
	r := s.start("a")
	if _, ok := r.apply("berth_model", earlier, object{}, nil); ok {
		t.Error("a model that has changed since it was read was given up")
	}
	same(t, "hosts", len(s.status().Hosts), 6)

	r.apply("berth_model", tainted, object{}, nil)
	if _, err := s.Status(t.Context(), "ceph"); !errors.Is(err, provider.ErrNotFound) {
		t.Errorf("the tainted model is still there: %v; the apply said %q", err, r.said)
	}
}

func TestReplacingAModelThatWasNotRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	w := s.workspace("a")
	w.apply(model("old", app(1)))
	config := model("web", app(1))
	w.apply(config)
	// These are Terraform's calls for -replace with -refresh=false.
	r := s.start("a")
	update, _ := r.plan("berth_model", w.stored, config)
	planned, ok := r.plan("berth_model", object{private: update.private}, config)
	if !ok {
		t.Fatal(r.said)
	}
	same(t, "hosts", value.Keys(planned.values["hosts"]), []string{"0"})
}

func TestReplacingAModelOnAFullFleet(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	w := s.workspace("a")
	w.apply(model("old", app(1), "web", app(2)))
	w.apply(model("web", app(2)))
	config := model("web", app(3))
	r := s.start("a")
	prior, _ := r.refresh("berth_model", w.stored)
	planned, ok := r.plan("berth_model", object{}, config)
	if !ok {
		t.Fatal(r.said)
	}
	r = s.start("a")
	r.apply("berth_model", prior, object{}, nil)
	created, _ := r.apply("berth_model", object{}, planned, config)
	same(t, "hosts", value.Keys(created.values["hosts"]), []string{"0", "1", "2"})
}

func TestImport(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	config := with(ceph(6, 3), "zones", value.List{"az1", "az2", "az3"})
	value.As[value.Map](config["applications"])["logs"] = value.Map{"charm": "filebeat", "options": value.Map{"level": "info"}}
	first, second := s.workspace("first"), s.workspace("second")
	hosts := first.apply(config)["hosts"]
	second.importFrom("ceph")
	prior, planned, _ := second.plan(config)
	same(t, "the plan after an import", planned.values, prior.values)
	same(t, "hosts", prior.values["hosts"], hosts)

	second.apply(ceph(9, 3))
	first.apply(nil)
	same(t, "hosts after the first workspace's destroy", len(s.status().Hosts), 9)
	second.apply(nil)
	second.importFrom("ceph")
	same(t, "an import of nothing", second.stored.values == nil, true)
}

func TestUnknownArguments(t *testing.T) {
	t.Parallel()
	web := app(2, "to", value.List{"lxd:new"}, "constraints", "mem=8G", "charm", "nginx", "options", value.Map{"password": "hunter2"})
	config := with(model("db", app(1), "web", web), "zones", value.List{"az1"})
	for name, test := range map[string]struct {
		planned  value.Map
		keyKnown bool
	}{
		"an option":   {with(config, "applications", value.Map{"db": app(1), "web": with(web, "options", value.Map{"password": value.Unknown})}), true},
		"constraints": {with(config, "applications", value.Map{"db": app(1), "web": with(web, "constraints", value.Unknown, "charm", value.Unknown)}), true},
		"settings":    {with(config, "zones", value.Unknown, "constraints", value.Unknown, "deployer", value.Unknown, "provision", value.Unknown), true},
		"a count":     {with(config, "applications", value.Map{"db": app(1), "web": with(web, "units", value.Unknown)}), false},
		"all":         {with(config, "applications", value.Unknown), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 3)
			for _, w := range []*workspace{s.workspace("create"), s.workspace("update")} {
				if w.name == "update" {
					w.apply(with(config, "applications", value.Map{"db": app(1), "web": with(web, "units", int64(1), "constraints", "mem=4G")}))
				}
				prior, planned, ok := w.plan(test.planned)
				same(t, "keys known", len(value.Keys(planned.values["containers"])) == 2, test.keyKnown)
				if !ok || !w.applyPlan(prior, planned, config) {
					t.Fatal(w.said)
				}
				same(t, "options", at(w.apply(config), "resolved_options", "web"), web["options"])
				w.apply(nil)
			}
		})
	}
}

func TestAPlanThatCannotShowItsReleases(t *testing.T) {
	t.Parallel()
	w := newSite(t, 4).workspace("a")
	w.apply(ceph(3, 1))
	w.plan(value.Map{"name": "ceph", "bundle": value.Unknown})
	w.says("WARNING at bundle: This plan cannot show what model ceph will release")
}

func TestARefusalWaitsForWhatIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	config := model("web", app(4))
	w := s.workspace("a")
	if _, _, ok := w.plan(config); ok {
		t.Error("4 hosts were planned on 3 machines")
	}
	_, planned, ok := w.plan(with(config, "free", value.Unknown))
	same(t, "with an unknown argument", ok && len(value.Keys(planned.values["hosts"])) == 4, true)
	w.says("WARNING at applications: Model ceph cannot be placed yet")

	r := s.start("a")
	machine := value.Map{"name": "new", "zone": "az1", "address": value.Unknown}
	plannedMachine, _ := r.plan("berth_machine", object{}, machine)
	planned, ok = r.plan("berth_model", object{}, config)
	same(t, "after a machine", ok, true)
	r = s.start("a")
	r.apply("berth_machine", object{}, plannedMachine, with(machine, "address", "10.9.9.9"))
	if _, ok := r.apply("berth_model", object{}, planned, config); !ok {
		t.Error(r.said)
	}

	planned, _ = s.start(value.Unknown).plan("berth_model", object{}, config)
	same(t, "hosts while the provider is unknown", value.Keys(planned.values["hosts"]), []string{"0", "1", "2", "3"})
}

func TestOptionsStayText(t *testing.T) {
	t.Parallel()
	options := value.Map{"file": "include-file://driver_test.go", "template": "${x} %{ y }", "number": "010", "empty": "", "zone-spread": "even"}
	state := newSite(t, 1).workspace("a").apply(model("web", app(1, "options", options, "channel", "1.30")))
	same(t, "options", at(state, "resolved_options", "web"), options)
	same(t, "channel", at(state, "resolved_applications", "web", "channel"), "1.30")
}

func TestBundle(t *testing.T) {
	t.Parallel()
	w := newSite(t, 2).workspace("a")
	config := value.Map{"name": "ceph", "overlays": value.List{"applications: {web: {num_units: 2, to: [lxd:big, lxd:big]}}"}, "bundle": "\ufeff" + `
default-base: ubuntu@24.04
machines: {big: {constraints: mem=32G}}
applications:
  web: {charm: "ch:nginx", revision: 7, num_units: 1, to: ["lxd:big"], expose: true, options: {port: 80, tls: no, motd: null}}
  logs: {charm: filebeat}
relations: [[web, logs]]
`}
	state := w.apply(config)
	same(t, "containers", value.Keys(state["containers"]), []string{"web/0", "web/1"})
	same(t, "options", at(state, "resolved_options", "web"), value.Map{"port": "80", "tls": "false"})
	same(t, "web", withoutZeros(value.As[value.Map](at(state, "resolved_applications", "web"))),
		value.Map{"name": "web", "charm": "ch:nginx", "revision": int64(7), "units": int64(2), "base": "ubuntu@24.04", "expose": true})
	same(t, "hosts from the same applications in HCL", w.apply(with(model("web", app(2, "to", value.List{"lxd:big", "lxd:big"})),
		"machines", value.Map{"big": value.Map{"constraints": "mem=32G"}}))["hosts"], state["hosts"])
}

func TestDataSources(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	state := s.workspace("a").apply(ceph(3, 1))
	r := s.start("b")
	read := r.readData("berth_model", value.Map{"name": "ceph"})
	for name := range modelFields.attributes() {
		same(t, name, read[name], state[name])
	}
	same(t, "ok", read["ok"], true)

	free := r.readData("berth_machines", value.Map{"constraints": "zones=az1", "free": true})
	same(t, "free machines", free["names"], value.List{"node03"})
	same(t, "memory", at(free, "machines", "node03", "mem"), "64G")

	plan := r.readData("berth_plan", with(model("web", app(3)), "name", "next"))
	same(t, "a planned host", []any{at(plan, "hosts", "0", "machine"), at(plan, "hosts", "0", "arch")}, []any{"node03", "amd64"})
	same(t, "changes", len(value.As[value.List](plan["changes"])), 7)
	models, err := s.Models(t.Context())
	s.ok(err)
	same(t, "models after a plan", len(models), 1)
	same(t, "diagnostics", r.said, []string(nil))

	r.readData("berth_model", value.Map{"name": "none"})
	r.readData("berth_machines", value.Map{"constraints": "mem"})
	r.readData("berth_plan", with(model("web", app(4)), "name", "next"))
	same(t, "errors", strings.Count(strings.Join(r.said, "\n"), "ERROR at "), 3)
}
