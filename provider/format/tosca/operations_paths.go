package tosca

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/runbook"
)

// The words of a path, besides SELF, SOURCE and TARGET. TOSCA 2.0 has the last two.
const (
	keywordHost         = "HOST"
	keywordRelationship = "RELATIONSHIP"
	keywordCapability   = "CAPABILITY"
)

// normativeProperties are those of the standard's own types, which berth knows by name only. Any may be left without a value.
var normativeProperties = []string{
	"name", "port", "user", "password", "root_password", "component_version", "admin_credential", "context_root",
	"protocol", "secure", "url_path", "credential", "size", "location", "device",
}

// query is one call of get_property or get_attribute.
type query struct {
	function string
	at       document.Position
	// instance is which of a node's instances the path has named, if any.
	instance string
}

func (q query) wantsAttribute() bool { return q.function == "get_attribute" }

func (o owner) reference(name string) *runbook.Reference {
	ref := &runbook.Reference{Node: o.node.Name, Name: name}
	if o.link != nil {
		ref.Requirement, ref.Target = o.link.Name, o.link.Target
	}
	return ref
}

// entities lists what the first word of a path may mean, in the order to try. HOST means each node down the chain of hosts.
func (c compiler) entities(self owner, word string) (found []owner) {
	switch {
	case word == runbook.Self && self.node != nil:
		return []owner{self}
	case word == runbook.Source && self.link != nil:
		return []owner{{node: self.node}}
	case word == runbook.Target && self.target() != nil:
		return []owner{{node: self.target()}}
	case word == keywordHost && self.node != nil:
		for n := self.node; len(n.hostedOn) > 0 && n.hostedOn[0].on != nil; {
			n = n.hostedOn[0].on
			found = append(found, owner{node: n})
		}
		return found
	case c.byName[word] != nil:
		return []owner{{node: c.byName[word]}}
	}
	for _, n := range c.nodes {
		for _, l := range c.links[n] {
			if l.template == word && l.target != nil {
				return []owner{{n, l}}
			}
		}
	}
	return nil
}

func (c compiler) noSuchEntity(word string) string {
	if slices.Contains([]string{runbook.Self, runbook.Source, runbook.Target, keywordHost}, word) {
		return word + " means no node here"
	}
	return "there is no node " + word + hint(c.reader, word, c.byName)
}

func (c compiler) lookUp(q query, self owner, path []string) runbook.Expr {
	owners := c.entities(self, path[0])
	// A unit in a container has an address of its own, and one whose host is no node has an address all the same.
	if path[0] == keywordHost && self.node != nil && q.wantsAttribute() && slices.Contains(runbook.AddressAttributes, path[1]) {
		return c.address(q, self.node, path[1:])
	}
	if len(owners) == 0 {
		return c.fail(q.at, "%s: %s", q.function, c.noSuchEntity(path[0]))
	}
	for _, of := range owners {
		if value, found := c.follow(q, of, path[1:]); found {
			return value
		}
	}
	return c.fail(q.at, "%s: %s has no value for %s", q.function, owners[0], strings.Join(path[1:], "."))
}

func isInstance(word string) bool {
	_, err := strconv.ParseUint(word, 10, 31)
	return err == nil || word == runbook.All
}

// follow takes a path from a node or a link: through an instance, a capability or a requirement, to a value, and into that.
func (c compiler) follow(q query, of owner, path []string) (runbook.Expr, bool) {
	if len(path) == 1 {
		return c.value(q, of, path)
	}
	word, rest := path[0], path[1:]
	switch {
	case isInstance(word):
		q.instance = word
		return c.follow(q, of, rest)
	case of.link != nil && of.target() == nil && (word == runbook.Target || word == keywordCapability):
		return runbook.Expr{}, false
	case of.link != nil && (word == runbook.Source || word == runbook.Target):
		return c.follow(q, c.entities(of, word)[0], rest)
	case word == keywordCapability && of.link != nil:
		return c.inAnyCapability(q, of.target(), rest)
	case word == keywordCapability && len(rest) > 1:
		return c.inCapability(q, of.node, rest[0], rest[1:])
	case of.link != nil:
		return c.value(q, of, path)
	}
	if value, found := c.inCapability(q, of.node, word, rest); found {
		return value, true
	}
	for _, l := range c.links[of.node] {
		switch {
		case l.target == nil:
		case word == keywordRelationship && len(rest) > 1 && l.Name == rest[0]:
			return c.follow(q, owner{of.node, l}, rest[1:])
		case l.Name == word:
			return c.throughLink(q, l, rest)
		}
	}
	return c.value(q, of, path)
}

// throughLink looks at a requirement's target, then at that node's capabilities, and then at the relationship.
func (c compiler) throughLink(q query, l *link, path []string) (runbook.Expr, bool) {
	if value, found := c.follow(q, owner{node: l.target}, path); found && value.Function != "" {
		return value, true
	}
	if value, found := c.inAnyCapability(q, l.target, path); found {
		return value, true
	}
	return c.value(q, owner{l.source, l}, path)
}

func (c compiler) inAnyCapability(q query, n *node, path []string) (runbook.Expr, bool) {
	for _, name := range sortedKeys(n.capabilities) {
		if value, found := c.inCapability(q, n, name, path); found && value.Function != "" {
			return value, true
		}
	}
	return runbook.Expr{}, false
}

func (c compiler) inCapability(q query, n *node, capability string, path []string) (runbook.Expr, bool) {
	values, has := n.capabilities[capability]
	has = has || strings.HasSuffix(capability, "endpoint") && slices.Contains(standardCapabilities, capability)
	value := values[path[0]]
	if q.wantsAttribute() {
		value = cmp.Or(n.body.Get("capabilities").Get(capability).Get("attributes").Get(path[0]), value)
	}
	switch {
	case value != nil:
		return entryOf(c.compile(value, owner{node: n}), path[1:]), true
	case has && q.wantsAttribute() && path[0] == "ip_address":
		return c.address(q, n, path), true
	}
	return runbook.Expr{}, false
}

// address reads an index after the attribute as that of an instance, as the INDIGO dialect has it.
func (c compiler) address(q query, n *node, path []string) runbook.Expr {
	ref := owner{node: n}.reference(path[0])
	ref.Instance = q.instance
	if len(path) == 2 && isInstance(path[1]) {
		ref.Instance = path[1]
	} else if len(path) > 1 {
		return c.fail(q.at, "an address has no entry %s", path[1])
	}
	return runbook.Expr{Function: runbook.Attribute, Ref: ref}
}

// value finds a property or an attribute of a node or a link itself. Each property is an attribute too.
func (c compiler) value(q query, of owner, path []string) (runbook.Expr, bool) {
	name := path[0]
	written, declared := c.declared(of, "properties", name)
	if of.link == nil {
		written = of.node.properties[name]
	}
	declared = declared || slices.Contains(normativeProperties, name)
	if !q.wantsAttribute() {
		return entryOf(c.compile(written, of), path[1:]), written != nil || declared
	}
	initial, isAttribute := c.declared(of, "attributes", name)
	written = cmp.Or(initial, written)
	onMachine := of.link == nil && (of.node.role == software || carrierOf(of.node) != nil)
	switch {
	// Where a Compute node is, is for berth to say.
	case onMachine && slices.Contains(runbook.AddressAttributes, name) && (written == nil || of.node.role == compute):
		return c.address(q, of.node, path), true
	case name == "tosca_name":
		return runbook.Text(of.node.Name), true
	case written == nil && !isAttribute && !declared && name != runbook.IDAttribute:
		return runbook.Expr{}, false
	}
	attribute := runbook.Expr{Function: runbook.Attribute, Ref: of.reference(name)}
	attribute.Ref.Instance = q.instance
	// An attribute that nothing has set fails the step that reads it. A property may simply have no value.
	if written != nil || declared && !isAttribute {
		attribute.Args = []runbook.Expr{c.compile(written, of)}
	}
	return entryOf(attribute, path[1:]), true
}

// declared gives the value that the template or the types give a property or an attribute, and whether any of them has it.
func (c compiler) declared(of owner, section, name string) (value *document.Node, found bool) {
	for _, body := range slices.Backward(of.bodies()) {
		if written := c.index(body.Get(section), section)[name]; written != nil {
			if section == "attributes" && isDefinition(written) {
				written = valueOf(written)
			}
			return written, true
		}
	}
	for _, d := range of.types() {
		definition := d.body.Get(section).Get(name)
		found = found || definition != nil
		if definition != nil && definition.Kind == document.Map && !isCall(definition) {
			definition = valueOf(definition)
		}
		if !definition.IsNull() {
			return definition, true
		}
	}
	return nil, found
}
