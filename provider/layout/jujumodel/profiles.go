package jujumodel

import "github.com/berth-project/berth/provider"

// AwaitingProfiles returns the ids of the containers that have LXD profiles and are to get a unit that Juju lacks.
// Such a unit is added only once the profiles are in place, so that its first hook finds them.
func AwaitingProfiles(model *provider.Model) map[string]bool {
	hasProfiles := map[string]bool{}
	for i := range model.Containers {
		if c := &model.Containers[i]; len(c.Profiles) > 0 {
			hasProfiles[c.ID] = true
		}
	}
	awaiting := map[string]bool{}
	for i := range model.Units {
		if u := &model.Units[i]; !u.Confirmed && hasProfiles[u.Container] {
			awaiting[u.Container] = true
		}
	}
	return awaiting
}
