package provider

import (
	"context"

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
