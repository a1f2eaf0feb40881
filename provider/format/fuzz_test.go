package format_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/deployer"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

func FuzzBundle(f *testing.F) {
	fuzzFormat(f, `
default-base: ubuntu@24.04
machines: {"0": {constraints: mem=8G, annotations: {lxd-profiles: kvm}}, db: {series: jammy}, "2": }
applications:
  osd: {charm: osd, num_units: 3, to: ["0", "zone:az1"], storage: {data: "maas,1,1T"}, annotations: {zone-spread: even}}
  mon: {charm: mon, num_units: 3, to: ["lxd:osd/0", "kvm:db", "lxd:new"], bindings: {"": oam}, options: {a: 1.10}}
  web: {charm: web, num_units: 2, to: [mon], constraints: "zones=az0,az1", annotations: {zone-multiple: 2}}
  ntp: {charm: ntp, expose: true}
relations: [["osd:mon", mon], [ntp, web]]
`, "services: {a: {charm: a, num_units: 2}, b: {charm: b}}\nrelations: [[a, b]]\n---\napplications: {b: , a: {to: [new]}}\n",
		"bundle: kubernetes\napplications: {a: {charm: a, scale: 2}}\nsaas: {b: {url: x/y.b}}\n")
}

func FuzzTOSCA(f *testing.F) {
	fuzzFormat(f, example(f, "tosca/shop.yaml"), `
tosca_definitions_version: tosca_simple_yaml_1_3
node_types:
  Big: {derived_from: tosca.nodes.Compute, properties: {size: {type: string, default: 2 GB}}}
  Bigger: {derived_from: Big}
topology_template:
  inputs: {n: {type: integer, default: 2}, l: {type: list, default: [1, 2]}}
  node_templates:
    a:
      type: Bigger
      capabilities: {host: {properties: {mem_size: {get_property: [SELF, size]}, disk_size: {concat: [{get_input: [l, 0]}, " GB"]}}}}
    b: {copy: a, capabilities: {scalable: {properties: {min_instances: {get_input: n}, max_instances: 3}}}}
    c: {type: SoftwareComponent, requirements: [{host: {node: b}}, {dependency: a}]}
  groups: {g: {type: tosca.groups.Root, members: [a, c]}}
  policies:
    - p: {type: tosca.policies.Placement.Antilocate, targets: [g]}
    - q: {type: tosca.policies.Placement.Colocate, targets: [b, c]}
`, `
tosca_definitions_version: tosca_2_0
data_types: {Few: {derived_from: integer, validation: {$and: [{$less_than: [$value, 9]}, {$not: [{$equal: [{$length: [$value]}, 2]}]}]}}}
relationship_types: {HostedOn: {}}
node_types:
  Compute: {properties: {num-cpus: {default: 2}}}
  WebServer: {}
  App: {requirements: [{on: {relationship: HostedOn, count_range: [1, 1]}}]}
service_template:
  inputs: {n: {type: Few, default: 2}}
  node_templates:
    a: {type: Compute, count: {$sum: [{$get_input: n}, 1]}}
    b: {type: App, requirements: [{on: {node: [a, $node_index], allocation: {mem-size: 1 GiB}}}]}
    c: {type: App, requirements: [{on: {node_filter: {$or: [{$equal: [{$get_property: [SELF, TARGET, num-cpus]}, 4]}]}}}]}
    d: {type: WebServer}
    e: {type: App, requirements: [{on: d}]}
`)
}

func FuzzDeployer(f *testing.F) {
	fuzzFormat(f, example(f, "deployer/wiki.yaml"), `
base: {series: noble, machines: {"1": {constraints: mem=4G}}, services: {a: {branch: "lp:a", to: 1}, b: {to: "lxc:a=0"}}}
more: {overrides: {debug: true}, services: {c: {num_units: 2, to: [0, "kvm:b"], options: {debug: false}}}}
production: {inherits: [base, more], relations: {a: {weight: 1, consumes: [b, c]}}}
`, "production: {services: {a: , b: , c: }, relations: [[a, [b, c]]]}")
}

func example(f *testing.F, name string) string {
	text, err := os.ReadFile("../../examples/" + name)
	if err != nil {
		f.Fatal(err)
	}
	return string(text)
}

// otherFiles matches what could lead a reader to a file outside the test's folder.
var otherFiles = regexp.MustCompile(`(?i)include.?(file|base64|config)|imports|parents|\.\.|["\s:]/\w`)

// fuzzFormat reads a file, places it, writes the model as a bundle and reads that back.
func fuzzFormat(f *testing.F, seeds ...string) {
	machines := smallFleet()
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		path := fuzztest.File(t, text)
		var options format.Options
		documents, _ := document.Load(path, bundle.MaxFileSize, new(document.Mistakes))
		for _, root := range documents {
			if otherFiles.Match(root.JSON()) {
				t.Skip("it may name another file")
			}
		}
		if len(documents) > 0 && format.Detect(documents[0]) == format.JujuDeployer {
			options.Options = deployer.Options{Target: "production"}
		}
		request, _, err := format.Read(path, options)
		if fuzztest.HasMistakes(t, err) {
			return
		}
		empty := &provider.Model{Name: "fuzz"}
		draft, err := layout.Expand(empty, *request, machines.Has)
		if _, hasMistakes := errors.AsType[document.Mistakes](err); hasMistakes {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		plan, err := placement.Place(t.Context(), machines, empty, draft, placement.Options{SearchLimit: 1e6})
		if errors.Is(err, provider.ErrNoPlacement) || errors.Is(err, provider.ErrSearchLimit) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if again, err := layout.Expand(&plan.Model, *request, machines.Has); err != nil || outline(again.Model) != outline(&plan.Model) {
			t.Fatalf("applying it again changes the model %s (%v)", outline(&plan.Model), err)
		}
		readBack(t, &plan.Model, machines)
	})
}

func readBack(t *testing.T, model *provider.Model, machines *placement.Fleet) {
	if len(model.Applications) == 0 {
		return // a bundle needs one
	}
	var written strings.Builder
	if err := bundle.Write(&written, model); err != nil {
		t.Fatal(err)
	}
	request, _, err := bundle.Read(fuzztest.File(t, written.String()))
	if err != nil {
		t.Fatalf("cannot read back\n%s%v", &written, err)
	}
	draft, err := layout.Expand(&provider.Model{Name: model.Name}, *request, machines.Has)
	if err != nil {
		t.Fatalf("cannot lay out\n%s%v", &written, err)
	}
	if got, want := outline(draft.Model), outline(model); got != want {
		t.Fatalf("%shas %s, want %s", &written, got, want)
	}
}

func outline(m *provider.Model) string {
	return fmt.Sprintf("%d applications, %d hosts, %d containers, %d units and %d relations",
		len(m.Applications), len(m.Hosts), len(m.Containers), len(m.Units), len(m.Relations))
}

func smallFleet() *placement.Fleet {
	machines := make([]inventory.Machine, 15)
	for i := range machines {
		machines[i] = inventory.Machine{
			Name: fmt.Sprint("node", i), Zone: fmt.Sprint("az", i%3), Arch: inventory.AMD64, Cores: 4 << (i % 4),
			Mem: 16 * inventory.GiB << (i % 4), RootDisk: inventory.TiB, Disks: []inventory.Size{4 * inventory.TiB},
			Spaces: []string{"oam"}, Features: []string{"kvm"},
		}
	}
	return placement.NewFleet(machines)
}
