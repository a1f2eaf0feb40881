package terraform

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store/storetest"
	"github.com/berth-project/berth/terraform/internal/value"
)

// site is a state of berth's, and the operator who changes it outside Terraform.
type site struct {
	testing.TB
	provider.Provider
	state string
}

// newSite has some machines in each of three zones, in two racks each.
func newSite(t testing.TB, perZone int) *site {
	s := &site{t, engine.New(), filepath.Join(t.TempDir(), "state")}
	t.Cleanup(func() { s.ok(s.Close()) })
	s.ok(s.Configure(t.Context(), provider.Config{State: s.state}))
	var machines []inventory.Machine
	for i := range 3 * perZone {
		machines = append(machines, inventory.Machine{
			Name: fmt.Sprintf("node%02d", i), Arch: "amd64", Cores: 16, Mem: 64 << 10, Zone: fmt.Sprint("az", 1+i%3),
			Domains: inventory.Domains{inventory.KindRack: fmt.Sprint("r", 1+i/3%2)}, Spaces: []string{"oam", "public"},
			Address: fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250), SSHUser: "ubuntu", Base: "ubuntu@24.04",
		})
	}
	_, err := s.AddMachines(t.Context(), machines)
	s.ok(err)
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	storetest.Check(s.TB, err)
}

// status is that of the model which every test calls ceph.
func (s *site) status() *provider.Plan {
	s.Helper()
	status, err := s.Status(s.Context(), "ceph")
	s.ok(err)
	return status
}

// run is one process of the provider, called as Terraform calls it.
type run struct {
	*site
	server  tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
	// said holds the diagnostics so far, as "SEVERITY at PATH: SUMMARY: DETAIL".
	said []string
}

func (s *site) start(workspace any) *run {
	berth := engine.New()
	s.Cleanup(func() { s.ok(berth.Close()) })
	r := &run{site: s, server: NewServer(berth, "test")}
	var err error
	r.schemas, err = r.server.GetProviderSchema(s.Context(), &tfprotov6.GetProviderSchemaRequest{})
	s.ok(err)
	response, err := r.server.ConfigureProvider(s.Context(), &tfprotov6.ConfigureProviderRequest{
		Config: r.encode(r.schemas.Provider, value.Map{"state": s.state, "workspace": workspace}),
	})
	s.ok(err)
	if r.hear(r.schemas.Diagnostics) || r.hear(response.Diagnostics) {
		s.Fatal(r.said)
	}
	return r
}

// hear reports whether there is an error among some diagnostics.
func (r *run) hear(diagnostics []*tfprotov6.Diagnostic) (failed bool) {
	for _, d := range diagnostics {
		var steps []string
		for _, step := range d.Attribute.Steps() {
			steps = append(steps, fmt.Sprint(step))
		}
		r.said = append(r.said, fmt.Sprintf("%s at %s: %s: %s", d.Severity, strings.Join(steps, "."), d.Summary, d.Detail))
		failed = failed || d.Severity == tfprotov6.DiagnosticSeverityError
	}
	return failed
}

func (r *run) encode(schema *tfprotov6.Schema, object value.Map) *tfprotov6.DynamicValue {
	var v any
	if object != nil {
		v = object
	}
	encoded, err := value.Encode(v, schema.ValueType())
	r.ok(err)
	return &tfprotov6.DynamicValue{MsgPack: encoded}
}

func (r *run) decode(encoded *tfprotov6.DynamicValue) value.Map {
	if encoded == nil {
		return nil
	}
	v, err := value.Decode(encoded.MsgPack)
	r.ok(err)
	return value.As[value.Map](v)
}

// object is what Terraform's state or plan has of a resource. Its values are nil if it does not exist.
type object struct {
	values  value.Map
	private []byte
}

func (r *run) refresh(kind string, stored object) (object, bool) {
	if stored.values == nil {
		return stored, true
	}
	text, err := json.Marshal(stored.values)
	r.ok(err)
	upgraded, err := r.server.UpgradeResourceState(r.Context(), &tfprotov6.UpgradeResourceStateRequest{TypeName: kind, RawState: &tfprotov6.RawState{JSON: text}})
	r.ok(err)
	r.hear(upgraded.Diagnostics)
	read, err := r.server.ReadResource(r.Context(), &tfprotov6.ReadResourceRequest{TypeName: kind, CurrentState: upgraded.UpgradedState, Private: stored.private})
	r.ok(err)
	return object{r.decode(read.NewState), read.Private}, !r.hear(read.Diagnostics)
}

// proposal is the configuration, with the prior outputs.
func proposal(schema *tfprotov6.Schema, prior, config value.Map) value.Map {
	proposed := maps.Clone(config)
	for _, attribute := range schema.Block.Attributes {
		if config != nil && attribute.Computed {
			proposed[attribute.Name] = prior[attribute.Name]
		}
	}
	return proposed
}

func (r *run) plan(kind string, prior object, config value.Map) (object, bool) {
	schema := r.schemas.ResourceSchemas[kind]
	if config != nil {
		validated, err := r.server.ValidateResourceConfig(r.Context(), &tfprotov6.ValidateResourceConfigRequest{TypeName: kind, Config: r.encode(schema, config)})
		r.ok(err)
		if r.hear(validated.Diagnostics) {
			return object{}, false
		}
	}
	planned, err := r.server.PlanResourceChange(r.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: kind, Config: r.encode(schema, config), PriorState: r.encode(schema, prior.values), PriorPrivate: prior.private,
		ProposedNewState: r.encode(schema, proposal(schema, prior.values, config)),
	})
	r.ok(err)
	return object{r.decode(planned.PlannedState), planned.PlannedPrivate}, !r.hear(planned.Diagnostics)
}

// apply plans again and applies, and checks what Terraform does: that both keep to what the first plan knew.
func (r *run) apply(kind string, prior, shown object, config value.Map) (object, bool) {
	r.Helper()
	planned, ok := r.plan(kind, prior, config)
	if !ok {
		return prior, false
	}
	r.keepsTo("the final plan", shown.values, planned.values)
	schema := r.schemas.ResourceSchemas[kind]
	applied, err := r.server.ApplyResourceChange(r.Context(), &tfprotov6.ApplyResourceChangeRequest{
		TypeName: kind, Config: r.encode(schema, config), PriorState: r.encode(schema, prior.values),
		PlannedState: r.encode(schema, planned.values), PlannedPrivate: planned.private,
	})
	r.ok(err)
	result, failed := object{r.decode(applied.NewState), applied.Private}, r.hear(applied.Diagnostics)
	if !failed {
		r.keepsTo("the result", planned.values, result.values)
	}
	if !value.Known(result.values) {
		r.Errorf("the result has unknown values: %v", result.values)
	}
	return result, !failed
}

// keepsTo checks that a later value has all that an earlier one knew.
func (s *site) keepsTo(where string, earlier, later any) {
	s.Helper()
	was, wasMap := earlier.(value.Map)
	now, isMap := later.(value.Map)
	switch {
	case earlier == value.Unknown:
	case wasMap && isMap && len(was) == len(now):
		for key := range was {
			s.keepsTo(where+"."+key, was[key], now[key])
		}
	case !reflect.DeepEqual(earlier, later):
		s.Errorf("%s was %v, and is %v", where, earlier, later)
	}
}

// workspace is a configuration of one resource, with its state.
type workspace struct {
	*site
	name, kind string
	stored     object
	// said is what the last command printed, and planned is its plan.
	said    string
	planned value.Map
}

func (s *site) workspace(name string) *workspace {
	return &workspace{site: s, name: name, kind: "berth_model"}
}

// plan returns the state as it was read, and the plan.
func (w *workspace) plan(config value.Map) (prior, planned object, ok bool) {
	r := w.start(w.name)
	prior, ok = r.refresh(w.kind, w.stored)
	if ok {
		planned, ok = r.plan(w.kind, prior, config)
	}
	w.said, w.planned = strings.Join(r.said, "\n"), planned.values
	return prior, planned, ok
}

func (w *workspace) applyPlan(prior, planned object, config value.Map) (ok bool) {
	w.Helper()
	if reflect.DeepEqual(prior.values, planned.values) {
		w.stored = prior
		return true
	}
	r := w.start(w.name)
	w.stored, ok = r.apply(w.kind, prior, planned, config)
	w.said += "\n" + strings.Join(r.said, "\n")
	return ok
}

func (w *workspace) tryApply(config value.Map) bool {
	w.Helper()
	prior, planned, ok := w.plan(config)
	return ok && w.applyPlan(prior, planned, config)
}

// apply also checks that the state is then true, and the next plan empty. A nil configuration destroys.
func (w *workspace) apply(config value.Map) value.Map {
	w.Helper()
	if !w.tryApply(config) {
		w.Fatalf("cannot apply %v:\n%s", config, w.said)
	}
	next := *w
	read, planned, ok := next.plan(config)
	if !ok {
		w.Fatalf("cannot plan again:\n%s", next.said)
	}
	w.keepsTo("after the apply, the state", w.stored.values, read.values)
	w.keepsTo("in the next plan, the state", read.values, planned.values)
	return w.stored.values
}

func (w *workspace) refused(config value.Map, parts ...string) {
	w.Helper()
	if w.tryApply(config) {
		w.Fatalf("%v was applied", config)
	}
	w.says(parts...)
}

func (w *workspace) says(parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(w.said, part) {
			w.Errorf("want %q in:\n%s", part, w.said)
		}
	}
}

func (w *workspace) importFrom(id string) {
	w.Helper()
	r := w.start(w.name)
	response, err := r.server.ImportResourceState(w.Context(), &tfprotov6.ImportResourceStateRequest{TypeName: w.kind, ID: id})
	w.ok(err)
	if r.hear(response.Diagnostics) {
		w.Fatal(r.said)
	}
	imported := response.ImportedResources[0]
	w.stored, _ = r.refresh(w.kind, object{r.decode(imported.State), imported.Private})
	w.said = strings.Join(r.said, "\n")
}

func (r *run) readData(kind string, config value.Map) value.Map {
	response, err := r.server.ReadDataSource(r.Context(), &tfprotov6.ReadDataSourceRequest{TypeName: kind, Config: r.encode(r.schemas.DataSourceSchemas[kind], config)})
	r.ok(err)
	r.hear(response.Diagnostics)
	return r.decode(response.State)
}

var at = value.At

func same(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
