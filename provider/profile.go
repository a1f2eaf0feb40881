package provider

import (
	"slices"

	"github.com/berth-project/berth/profiles"
)

// Profile is what layout and placement need to know of an LXD profile.
type Profile struct {
	Name string
	// Features are what a host must have for the profile to work there.
	Features []string
}

// ProfileNames lists the profiles that the model may name.
func (m *Model) ProfileNames() []string {
	names := profiles.Names()
	for _, p := range m.Profiles {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ProfileFeatures lists what a host must have for the named profile.
func (m *Model) ProfileFeatures(name string) []string {
	if at := slices.IndexFunc(m.Profiles, func(p Profile) bool { return p.Name == name }); at >= 0 {
		return m.Profiles[at].Features
	}
	return profiles.Features(name)
}

// AddProfiles appends those of the names that the instance lacks.
func (i *Instance) AddProfiles(names []string) {
	for _, name := range names {
		if !slices.Contains(i.Profiles, name) {
			i.Profiles = append(slices.Clip(i.Profiles), name)
		}
	}
}
