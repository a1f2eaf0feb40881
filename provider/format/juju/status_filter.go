package juju

import (
	"slices"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/layout"
)

// consumerPattern matches the name under which Juju stands in for another model's application that uses an offer.
var consumerPattern = lazy.Regexp(`^remote-[0-9a-f]{32}$`)

// unlisted names the applications that the status refers to and does not list. Only a filter does that:
// Juju leaves an application that matches with all its relations. A filtered status may well have none.
func (s *Status) unlisted() []string {
	named := map[string]bool{}
	for _, app := range s.Applications {
		for _, end := range app.Relations {
			named[end.Application] = true
		}
		for _, principal := range app.SubordinateTo {
			named[principal] = true
		}
	}
	for _, offer := range s.Offers {
		named[offer.Application] = true
	}
	for _, app := range s.Applications {
		delete(named, app.Name)
	}
	return slices.DeleteFunc(layout.SortedKeys(named), func(name string) bool {
		_, remote := s.Remotes[name]
		return name == "" || remote || consumerPattern().MatchString(name)
	})
}
