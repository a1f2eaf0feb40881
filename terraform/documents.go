package terraform

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/terraform/internal/value"
)

// configurationFile is the File of a position in the arguments. Its Line is a number in a sourceMap.
const configurationFile = "configuration"

// sourceMap turns arguments into documents for berth's own readers, and the positions of their mistakes back into attributes.
type sourceMap struct {
	lines []path.Path          // by line, from 1
	files map[string]path.Path // the arguments that hold a whole file's text
}

func (m *sourceMap) position(attribute path.Path) document.Position {
	m.lines = append(m.lines, attribute)
	return document.Position{File: configurationFile, Line: len(m.lines)}
}

// attribute finds the attribute at a position. inFile is set if the position says more than that, as a line of a bundle does.
func (m *sourceMap) attribute(at document.Position) (attribute path.Path, inFile, found bool) {
	if at.File == configurationFile && 0 < at.Line && at.Line <= len(m.lines) {
		return m.lines[at.Line-1], false, true
	}
	attribute, found = m.files[at.File]
	return attribute, true, found
}

// node converts a known value.
func (m *sourceMap) node(v any, attribute path.Path) *document.Node {
	n := &document.Node{At: m.position(attribute)}
	switch v := v.(type) {
	case string:
		n.Kind, n.Text = document.String, v
	case bool:
		n.Kind, n.Text = document.Bool, fmt.Sprint(v)
	case int64, float64:
		n.Kind, n.Text = document.Number, fmt.Sprint(v)
	case value.List:
		n.Kind = document.List
		for i, item := range v {
			n.Items = append(n.Items, m.node(item, attribute.AtListIndex(i)))
		}
	case value.Map:
		n.Kind = document.Map
		for _, key := range value.Keys(v) {
			if v[key] != nil {
				addField(n, key, m.node(v[key], attribute.AtMapKey(key)))
			}
		}
	}
	return n
}

// object converts the attributes that are set and wholly known. keyOf gives each one's key in the document, or "" to leave it out.
func (m *sourceMap) object(object any, attribute path.Path, keyOf func(name string) string) *document.Node {
	n := &document.Node{Kind: document.Map, At: m.position(attribute)}
	for _, name := range value.Keys(object) {
		if v := value.At(object, name); v != nil && value.Known(v) && keyOf(name) != "" {
			addField(n, keyOf(name), m.node(v, attribute.AtName(name)))
		}
	}
	return n
}

// entries converts a map of objects.
func (m *sourceMap) entries(entries any, attribute path.Path, keyOf func(name string) string) *document.Node {
	n := &document.Node{Kind: document.Map, At: m.position(attribute)}
	for _, key := range value.Keys(entries) {
		addField(n, key, m.object(value.At(entries, key), attribute.AtMapKey(key), keyOf))
	}
	return n
}

func addField(n *document.Node, key string, field *document.Node) {
	n.Fields = append(n.Fields, document.Field{Key: key, Value: field, At: field.At})
}
