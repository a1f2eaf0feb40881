package tosca

import (
	"slices"

	"github.com/berth-project/berth/document"
)

// joinParent returns a template's topology. That of an add-on, which names its parent in metadata.parents
// as the Infrastructure Manager's templates do, is merged over the parent's. children are the add-ons that led to it.
func (r *reader) joinParent(root *document.Node, children ...*document.Node) *document.Node {
	topology := topologyOf(root)
	parents := root.Get("metadata").Get("parents")
	if parents == nil || len(parents.Items) == 0 {
		return topology
	}
	name := parents.Items[0].Text
	parent, err := r.files.Import(parents.At, name, "", new(document.Mistakes))
	if err != nil || !IsTemplate(parent) || slices.Contains(children, parent) {
		r.notice(parents.At, "this template is an add-on to %s, which cannot be read as its parent, so it is planned alone", name)
		return topology
	}
	r.notice(parents.At, "this template is an add-on, and is planned together with %s, the first of its parents", name)
	r.readDefinitions(parent, "")
	base := r.joinParent(parent, append(children, root)...)
	if topology.IsNull() {
		return base
	}
	joined := document.Merge(base, topology, isCall)
	if theirs, own := base.Get("policies"), topology.Get("policies"); theirs != nil && own != nil && own.Kind == document.List {
		both := slices.Concat(document.OneOrMore(theirs), own.Items)
		joined = document.With(joined, "policies", listOf(own.At, both))
	}
	return joined
}
