package tosca

import (
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
	"github.com/berth-project/berth/provider/runbook"
)

// Identify gives the type of an operation's file, from the type of its artifact and that type's ancestors, or else from its name.
// beside names what goes with such a file, if it is in the same folder.
type Identify func(artifactTypes []string, file string) (name string, beside []string, err error)

// operationsReader reads what a template says to run. Its mistakes are its own, since they do not stand in the way of a plan.
type operationsReader struct {
	*reader
	identify Identify
	book     *provider.Runbook

	links  map[*node][]*link
	owners map[owner]map[string]provider.Operation
	// used lists the outputs of operations that expressions read.
	used []usedOutput
	// budget is how many more parts the expressions may have.
	budget int
	stored storedFiles
}

// link is a requirement that a node meets.
type link struct {
	provider.Requirement
	source, target *node
	lineage        lineage
	// bodies are the relationship's definitions, the most general first.
	bodies []*document.Node
	// template is its name in relationship_templates, if it has one.
	template string
}

// owner is what has operations and attributes: a node, or a link of that node.
type owner struct {
	node *node
	link *link
}

func (o owner) String() string {
	if o.link != nil {
		return o.node.owner + ": " + o.link.Name
	}
	return o.node.owner
}

// target is nil unless it is a link.
func (o owner) target() *node {
	if o.link != nil {
		return o.link.target
	}
	return nil
}

// types is its lineage, and bodies are what the template itself says of it, the most general first.
func (o owner) types() lineage {
	if o.link != nil {
		return o.link.lineage
	}
	return o.node.lineage
}

func (o owner) bodies() []*document.Node {
	if o.link != nil {
		return o.link.bodies
	}
	return []*document.Node{o.node.body}
}

// maxLinks bounds what requirements that name a type come to: each is a link to every node of that type.
const maxLinks = 200_000

// runbook reads the operations and the outputs of a template that has been placed without a mistake.
func (r *reader) runbook(topology *document.Node, identify Identify) *provider.Runbook {
	o := &operationsReader{
		reader: r, identify: identify, book: &provider.Runbook{Files: map[string][]byte{}},
		links: map[*node][]*link{}, owners: map[owner]map[string]provider.Operation{}, budget: maxExpressionParts,
	}
	links := 0
	for _, n := range r.nodes {
		o.links[n] = o.linksOf(n)
		links += len(o.links[n])
		if links > maxLinks {
			o.Add(n.at, "%s takes the template over the limit of %d relationships: name nodes in requirements, and not their types", n.owner, maxLinks)
			return &provider.Runbook{Problems: o.takeMistakes()}
		}
	}
	for _, n := range r.nodes {
		o.book.Nodes = append(o.book.Nodes, o.readNode(n))
	}
	o.markUsedOutputs()
	if problems := o.takeMistakes(); len(problems) > 0 {
		return &provider.Runbook{Problems: problems}
	}
	o.readOutputs(topology.Get("outputs"))
	if workflows := topology.Get("workflows"); !workflows.IsNull() && len(runbook.Operations(o.book)) > 0 {
		r.notice(workflows.At, "berth runs no workflows: the requirements give the order of the operations")
	}
	return o.book
}

// takeMistakes returns those found so far, once each, and forgets them.
func (o *operationsReader) takeMistakes() (problems []string) {
	seen := map[string]bool{}
	for _, mistake := range o.Mistakes {
		if text := mistake.String(); !seen[text] {
			seen[text] = true
			problems = append(problems, text)
		}
	}
	o.Mistakes = nil
	return problems
}

func (o *operationsReader) readNode(n *node) provider.Node {
	read := provider.Node{Name: n.Name, Kind: provider.HostlessNode}
	switch carrier := carrierOf(n); {
	case n.role == software:
		read.Kind = provider.UnitNode
	case carrier != nil:
		read.Kind = provider.HostNode
		for _, i := range carrier.instances {
			read.Hosts = append(read.Hosts, i.host.merged().Key)
		}
	}
	if n.lacksSubstitute {
		o.refuseWithoutSubstitute(n)
	}
	if !n.substituted {
		read.Operations = o.readInterface(owner{node: n}, standardInterface)
	}
	for _, l := range o.links[n] {
		l.Operations = o.readInterface(owner{n, l}, configureInterface)
		if l.target != nil {
			read.Requirements = append(read.Requirements, l.Requirement)
		} else if len(l.Operations) > 0 {
			o.Add(n.at, "%s has operations, but names no node as its target", owner{n, l})
		}
	}
	return read
}

// carrierOf is the node whose hosts a Compute node or a volume stands for, and nil for any other.
func carrierOf(n *node) *node {
	if n.role == compute {
		return n
	}
	return n.attachedTo
}

// machineOf is the Compute node at the end of a node's chain of hosts, or else the last node there is.
func machineOf(n *node) *node {
	for len(n.hostedOn) == 1 && n.hostedOn[0].on != nil {
		n = n.hostedOn[0].on
	}
	if n.attachedTo != nil {
		return machineOf(n.attachedTo)
	}
	return n
}

func (o *operationsReader) linksOf(n *node) (links []*link) {
	type end struct {
		requirement string
		target      *node
	}
	seen := map[end]bool{}
	for _, q := range o.requirementsOf(n) {
		l := link{Name: q.name, source: n, Hosting: n.role == software && o.isHosting(q)}
		l.lineage, _ = o.relationship(q)
		for _, layer := range slices.Backward(q.layers) {
			body := layer.Get("relationship")
			if body.IsNull() {
				continue
			}
			if name := nameOrType(body); o.relationships[name] != nil {
				l.template, l.bodies = name, append(l.bodies, o.relationships[name])
			}
			l.bodies = append(l.bodies, body)
		}
		for _, target := range o.targetsOf(n, q, l.Hosting) {
			if !seen[end{q.name, target}] {
				seen[end{q.name, target}] = true
				l.target = target
				if target != nil {
					l.Target, l.Local = target.Name, machineOf(n) == machineOf(target)
				}
				links = append(links, new(l))
			}
		}
	}
	return links
}

// targetsOf gives the node that a requirement names, or those of the type that it names. If there is none, it gives one nil.
func (o *operationsReader) targetsOf(n *node, q *requirement, hosting bool) []*node {
	for _, h := range n.hostedOn {
		if hosting && h.at == q.at {
			return []*node{h.on}
		}
	}
	name, _ := o.target(q, n.owner+": "+q.name)
	if target := o.byName[name]; target != nil {
		return []*node{target}
	}
	l, _ := o.ancestry(nodeTypes, name, q.prefix)
	if len(l) > 0 && l[0].name != "tosca.nodes.Root" {
		if others := slices.DeleteFunc(slices.Clone(o.byType[l[0].name]), func(other *node) bool { return other == n }); len(others) > 0 {
			return others
		}
	}
	// A misspelt name would let the node start before what it needs.
	if guess := hint(o.reader, name, o.byName); len(l) == 0 && name != "" && guess != "" {
		o.notice(q.at, "%s: %s: there is no node %s%s", n.owner, q.name, name, guess)
	}
	return []*node{nil}
}

// readOutputs passes over one that has a mistake, since nothing that runs depends on it.
func (o *operationsReader) readOutputs(section *document.Node) {
	for _, f := range o.entries(section, "outputs") {
		value := f.Value
		if isDefinition(value) {
			value = valueOf(value)
		}
		expression := compiler{operationsReader: o, what: "output " + f.Key}.encode(value, owner{})
		o.markUsedOutputs()
		if problems := o.takeMistakes(); len(problems) > 0 {
			o.notices = append(o.notices, problems[0]+"; so output "+f.Key+" is left out")
		} else if expression != nil {
			lazymap.Set(&o.book.Outputs, f.Key, expression)
		}
	}
	o.takeMistakes()
}

// usedOutput is one use of get_operation_output.
type usedOutput struct {
	of              owner
	operation, name string
	at              document.Position
}

func (o *operationsReader) markUsedOutputs() {
	for _, use := range o.used {
		operation, defined := o.owners[use.of][use.operation]
		if !defined {
			o.Add(use.at, "get_operation_output: %s has no operation %s that berth runs", use.of, use.operation)
			continue
		}
		operation.Outputs = slices.Compact(slices.Sorted(slices.Values(append(operation.Outputs, use.name))))
		o.owners[use.of][use.operation] = operation
	}
	o.used = nil
}
