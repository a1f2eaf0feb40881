package provider

import (
	"context"
	"slices"

	"github.com/berth-project/berth/profiles"
)

// LXDProfiles keeps the profiles that requests may name.
type LXDProfiles interface {
	// Profiles lists the built-in profiles and the operator's, by name.
	Profiles(ctx context.Context) ([]profiles.Profile, error)
	// AddProfile stores a profile, or replaces the operator's of that name.
	AddProfile(ctx context.Context, request ProfileRequest) ([]Change, error)
	// RemoveProfiles forgets profiles, unless a model names one (ErrHeld). No LXD is changed.
	RemoveProfiles(ctx context.Context, names []string) ([]Change, error)
}

// ProfileRequest holds a profile to add.
type ProfileRequest struct {
	Profile profiles.Profile
	// AllowPrivileged accepts a profile that gives an instance power over its host.
	AllowPrivileged bool
}

// The actions on profiles.
const (
	AddProfile    Action = "add-profile"
	ChangeProfile Action = "change-profile"
	RemoveProfile Action = "remove-profile"
)

// The actions on an LXD.
const (
	// PutProfile creates, updates or repairs a profile in a source, or on a machine.
	PutProfile     Action = "put-profile"
	AttachProfiles Action = "attach-profiles"
	// ProvisionContainer and DeleteInstance make and delete a container through its host's agent.
	ProvisionContainer Action = "provision-container"
	DeleteInstance     Action = "delete-instance"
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
