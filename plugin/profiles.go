package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

func (c client) Profiles(ctx context.Context) ([]profiles.Profile, error) {
	return rpc.Call[[]profiles.Profile](ctx, c.stub.Profiles, struct{}{})
}

func (c client) AddProfile(ctx context.Context, request provider.ProfileRequest) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.AddProfile, request)
}

func (c client) RemoveProfiles(ctx context.Context, names []string) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.RemoveProfiles, names)
}

func (s service) Profiles(ctx context.Context, request *pb.Empty) (*pb.ProfilesReply, error) {
	return rpc.Serve[pb.ProfilesReply](ctx, request, rpc.NoArgument(s.provider.Profiles)), nil
}

func (s service) AddProfile(ctx context.Context, request *pb.ProfileRequest) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.AddProfile), nil
}

func (s service) RemoveProfiles(ctx context.Context, request *pb.RemoveProfilesRequest) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.RemoveProfiles), nil
}
