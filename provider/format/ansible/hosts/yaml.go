package hosts

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
)

// yamlStart matches a text whose first line, after any comments, opens a YAML document or mapping.
var yamlStart = lazy.Regexp(`\A(?:[ \t]*(?:#.*)?[\r\n])*[ \t]*(?:---|%YAML|- |\{|\[\s*\{|(?:"[^"]*"|[^\s=;#]+)[ \t]*:(?:\s|\z))`)

func isYAML(text []byte) bool { return yamlStart().Match(text) }

// metaKey holds the hosts' variables in the output of ansible-inventory --list.
const metaKey = "_meta"

// IsYAML reports whether a document is an inventory, or the output of ansible-inventory --list.
func IsYAML(root *document.Node) bool {
	isOtherKey := func(f document.Field) bool { return f.Key != "hosts" && f.Key != "children" && f.Key != "vars" }
	isGroup := func(f document.Field) bool {
		return (f.Value.Get("hosts") != nil || f.Value.Get("children") != nil) && !slices.ContainsFunc(f.Value.Fields, isOtherKey)
	}
	return root.Get("applications") == nil && root.Get("services") == nil && root.Get("machines") == nil && slices.ContainsFunc(root.Fields, isGroup)
}

func (inv *Inventory) readYAML(root *document.Node) {
	switch {
	case root.Kind == document.List:
		inv.mistakes.Add(root.At, "an inventory is a mapping of groups, but this is a list, as a playbook is")
		return
	case root.Get("plugin") != nil:
		inv.mistakes.Add(root.At, "berth runs no inventory plugin, so %s", askAnsible)
		return
	}
	for _, f := range inv.mistakes.Fields(root, "an inventory") {
		if f.Key != metaKey {
			inv.readGroup(f)
		}
	}
	for _, f := range inv.mistakes.Fields(root.Get(metaKey).Get("hostvars"), "hostvars") {
		if h := inv.hostsByName[f.Key]; h != nil && !inv.stopped() {
			h.addVariables(inv.readVariables(f.Value))
		}
	}
}

func (inv *Inventory) readGroup(definition document.Field) *group {
	g := inv.group(definition.Key, definition.At)
	g.declared = true
	if !definition.Value.IsNull() && definition.Value.Kind != document.Map {
		inv.noticeAt(definition.At, "%.60q is passed over: a group is a mapping with hosts, children or vars", definition.Key)
		return g
	}
	for _, part := range inv.mistakes.Fields(definition.Value, "a group") {
		if inv.stopped() {
			break
		}
		switch part.Key {
		case "vars":
			maps.Copy(g.own, inv.readVariables(part.Value))
		case "children":
			for _, child := range inv.members(part) {
				inv.addChild(g, inv.readGroup(child), child.At)
			}
		case "hosts":
			for _, h := range inv.members(part) {
				if !inv.stopped() {
					inv.addHosts(g, h.Key, inv.readVariables(h.Value), h.At)
				}
			}
		default:
			inv.noticeAt(part.At, "%.60q is passed over: a group has only hosts, children and vars", part.Key)
		}
	}
	return g
}

// members reads hosts or children: a mapping, one name, or the list that ansible-inventory writes.
func (inv *Inventory) members(part document.Field) (members []document.Field) {
	if part.Value.IsNull() || part.Value.Kind == document.Map {
		return inv.mistakes.Fields(part.Value, part.Key)
	}
	for _, item := range document.OneOrMore(part.Value) {
		if name := inv.mistakes.Text(item, "each of "+part.Key); name != "" {
			members = append(members, document.Field{Key: name, At: item.At})
		}
	}
	return members
}

// readVariables does not quote what is no mapping, which may hold a password.
func (inv *Inventory) readVariables(n *document.Node) variables {
	if n.IsNull() {
		return nil
	}
	if n.Kind != document.Map {
		inv.mistakes.Add(n.At, "variables are a mapping, with NAME: VALUE on each line")
		return nil
	}
	vars := make(variables, len(n.Fields))
	for _, f := range n.Fields {
		inv.setVariable(vars, f.Key, f.Value)
	}
	return vars
}
