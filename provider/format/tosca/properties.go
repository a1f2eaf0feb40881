package tosca

import (
	"strings"

	"github.com/berth-project/berth/document"
)

// properties are values that are not yet evaluated.
type properties map[string]*document.Node

// isEmpty reports whether a value is null, or a text, list or mapping with nothing in it. Such a property asks for nothing.
func isEmpty(n *document.Node) bool {
	return n.IsNull() || strings.TrimSpace(n.Text) == "" && len(n.Items)+len(n.Fields) == 0
}

// propertiesOf gives the properties of a node, a relationship or a policy, with its type's defaults.
func (r *reader) propertiesOf(body *document.Node, l lineage, owner string) properties {
	values := r.assigned(body, owner)
	for _, d := range l {
		r.addDefaults(values, d.body.Get("properties"))
	}
	return values
}

func (r *reader) assigned(body *document.Node, owner string) properties {
	values := properties{}
	if !r.countExpansion(body.Get("properties")) {
		return values
	}
	for _, f := range r.entries(body.Get("properties"), owner+": properties") {
		if !f.Value.IsNull() {
			values[f.Key] = f.Value
		}
	}
	return values
}

// addDefaults adds the default values of a type's property definitions, for the keys that values lacks.
func (r *reader) addDefaults(values properties, definitions *document.Node) {
	if !r.countExpansion(definitions) {
		return
	}
	for _, f := range r.entries(definitions, "properties") {
		value := f.Value
		if value.Kind == document.Map && !isCall(value) {
			value = valueOf(value)
		}
		if _, set := values[f.Key]; !set && !value.IsNull() {
			values[f.Key] = value
		}
	}
}

// maxExpanded limits the entries that are read again for each use: a type's properties, a copied node's, and a group's members.
const maxExpanded = 2_000_000

// countExpansion adds the entries of a list or mapping to the total, and reports whether that is within maxExpanded.
func (r *reader) countExpansion(n *document.Node) bool {
	if n != nil && r.expanded <= maxExpanded {
		r.expanded += len(n.Items) + len(n.Fields)
		if r.expanded > maxExpanded {
			r.Add(n.At, "with its types, copies and groups written out, the template is over the limit of %d properties and members", maxExpanded)
		}
	}
	return r.expanded <= maxExpanded
}
