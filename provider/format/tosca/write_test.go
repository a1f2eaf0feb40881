package tosca_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/tosca"
	"github.com/berth-project/berth/provider/layout"
)

func exported(t testing.TB, model *provider.Model) (text, path string) {
	t.Helper()
	var out strings.Builder
	if err := tosca.Write(&out, model); err != nil {
		t.Fatal(err)
	}
	return out.String(), save(t, t.TempDir(), "export.yaml", out.String())
}

func TestAnExportReadsBack(t *testing.T) {
	awkward := save(t, t.TempDir(), "bundle.yaml", `
machines:
  "0": {constraints: cores=2 mem=1500M tags=a, base: ubuntu@20.10, annotations: {lxd-profiles: kvm}}
  db: {base: centos@7.0, constraints: max-cores=8 mem=}
  idle: {constraints: os=debian}
applications:
  db: {num_units: 2, to: [db, "0"], constraints: cores=4, storage: {data: "2,1T"}, bindings: {"": oam}}
  host-0: {num_units: 2, to: ["lxd:0", "kvm:db/0"], base: ubuntu@22.04, annotations: {zone-spread: even, zone-multiple: "2", lxd-profiles: openvswitch}}
  agent: {num_units: 2, to: [host-0/1, db/0]}
  ntp: {charm: ntp}
  web: {num_units: 1, to: ["lxd:db/1"], annotations: {containers-on: db, rack-spread: even, max-unavailable: 2, power-spread: distinct, apart-from: "agent, rack:db"}}
  later: {num_units: 0, annotations: {containers-on: db}}
`)
	for _, path := range []string{awkward, "../../../examples/ceph/bundle.yaml", "../../../examples/tosca/shop.yaml"} {
		model, _, err := expand(&provider.Model{}, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		text, export := exported(t, model)
		again, notices, err := expand(&provider.Model{}, export, nil)
		if err != nil || len(notices) > 0 {
			t.Fatalf("%s: %v %q\n%s", path, err, notices, text)
		}
		if summary(again) != summary(model) {
			t.Errorf("%s:\ngot  %s\nwant %s", path, summary(again), summary(model))
		}
		if same, _, err := expand(model, export, nil); err != nil || len(layout.Changes(model, same)) > 0 {
			t.Errorf("%s: the export changes its own model: %v %v", path, err, layout.Changes(model, same))
		}
	}
}

func TestAnExportUsesStandardCapabilities(t *testing.T) {
	model, _, err := expand(&provider.Model{}, "../../../examples/ceph/bundle.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := exported(t, model)
	for want, count := range map[string]int{"mem_size: 64 GiB": 15, "mem_size: 16 GiB": 3, `version: "24.04"`: 18, "osd-devices": 0} {
		if got := strings.Count(text, want); got != count {
			t.Errorf("%s is there %d times, want %d", want, got, count)
		}
	}
}

func TestAKubernetesModelIsRefused(t *testing.T) {
	if err := tosca.Write(io.Discard, &provider.Model{Kubernetes: true}); err == nil {
		t.Error("got no error")
	}
}

func BenchmarkExportAndRead(b *testing.B) {
	for _, hosts := range []int{20, 10_000} {
		bundle := fmt.Sprintf("applications: {a: {num_units: %d, constraints: mem=8G}, b: {num_units: %[1]d, to: ['lxd:a']}}", hosts)
		model, _, err := expand(&provider.Model{}, save(b, b.TempDir(), "bundle.yaml", bundle), nil)
		if err != nil {
			b.Fatal(err)
		}
		_, path := exported(b, model)
		b.Run(fmt.Sprint("write/", hosts), func(b *testing.B) {
			for b.Loop() {
				exported(b, model)
			}
		})
		b.Run(fmt.Sprint("read/", hosts), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := expand(&provider.Model{}, path, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
