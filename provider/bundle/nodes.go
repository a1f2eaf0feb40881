package bundle

import "github.com/berth-project/berth/document"

// filter returns a copy of a mapping with the fields that visit keeps, as it
// leaves them. Anchors share their nodes, so none is ever changed in place.
// Any other value comes back as it is.
func filter(n *document.Node, visit func(*document.Field) bool) *document.Node {
	if n == nil || n.Kind != document.Map {
		return n
	}
	result := *n
	result.Fields = make([]document.Field, 0, len(n.Fields))
	for _, f := range n.Fields {
		result.Fields = append(result.Fields, f)
		if last := len(result.Fields) - 1; !visit(&result.Fields[last]) {
			result.Fields = result.Fields[:last]
		}
	}
	return &result
}

func edit(n *document.Node, change func(*document.Field)) *document.Node {
	return filter(n, func(f *document.Field) bool {
		change(f)
		return true
	})
}

func without(n *document.Node, drop func(document.Field) bool) *document.Node {
	return filter(n, func(f *document.Field) bool { return !drop(*f) })
}

func text(value string, at document.Position) *document.Node {
	return &document.Node{Kind: document.String, Text: value, At: at}
}
