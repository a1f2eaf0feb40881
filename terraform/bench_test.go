//go:build unix

package terraform

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"syscall"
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
	machines := value.Map{}
	for i := range hosts {
		keys = append(keys, fmt.Sprint("m", i))
		machines[keys[i]] = value.Map{"constraints": "mem=64G"}
	}
	declared := with(model("osd", app(hosts, "to", value.TextList(keys))), "machines", machines)
	bundle := value.Map{"name": "ceph", "bundle": fmt.Sprintf("machines: {%s: {constraints: mem=64G}}\napplications: {osd: {num_units: %d, to: [%s]}}",
		strings.Join(keys, ": {constraints: mem=64G}, "), hosts, strings.Join(keys, ", "))}
	guarded := value.Map{}
	for _, key := range keys {
		guarded["osd/"+key] = value.Map{"host": key, "identity": "0f0f0f0f-0000-4000-8000-000000000001:" + key}
	}
	for _, test := range []struct {
		name          string
		applied, next value.Map
	}{
		{"create", nil, cloud(hosts)},
		{"unchanged", cloud(hosts), cloud(hosts)},
		{"grow", cloud(hosts - 10), cloud(hosts)},
		{"shrink", cloud(hosts + 10), cloud(hosts)},
		{"bundle-with-machines", bundle, bundle},
		{"hcl-with-machines", declared, declared},
		{"guard", value.Map{"units": guarded}, value.Map{"units": guarded}},
	} {
		b.Run(test.name, func(b *testing.B) {
			w := newSite(b, 400).workspace("a")
			if test.name == "guard" {
				w.kind = "berth_guard"
			}
			w.apply(test.applied)
			var inProvider stopwatch
			for b.Loop() {
				timePlan(w, test.next, inProvider.time)
			}
			b.ReportMetric(0, "ns/op") // which would count Terraform's side too
			b.ReportMetric(float64(inProvider.elapsed.Milliseconds())/float64(b.N), "ms/plan")
			b.ReportMetric(float64(inProvider.cpu.Milliseconds())/float64(b.N), "cpu-ms/plan")
		})
	}
}

// stopwatch adds up the time that some calls take.
type stopwatch struct{ elapsed, cpu time.Duration }

func (s *stopwatch) time(call func()) {
	start, cpu := time.Now(), cpuTime()
	call()
	s.elapsed += time.Since(start)
	s.cpu += cpuTime() - cpu
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // which cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timePlan makes the calls of a plan, each under timed.
func timePlan(w *workspace, config value.Map, timed func(func())) {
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
		ProposedNewState: r.encode(schema, proposal(schema, prior, config)),
	}
	// Terraform validates once by itself, and once as it plans.
	toValidate := []*tfprotov6.DynamicValue{r.encode(schema, config), r.encode(schema, config)}
	timed(func() {
		for _, config := range toValidate {
			_, err := r.server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{TypeName: w.kind, Config: config})
			w.ok(err)
		}
		planned, err := r.server.PlanResourceChange(ctx, request)
		w.ok(err)
		diagnostics = slices.Concat(diagnostics, planned.Diagnostics)
	})
	if r.hear(diagnostics) {
		w.Fatal(r.said)
	}
}
