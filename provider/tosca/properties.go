package tosca

import "github.com/berth-project/berth/document"

// properties are values that are not yet evaluated.
type properties map[string]*document.Node

// propertiesOf gives the properties of a node, a relationship or a policy, with its type's defaults.
func (r *reader) propertiesOf(body *document.Node, l lineage, owner string) properties {
	values := r.assigned(body, owner)
	for _, d := range l {
		r.defaults(values, d.body.Get("properties"))
	}
	return values
}

func (r *reader) assigned(body *document.Node, owner string) properties {
	values := properties{}
	if !r.spend(body.Get("properties")) {
		return values
	}
	for _, f := range r.entries(body.Get("properties"), owner+": properties") {
		if !f.Value.IsNull() {
			values[f.Key] = f.Value
		}
	}
	return values
}

// defaults lays the values that a type's property definitions give under those already in values.
func (r *reader) defaults(values properties, definitions *document.Node) {
	if !r.spend(definitions) {
		return
	}
	for _, f := range r.entries(definitions, "properties") {
		value := f.Value
		if value.Kind == document.Map && !isCall(value) {
			if value = f.Value.Get("value"); value == nil {
				value = f.Value.Get("default")
			}
		}
		if _, set := values[f.Key]; !set && !value.IsNull() {
			values[f.Key] = value
		}
	}
}

// maxSpent bounds what is read again for each use: a type's properties, a copied node's, and a group's members.
const maxSpent = 2_000_000

// spend counts the entries of a list or a mapping, and reports whether they are within the limit.
func (r *reader) spend(n *document.Node) bool {
	if n != nil && r.spent <= maxSpent {
		if r.spent += len(n.Items) + len(n.Fields); r.spent > maxSpent {
			r.Add(n.At, "with its types, copies and groups written out, the template is over the limit of %d properties and members", maxSpent)
		}
	}
	return r.spent <= maxSpent
}
