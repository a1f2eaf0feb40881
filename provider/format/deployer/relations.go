package deployer

import (
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

// relationSet gathers relations as a bundle's pairs, each once.
type relationSet struct {
	*reader
	pairs []*document.Node
	seen  map[provider.Relation]bool
}

// read accepts a list of [a, b] and [a, [b, c]], or juju-deployer's older mapping from an endpoint to what it consumes.
func (s *relationSet) read(section *document.Node) {
	if !section.IsNull() && section.Kind == document.Map {
		for _, f := range section.Fields {
			s.add(document.NewString(f.Key, f.At), f.Value.Get("consumes"))
		}
		return
	}
	for _, relation := range s.Items(section, "relations") {
		if len(relation.Items) == 2 {
			s.add(relation.Items[0], relation.Items[1])
		} else {
			s.pairs = append(s.pairs, relation) // for the bundle's reader to refuse
		}
	}
}

func (s *relationSet) add(one, others *document.Node) {
	for _, other := range document.OneOrMore(others) {
		sorted := provider.Relation{one.Text, other.Text}
		slices.Sort(sorted[:])
		if !s.seen[sorted] {
			s.seen[sorted] = true
			s.pairs = append(s.pairs, &document.Node{Kind: document.List, Items: []*document.Node{one, other}, At: other.At})
		}
	}
}
