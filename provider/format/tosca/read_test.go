package tosca_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/layout"
)

const header = "tosca_definitions_version: tosca_simple_yaml_1_3\n"

func save(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// expand adds a file to a model.
func expand(model *provider.Model, path string, inputs map[string]string) (*provider.Model, []string, error) {
	request, notices, err := format.Read(path, format.Options{Inputs: inputs})
	if err != nil {
		return nil, nil, err
	}
	draft, err := layout.Expand(model, *request, nil)
	if err != nil {
		return nil, nil, err
	}
	return draft.Model, notices, nil
}

// summary writes each host with what it asks, each unit with its place, and what applications add.
func summary(m *provider.Model) string {
	var parts []string
	words := func(values ...any) string {
		return strings.Join(strings.Fields(strings.NewReplacer("map[]", "", "[]", "").Replace(fmt.Sprintln(values...))), " ")
	}
	for _, h := range m.Hosts {
		parts = append(parts, h.ID+"("+words(h.Base, h.Constraints, h.Profiles)+")")
	}
	for _, u := range m.Units {
		parts = append(parts, u.Name+"@"+cmp.Or(u.Container, u.Host))
	}
	for _, a := range m.Applications {
		if asks := words(a.Base, a.Constraints, a.Spread, a.Spreads, a.ApartFrom, a.ContainersOn, strings.Repeat("x", a.Multiple), a.Storage, a.Bindings, a.Profiles); asks != "" {
			parts = append(parts, a.Name+"{"+asks+"}")
		}
	}
	return strings.Join(parts, " ")
}

// example is a template in pieces of flow YAML. want is its summary, or after ! a part of its error.
type example struct {
	top, inputs, nodes, rest string
	given                    map[string]string
	want, notice             string
}

func check(t *testing.T, examples ...example) {
	t.Helper()
	for _, e := range examples {
		text := header + e.top + "\ntopology_template: {inputs: {" + e.inputs + "}, node_templates: {" + e.nodes + "}, " + e.rest + "}"
		model, notices, err := expand(&provider.Model{}, save(t, t.TempDir(), "t.yaml", text), e.given)
		switch want, fails := strings.CutPrefix(e.want, "!"); {
		case fails && (err == nil || !strings.Contains(err.Error(), want)), !fails && err != nil:
			t.Errorf("%s\ngot error %v\nwant %s", text, err, e.want)
		case !fails && summary(model) != want:
			t.Errorf("%s\ngot  %s\nwant %s", text, summary(model), want)
		case !strings.Contains(strings.Join(notices, "\n"), e.notice):
			t.Errorf("%s\ngot notices %q, want %q", text, notices, e.notice)
		}
	}
}

func server(name, capability, properties string) string {
	return name + ": {type: Compute, capabilities: {" + capability + ": {properties: {" + properties + "}}}}, "
}

func hosted(name, kind, on string) string {
	return name + ": {type: " + kind + ", requirements: [host: " + on + "]}, "
}

func TestCapabilities(t *testing.T) {
	for properties, want := range map[string]string{
		"host num_cpus: 2, mem_size: 512 MB, disk_size: 10 GB":          "cores=2 mem=489M root-disk=9537M",
		"host mem_size: 4GiB, disk_size: 1.5 tib":                       "mem=4G root-disk=1536G",
		"host mem_size: 1025 KiB, num_cpus: '4'":                        "cores=4 mem=2M",
		"host mem_size: 4096":                                           `!"4096" is not a size`,
		"host mem_size: 4 G":                                            `!"4 G" is not a size`,
		"host num_cpus: 1.5":                                            "!not a whole number",
		"host cpu_frequency: 2 GHz":                                     "!cannot choose a machine by cpu_frequency",
		"host num_cpu: 2":                                               "!did you mean num_cpus?",
		"host num_gpus: 0":                                              "",
		"hosts num_cpus: 2":                                             "!did you mean host?",
		"os architecture: x86_64, distribution: Ubuntu, version: 20.10": "ubuntu@20.10 arch=amd64",
		"os type: Linux, distribution: RHEL, version: 6.5.0":            "rhel@6.5",
		"os distribution: Fedora, version: 18.0":                        "fedora@18",
		"os distribution: ubuntu, version: jammy":                       "ubuntu@22.04",
		"os distribution: Debian":                                       "os=debian",
		"os type: windows":                                              "!Linux machines only",
		"os architecture: sparc":                                        "!not an architecture",
		"host num_cpus: {get_attribute: [s, cpus]}":                     "!cannot work out get_attribute",
		"host num_cpus: {get_property: [SELF, host, num_cpus]}":         "!go round in a circle",
		"host num_cpus: 3, mem_size: {concat: [{get_property: [s, host, num_cpus]}, ' GiB']}": "cores=3 mem=3G",
	} {
		capability, properties, _ := strings.Cut(properties, " ")
		if !strings.HasPrefix(want, "!") {
			want = "s(" + want + ") s/0@s"
		}
		check(t, example{nodes: server("s", capability, properties), want: want})
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]string{
		"num_cpus: 4":                          "cores=4 max-cores=4",
		"num_cpus: {equal: 4}":                 "cores=4 max-cores=4",
		"num_cpus: {greater_than: 4}":          "cores=5",
		"num_cpus: {greater_or_equal: 4}":      "cores=4",
		"num_cpus: {less_than: 4}":             "max-cores=3",
		"num_cpus: {less_or_equal: 4}":         "max-cores=4",
		"num_cpus: {in_range: [2, 4]}":         "cores=2 max-cores=4",
		"num_cpus: {in_range: [2, UNBOUNDED]}": "cores=2",
		"num_cpus: {valid_values: [2, 8]}":     "cores-in=2,8",
		"num_cpus: [greater_than: 1, less_than: 9], num_cpus: {less_than: 5}": "cores=2 max-cores=4",
		"num_cpus: {less_than: 1}":                                  "!no machine could meet",
		"num_cpus: {in_range: [4, 2]}":                              "!cannot both hold",
		"num_cpus: {in_range: [4]}":                                 "!a list of two",
		"num_cpus: {greater_then: 4}":                               "!did you mean greater_than?",
		"num_cpus: {pattern: '4'}":                                  "!pattern does not apply",
		"mem_size: {greater_than: 8 GiB}":                           "mem=8193M",
		"mem_size: {less_than: 8 GiB}":                              "max-mem=8191M",
		"mem_size: {greater_than: 2 GB}":                            "mem=1908M",
		"mem_size: {less_than: 2 GB}":                               "max-mem=1907M",
		"mem_size: {valid_values: [4 GiB, 8192 MiB]}":               "mem-in=4G,8G",
		"disk_size: {equal: 10 GB}":                                 "root-disk=9536M max-root-disk=9537M",
		"architecture: {valid_values: [x86_64, aarch64]}":           "arch-in=amd64,arm64",
		"type: linux, distribution: {valid_values: [Ubuntu, RHEL]}": "os=ubuntu,rhel",
		"distribution: ubuntu, version: {greater_than: 20.04}":      "os=ubuntu os-version=20.04..,^20.04",
		"version: {in_range: [20.04, 24.04]}":                       "os-version=20.04..24.04",
		"version: [less_than: 9, valid_values: [8, 10]]":            "os-version=8,^9",
		"version: {in_range: [24.04, 20.04]}":                       "!cannot both hold",
		"distribution: {greater_than: a}":                           "!use equal or valid_values",
		"flavor_name: m1.small":                                     "!cannot choose a machine by flavor_name",
	} {
		if !strings.HasPrefix(want, "!") {
			want = "db-host(" + want + ") db/0@db-host"
		}
		check(t, example{nodes: hosted("db", "DBMS", "{node_filter: {capabilities: [host: {properties: ["+filter+"]}]}}"), want: want})
	}
}

func TestInputs(t *testing.T) {
	const inputs = "n: {type: integer, constraints: [valid_values: [1, 2, 4]]}, secret: {type: string}, " +
		"m: {type: scalar-unit.size, default: 1 GiB, constraints: [less_than: 4 GiB]}, o: {type: integer, required: false}, big: {type: map}"
	nodes := server("s", "host", "num_cpus: {get_input: n}, mem_size: {get_input: m}, disk_size: {get_input: o}")
	check(t,
		example{inputs: inputs, nodes: nodes, want: "!give --input n=VALUE"},
		example{inputs: inputs, nodes: nodes, given: map[string]string{"n": "2"}, want: "s(cores=2 mem=1G) s/0@s"},
		example{inputs: inputs, nodes: nodes, given: map[string]string{"n": "4", "m": "4 GB"}, want: "s(cores=4 mem=3815M) s/0@s"},
		example{inputs: inputs, nodes: nodes, given: map[string]string{"n": "3"}, want: `!--input n: input n: "3" is against its constraint valid_values: 1, 2, 4`},
		example{inputs: inputs, nodes: nodes, given: map[string]string{"n": "1", "m": "4096 MiB"}, want: "!less_than: 4 GiB"},
		example{inputs: inputs, nodes: nodes, given: map[string]string{"secrte": "x"}, want: "!did you mean secret?"},
		example{inputs: inputs, nodes: server("s", "host", "num_cpus: {get_input: [big, cpus, 1]}"), given: map[string]string{"big": "{cpus: [1, 6]}"}, want: "s(cores=6) s/0@s"},
		example{nodes: nodes, want: "!there is no input n"},
	)
}

func TestHosting(t *testing.T) {
	two := server("s", "scalable", "min_instances: 2, max_instances: 5")
	check(t,
		example{nodes: hosted("app", "WebApplication", "web") + hosted("web", "WebServer", "{node: s}") + two,
			want: "s-0() s-1() app/0@s-0 app/1@s-1 web/0@s-0 web/1@s-1"},
		example{nodes: server("s", "scalable", "default_instances: 3, max_instances: 2"), want: "!above its max_instances"},
		example{nodes: server("s", "scalable", "count: 100001"), want: "!over the limit"},
		example{nodes: "s: {type: Compute, occurrences: [1, UNBOUNDED], instance_count: 2}", want: "s-0() s-1() s/0@s-0 s/1@s-1"},
		example{nodes: "app: {type: WebApplication}, web: {type: 'tosca:WebServer'}", want: "web-host() app/0@web-host web/0@web-host", notice: "a machine of its own"},
		example{nodes: "app: {type: WebApplication}, a: {type: WebServer}, b: {type: WebServer}", want: "!could be a or b"},
		example{nodes: hosted("a", "DBMS", "b") + hosted("b", "DBMS", "a"), want: "!go round in a circle"},
		example{nodes: hosted("a", "DBMS", "servre") + server("server", "host", ""), want: "!did you mean server?"},
		example{nodes: "a: {type: DBMS, requirements: [hots: s]}, s: {type: Compute}", want: "!did you mean host?"},
		example{nodes: "a: {type: DBMS, directives: [substitute]}", want: "!in another template"},
		example{nodes: "a: {type: Compute, capabilitiez: {}}", want: "!did you mean capabilities?"},
		example{nodes: "a: {type: my.Server}", want: "!type my.Server is neither standard nor defined"},
		example{nodes: "a: {type: Compute, properties: {flavor: big}}", want: "!by flavor"},
		example{nodes: "a: {type: Compute}, lb: {type: LoadBalancer}", want: "a() a/0@a", notice: "lb (tosca.nodes.LoadBalancer) takes no machine"},
		example{nodes: hosted("a", "DBMS", "{node: s, node_filter: {properties: [num_cpus: {less_than: 9}]}}") + server("s", "host", "num_cpus: 2"),
			want: "s(cores=2) a/0@s a{max-cores=8}"},
		example{nodes: server("a", "host", "num_cpus: 2, mem_size: 1 GiB") + "b: {copy: a, capabilities: {host: {properties: {num_cpus: 4}}}}",
			want: "a(cores=2 mem=1G) b(cores=4 mem=1G) a/0@a b/0@b"},
		example{nodes: hosted("a", "DBMS", "{node: s, relationship: {type: berth.relationships.PlacedOn, properties: {container: lxd}}}") + hosted("b", "Database", "a") + two,
			want: "s-0() s-1() a/0@s-0/lxd/0 a/1@s-1/lxd/0 b/0@s-0/lxd/0 b/1@s-1/lxd/0"},
		example{top: "relationship_types: {RunsOn: {derived_from: tosca.relationships.HostedOn}}\n" +
			"capability_types: {Big: {properties: {mem_size: {default: 8 GiB}, num_cpus: {default: 1}}}}\n" +
			"node_types: {Box: {derived_from: Compute, capabilities: {host: {type: Big, properties: {num_cpus: {default: 4}}}}}, " +
			"App: {requirements: [runtime: {relationship: RunsOn}]}}",
			nodes: "s: {type: Box}, a: {type: App, requirements: [runtime: s]}", want: "s(cores=4 mem=8G) a/0@s"},
		example{top: "node_types: {A: {derived_from: B}, B: {derived_from: A}}", nodes: "s: {type: A}", want: "!derived from itself"},
	)
}

func TestStorage(t *testing.T) {
	const attached = "s: {type: Compute, requirements: [local_storage: v]}, "
	check(t,
		example{nodes: attached + "v: {type: BlockStorage, properties: {size: 1 GB}}, " + hosted("a", "DBMS", "s"), want: "s() a/0@s s/0@s s{map[v:1,954M]}"},
		example{nodes: attached + "v: {type: BlockStorage, properties: {volume_id: x}}", want: "!volume_id"},
		example{nodes: attached + "v: {type: BlockStorage}, t: {copy: s}", want: "!attached to s already"},
		example{nodes: attached, want: "!must name a BlockStorage node"},
	)
}

func TestPolicies(t *testing.T) {
	policy := func(kind, targets, properties string) string {
		return "groups: {g: {members: [a, b]}}, policies: [p: {type: " + kind + ", targets: [" + targets + "], properties: {" + properties + "}}]"
	}
	const ours, tacker = "berth.policies.Placement", "tosca.policies.tacker.Placement"
	servers := server("a", "host", "num_cpus: 2") + server("b", "host", "num_cpus: 4")
	pair := server("a", "scalable", "default_instances: 2")
	const apart = "a(cores=2) b(cores=4) a/0@a b/0@b"
	sharing := hosted("a", "DBMS", "s") + hosted("b", "DBMS", "s") + "s: {type: Compute}"
	check(t,
		example{nodes: servers, rest: policy(tacker, "g", "policy: anti-affinity"), want: apart + " a{[b]}"},
		example{nodes: servers, rest: policy("tosca.policies.nfv.AntiAffinityRule", "g", "scope: nfvi_node"), want: apart + " a{[b]}"},
		example{nodes: servers, rest: policy("tosca.policies.nfv.AffinityRule", "g", "scope: zone"), want: "!affinity within a zone"},
		example{nodes: servers, rest: policy(ours, "g", "scope: rack"), want: "!scope does nothing"},
		example{nodes: servers, rest: policy(tacker, "g", "policy: soft-anti-affinity"), want: apart + " p/0@a p/1@b p{none map[machine:best]}"},
		example{nodes: pair + hosted("w", "DBMS", "a") + "b: {type: Compute}", rest: policy(ours, "g", "policy: anti-affinity, scope: Rack"),
			want: "a-0() a-1() b() a/0@a-0 a/1@a-1 b/0@b w/0@a-0 w/1@a-1 a{map[rack:distinct] [rack:b]}"},
		example{nodes: pair, rest: policy(ours, "a", "policy: anti-affinity, scope: zone"), want: "a-0() a-1() a/0@a-0 a/1@a-1 a{distinct}"},
		example{nodes: servers, rest: policy(ours, "a", "rack_spread: Even, spreads: {Power_Feed: best}, apart_from: ['zone: b']"),
			want: apart + " a{map[power-feed:best rack:even] [zone:b]}"},
		example{nodes: servers, rest: policy(ours, "g", "machine_spread: distinct"), want: apart + " p/0@a p/1@b p{map[machine:distinct]}"},
		example{nodes: servers, rest: policy(ours, "a", "machine_spread: even"), want: "!cannot be even"},
		example{nodes: servers, rest: policy(ours, "a", "rack_spread: even, spreads: {rack: best}"), want: "!given twice"},
		example{nodes: servers, rest: policy(ours, "a", "power_spread: even"), want: "!under spreads"},
		example{nodes: servers, rest: policy(ours, "a", "apart_from: c"), want: "!no node c"},
		example{nodes: servers, rest: policy(ours, "a", "containers_on: b"), want: "!a Compute node"},
		example{nodes: pair + "b: {type: DBMS, instance_count: 2}, " + hosted("w", "Database", "b"), rest: policy(ours, "b", "containers_on: a"),
			want: "a-0() a-1() ~0() ~1() a/0@a-0 a/1@a-1 b/0@~0/lxd/0 b/1@~1/lxd/0 w/0@~0/lxd/0 w/1@~1/lxd/0 b{a}"},
		example{nodes: servers, rest: policy(tacker, "b, a", ""), want: "a(cores=6) a/0@a b/0@a", notice: "on one machine"},
		example{nodes: servers, rest: policy(tacker, "g", "policy: affinity, strict: false"), want: apart, notice: "only a preference"},
		example{nodes: servers, rest: policy("tosca.policies.Placement", "g", ""), want: apart, notice: "does nothing"},
		example{nodes: servers, rest: policy("tosca.policies.Placement", "g", "region: eu"), want: "!cannot honour region"},
		example{nodes: servers, rest: policy(tacker, "c", ""), want: "!no node or group c"},
		example{nodes: servers, rest: policy(tacker, "g", "policy: near"), want: `!not "near"`},
		example{nodes: servers, rest: policy("my.Thing", "g", ""), want: "!type my.Thing is neither"},
		example{top: "policy_types: {my.Rack: {derived_from: tosca.policies.Placement}}", nodes: servers, rest: policy("my.Rack", "g", ""), want: "!what type my.Rack asks"},
		example{nodes: server("a", "os", "architecture: amd64") + server("b", "os", "architecture: s390x"), rest: policy(tacker, "g", ""), want: "!cannot put a and b on one machine"},
		example{nodes: sharing, rest: policy("tosca.policies.Placement.Antilocate", "g", ""), want: "!a and b are both on host s"},
		example{nodes: "a: {type: DBMS}, b: {type: DBMS}", rest: policy(ours, "g", "policy: affinity"), want: "a-host() a/0@a-host b/0@a-host"},
		example{nodes: servers, rest: policy(ours, "g", "zones: [z1, z2], zone_spread: distinct"),
			want: "a(cores=2 zones=z1,z2) b(cores=4 zones=z1,z2) a/0@a b/0@b p/0@a p/1@b a{zones=z1,z2} b{zones=z1,z2} p{zones=z1,z2 distinct}"},
		example{nodes: sharing, rest: policy(ours, "a", "zone_spread: even, zone_multiple: 3, lxd_profiles: [kvm], constraints: tags=nvme"),
			want: "s([kvm]) a/0@s b/0@s a{tags=nvme even xxx [kvm]}"},
		example{nodes: servers, rest: policy(ours, "g", "zone_spreads: even"), want: "!did you mean zone_spread?"},
		example{nodes: "a: {type: Compute}, " + server("b", "scalable", "default_instances: 1"), rest: policy("tosca.policies.Scaling", "g", "min_instances: 1, default_instances: 2"),
			want: "a-0() a-1() b() a/0@a-0 a/1@a-1 b/0@b"},
	)
}

func TestImports(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "types"), 0o700); err != nil {
		t.Fatal(err)
	}
	save(t, dir, "types/a.yaml", "imports: [b.yaml]\nnode_types: {Box: {derived_from: Base}}")
	save(t, dir, "types/b.yaml", "imports: [a.yaml]\nnode_types: {Base: {derived_from: Compute, capabilities: {host: {properties: {num_cpus: 2}}}}}")
	for _, c := range []struct{ entry, kind, fails string }{
		{"types/a.yaml", "Box", ""},
		{"named: types/a.yaml", "Box", ""},
		{"{file: types/a.yaml, namespace_prefix: x}", "x:Box", ""},
		{"a.yaml", "Box", "t.yaml:2: cannot import a.yaml: no such file"},
		{"types", "Box", "not a regular file"},
		{"'https://example.invalid/a.yaml'", "Box", "--map-url https://example.invalid/=FOLDER, or allow it with --fetch-url https://example.invalid/"},
		{"{file: a.yaml, repository: r}", "Box", "there is no repository r"},
	} {
		model, _, err := expand(&provider.Model{}, save(t, dir, "t.yaml", header+"imports: ["+c.entry+"]\ntopology_template: {node_templates: {s: {type: '"+c.kind+"'}}}"), nil)
		if c.fails != "" && !strings.Contains(fmt.Sprint(err), c.fails) || c.fails == "" && (err != nil || summary(model) != "s(cores=2) s/0@s") {
			t.Errorf("%s: got %v and %v, want %q", c.entry, model, err, c.fails)
		}
	}
}

func TestScalingOutKeepsExistingUnits(t *testing.T) {
	model := &provider.Model{}
	for _, count := range []string{"1", "1", "3", "3"} {
		var err error
		if model, _, err = expand(model, "../../../examples/tosca/shop.yaml", map[string]string{"web_servers": count}); err != nil {
			t.Fatal(err)
		}
	}
	if len(model.Hosts) != 4 || len(model.Units) != 7 || !strings.Contains(summary(model), "shop/0@web shop/1@web-1 shop/2@web-2") {
		t.Errorf("got %s", summary(model))
	}
}
