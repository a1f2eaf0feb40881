// Package tosca reads TOSCA templates, of the Simple Profile and of 2.0, into requests, and writes models as templates.
//
// A request has only what affects placement. A value that does not, such as a password, is evaluated only for
// the template's operations, so a plan does not need its input.
package tosca

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/tosca/files"
)

const keyVersion = "tosca_definitions_version"

// IsTemplate reports whether a document is meant to be TOSCA.
func IsTemplate(root *document.Node) bool {
	return root.Get(keyVersion) != nil || topologyOf(root) != nil
}

// reader holds the state of one Read.
type reader struct {
	document.Mistakes
	notices []string

	files    *files.Set
	imported map[importKey]bool
	types    map[typeKey]*definition
	// unprefixed holds the types that have a namespace_prefix by their names without it, which is a last resort:
	// tosca-parser gives no prefix to the imports of an import.
	unprefixed map[typeKey]*definition
	// importing is the chain of imports that is being read.
	importing []*document.Node
	// simplePrefixes are the namespaces that the built-in types are imported into.
	simplePrefixes []string

	version2  bool
	respelled map[*document.Node]bool

	substitutes []substitute
	// substitutesOnRequest is set from 1.3 on, where a node is substituted only if a directive says so.
	substitutesOnRequest bool
	// standIns holds each substituted node, with the node that has its host capability, if any.
	standIns map[string]string

	inputs        map[string]*input
	relationships map[string]*document.Node // the relationship templates
	steps         int                       // function calls evaluated, up to maxSteps
	expanded      int                       // entries read, up to maxExpanded

	nodes  []*node
	byName map[string]*node
	byType map[string][]*node
	groups map[string]*document.Node

	hosts []*host
	units int
	// spreadGroups are the synthetic applications of zone policies with several targets.
	spreadGroups []*node
}

// Read returns what a template asks for, with notices for the operator. named holds the files
// that it may name, and inputs are the values for get_input. The error is document.Mistakes, and the request is then nil.
//
// Unless identify is nil, the request has a runbook. Mistakes in that are its Problems, and no error.
func Read(root *document.Node, named *files.Set, inputs map[string]string, identify Identify) (*provider.Request, []string, error) {
	r := &reader{
		files: named, imported: map[importKey]bool{}, types: map[typeKey]*definition{},
		unprefixed: map[typeKey]*definition{}, respelled: map[*document.Node]bool{}, standIns: map[string]string{},
		byName: map[string]*node{}, byType: map[string][]*node{},
	}
	topology := topologyOf(root)
	var policies []*policy
	// Stop after the first stage with mistakes, since those would cause false ones in later stages.
	for _, stage := range []func(){
		func() { r.checkVersion(root) },
		func() {
			r.checkKeys(root, "the template", templateKeys)
			r.checkKeys(topology, r.topologyKey(), topologyKeys)
			r.readDefinitions(root, "")
			topology = r.joinParent(root)
		},
		func() {
			topology = r.substituteNodes(topology, nil)
			r.readInputs(topology.Get("inputs"), inputs)
		},
		func() {
			r.relationships = r.index(root.Get("relationship_templates"), "relationship_templates") // where tosca-parser takes them too
			maps.Copy(r.relationships, r.index(topology.Get("relationship_templates"), "relationship_templates"))
			r.groups = r.index(topology.Get("groups"), "groups")
			r.declareNodes(root, topology.Get("node_templates"))
			policies = r.declarePolicies(topology.Get("policies"))
		},
		func() {
			r.readNodes()
			r.readPolicies(policies)
		},
		func() {
			for _, n := range r.nodes {
				r.instantiate(n)
			}
		},
		func() { r.applyPolicies(policies) },
	} {
		stage()
		if len(r.Mistakes) > 0 {
			return nil, r.notices, r.Err()
		}
	}
	request := r.request()
	if identify != nil {
		request.Runbook = r.runbook(topology, identify)
	}
	return request, r.notices, nil
}

var versionPattern = lazy.Regexp(`^(?i:tosca_simple_yaml_1_[0-3](_0)?|tosca_simple_profile_for_(nfv|mec)_1_0(_0)?|tosca_2_0|` +
	`http://docs\.oasis-open\.org/tosca/ns/simple/yaml/1\.[0-3])$`)

func (r *reader) checkVersion(root *document.Node) {
	version := root.Get(keyVersion)
	switch {
	case version.IsNull():
		r.Add(root.At, "a TOSCA template starts with %s, such as %s", keyVersion, writtenVersion)
	case !versionPattern().MatchString(r.Text(version, keyVersion)):
		r.Add(version.At, "%s is %s, but berth reads tosca_simple_yaml_1_0 to tosca_simple_yaml_1_3, and %s", keyVersion, version.Describe(), version2)
	default:
		r.version2 = isVersion2(root)
		r.substitutesOnRequest = r.version2 || version13Pattern().MatchString(version.Text)
	}
}

var version13Pattern = lazy.Regexp(`1[_.]3`)

func (r *reader) topologyKey() string {
	if r.version2 {
		return "service_template"
	}
	return "topology_template"
}

var (
	templateKeys = []string{
		keyVersion, "tosca_default_namespace", "namespace", "metadata", "description", "template_name", "template_author",
		"template_version", "dsl_definitions", "repositories", "imports", "artifact_types", "data_types", "datatype_definitions",
		"capability_types", "interface_types", "relationship_types", "node_types", "group_types", "policy_types",
		"annotation_types", "relationship_templates", "topology_template", "service_template", "profile", "functions",
	}
	topologyKeys = []string{
		"description", "inputs", "node_templates", "relationship_templates", "groups", "policies", "outputs",
		"substitution_mappings", "workflows", "metadata",
	}
)

// checkKeys rejects unknown keys, since a requirement under one would be silently ignored.
func (r *reader) checkKeys(n *document.Node, owner string, known []string) {
	for _, f := range r.Fields(n, owner) {
		if !slices.Contains(known, f.Key) {
			r.Add(f.At, "%s: unknown key %s%s", owner, f.Key, spelling.Hint(f.Key, known))
		}
	}
}

func (r *reader) notice(at document.Position, format string, args ...any) {
	r.notices = append(r.notices, document.Mistake{Position: at, Message: fmt.Sprintf(format, args...)}.String())
}

// entries reads a list of one-key mappings, or the plain mapping that people write for one.
func (r *reader) entries(n *document.Node, what string) []document.Field {
	if n.IsNull() || n.Kind == document.Map {
		return r.Fields(n, what)
	}
	var fields []document.Field
	for _, item := range r.Items(n, what) {
		fields = append(fields, r.Fields(item, "an entry of "+what)...)
	}
	return fields
}

func (r *reader) index(n *document.Node, what string) map[string]*document.Node {
	index := map[string]*document.Node{}
	for _, f := range r.entries(n, what) {
		index[f.Key] = f.Value
	}
	return index
}

// maxHints limits how many mistakes get a spelling hint, since each hint compares a word with every name.
const maxHints = 50

func hint[V any](r *reader, word string, known map[string]V) string {
	if len(r.Mistakes) > maxHints {
		return ""
	}
	return spelling.Hint(word, sortedKeys(known))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
