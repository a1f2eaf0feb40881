package tosca

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

const version2 = "tosca_2_0"

func isVersion2(root *document.Node) bool {
	version := root.Get(keyVersion)
	return version != nil && strings.EqualFold(strings.TrimSpace(version.Text), version2)
}

// Allows reports whether what the parser took for a mistake is right in a template. TOSCA 2.0 has lists as keys
// in substitution_mappings, which mean nothing to the template that is planned.
func Allows(root *document.Node, m document.Mistake) bool { return isVersion2(root) && m.IsListKey() }

// topologyOf returns the part of a document that has its nodes, under the name that either version gives it.
func topologyOf(root *document.Node) *document.Node {
	if topology := root.Get("service_template"); topology != nil {
		return topology
	}
	return root.Get("topology_template")
}

// bareCalls are the functions of TOSCA 2.0 that take no arguments, and so may be written as a string.
var bareCalls = []string{"$value", "$node_index", "$relationship_index"}

// respell rewrites the calls in a TOSCA 2.0 document, in place, so that the rest of the package sees one syntax:
// a function that 1.3 has too loses its $, any call is a mapping, and the $$ that starts a text is a plain $.
// seen holds the values with anchors, which aliases lead to again.
func respell(n *document.Node, seen map[*document.Node]bool) {
	if n == nil || seen[n] {
		return
	}
	if n.Anchored || strings.HasPrefix(n.Text, "$") {
		seen[n] = true
	}
	switch {
	case slices.Contains(bareCalls, n.Text):
		*n = *mappingOf(n.At, n.Text, &document.Node{Kind: document.List, At: n.At})
	case strings.HasPrefix(n.Text, "$$"):
		n.Text = n.Text[1:]
	case len(n.Fields) == 1 && slices.Contains(functions, strings.TrimPrefix(n.Fields[0].Key, "$")):
		n.Fields[0].Key = strings.TrimPrefix(n.Fields[0].Key, "$")
	}
	for _, item := range n.Items {
		respell(item, seen)
	}
	for _, f := range n.Fields {
		respell(f.Value, seen)
	}
}

// escapeKeys doubles the $ that starts a mapping's only key, in place, as TOSCA 2.0 would write it. Before that version,
// and in a given input, a mapping such as {$ref: x} is no call. seen holds the values that have been through it.
func escapeKeys(n *document.Node, seen map[*document.Node]bool) {
	if n == nil || seen[n] {
		return
	}
	escapes := len(n.Fields) == 1 && strings.HasPrefix(n.Fields[0].Key, "$")
	if n.Anchored || escapes {
		seen[n] = true
	}
	if escapes {
		n.Fields[0].Key = "$" + n.Fields[0].Key
	}
	for _, item := range n.Items {
		escapeKeys(item, seen)
	}
	for _, f := range n.Fields {
		escapeKeys(f.Value, seen)
	}
}

// plainKey undoes the escape of one of a mapping's keys.
func plainKey(n *document.Node, key string) string {
	if len(n.Fields) == 1 && strings.HasPrefix(key, "$$") {
		return key[1:]
	}
	return key
}

func mappingOf(at document.Position, key string, value *document.Node) *document.Node {
	return &document.Node{Kind: document.Map, Fields: []document.Field{{Key: key, Value: value, At: at}}, At: at}
}

// conventionalTypes gives the built-in type that a TOSCA 2.0 type stands for, by its name. That version has no
// normative types, so each profile defines its own, and only these names say which mean a machine, a disk or a host.
var conventionalTypes = map[typeKey]string{
	{nodeTypes, "Compute"}:              "tosca.nodes.Compute",
	{nodeTypes, "VM"}:                   "tosca.nodes.Compute",
	{nodeTypes, "Abstract.Compute"}:     typeCompute,
	{nodeTypes, "BlockStorage"}:         typeVolume,
	{nodeTypes, "Storage.BlockStorage"}: typeVolume,
	{relationshipTypes, "HostedOn"}:     typeHostedOn,
	{relationshipTypes, "AttachesTo"}:   typeAttachesTo,
	{policyTypes, "Placement"}:          typePlacement,
	{policyTypes, "Scaling"}:            typeScaling,
}

// simpleProfiles are the names of the profile that holds the normative types of 1.3 for TOSCA 2.0.
var simpleProfiles = []string{"org.oasis-open.simple:2.0", "org.oasis-open.tosca.simple:2.0"}

// propertyName gives a property its name in the Simple Profile. TOSCA 2.0's own examples have hyphens, and other names for the CPUs.
func (r *reader) propertyName(name string) string {
	name = strings.ReplaceAll(name, "-", "_")
	if r.version2 && (name == "num_cpu" || name == "cpus") {
		return "num_cpus"
	}
	return name
}

// describesMachine reports whether a node of TOSCA 2.0 has CPUs or memory of its own, and so is a machine whatever its type is called.
func (r *reader) describesMachine(n *node) bool {
	return isVersion2(n.lineage[0].document) && slices.ContainsFunc(sortedKeys(n.properties), func(name string) bool {
		return slices.Contains([]string{"num_cpus", "mem_size"}, r.propertyName(name))
	})
}

// serverTypes are the names of the software that others are hosted on. A profile may leave out that it needs a machine.
var serverTypes = []string{"SoftwareComponent", "WebServer", "DBMS", "Container.Runtime"}

// hostServers gives a machine of its own to each such node of TOSCA 2.0 that hosts another, and has no host itself.
func (r *reader) hostServers() {
	isServer := func(d *definition) bool {
		return isVersion2(d.document) && slices.Contains(serverTypes, strings.TrimPrefix(d.name, d.prefix))
	}
	for _, n := range r.nodes {
		for _, h := range n.hostedOn {
			if h.on != nil && h.on.role == unplaced && !h.on.substituted && slices.ContainsFunc(h.on.lineage, isServer) {
				h.on.role = software
				h.on.hostedOn = []hosting{{spec: &node{role: compute}, at: h.on.at, implied: true, unnamed: true}}
			}
		}
	}
}
