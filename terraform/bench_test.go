package terraform

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/berth-project/berth/terraform/internal/value"
)

// BenchmarkPlan times all that the provider does for one plan of a model with 1,000 hosts, from its start on a
// local state, berth's own work included. The target is 200 ms.
func BenchmarkPlan(b *testing.B) {
	const hosts = 1000
	cloud := func(osds int) value.Map {
		return model("osd", app(osds, "constraints", "mem=64G", "annotations", value.Map{"zone-spread": "even"}),
			"api", app(100, "annotations", value.Map{"containers-on": "osd"}, "bindings", value.Map{"": "oam"}))
	}
	var keys []string
	for i := range hosts {
		keys = append(keys, fmt.Sprintf("'%d'", i))
	}
	bundle := value.Map{"name": "ceph", "bundle": fmt.Sprintf("machines: {%s: {constraints: mem=64G}}\napplications: {osd: {num_units: %d, to: [%s]}}",
		strings.Join(keys, ": {constraints: mem=64G}, "), hosts, strings.Join(keys, ", "))}
	for _, test := range []struct {
		name          string
		applied, next value.Map
	}{
		{"create", nil, cloud(hosts)},
		{"unchanged", cloud(hosts), cloud(hosts)},
		{"grow", cloud(hosts - 10), cloud(hosts)},
		{"shrink", cloud(hosts + 10), cloud(hosts)},
		{"unchanged-bundle", bundle, bundle},
	} {
		b.Run(test.name, func(b *testing.B) {
			w := newSite(b, 400).workspace("a")
			w.apply(test.applied)
			var inProvider time.Duration
			for b.Loop() {
				inProvider += timePlan(w, test.next)
			}
			b.ReportMetric(0, "ns/op") // which would count Terraform's side too
			b.ReportMetric(float64(inProvider.Milliseconds())/float64(b.N), "ms/plan")
		})
	}
}

// timePlan makes the calls of a plan, and adds up the time in them.
func timePlan(w *workspace, config value.Map) (total time.Duration) {
	timed := func(call func()) {
		start := time.Now()
		call()
		total += time.Since(start)
	}
	var r *run
	timed(func() { r = w.start(w.name) })
	ctx, schema := w.Context(), r.schemas.ResourceSchemas[w.kind]
	var prior value.Map
	var diagnostics []*tfprotov6.Diagnostic
	if w.stored.values != nil {
		text, err := json.Marshal(w.stored.values)
		w.ok(err)
		var read *tfprotov6.ReadResourceResponse
		timed(func() {
			upgraded, err := r.server.UpgradeResourceState(ctx, &tfprotov6.UpgradeResourceStateRequest{TypeName: w.kind, RawState: &tfprotov6.RawState{JSON: text}})
			w.ok(err)
			read, err = r.server.ReadResource(ctx, &tfprotov6.ReadResourceRequest{TypeName: w.kind, CurrentState: upgraded.UpgradedState, Private: w.stored.private})
			w.ok(err)
		})
		prior, diagnostics = r.decode(read.NewState), read.Diagnostics
	}
	request := &tfprotov6.PlanResourceChangeRequest{
		TypeName: w.kind, Config: r.encode(schema, config), PriorState: r.encode(schema, prior), PriorPrivate: w.stored.private,
		ProposedNewState: r.encode(schema, proposal(prior, config)),
	}
	timed(func() {
		// Terraform validates once by itself, and once as it plans.
		for range 2 {
			_, err := r.server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{TypeName: w.kind, Config: request.Config})
			w.ok(err)
		}
		planned, err := r.server.PlanResourceChange(ctx, request)
		w.ok(err)
		diagnostics = slices.Concat(diagnostics, planned.Diagnostics)
	})
	if r.hear(diagnostics) {
		w.Fatal(r.said)
	}
	return total
}
