package tosca_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
)

func TestTypesThatNeedNoImport(t *testing.T) {
	check(t,
		example{nodes: "s: {type: Compute}, " + hosted("r", "Container.Runtime", "s") + hosted("w", "tosca.nodes.Container.Application.Docker", "r"), want: "s() r/0@s w/0@s"},
		example{nodes: "v: {type: tosca.nodes.nfv.VDU, capabilities: {host: {properties: {num_cpus: 2}}}}, f: {type: tosca.nodes.nfv.VNF}, l: {type: tosca.nodes.mec.VL.ELAN}",
			rest: "policies: [p: {type: tosca.policies.Monitoring}]", want: "v(cores=2) v/0@v"},
		example{top: "node_types: {tosca.nodes.nfv.CP: {derived_from: Compute}}", nodes: "c: {type: tosca.nodes.nfv.CP}", want: "c() c/0@c"},
	)
}

func TestComputeThatCannotBePlaced(t *testing.T) {
	const refused = "!asks for compute that berth cannot place"
	check(t,
		example{top: "node_types: {tosca.nodes.nfv.Vdu.Compute: {}}", nodes: "v: {type: tosca.nodes.nfv.Vdu.Compute}", want: refused},
		example{top: "node_types: {Box: {}}", nodes: "s: {type: Compute}, v: {type: Box, properties: {instance_type: t2.micro}}", want: refused},
		example{top: "node_types: {Box: {capabilities: {virtual_compute: {}}}}", nodes: "v: {type: Box, capabilities: {virtual_compute: {properties: {virtual_cpu: {n: 2}}}}}", want: refused},
		example{nodes: "f: {type: tosca.nodes.nfv.VNF}", want: refused},
		example{top: "node_types: {Box: {}}", nodes: "v: {type: Box, properties: {flavor: ''}}", notice: "takes no machine"},
		example{nodes: "s: {type: Compute}, " + hosted("c", "Compute", "s"), want: "s() c/0@s", notice: "placed as software"},
		example{nodes: "server: {type: Compute}, " + hosted("c", "Compute", "servre"), want: "!did you mean server?"},
		example{nodes: hosted("c", "Compute", "{node_filter: {properties: [num_cpus: {greater_than: 1}]}}"), want: "c(cores=2) c/0@c"},
		example{nodes: "s: {type: Compute}, c: {type: Compute, requirements: [host: s], capabilities: {host: {properties: {num_cpus: 1}}}}", want: "!cannot have a host"},
	)
}

func TestEmptyPropertiesAskForNothing(t *testing.T) {
	check(t,
		example{nodes: server("s", "host", "instance_type: '', disk_type: [], mem_size: ' ', gpu_model: '', num_cpus: 2"), want: "s(cores=2) s/0@s"},
		example{inputs: "z: {type: string, default: '', constraints: [valid_values: [a]]}",
			nodes: "s: {type: Compute, properties: {availability_zone: {get_input: z}, region: {get_input: z}, flavor: {}}}", want: "s() s/0@s"},
		example{nodes: hosted("d", "DBMS", "{node_filter: {properties: [distribution: '', flavor: {equal: ''}]}}"), want: "d-host() d/0@d-host"},
		example{nodes: server("s", "os", "image: site-ubuntu"), want: "s() s/0@s", notice: "its image chooses no machine"},
		example{nodes: server("s", "host", "num_gpus: 2, gpu_vendor: NVIDIA, gpu_model: Tesla T4"), want: "s(gpus=2:NVIDIA:T4:Tesla) s/0@s"},
		example{nodes: server("s", "host", "num_gpus: 0, gpu_vendor: NVIDIA"), want: "s() s/0@s"},
		example{nodes: server("s", "host", "num-gpus: 1"), want: "s(gpus=1) s/0@s"},
	)
}

func TestStatedValuesBeatDefaults(t *testing.T) {
	const top = "capability_types: {S: {properties: {count: {default: 1}, min_instances: {default: 1}, max_instances: {default: 1}}}}\n" +
		"node_types: {Box: {derived_from: Compute, capabilities: {scalable: {type: S}, host: {properties: {num_cpus: {default: 4}}}}}}"
	const two = "s-0(cores=4) s-1(cores=4) s/0@s-0 s/1@s-1"
	for properties, want := range map[string]string{
		"count: 2": two, "default_instances: 2": two, "min_instances: 2": two, "max_instances: 5": "s(cores=4) s/0@s", "count: 0": "", "max_instances: 0": "",
		"count: 3, max_instances: 2": "!above its max_instances", "count: 1, min_instances: 2": "!below its min_instances",
		"min_instances: 3, max_instances: 2": "!above its max_instances",
	} {
		check(t, example{top: top, nodes: "s: {type: Box, capabilities: {scalable: {properties: {" + properties + "}}}}", want: want})
	}
	check(t,
		example{top: top, nodes: "s: {type: Box}", rest: "policies: [p: {type: Scaling, targets: [s], properties: {min_instances: 2}}]", want: two},
		example{top: top, nodes: "s: {type: Box, node_filter: {properties: [num_cpus: {less_than: 3}]}}", want: "s(max-cores=2) s/0@s"},
		example{top: top, nodes: "s: {type: Box, node_filter: {properties: [num_cpus: {less_than: 9}]}}", want: "s(cores=4 max-cores=8) s/0@s"},
	)
}

func TestACPUSpeedThatIsOnlyADefault(t *testing.T) {
	const top = "node_types: {Box: {derived_from: Compute, capabilities: {host: {properties: {cpu_frequency: {default: 2 GHz}}}}}}"
	check(t,
		example{top: top, nodes: "s: {type: Box}", want: "s() s/0@s", notice: "only its type's default"},
		example{top: top, nodes: "s: {type: Box, capabilities: {host: {properties: {cpu-frequency: 3 GHz}}}}", want: "!cannot choose a machine by cpu_frequency"},
	)
}

// checkFiles reads the first of some files, given as pairs of a name and a text. want is as in an example.
func checkFiles(t *testing.T, want string, inputs map[string]string, pairs ...string) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		save(t, dir, pairs[i], pairs[i+1])
	}
	model, _, err := expand(&provider.Model{}, filepath.Join(dir, pairs[0]), inputs)
	switch part, fails := strings.CutPrefix(want, "!"); {
	case fails && !strings.Contains(fmt.Sprint(err), part), !fails && err != nil:
		t.Errorf("%s\ngot error %v\nwant %s", pairs[1], err, want)
	case !fails && summary(model) != want:
		t.Errorf("%s\ngot  %s\nwant %s", pairs[1], summary(model), want)
	}
}

func topology(nodes, rest string) string {
	return "\ntopology_template: {node_templates: {" + nodes + "}, " + rest + "}"
}

func TestDefinitionsOfOneName(t *testing.T) {
	box := func(cpus string) string {
		return "node_types: {Box: {derived_from: Compute, capabilities: {host: {properties: {num_cpus: " + cpus + "}}}}}"
	}
	others := []string{"a.yaml", box("1"), "b.yaml", box("2"), "c.yaml", "imports: [a.yaml]\nnode_types: {Big: {derived_from: Box}}"}
	for text, want := range map[string]string{
		"imports: [a.yaml, b.yaml]" + topology("s: {type: Box}", ""):                                      "!defined in another way",
		"imports: [a.yaml, b.yaml]" + topology("s: {type: Compute}", ""):                                  "s() s/0@s",
		"imports: [a.yaml]\n" + box("3") + topology("s: {type: Box}", ""):                                 "s(cores=3) s/0@s",
		"imports: [{file: c.yaml, namespace_prefix: x}]" + topology("s: {type: x.Big}", ""):               "s(cores=1) s/0@s",
		"imports: [{file: c.yaml, namespace_prefix: x}]" + topology("s: {type: Box}", ""):                 "s(cores=1) s/0@s",
		"repositories: {r: .}\nimports: [{file: b.yaml, repository: r}]" + topology("s: {type: Box}", ""): "s(cores=2) s/0@s",
	} {
		checkFiles(t, want, nil, append([]string{"t.yaml", header + text}, others...)...)
	}
}

func TestAddOnIsJoinedWithItsParent(t *testing.T) {
	addOn := header + "metadata: {parents: [base.yaml]}" + topology(hosted("a", "DBMS", "s")+"s: {capabilities: {host: {properties: {num_cpus: 4}}}}", "")
	checkFiles(t, "s(cores=4 mem=1G) a/0@s", nil, "t.yaml", addOn, "base.yaml", header+topology(server("s", "host", "num_cpus: 2, mem_size: 1 GiB"), ""))
	checkFiles(t, "!node s has no type", nil, "t.yaml", addOn, "base.yaml", header+"metadata: {parents: [t.yaml]}")
}

func TestSubstitution(t *testing.T) {
	const types = "node_types: {Store: {properties: {cpus: {default: 1}}}}"
	inner := header + "imports: [types.yaml]" + topology(
		server("s", "host", "num_cpus: {get_input: size}")+hosted("db", "DBMS", "s")+"agent: {type: SoftwareComponent}",
		"inputs: {size: {type: integer}}, substitution_mappings: {node_type: Store, properties: {cpus: [size]}, "+
			"capabilities: {host: [db, host]}, requirements: {monitor: [agent, host]}}")
	const store = "type: Store, directives: [substitute], requirements: [monitor: m]"
	for _, c := range [][3]string{
		{"inner.yaml", "a: {" + store + ", properties: {cpus: 4}}, b: {" + store + "}, " + hosted("d", "Database", "a"),
			"a-s(cores=4) b-s(cores=1) m() a-agent/0@m a-db/0@a-s b-agent/0@m b-db/0@b-s d/0@a-s"},
		{"types.yaml", "a: {" + store + "}", "!import the one whose substitution_mappings name its type"},
		{"types.yaml", "a: {type: Compute, directives: [substitute]}", "!import the one whose substitution_mappings name its type"},
		{"inner.yaml, twin.yaml", "a: {" + store + "}", "!import only one"},
		{"inner.yaml", "a: {" + store + "}, a-s: {type: Compute}", "!has the name of a node from a substitute"},
	} {
		checkFiles(t, c[2], nil, "t.yaml", header+"imports: ["+c[0]+"]"+topology("m: {type: Compute}, "+c[1], ""), "types.yaml", types, "inner.yaml", inner, "twin.yaml", inner)
	}
}
