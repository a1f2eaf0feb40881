package juju

import (
	_ "embed" // for the steps
	"strings"

	"github.com/berth-project/berth/provider"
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
	// Juju gives a container nothing of berth's settings for the model, so neither does the script.
	asked := ContainerConstraints(&provider.Model{Applications: s.Applications, Containers: s.Containers, Units: s.Units})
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
			if v := asked[c.ID]; !v.IsZero() {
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
