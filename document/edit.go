package document

import "slices"

// Filter returns a copy of a mapping with the fields for which visit returns true. visit may
// change the field, but not its Node, which aliases may share. A non-mapping is returned unchanged.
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

// Edit returns a copy of a mapping with change applied to each field.
func Edit(n *Node, change func(*Field)) *Node {
	return Filter(n, func(f *Field) bool {
		change(f)
		return true
	})
}

// Without returns a copy of a mapping without the fields for which drop returns true.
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

// NewString returns a synthetic String, which messages report as being at the given position.
func NewString(text string, at Position) *Node { return &Node{Kind: String, Text: text, At: at} }

// MergeByKey returns base with each field of overlay combined into it. combine
// gets nil for a key that base lacks, and returns nil to remove the key.
func MergeByKey(base, overlay *Node, combine func(old *Node, f Field) *Node) *Node {
	merged := Node{Kind: Map, At: overlay.At}
	if base != nil {
		merged.Fields = slices.Clone(base.Fields)
		merged.At = base.At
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

// Merge merges overlay into a copy of base. Mappings are merged recursively by key, unless
// whole (which may be nil) returns true for either. Any other value is replaced.
func Merge(base, overlay *Node, whole func(*Node) bool) *Node {
	if base == nil || base.Kind != Map || overlay.Kind != Map || whole != nil && (whole(base) || whole(overlay)) {
		return overlay
	}
	return MergeByKey(base, overlay, func(old *Node, f Field) *Node { return Merge(old, f.Value, whole) })
}
