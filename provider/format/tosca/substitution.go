package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

// maxSubstitutionDepth is how deeply substitutes may hold nodes that are themselves substituted.
const maxSubstitutionDepth = 10

// substitute is an imported template whose substitution_mappings offer it in place of a type of node.
type substitute struct {
	topology *document.Node
	prefix   string
}

func (s substitute) mappings() *document.Node { return s.topology.Get("substitution_mappings") }

// substitution is one use of a substitute. It gives the substitute's nodes, inputs and policies names that start with the node's.
type substitution struct {
	*reader
	substitute
	outer document.Field
	inner map[string]bool // the names of the substitute's nodes, groups and relationship templates
	// mapped holds the properties, capabilities and requirements of the substitution_mappings.
	mapped map[string]map[string]*document.Node
}

// substituteNodes adds to a topology what stands in for each node that an import substitutes. The node stays, with no machine
// of its own, and depends on those that stand in for it. within lists the substitutes that the topology is a part of.
func (r *reader) substituteNodes(topology *document.Node, within []*document.Node) *document.Node {
	if len(r.substitutes) == 0 {
		return topology
	}
	offers := map[string][]substitute{} // by the type that they stand in for
	for _, s := range r.substitutes {
		offered := r.lookUp(nodeTypes, r.Text(s.mappings().Get("node_type"), "node_type"), s.prefix)
		if offered != nil && !slices.Contains(within, s.topology) {
			offers[offered.name] = append(offers[offered.name], s)
		}
	}
	var parts []*document.Node
	nodes := document.Edit(topology.Get("node_templates"), func(f *document.Field) {
		chosen, found := r.substituteFor(*f, offers, len(within))
		if !found {
			return
		}
		s := substitution{reader: r, substitute: chosen, outer: *f, inner: map[string]bool{}, mapped: map[string]map[string]*document.Node{}}
		var part *document.Node
		f.Value, part = s.apply()
		parts = append(parts, r.substituteNodes(part, append(slices.Clip(within), chosen.topology)))
	})
	if parts == nil {
		return topology
	}
	for _, section := range []string{"node_templates", "relationship_templates", "groups", "inputs", "policies"} {
		own := topology.Get(section)
		if section == "node_templates" {
			own = nodes
		}
		joined := &document.Node{Kind: document.Map, Fields: slices.Clone(r.entries(own, section)), At: cmp.Or(own, topology).At}
		for _, part := range parts {
			joined.Fields = append(joined.Fields, r.entries(part.Get(section), section)...)
		}
		topology = document.With(topology, section, joined)
	}
	return topology
}

// substituteFor finds the one import that offers itself for a node's type. Before 1.3 a node needs no directive for that.
func (r *reader) substituteFor(f document.Field, byType map[string][]substitute, depth int) (substitute, bool) {
	wanted := r.lookUp(nodeTypes, r.Text(f.Value.Get("type"), "node "+f.Key+": type"), "")
	if wanted == nil {
		return substitute{}, false
	}
	asked := slices.ContainsFunc(document.OneOrMore(f.Value.Get("directives")), func(n *document.Node) bool { return isSubstitute(n.Text) })
	switch offers := byType[wanted.name]; {
	case len(offers) == 0 || !asked && r.substitutesOnRequest:
	case len(offers) > 1:
		r.Add(f.At, "node %s could be substituted by %s or by %s: import only one", f.Key, offers[0].topology.At.File, offers[1].topology.At.File)
	case depth == maxSubstitutionDepth:
		r.Add(f.At, "node %s: substitutes are nested over the limit of %d levels", f.Key, maxSubstitutionDepth)
	default:
		return offers[0], r.expanded <= maxExpanded
	}
	return substitute{}, false
}

func isSubstitute(directive string) bool { return strings.HasPrefix(directive, "substitut") }

func (r *reader) refuseWithoutSubstitute(n *node) {
	r.Add(n.at, "%s: with the directive substitute, its parts are in another template: import the one whose substitution_mappings name its type", n.owner)
}

// apply returns the substituted node's new body, and the topology that stands in for it.
func (s *substitution) apply() (body, part *document.Node) {
	s.notice(s.outer.At, "node %s is substituted by the template %s", s.outer.Key, s.topology.At.File)
	for _, section := range []string{"node_templates", "relationship_templates", "groups"} {
		for _, f := range s.entries(s.topology.Get(section), section) {
			s.inner[f.Key] = true
		}
	}
	part = &document.Node{Kind: document.Map, At: s.topology.At}
	for section, types := range map[string]string{
		"node_templates": nodeTypes, "relationship_templates": relationshipTypes, "groups": "", "inputs": dataTypes, "policies": policyTypes,
	} {
		renamed := &document.Node{Kind: document.Map, At: s.topology.At}
		for _, f := range s.entries(s.topology.Get(section), section) {
			value := s.renameReferences(s.renameInCalls(f.Value), types)
			if section == "inputs" {
				value = s.bindInput(f.Key, value)
			}
			renamed.Fields = append(renamed.Fields, document.Field{Key: s.name(f.Key), Value: value, At: f.At})
		}
		part = document.With(part, section, renamed)
	}
	nodes := part.Get("node_templates")
	kept := s.moveRequirements(nodes)
	for _, f := range nodes.Fields {
		kept = append(kept, mappingOf(s.outer.At, "dependency", document.NewString(f.Key, s.outer.At)))
	}
	s.standIns[s.outer.Key] = ""
	if host := s.mappedTo("capabilities", capabilityHost); len(host) > 0 {
		s.standIns[s.outer.Key] = s.name(host[0].Text)
	}
	return document.With(s.outer.Value, "requirements", listOf(s.outer.At, kept)), part
}

// name is what the whole template calls something of the substitute's.
func (s *substitution) name(inner string) string { return s.outer.Key + "-" + inner }

// mappedTo returns what substitution_mappings map a property, capability or requirement of the node's to.
func (s *substitution) mappedTo(section, name string) []*document.Node {
	if s.mapped[section] == nil {
		s.countExpansion(s.mappings().Get(section))
		s.mapped[section] = s.index(s.mappings().Get(section), section)
	}
	target := s.mapped[section][name]
	return document.OneOrMore(cmp.Or(target.Get("mapping"), target))
}

// bindInput gives an input of the substitute the value of the node's property that maps to it, or that has its name.
func (s *substitution) bindInput(name string, definition *document.Node) *document.Node {
	l, _ := s.ancestry(nodeTypes, s.outer.Value.Get("type").Text, "")
	values := s.propertiesOf(s.outer.Value, l, "node "+s.outer.Key)
	value := values[name]
	for _, property := range sortedKeys(values) {
		if target := s.mappedTo("properties", property); len(target) == 1 && target[0].Text == name {
			value = values[property]
		}
	}
	if value == nil {
		return definition
	}
	return document.With(definition, "value", s.editCalls(value, func(_ string, first *document.Node) *document.Node {
		if first.Text == "SELF" {
			return document.NewString(s.outer.Key, first.At)
		}
		return first
	}))
}

// moveRequirements gives the node's mapped requirements to the nodes that they map to, and returns the others.
func (s *substitution) moveRequirements(nodes *document.Node) (kept []*document.Node) {
	for _, f := range s.entries(s.outer.Value.Get("requirements"), "node "+s.outer.Key+": requirements") {
		targets := s.mappedTo("requirements", f.Key)
		if len(targets) > 0 && targets[0].Kind != document.List {
			targets = []*document.Node{listOf(f.At, targets)} // one pair, where 2.0 allows several
		}
		moved := false
		for _, target := range targets {
			if len(target.Items) == 1 {
				s.Add(f.At, "node %s: berth cannot map the requirement %s to a selectable node: map it to [NODE, REQUIREMENT]", s.outer.Key, f.Key)
			}
			i := slices.IndexFunc(nodes.Fields, func(n document.Field) bool { return len(target.Items) == 2 && n.Key == s.name(target.Items[0].Text) })
			if i >= 0 {
				nodes.Fields[i].Value = s.withRequirement(nodes.Fields[i].Value, target.Items[1].Text, f.Value)
				moved = true
			}
		}
		if !moved {
			kept = append(kept, mappingOf(f.At, f.Key, f.Value))
		}
	}
	return kept
}

// withRequirement assigns a node's requirement, in place of an assignment of that name that names no node.
func (s *substitution) withRequirement(body *document.Node, name string, value *document.Node) *document.Node {
	var all []*document.Node
	for _, f := range s.entries(body.Get("requirements"), "requirements") {
		if f.Key != name || f.Value.Kind == document.String || f.Value.Get("node") != nil {
			all = append(all, mappingOf(f.At, f.Key, f.Value))
		}
	}
	return document.With(body, "requirements", listOf(value.At, append(all, mappingOf(value.At, name, value))))
}

func listOf(at document.Position, items []*document.Node) *document.Node {
	return &document.Node{Kind: document.List, Items: items, At: at}
}

// renamed returns a name, or a list of them, with those of the substitute's changed.
func (s *substitution) renamed(n *document.Node) *document.Node {
	if n.Kind == document.List {
		items := make([]*document.Node, len(n.Items))
		for i, item := range n.Items {
			items[i] = s.renamed(item)
		}
		return listOf(n.At, items)
	}
	if s.inner[n.Text] {
		return document.NewString(s.name(n.Text), n.At)
	}
	return n
}

// renameReferences changes the names in a node, a group or a policy, and puts the import's namespace before its type.
func (s *substitution) renameReferences(body *document.Node, types string) *document.Node {
	return document.Edit(body, func(f *document.Field) {
		switch f.Key {
		case "type":
			if s.types[typeKey{types, s.prefix + f.Value.Text}] != nil {
				f.Value = document.NewString(s.prefix+f.Value.Text, f.Value.At)
			}
		case "copy", "members", "targets", "node", "relationship":
			f.Value = s.renamed(f.Value)
		case "requirements":
			var all []*document.Node
			for _, q := range s.entries(f.Value, "requirements") {
				all = append(all, mappingOf(q.At, q.Key, s.renamed(s.renameReferences(q.Value, ""))))
			}
			f.Value = listOf(f.At, all)
		}
	})
}

func (s *substitution) renameInCalls(n *document.Node) *document.Node {
	return s.editCalls(n, func(function string, first *document.Node) *document.Node {
		if function == "get_input" && first.Kind == document.String {
			return document.NewString(s.name(first.Text), first.At)
		}
		return s.renamed(first)
	})
}

// editCalls copies a value, with the first argument of each get_ function changed: that names an input or a node.
func (r *reader) editCalls(n *document.Node, edit func(function string, first *document.Node) *document.Node) *document.Node {
	if n.Kind != document.List && n.Kind != document.Map || !r.countExpansion(n) {
		return n
	}
	if n.Kind == document.List {
		items := make([]*document.Node, len(n.Items))
		for i, item := range n.Items {
			items[i] = r.editCalls(item, edit)
		}
		return listOf(n.At, items)
	}
	n = document.Edit(n, func(f *document.Field) { f.Value = r.editCalls(f.Value, edit) })
	if function, arguments := callOf(n); strings.HasPrefix(function, "get_") && len(arguments) > 0 {
		n.Fields[0].Value = listOf(n.At, slices.Concat([]*document.Node{edit(function, arguments[0])}, arguments[1:]))
	}
	return n
}
