package plugin

import (
	"context"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

func (r *recorder) Profiles(context.Context) ([]profiles.Profile, error) {
	return record[[]profiles.Profile](r, "Profiles", nil)
}

func (r *recorder) AddProfile(_ context.Context, in provider.ProfileRequest) ([]provider.Change, error) {
	return record[[]provider.Change](r, "AddProfile", in)
}

func (r *recorder) RemoveProfiles(_ context.Context, in []string) ([]provider.Change, error) {
	return record[[]provider.Change](r, "RemoveProfiles", in)
}
