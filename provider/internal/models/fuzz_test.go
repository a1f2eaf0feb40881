package models_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/layout"
)

// shop asks for a model with a host, a container and a unit for each of n.
func shop(n int) provider.Request {
	return provider.Request{
		Model: "shop", Base: "ubuntu@24.04", Relations: []provider.Relation{{"db:sql", "web"}}, SearchLimit: 1e6,
		Hosts: []provider.HostSpec{{Key: "0", Constraints: constraints.MustParse("cores=2")}},
		Applications: []provider.ApplicationRequest{
			{
				Name: "db", Units: n, To: []provider.Target{{Name: "0"}}, Spread: provider.SpreadEven,
				Storage: map[string]provider.Storage{"data": {Count: 1}}, Kept: provider.Kept{"charm": []byte(`"db"`)},
			},
			{Name: "web", Units: n, To: []provider.Target{{Container: provider.LXD, Name: "db"}}, Bindings: map[string]string{"": "oam"}},
		},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stocked returns a function that opens a fresh copy of a state with two models and no sources.
func stocked(f testing.TB) func(testing.TB) *engine.Engine {
	open := func(t testing.TB, dir string) *engine.Engine {
		e := engine.New()
		t.Cleanup(func() { _ = e.Close() })
		if err := e.Configure(t.Context(), provider.Config{State: dir}); err != nil {
			t.Fatal(err)
		}
		return e
	}
	machines := make([]inventory.Machine, 12)
	for i := range machines {
		machines[i] = inventory.Machine{Name: fmt.Sprint("node", i), Zone: fmt.Sprint("az", i%3), Arch: inventory.AMD64, Cores: 8, Mem: 32 * inventory.GiB}
	}
	dir := f.TempDir()
	e := open(f, dir)
	must(e.AddMachines(f.Context(), machines))
	must(e.AddHosts(f.Context(), provider.HostRequest{Model: "other", Machines: []string{"node0"}}))
	must(e.Reserve(f.Context(), shop(2)))
	if err := e.Close(); err != nil {
		f.Fatal(err)
	}
	return func(t testing.TB) *engine.Engine {
		state := t.TempDir()
		if err := os.CopyFS(state, os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		return open(t, state)
	}
}

var unitName = regexp.MustCompile(`^[^/]+/(0|[1-9]\d*)$`)

// checkState judges every stored model, and has each exported and grown.
func checkState(t *testing.T, e *engine.Engine) {
	t.Helper()
	holders := map[string]string{}
	for _, summary := range must(e.Models(t.Context())) {
		m := &must(e.Status(t.Context(), summary.Name)).Model
		holds := func(what string, ok bool) {
			if !ok {
				t.Fatalf("%s is broken in %s", what, fuzztest.JSON(t, m))
			}
		}
		hosts, hostOf := map[string]provider.Host{}, map[string]string{}
		for _, h := range m.Hosts {
			key := inventory.NameKey(h.Machine)
			holds("host "+h.ID, provider.ValidName(h.ID) && (key == "" || holders[key] == "") && !h.Owned && h.Guest == nil &&
				slices.Contains([]provider.State{provider.Reserved, provider.Confirmed}, h.State))
			hosts[h.ID], holders[key] = h, m.Name
		}
		for _, c := range m.Containers {
			holds("container "+c.ID, hosts[c.Host].ID != "" && !c.Owned && strings.HasPrefix(c.ID, c.Host+"/"+string(c.Type)+"/"))
			hostOf[c.ID] = c.Host
		}
		for _, u := range m.Units {
			h := hosts[u.Host]
			holds("unit "+u.Name, unitName.MatchString(u.Name) && u.Host == h.ID && u.Machine == h.Machine && u.Zone == h.Zone &&
				(u.Container == "" || hostOf[u.Container] == u.Host))
		}
		if len(m.Applications) == 0 {
			continue
		}
		_ = bundle.Write(io.Discard, m) // it may refuse what is kept, which nothing has judged, but not panic
		var again provider.Request
		for _, app := range m.Applications {
			app.Profiles = nil
			again.Applications = append(again.Applications, provider.ApplicationRequest{Application: app, Units: 1, Principal: true})
		}
		again.Kubernetes = m.Kubernetes
		_, err := layout.Expand(m, again, func(string) bool { return true })
		holds(fmt.Sprintf("growing (%v)", err), err == nil)
	}
	for _, m := range must(e.Machines(t.Context(), provider.MachineQuery{})).Machines {
		if holder := holders[inventory.NameKey(m.Name)]; holder != m.Model {
			t.Fatalf("machine %s is a host of %q, and held by %q", m.Name, holder, m.Model)
		}
	}
}

// FuzzSavedPlan edits a plan between plan --out and reserve.
func FuzzSavedPlan(f *testing.F) {
	open := stocked(f)
	e := open(f)
	fresh := shop(1)
	fresh.Model = "fresh"
	var seeds []string
	for _, plan := range []*provider.Plan{
		must(e.Plan(f.Context(), shop(3))), must(e.Plan(f.Context(), fresh)),
		must(e.Replace(f.Context(), provider.ReplaceRequest{Model: "shop", Host: "0", DryRun: true})),
		must(e.Release(f.Context(), provider.ReleaseRequest{Model: "shop", Units: []string{"web/1"}, DryRun: true})),
	} {
		plan.Basis.Revision = min(plan.Basis.Revision, 1) // revisions are random, and an input must outlive this run
		seeds = append(seeds, fuzztest.JSON(f, plan))
	}
	revision := must(e.Status(f.Context(), "shop")).Basis.Revision
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		var plan provider.Plan
		if json.Unmarshal([]byte(text), &plan) != nil {
			return
		}
		plan.Basis.Revision *= revision
		e := open(t)
		before := fuzztest.JSON(t, must(e.Status(t.Context(), "shop")))
		if _, err := e.Commit(t.Context(), &plan); err != nil && fuzztest.JSON(t, must(e.Status(t.Context(), "shop"))) != before {
			t.Fatalf("the plan is refused, yet the model has changed: %v", err)
		}
		checkState(t, e)
	})
}

// FuzzImport reads the output of juju status, and imports it into a new model and over a reserved one.
func FuzzImport(f *testing.F) {
	open := stocked(f)
	seeds := []string{`
model: {name: shop, type: iaas, cloud: maas, version: 3.6.1}
machines:
  "0":
    {instance-id: abc123, display-name: node1, hostname: node1, dns-name: 192.0.2.1, base: {name: ubuntu, channel: "24.04"},
     hardware: arch=amd64 cores=8 mem=32768M availability-zone=az1 tags=a, constraints: cores=2, juju-status: {current: started},
     network-interfaces: {eth0: {space: oam}}, containers: {0/lxd/0: {instance-id: juju-0-lxd-0, lxd-profiles: {kvm: {}}}}}
  "1": {instance-id: "manual:b.example", series: jammy, ip-addresses: [192.0.2.2]}
  "2": {instance-id: pending}
applications:
  db:
    {charm: db, charm-rev: 3, charm-channel: stable, endpoint-bindings: {"": oam}, relations: {sql: [{related-application: web}], info: [ntp]},
     units: {db/0: {machine: "0", subordinates: {ntp/0: {leader: true}}}, db/4: {machine: "1"}, db/5: {machine: "2"}}}
  web: {charm: "ch:web-2", exposed: true, relations: {db: [db]}, units: {web/0: {machine: 0/lxd/0}, web/1: {}}}
  ntp: {charm: ntp, subordinate-to: [db], relations: {info: [db]}}
application-endpoints: {far: {url: admin/x.far}}
`, "model: {name: k, type: caas}\napplications: {a: {charm: a, scale: 1, units: {a/0: {}}}}"}
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		request, _, err := juju.ReadRunning(fuzztest.File(t, text))
		if fuzztest.HasMistakes(t, err) {
			return
		}
		e := open(t)
		for _, request.Model = range []string{"shop", "new"} {
			if _, err := e.Import(t.Context(), request); err != nil {
				continue
			}
			if again, err := e.Import(t.Context(), request); err != nil || len(again.Changes) > 0 {
				t.Fatalf("importing it again into %s gives %+v (%v)", request.Model, again, err)
			}
		}
		checkState(t, e)
	})
}
