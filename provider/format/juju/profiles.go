package juju

import (
	_ "embed" // for the steps
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// profileFunctions defines the shell functions for containers that have LXD profiles.
//
//go:embed profiles.sh
var profileFunctions string

// prepareProfiles makes the script give containers their profiles before their units. Left to add-unit --to lxd:N,
// a unit's hooks could run before anyone knows which container is its.
func (s *script) prepareProfiles() {
	awaiting := jujumodel.AwaitingProfiles(s.Model)
	if len(awaiting) == 0 {
		return
	}
	firstApplication := map[string]*provider.Application{}
	for _, u := range slices.Backward(s.pendingUnits()) {
		firstApplication[u.Container] = s.apps[u.Application()]
	}
	s.text.WriteString(profileFunctions + "\n")
	s.line("prepare_place() {\n\tcase $1 in")
	for i := range s.Containers {
		c := &s.Containers[i]
		if !awaiting[c.ID] {
			continue
		}
		step, args := "attach_profiles", []string{c.ID, strings.Join(c.Profiles, ",")}
		if c.State != provider.Confirmed {
			step = "new_container"
			if v := containerConstraints(firstApplication[c.ID]); !v.IsZero() {
				args = append(args, "--constraints", v.String())
			}
		}
		s.line("\t"+quote(placeOf(c))+") "+step, args...)
		s.line("\t\t;;")
	}
	s.line("\tesac\n}")
	s.line("expect_agents", s.Name)
	s.noticeAbout(layout.SortedKeys(awaiting), "the script runs berth to give %s their LXD profiles, so berth must find this model from the script's environment")
}

// containerConstraints are those that a bundle would give an application's container: its own, with the spaces
// that it is bound to, from which Juju chooses the container's NICs.
func containerConstraints(app *provider.Application) constraints.Value {
	spaces := slices.AppendSeq(slices.Clone(app.Constraints.Words(constraints.Spaces)), maps.Values(app.Bindings))
	spaces = slices.DeleteFunc(spaces, func(space string) bool { return space == "" })
	if len(spaces) == 0 {
		return app.Constraints
	}
	slices.Sort(spaces)
	return app.Constraints.With(constraints.Term{Key: constraints.Spaces, Words: slices.Compact(spaces)})
}
