package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

// hosting is one host requirement.
type hosting struct {
	// on is the hosting node. If it is nil, the requirement creates a new host, which spec describes.
	on, spec *node
	// container and unit come from berth's own type of relationship.
	container provider.ContainerType
	unit      int
	hasUnit   bool
	at        document.Position
	// implied is set if the node does not assign the requirement, and only its type has it.
	implied bool
	// unnamed is set if it asks for any plain Compute node, which may be an oversight.
	unnamed bool
	// allocation is what each instance takes of its host, which must have the sum of them.
	allocation constraints.Value
}

// requirement is what a node assigns to a requirement, over what its types define for it.
type requirement struct {
	name    string
	at      document.Position
	layers  []*document.Node // the assignment first
	prefix  string           // of the type that defines it
	implied bool             // only the type has it
	// optional is set if the type that defines it lets it go unmet unless it says otherwise, as in TOSCA 2.0.
	optional bool
}

func (q *requirement) get(key string) *document.Node {
	for i, layer := range q.layers {
		// In the short notation, an assignment's string names a node, but a definition's names a capability.
		if (layer.Kind == document.String || layer.Kind == document.List) && i == 0 && key == "node" {
			return layer
		}
		if value := layer.Get(key); !value.IsNull() {
			return value
		}
	}
	return nil
}

// target returns what a requirement names, a node or a type, and the index that TOSCA 2.0 may give with a node.
func (r *reader) target(q *requirement, owner string) (name string, index *document.Node) {
	written := q.get("node")
	if written != nil && len(written.Items) == 2 {
		written, index = written.Items[0], written.Items[1]
	}
	return r.Text(written, owner), index
}

var (
	requirementKeys      = []string{"capability", "node", "relationship", "node_filter", "occurrences", "count", "allocation", "optional", "directives"}
	standardRequirements = []string{"host", "local_storage", "dependency", "link", "binding", "application", "storage", "network"}
)

// requirementsOf lists those that a node assigns, and those that only its type has and that must be met.
func (r *reader) requirementsOf(n *node) []*requirement {
	defined := map[string]*requirement{}
	for _, d := range n.lineage {
		for _, f := range r.entries(d.body.Get("requirements"), "requirements") {
			if defined[f.Key] == nil {
				defined[f.Key] = &requirement{name: f.Key, at: n.at, layers: []*document.Node{{}}, prefix: d.prefix, optional: isVersion2(d.document)}
			}
			defined[f.Key].layers = append(defined[f.Key].layers, f.Value)
		}
		if on := hostedBy[d.name]; on != "" {
			defined["host"] = cmp.Or(defined["host"], &requirement{name: "host", at: n.at, layers: []*document.Node{{}}})
			value := &document.Node{Kind: document.String, Text: on, At: n.at}
			defined["host"].optional = false
			defined["host"].layers = append(defined["host"].layers, &document.Node{Fields: []document.Field{{Key: "node", Value: value}}})
		}
	}
	var all []*requirement
	hasHost := false
	for _, f := range r.entries(n.body.Get("requirements"), n.owner+": requirements") {
		q := &requirement{name: f.Key, at: f.At, layers: []*document.Node{f.Value}}
		if d := defined[f.Key]; d != nil {
			q.layers = append(q.layers, d.layers[1:]...)
			q.prefix = d.prefix
		} else if guess := hint(r, f.Key, map[string]bool{"host": true, "local_storage": true}); guess != "" && !slices.Contains(standardRequirements, f.Key) && !r.isAttaching(q) {
			r.Add(f.At, "%s: its type has no requirement %s%s", n.owner, f.Key, guess)
		}
		all = append(all, q)
		hasHost = hasHost || r.isHosting(q)
	}
	for _, name := range sortedKeys(defined) {
		ends := document.OneOrMore(cmp.Or(defined[name].get("occurrences"), defined[name].get("count_range")))
		optional := defined[name].optional
		if len(ends) > 0 {
			optional = ends[0].Text == "0"
		}
		if !hasHost && !optional && !n.substituted && r.isHosting(defined[name]) {
			defined[name].implied = true
			all = append(all, defined[name])
			hasHost = true
		}
	}
	return all
}

// relationship gives the type and the body of a requirement's relationship, which may be a template.
func (r *reader) relationship(q *requirement) (lineage, *document.Node) {
	var own *document.Node
	for _, layer := range q.layers {
		body := layer.Get("relationship")
		if body.IsNull() {
			continue
		}
		name := nameOrType(body)
		if template := r.relationships[name]; template != nil {
			body = template
			name = r.Text(template.Get("type"), "type")
		}
		own = cmp.Or(own, body)
		if name != "" {
			l, _ := r.ancestry(relationshipTypes, name, q.prefix)
			return l, own
		}
	}
	return nil, own
}

func (r *reader) isHosting(q *requirement) bool {
	l, _ := r.relationship(q)
	return q.name == "host" || l.is(typeHostedOn)
}

func (r *reader) isAttaching(q *requirement) bool {
	l, _ := r.relationship(q)
	return q.name == "local_storage" || l.is(typeAttachesTo)
}

func (r *reader) readRequirements(n *node) {
	if n.lineage.is(typeApplication) {
		n.role = software // without a host it has no units, like a subordinate
	}
	for _, q := range r.requirementsOf(n) {
		name, _ := r.target(q, n.owner+": "+q.name)
		target := r.byName[name]
		isOptional := q.layers[0].Get("optional") != nil && !isFalse(q.layers[0].Get("optional"))
		var wanted lineage
		if target == nil {
			wanted, _ = r.ancestry(nodeTypes, name, q.prefix)
		}
		switch {
		case isOptional && (name == "" || wanted != nil):
		case r.isHosting(q) && n.role == compute && (name == "" || wanted.is(typeCompute)):
			r.readFilter(&n.Constraints, q.get("node_filter"), n) // whatever hosts it is the machine that it gets
		case r.isHosting(q) && n.role == compute && (r.asksOfMachine(n) || r.computeAsk(n) != ""):
			r.Add(q.at, "%s: a Compute node that says what machine it needs is one of its own, and cannot have a host", n.owner)
		case r.isHosting(q):
			if n.role == compute {
				r.notice(q.at, "%s is a Compute node with a host, and asks nothing of a machine, so it is placed as software", n.owner)
			}
			n.role = software
			n.hostedOn = append(n.hostedOn, r.readHosting(n, q))
		case r.isAttaching(q) || target != nil && target.role == volume && q.name != "dependency":
			r.attach(n, q)
		}
	}
}

func (r *reader) readHosting(n *node, q *requirement) hosting {
	owner := n.owner + ": " + q.name
	if q.layers[0].Kind != document.String && len(q.layers[0].Items) != 2 {
		r.checkKeys(q.layers[0], owner, requirementKeys)
	}
	h := hosting{at: q.at, implied: q.implied}
	if l, body := r.relationship(q); l.is(typePlacedOn) {
		r.checkKeys(body.Get("properties"), owner+": properties", []string{"container", "unit"})
		values := r.propertiesOf(body, l, owner)
		h.container = provider.ContainerType(strings.ToLower(r.text(values["container"], n, owner+": container")))
		h.unit, h.hasUnit = r.number(values["unit"], n, owner+": unit")
	}
	filter := q.get("node_filter")
	name, index := r.target(q, owner+": node")
	// Instances are dealt out in order anyway, which is all that $node_index asks.
	if function, _ := callOf(index); index != nil && function != "node_index" {
		h.unit, h.hasUnit = r.number(index, n, owner+": the index of its node")
	}
	if count, given := r.number(q.layers[0].Get("count"), n, owner+": count"); given && count != 1 {
		r.Add(q.at, "%s: an instance has one host, not %d: give the node itself a count", owner, count)
	}
	h.allocation = r.readAllocation(q.get("allocation"), n, owner+": allocation")
	for r.standIns[name] != "" {
		name = r.standIns[name]
	}
	name = cmp.Or(name, "tosca.nodes.Compute")
	h.on = r.byName[name]
	if h.on == nil {
		l, missing := r.ancestry(nodeTypes, name, q.prefix)
		if missing != "" {
			r.Add(q.at, "%s: there is no node or type %s%s", owner, missing, hint(r, missing, r.byName))
			return h
		}
		h.on = r.onlyOfType(n, l, filter != nil, q)
		if h.on == nil {
			h.unnamed = filter == nil && l.is(typeCompute) && l[0].body == nil
			h.spec = &node{owner: owner, at: q.at, role: compute, lineage: l}
			h.spec.properties = r.propertiesOf(nil, l, owner)
			h.spec.capabilities = r.capabilitiesOf(h.spec)
			r.readFilter(&h.spec.Constraints, filter, n)
			if l.is(typeCompute) {
				r.readCapabilities(h.spec)
			}
			return h
		}
	}
	r.readFilter(&n.Constraints, filter, n)
	return h
}

// readAllocation reads the CPUs, memory and disk that a requirement takes of its target.
func (r *reader) readAllocation(section *document.Node, n *node, owner string) (v constraints.Value) {
	for _, f := range r.Fields(section, owner) {
		name := r.propertyName(f.Key)
		_, isQuantity := quantities[name]
		switch text := r.text(f.Value, n, owner+": "+f.Key); {
		case text == "" || name == "target_count": // that counts relationships, and takes nothing of the machine
		case isQuantity:
			r.addComparison(&v, owner, name, comparison{greaterOrEqual, []string{text}, f.At})
		default:
			r.rejectProperty(f.At, owner, f.Key)
		}
	}
	return v
}

// onlyOfType finds the node that a requirement means when it names only a type. It is nil for a new host.
func (r *reader) onlyOfType(n *node, l lineage, filtered bool, q *requirement) *node {
	if l.is(typeCompute) && (filtered || l[0].body == nil) {
		return nil
	}
	var candidates []*node
	for _, other := range r.byType[l[0].name] {
		if other != n {
			candidates = append(candidates, other)
			if len(candidates) > 1 {
				r.Add(q.at, "%s needs a %s as its host, which could be %s or %s: name one", n.owner, l[0].name, candidates[0].Name, other.Name)
				break
			}
		}
	}
	if candidates == nil {
		r.notice(q.at, "%s needs a %s as its host, and the template has none, so it gets a machine of its own", n.owner, l[0].name)
		return nil
	}
	return candidates[0]
}

// attach makes a volume a spare disk of each of a node's machines.
func (r *reader) attach(n *node, q *requirement) {
	name, _ := r.target(q, n.owner+": "+q.name)
	v := r.byName[name]
	switch {
	case v == nil || v.role != volume:
		r.Add(q.at, "%s: %s must name a BlockStorage node, not %q%s", n.owner, q.name, name, hint(r, name, r.byName))
	case v.attachedTo != nil:
		r.Add(q.at, "%s: %s is attached to %s already, and a disk is in one machine", n.owner, name, v.attachedTo.Name)
	case q.get("node_filter") != nil || v.body.Get("node_filter") != nil:
		r.Add(q.at, "%s: berth cannot choose a disk by a node_filter: give %s a size", n.owner, name)
	case r.text(v.properties["volume_id"], v, v.owner+": volume_id") != "":
		r.Add(v.properties["volume_id"].At, "%s: volume_id names a volume that exists, and berth does not know which machine has it", v.owner)
	default:
		v.attachedTo = n
		storage := provider.Storage{Count: 1}
		if text := r.text(v.properties["size"], v, v.owner+": size"); text != "" {
			bytes, err := parseSize(text)
			storage.Size = inventory.Size((bytes + mebibyte - 1) / mebibyte)
			if err != nil {
				r.Add(v.properties["size"].At, "%s: %v", v.owner, err)
			}
		}
		lazymap.Set(&n.Storage, name, storage)
	}
}
