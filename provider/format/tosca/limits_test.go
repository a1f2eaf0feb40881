package tosca_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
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
