package tosca_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/operations"
)

func TestInheritedPropertiesAreBounded(t *testing.T) {
	var text strings.Builder
	text.WriteString("tosca_definitions_version: tosca_simple_yaml_1_3\nnode_types:\n Wide:\n  derived_from: Compute\n  properties:\n")
	for i := range 2000 {
		fmt.Fprintf(&text, "   p%d: {type: string}\n", i)
	}
	text.WriteString("topology_template:\n node_templates:\n")
	for i := range 1001 {
		fmt.Fprintf(&text, "  n%d: {type: Wide}\n", i)
	}
	_, _, err := expand(&provider.Model{}, save(t, t.TempDir(), "wide.yaml", text.String()), nil)
	if err == nil || !strings.Contains(err.Error(), "over the limit of 2000000 properties") {
		t.Errorf("the error is %v, want the limit", err)
	}
}

// A requirement that names a type relates its node to every other of that type.
func TestRelationshipsAreBounded(t *testing.T) {
	var nodes strings.Builder
	for i := range 500 {
		fmt.Fprintf(&nodes, "n%d: {type: Compute, requirements: [dependency: Compute]}, ", i)
	}
	request, _, err := format.Read(save(t, t.TempDir(), "mesh.yaml", header+topology(nodes.String(), "")), format.Options{Operations: operations.Identify})
	if err != nil {
		t.Fatal(err)
	}
	if problems := request.Runbook.Problems; len(problems) != 1 || !strings.Contains(problems[0], "over the limit of 200000 relationships") {
		t.Errorf("the problems are %.200q, want the limit", problems)
	}
}

func TestNestedSubstitutesAreBounded(t *testing.T) {
	const levels, width = 9, 30
	var pairs []string
	for level := range levels {
		var nodes strings.Builder
		for i := range width {
			fmt.Fprintf(&nodes, "n%d: {type: T%d, directives: [substitute], metadata: {a: [%s]}}, ", i, level+1, strings.Repeat("1,", 1000))
		}
		text := fmt.Sprintf("imports: [t%d.yaml]\nnode_types: {T%d: {}}", (level+1)%levels, level+1)
		pairs = append(pairs, fmt.Sprintf("t%d.yaml", level), header+text+topology(nodes.String(), fmt.Sprintf("substitution_mappings: {node_type: T%d}", level)))
	}
	checkFiles(t, "!over the limit of 2000000", nil, pairs...)
}
