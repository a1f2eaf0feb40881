package tosca

import (
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

// role is what a node is to placement.
type role int

const (
	unplaced role = iota // takes no machine: a network, for example
	compute
	software
	volume
)

// node is a node template. The Application holds what it asks for, whether or not it becomes one.
type node struct {
	provider.Application
	at           document.Position
	owner        string // how messages name it
	body         *document.Node
	lineage      lineage
	role         role
	properties   properties
	capabilities map[string]properties
	// stated holds the values that the template itself gives, by capability, and under "" the node's own. The rest are defaults.
	stated map[string]properties
	// substituted is set if the nodes of another template stand in for it.
	substituted bool
	// lacksSubstitute is set if it asks for a substitute, and no import offers one.
	lacksSubstitute bool

	// explicit holds the node's constraints property, without those derived from its capabilities.
	explicit constraints.Value

	hostedOn []hosting
	count    int
	hasCount bool // if not, software has one instance for each of its host's
	// statesCount is set if the count is the template's, and not its type's default.
	statesCount bool
	// attachedTo is the node whose disk a volume is.
	attachedTo *node

	state         visitState
	instances     []instance
	hostsSoftware bool // software is hosted on it
	needsUnits    bool // a policy names it, and policies are about units
}

var nodeKeys = []string{
	"type", "description", "metadata", "directives", "properties", "attributes", "requirements", "capabilities",
	"interfaces", "artifacts", "node_filter", "copy", "occurrences", "instance_count", "count",
}

// declareNodes finds each node's type and properties, so that nodes can refer to each other in any order.
func (r *reader) declareNodes(root, section *document.Node) {
	entries := r.Fields(section, "node_templates")
	if maxNodes := provider.MaxHosts + provider.MaxApplications; len(entries) > maxNodes {
		r.Add(section.At, "%d nodes are over the limit of %d", len(entries), maxNodes)
		return
	}
	if len(entries) == 0 {
		r.Add(root.At, "the template has no node_templates under %s, so it deploys nothing", r.topologyKey())
	}
	bodies := r.index(section, "node_templates")
	for _, f := range entries {
		n := &node{Name: f.Key, at: f.At, owner: "node " + f.Key}
		r.checkKeys(f.Value, n.owner, nodeKeys)
		f.Value = r.applyCopy(f.Value, bodies, n.owner)
		n.body = f.Value
		n.lineage = r.typeOf(nodeTypes, f, n.owner)
		n.properties = r.propertiesOf(n.body, n.lineage, n.owner)
		_, n.substituted = r.standIns[n.Name]
		if r.byName[n.Name] != nil {
			r.Add(n.at, "%s has the name of a node from a substitute: rename it", n.owner)
		}
		switch {
		case n.substituted:
		case n.lineage.is(typeCompute):
			n.role = compute
		case n.lineage.is(typeVolume):
			n.role = volume
		}
		n.capabilities = r.capabilitiesOf(n)
		for _, d := range n.lineage {
			r.byType[d.name] = append(r.byType[d.name], n)
		}
		r.nodes = append(r.nodes, n)
		r.byName[n.Name] = n
	}
}

// applyCopy merges a node over the one that its copy key names.
func (r *reader) applyCopy(body *document.Node, bodies map[string]*document.Node, owner string) *document.Node {
	name := r.Text(body.Get("copy"), owner+": copy")
	switch original := bodies[name]; {
	case name == "":
	case original == nil:
		r.Add(body.Get("copy").At, "%s: there is no node %s to copy%s", owner, name, hint(r, name, bodies))
	case original.Get("copy") != nil:
		r.Add(body.Get("copy").At, "%s: %s is itself a copy, which TOSCA does not allow", owner, name)
	default:
		// A function replaces another; it does not gain its keys.
		return document.Merge(original, body, isCall)
	}
	return body
}

func (r *reader) readNodes() {
	for _, n := range r.nodes {
		if n.role != volume {
			r.readRequirements(n)
		}
		if n.role == unplaced && !n.substituted && r.describesMachine(n) {
			n.role = compute
		}
	}
	r.hostServers()
	var unplacedNodes []*node
	for _, n := range r.nodes {
		if n.role == volume {
			continue
		}
		r.checkDirectives(n)
		if n.role == unplaced {
			unplacedNodes = append(unplacedNodes, n)
			continue
		}
		r.readFilter(&n.Constraints, n.body.Get("node_filter"), n)
		r.readCapabilities(n)
		r.readScale(n)
		if n.lineage.is(typeHost) || n.lineage.is(typeApplication) {
			r.readBerthProperties(n)
		}
	}
	for _, n := range r.nodes {
		if n.role == volume && n.attachedTo == nil {
			unplacedNodes = append(unplacedNodes, n)
		}
	}
	for _, n := range unplacedNodes {
		r.checkUnplaced(n, len(unplacedNodes) == len(r.nodes))
	}
}

func (r *reader) checkDirectives(n *node) {
	for _, directive := range r.words(n.body.Get("directives"), n, n.owner+": directives") {
		switch {
		case isSubstitute(directive) && !n.substituted && n.role == unplaced:
			n.lacksSubstitute = true
		case isSubstitute(directive) && !n.substituted:
			r.refuseWithoutSubstitute(n)
		case strings.HasPrefix(directive, "select") && n.role == software:
			r.Add(n.at, "%s: with the directive %s, its machines are in another template, which berth cannot see", n.owner, directive)
		}
	}
}

// readBerthProperties reads what berth's node types add, which is written as in a bundle.
func (r *reader) readBerthProperties(n *node) {
	known := []string{"constraints", "base", "bindings", "storage"}
	if n.role == compute {
		known = []string{"constraints", "base", "id"}
	}
	if n.lineage[0].body == nil {
		r.checkKeys(n.body.Get("properties"), n.owner+": properties", known)
	}
	check := func(value *document.Node, err error) {
		if err != nil {
			r.Add(value.At, "%s: %v", n.owner, err)
		}
	}
	if text := r.text(n.properties["base"], n, n.owner+": base"); text != "" {
		var err error
		n.Base, err = inventory.ParseBase(text)
		check(n.properties["base"], err)
	}
	for _, f := range r.Fields(r.evaluate(n.properties["bindings"], n), n.owner+": bindings") {
		lazymap.Set(&n.Bindings, f.Key, r.text(f.Value, n, n.owner+": the space of a binding"))
	}
	for _, f := range r.Fields(r.evaluate(n.properties["storage"], n), n.owner+": storage") {
		storage, err := provider.ParseStorage(r.text(f.Value, n, n.owner+": storage "+f.Key))
		check(f.Value, err)
		lazymap.Set(&n.Storage, f.Key, storage)
	}
	n.explicit = r.constraints(n.properties["constraints"], n, n.owner)
	r.restrict(&n.Constraints, n.explicit, n.owner, n.at)
}

func (r *reader) constraints(value *document.Node, self *node, owner string) constraints.Value {
	v, err := constraints.Parse(r.text(value, self, owner+": constraints"))
	if err != nil {
		r.AddError(value.At, err)
	}
	return v
}

// restrict intersects v with more. An empty term such as "mem=" is kept, since it cancels the model's constraint.
func (r *reader) restrict(v *constraints.Value, more constraints.Value, owner string, at document.Position) {
	both, err := intersect(*v, more.Terms()...)
	if err != nil {
		r.Add(at, "%s: %v", owner, err)
	}
	*v = both.Inherit(more)
}
