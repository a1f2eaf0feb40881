package plugin

import (
	"context"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

func (c client) Profiles(ctx context.Context) ([]profiles.Profile, error) {
	return call[[]profiles.Profile](ctx, c.rpc.Profiles, struct{}{})
}

func (c client) AddProfile(ctx context.Context, request provider.ProfileRequest) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.AddProfile, request)
}

func (c client) RemoveProfiles(ctx context.Context, names []string) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.RemoveProfiles, names)
}

func (s service) Profiles(ctx context.Context, request *pb.Empty) (*pb.ProfilesReply, error) {
	return answer[pb.ProfilesReply](ctx, request, func(ctx context.Context, _ struct{}) ([]profiles.Profile, error) {
		return s.provider.Profiles(ctx)
	}), nil
}

func (s service) AddProfile(ctx context.Context, request *pb.ProfileRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.AddProfile), nil
}

func (s service) RemoveProfiles(ctx context.Context, request *pb.RemoveProfilesRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.RemoveProfiles), nil
}
