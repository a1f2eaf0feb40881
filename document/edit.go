package document

import "slices"

// Filter returns a copy of a mapping with the fields that visit keeps, as it
// leaves them. Anchors share their nodes, so none is ever changed in place.
// Any other value comes back as it is.
func Filter(n *Node, visit func(*Field) bool) *Node {
	if n == nil || n.Kind != Map {
		return n
	}
	result := *n
	result.Fields = make([]Field, 0, len(n.Fields))
	for _, f := range n.Fields {
		result.Fields = append(result.Fields, f)
		if last := len(result.Fields) - 1; !visit(&result.Fields[last]) {
			result.Fields = result.Fields[:last]
		}
	}
	return &result
}

// Edit is Filter that keeps every field.
func Edit(n *Node, change func(*Field)) *Node {
	return Filter(n, func(f *Field) bool {
		change(f)
		return true
	})
}

// Without is Filter that changes no field.
func Without(n *Node, drop func(Field) bool) *Node {
	return Filter(n, func(f *Field) bool { return !drop(*f) })
}

// With returns a copy of a mapping in which key has a value. A nil value removes the key.
func With(n *Node, key string, value *Node) *Node {
	field := Field{Key: key, Value: value}
	if value != nil {
		field.At = value.At
	}
	return MergeByKey(n, &Node{Fields: []Field{field}, At: field.At}, func(*Node, Field) *Node { return value })
}

// NewString makes a value that no file holds as such, and that messages trace to at.
func NewString(text string, at Position) *Node { return &Node{Kind: String, Text: text, At: at} }

// MergeByKey returns base with each field of overlay combined into it. combine
// gets nil for a key that base lacks, and returns nil to remove the key.
func MergeByKey(base, overlay *Node, combine func(old *Node, f Field) *Node) *Node {
	merged := Node{Kind: Map, At: overlay.At}
	if base != nil {
		merged.Fields, merged.At = slices.Clone(base.Fields), base.At
	}
	index := make(map[string]int, len(merged.Fields))
	for i, f := range merged.Fields {
		index[f.Key] = i
	}
	for _, f := range overlay.Fields {
		if i, present := index[f.Key]; present {
			merged.Fields[i].Value = combine(merged.Fields[i].Value, f)
		} else {
			f.Value = combine(nil, f)
			merged.Fields = append(merged.Fields, f)
		}
	}
	merged.Fields = slices.DeleteFunc(merged.Fields, func(f Field) bool { return f.Value == nil })
	return &merged
}

// Merge lays overlay over base. Mappings merge by key, at any depth, except
// those for which whole, if it is not nil, is true. Anything else is replaced.
func Merge(base, overlay *Node, whole func(*Node) bool) *Node {
	if base == nil || base.Kind != Map || overlay.Kind != Map || whole != nil && (whole(base) || whole(overlay)) {
		return overlay
	}
	return MergeByKey(base, overlay, func(old *Node, f Field) *Node { return Merge(old, f.Value, whole) })
}
