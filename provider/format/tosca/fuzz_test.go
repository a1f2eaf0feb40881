package tosca_test

import (
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/provider/format"
)

// FuzzSubstitution edits the values of two templates, which the fuzzer of single files cannot reach.
func FuzzSubstitution(f *testing.F) {
	const outer = "tosca_definitions_version: tosca_simple_yaml_1_2\nimports: [{file: inner.yaml, namespace_prefix: x}]\n" +
		"topology_template: {node_templates: {m: {type: Compute}, d: {type: Database, requirements: [host: a]}, " +
		"a: {type: 'x:Store', properties: {n: 2, cpus: {get_property: [SELF, n]}}, requirements: [monitor: m]}}}"
	inner := header + "node_types: {Store: {}}\nmetadata: {parents: [outer.yaml]}" + topology(
		server("s", "host", "num_cpus: {get_input: size}")+hosted("db", "DBMS", "{node: s, relationship: r}")+"t: {copy: s}, agent: {type: SoftwareComponent}",
		"inputs: {size: {type: integer}}, relationship_templates: {r: {type: HostedOn}}, groups: {g: {members: [s, t]}}, "+
			"policies: [p: {type: tosca.policies.Placement.Antilocate, targets: [g]}], "+
			"substitution_mappings: {node_type: Store, properties: {cpus: [size]}, capabilities: {host: [db, host]}, requirements: {monitor: [agent, host]}}")
	f.Add([]byte{}, []byte{})
	f.Add([]byte{1}, []byte{2, 3})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, outerEdits, innerEdits []byte) {
		paths := []string{save(t, dir, "outer.yaml", fuzztest.Edit(outer, outerEdits)), save(t, dir, "inner.yaml", fuzztest.Edit(inner, innerEdits))}
		for i, path := range paths {
			_, _, err := format.Read(path, format.Options{})
			if fuzztest.HasMistakes(t, err) && i == 0 && len(outerEdits)+len(innerEdits) == 0 {
				t.Fatal(err)
			}
		}
	})
}
