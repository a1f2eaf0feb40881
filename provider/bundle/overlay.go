package bundle

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

// mergeByKey returns base with each field of overlay combined into it. combine
// gets nil for a key that base lacks, and returns nil to remove the key.
func mergeByKey(base, overlay *document.Node, combine func(old *document.Node, f document.Field) *document.Node) *document.Node {
	merged := document.Node{Kind: document.Map, At: overlay.At}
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
	merged.Fields = slices.DeleteFunc(merged.Fields, func(f document.Field) bool { return f.Value == nil })
	return &merged
}

// merge applies an overlay by Juju's rules.
func (r *reader) merge(base, overlay *document.Node) *document.Node {
	removed := map[string]bool{}
	merged := mergeByKey(base, overlay, func(old *document.Node, f document.Field) *document.Node {
		switch {
		case f.Value.IsNull() || f.Key == keyRelations:
			return old
		case f.Key == keyApplications || f.Key == keySaas:
			r.Fields(old, f.Key)
			if r.Fields(f.Value, f.Key) == nil {
				return old
			}
			return mergeByKey(old, f.Value, func(old *document.Node, entry document.Field) *document.Node {
				if entry.Value.IsNull() {
					removed[entry.Key] = true
					return nil
				}
				return mergeEntry(old, entry.Value)
			})
		case f.Key == keyMachines || f.Key == keySeries:
			return f.Value
		case f.Key == keyDefaultBase || f.Key == keyBundle:
			if old == nil || old.Text != f.Value.Text {
				r.notice(f.At, "%s does nothing in an overlay, here or in Juju", f.Key)
			}
			return old
		case old == nil:
			return f.Value
		}
		return old
	})
	relations := slices.DeleteFunc(slices.Clone(r.Items(base.Get(keyRelations), keyRelations)), func(relation *document.Node) bool {
		return slices.ContainsFunc(relation.Items, func(endpoint *document.Node) bool {
			name, _, _ := strings.Cut(endpoint.Text, ":")
			return removed[strings.TrimSpace(name)]
		})
	})
	relations = append(relations, r.Items(overlay.Get(keyRelations), keyRelations)...)
	merged = without(merged, func(f document.Field) bool { return f.Key == keyRelations })
	merged.Fields = append(merged.Fields, document.Field{Key: keyRelations, Value: &document.Node{Kind: document.List, Items: relations}})
	return merged
}

// mergeEntry merges one application or SAAS. Its maps, such as options, merge
// by key unless the overlay's is empty; anything else is replaced whole.
func mergeEntry(base, overlay *document.Node) *document.Node {
	if base == nil || overlay.Kind != document.Map {
		return overlay
	}
	return mergeByKey(base, overlay, func(old *document.Node, section document.Field) *document.Node {
		if isEmpty(section.Value) {
			return nil
		}
		if section.Value.Kind != document.Map {
			return section.Value
		}
		return mergeByKey(old, section.Value, func(_ *document.Node, f document.Field) *document.Node {
			if f.Value.IsNull() || section.Key == keyAnnotations && f.Value.Kind == document.String && f.Value.Text == "" {
				return nil
			}
			return f.Value
		})
	})
}
