package models_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/juju/jujutest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// importSite is a model on an inventory of its own.
type importSite struct {
	*testing.T
	e *engine.Engine
}

func newImportSite(t *testing.T) importSite {
	s := importSite{t, engine.New()}
	storetest.Check(t, s.e.Configure(t.Context(), provider.Config{State: t.TempDir()}))
	t.Cleanup(func() { storetest.Check(t, s.e.Close()) })
	var fleet []inventory.Machine
	for i := range 40 {
		fleet = append(fleet, inventory.Machine{Name: fmt.Sprint("n", i), Zone: fmt.Sprint("az", i%5), Mem: 65536, Features: []string{"kvm"}})
	}
	must(s.e.AddMachines(t.Context(), fleet))
	return s
}

func (s importSite) reserve(text string) *provider.Plan {
	request, _, err := bundle.Read(jujutest.File(s, text))
	storetest.Check(s.T, err)
	return must(s.e.Reserve(s.Context(), *request))
}

func (s importSite) load(request provider.ImportRequest) *provider.Plan {
	s.Helper()
	plan, err := s.e.Import(s.Context(), request)
	storetest.Check(s.T, err)
	return plan
}

// known is all that berth says of the model and the machines, but for when it was imported.
func (s importSite) known() []string {
	status := must(s.e.Status(s.Context(), ""))
	status.Basis, status.Verdict.Evidence = provider.Basis{}, nil
	for _, relations := range [][]provider.Relation{status.Relations, status.Deployment.Relations} {
		slices.SortFunc(relations, func(a, b provider.Relation) int { return slices.Compare(a[:], b[:]) })
	}
	machines := must(s.e.Machines(s.Context(), provider.MachineQuery{})).Machines
	return strings.Split(string(must(json.Marshal([]any{status, machines}, json.Deterministic(true), jsontext.Multiline(true)))), "\n")
}

func (s importSite) wantKnown(want []string) {
	s.Helper()
	got := s.known()
	for i := range want {
		if got[i] != want[i] {
			around := func(lines []string) string { return strings.Join(lines[max(0, i-12):min(len(lines), i+6)], "\n") }
			s.Fatalf("got\n%s\n\nwant\n%s", around(got), around(want))
		}
	}
}

// statusOf is what Juju would show of a model that it runs as planned, under numbers of its own.
// Only its ids tell which machine is which, as when a host was handed over by its address.
func statusOf(model *provider.Model) provider.ImportRequest {
	r := provider.ImportRequest{Running: provider.Model{Name: "c:prod", Relations: model.Relations}}
	ids := map[string]string{}
	for i, h := range model.Hosts {
		id := strconv.Itoa(10 + i)
		ids[h.ID] = id
		use := inventory.Use{Kind: inventory.UseJuju, Model: "prod", Host: id, Text: "machine " + id}
		machine := inventory.Machine{Name: "ip-" + id, InstanceID: "manual:ip-" + id, Source: inventory.JujuSource, InUse: use.Text, Uses: []inventory.Use{use}}
		r.Running.Hosts = append(r.Running.Hosts, provider.Host{ID: id, KnownAs: machine.InstanceID})
		r.Machines = append(r.Machines, provider.RunningMachine{Host: id, Machine: machine})
	}
	for _, c := range model.Containers {
		ids[c.ID] = ids[c.Host] + strings.TrimPrefix(c.ID, c.Host)
		r.Running.Containers = append(r.Running.Containers, provider.Container{ID: ids[c.ID], Host: ids[c.Host], Type: c.Type, InstanceID: "juju-" + ids[c.ID]})
	}
	for _, u := range model.Units {
		r.Running.Units = append(r.Running.Units, provider.Unit{Name: u.Name, Host: ids[u.Host], Container: ids[u.Container]})
	}
	for _, app := range model.Applications {
		r.Running.Applications = append(r.Running.Applications, provider.Application{Name: app.Name, Kept: provider.Kept{"charm": app.Kept["charm"]}})
	}
	return r
}

// deploy reserves a bundle, hands it over, and returns its status.
func (s importSite) deploy(text string) provider.ImportRequest {
	// These machines have no agents, so a hand-over would refuse profiles. They are added after it.
	withoutProfiles := strings.ReplaceAll(text, ", lxd-profiles: kvm", "")
	model := &s.reserve(withoutProfiles).Model
	status := statusOf(model)
	request := provider.HandOverRequest{Revision: must(s.e.Status(s.Context(), "")).Basis.Revision, KnownAs: map[string]string{}}
	for i, h := range model.Hosts {
		request.KnownAs[h.ID] = status.Running.Hosts[i].KnownAs
	}
	must(s.e.HandOver(s.Context(), request))
	if text != withoutProfiles {
		s.reserve(text)
	}
	return status
}

// without leaves out of a status what hide names, and all that is part of it.
func without(status provider.ImportRequest, hide func(name string) bool) provider.ImportRequest {
	hidden := map[string]bool{}
	drop := func(name string, parents ...string) bool {
		hidden[name] = hide(name) || slices.ContainsFunc(parents, func(parent string) bool { return hidden[parent] })
		return hidden[name]
	}
	m := status.Running.Clone()
	m.Applications = slices.DeleteFunc(m.Applications, func(a provider.Application) bool { return drop(a.Name) })
	m.Hosts = slices.DeleteFunc(m.Hosts, func(h provider.Host) bool { return drop(h.ID) })
	m.Containers = slices.DeleteFunc(m.Containers, func(c provider.Container) bool { return drop(c.ID, c.Host) })
	m.Units = slices.DeleteFunc(m.Units, func(u provider.Unit) bool { return drop(u.Name, u.Application(), u.Host, u.Container) })
	m.Relations = slices.DeleteFunc(m.Relations, func(r provider.Relation) bool { return drop(r[0]+" "+r[1], r[0], r[1]) })
	status.Running = *m
	status.Machines = slices.DeleteFunc(slices.Clone(status.Machines), func(m provider.RunningMachine) bool { return hidden[m.Host] })
	status.Down = slices.DeleteFunc(slices.Clone(status.Down), func(name string) bool { return hidden[name] })
	return status
}

func named(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

// randomBundles returns a bundle, and one that grows it.
func randomBundles(r *rand.Rand) (first, growth string) {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	const front = "machines: {front: {constraints: mem=2G, annotations: {note: x}}}\n"
	first = front + "relations: [[a0, a1], [sub, a0]]\napplications:\n" +
		"  sub: {charm: sub, options: {level: 3}}\n  a0: {charm: a0, num_units: 1, to: [lxd:front], options: {key: 0}}\n"
	growth = front + "relations: [[extra, a1], [a1, sub]]\napplications:\n  sub: {options: {level: 4}}\n  a0: {num_units: 1, to: [lxd:front]}\n" +
		"  extra: {charm: extra, num_units: 1, to: [" + pick("a0/0", "lxd:a0/0", "new") + "]}\n"
	for i := range 1 + r.IntN(3) {
		units, to := 1+r.IntN(3), pick("new", "lxd:new", "lxd:new")
		first += fmt.Sprintf("  a%d: {charm: c%[1]d, num_units: %d, to: [%s], options: {key: %[1]d}, constraints: %[4]s, annotations: {%s}%s}\n",
			i+1, units, to, pick("mem=4G", "mem=8G features=kvm"), pick("", "zone-spread: distinct", "zone-spread: none, lxd-profiles: kvm"),
			pick("", ", storage: {data: 'loop,1G'}", ", offers: {db: {endpoints: [sql]}}"))
		growth += fmt.Sprintf("  a%d: {num_units: %d, to: [%s]}\n", i+1, units+r.IntN(3), to)
	}
	return first, growth
}

func TestFilteredImportsLoseNothing(t *testing.T) {
	removals := 0
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, s := rand.New(rand.NewPCG(seed, 0)), newImportSite(t)
			first, growth := randomBundles(r)
			full := s.deploy(first)
			s.load(full)
			if r.IntN(3) > 0 {
				s.reserve(growth)
			}
			full.Machines[r.IntN(len(full.Machines))].Machine.Outage = inventory.JujuDown
			full.Down = []string{full.Running.Units[r.IntN(len(full.Running.Units))].Name}
			s.load(full)
			want := s.known()
			for range 1 + r.IntN(3) {
				odds := r.Float64() * r.Float64()
				part := without(full, func(string) bool { return r.Float64() < odds })
				part.Filtered = r.IntN(4) == 0
				before := s.known()
				removed := len(s.load(part).Removals())
				removals += removed
				if part.Filtered {
					storetest.Equal(t, removed, 0)
					if slices.Equal(before, want) {
						s.wantKnown(want)
					}
				}
			}
			storetest.Equal(t, len(s.load(full).Removals()), 0)
			s.wantKnown(want)
		})
	}
	if removals < 200 {
		t.Errorf("the filters removed only %d things", removals)
	}
}

const database = "applications: {db: {charm: db, num_units: 2, constraints: mem=8G, options: {password: pw}}}"

func TestANamesakeInheritsNothing(t *testing.T) {
	for name, change := range map[string]func(*provider.Model){
		"another charm": func(m *provider.Model) { m.Applications[0].Kept = provider.Kept{"charm": []byte(`"other"`)} },
		"other units":   func(m *provider.Model) { m.Units[0].Name, m.Units[1].Name = "db/2", "db/3" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newImportSite(t)
			status := s.deploy(database)
			s.load(status)
			s.load(without(status, named("db")))
			change(&status.Running)
			jujutest.Contains(t, s.load(status).Notices, "does not get that one's settings")
			s.load(without(status, named(status.Running.Units[0].Name)))
			app := s.load(status).Applications[0]
			storetest.Equal(t, []any{app.Constraints.String(), string(app.Kept["options"])}, []any{"", ""})
		})
	}
}

func TestSettingsComeBackWhenAnOldUnitDoes(t *testing.T) {
	s := newImportSite(t)
	status := s.deploy(database)
	s.load(status)
	s.load(without(status, named("db")))
	status.Running.Units = append(status.Running.Units, provider.Unit{Name: "db/2", Host: "10"})
	storetest.Equal(t, s.load(without(status, named("db/0", "db/1"))).Applications[0].Constraints.String(), "")
	storetest.Equal(t, s.load(status).Applications[0].Constraints, constraints.MustParse("mem=8G"))
}

func TestWhatWasPlannedAgainComesFirst(t *testing.T) {
	s := newImportSite(t)
	status := s.deploy(database)
	s.load(status)
	s.load(without(status, named("db", "10", "11")))
	s.reserve("applications: {db: {charm: db, num_units: 3, constraints: mem=16G}}")
	plan := s.load(status)
	app := plan.Applications[0]
	storetest.Equal(t, []any{len(plan.Hosts), len(plan.Units), app.Constraints.String(), string(app.Kept["options"])}, []any{3, 3, "mem=16G", `{"password":"pw"}`})
}

func TestAPlannedUnitDoesNotFollowItsMachineToANewHost(t *testing.T) {
	s := newImportSite(t)
	status := s.deploy(database)
	machine := s.load(status).Hosts[0].Machine
	s.reserve("applications: {db: {num_units: 2}, web: {charm: web, num_units: 1, to: [lxd:db/0]}}")
	s.load(without(status, named("10")))
	status.Running.Hosts[0].ID, status.Machines[0].Host, status.Machines[0].Hostname = "12", "12", machine
	status.Running.Units[0] = provider.Unit{Name: "db/2", Host: "12"}
	for range 2 {
		plan := s.load(status)
		storetest.Equal(t, []any{plan.Hosts[1].Machine, len(plan.Units), len(plan.Containers)}, []any{machine, 2, 0})
	}
}

func TestAReplacedMachineStaysReplaced(t *testing.T) {
	for _, seenSince := range []bool{false, true} {
		s := newImportSite(t)
		status := s.deploy(database)
		dead := s.load(status).Hosts[0].Machine
		must(s.e.Replace(t.Context(), provider.ReplaceRequest{Host: "10"}))
		if seenSince {
			s.load(status)
		}
		s.load(without(status, named("10")))
		plan := s.load(status)
		jujutest.Contains(t, plan.Differences, "("+dead+"), which was replaced")
		storetest.Equal(t, []int{len(plan.Hosts), len(plan.Units)}, []int{2, 2})
	}
}

func TestAnImportDoesOnlyWhatWasShown(t *testing.T) {
	s := newImportSite(t)
	status := s.deploy(database)
	s.load(status)
	part := without(status, named("10"))
	part.DryRun = true
	part.Expected = &provider.Preview{Changes: s.load(part).Changes}
	part.DryRun = false
	s.reserve("applications: {db: {num_units: 2}, web: {charm: web, num_units: 1, to: [db/0]}}")
	before := s.known()
	storetest.Is(t, failure(s.e.Import(t.Context(), part)), provider.ErrStale)
	s.wantKnown(before)
}
