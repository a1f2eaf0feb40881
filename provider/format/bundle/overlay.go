package bundle

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
)

// merge applies an overlay by Juju's rules.
func (r *reader) merge(base, overlay *document.Node) *document.Node {
	removed := map[string]bool{}
	merged := document.MergeByKey(base, overlay, func(old *document.Node, f document.Field) *document.Node {
		switch {
		case f.Value.IsNull() || f.Key == keyRelations:
			return old
		case f.Key == keyApplications || f.Key == keySaas:
			r.Fields(old, f.Key)
			if r.Fields(f.Value, f.Key) == nil {
				return old
			}
			return document.MergeByKey(old, f.Value, func(old *document.Node, entry document.Field) *document.Node {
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
	merged = document.Without(merged, func(f document.Field) bool { return f.Key == keyRelations })
	merged.Fields = append(merged.Fields, document.Field{Key: keyRelations, Value: &document.Node{Kind: document.List, Items: relations}})
	return merged
}

// mergeEntry merges one application or SAAS. Its maps, such as options, merge
// by key unless the overlay's is empty; anything else is replaced whole.
func mergeEntry(base, overlay *document.Node) *document.Node {
	if base == nil || overlay.Kind != document.Map {
		return overlay
	}
	return document.MergeByKey(base, overlay, func(old *document.Node, section document.Field) *document.Node {
		if isEmpty(section.Value) {
			return nil
		}
		if section.Value.Kind != document.Map {
			return section.Value
		}
		return document.MergeByKey(old, section.Value, func(_ *document.Node, f document.Field) *document.Node {
			if f.Value.IsNull() || section.Key == keyAnnotations && f.Value.Kind == document.String && f.Value.Text == "" {
				return nil
			}
			return f.Value
		})
	})
}
