package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) AddSource(ctx context.Context, source provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	return rpc.CallStream[*provider.Refresh](ctx, c.stub.AddSource, source, operator)
}

func (c client) RefreshSources(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	return rpc.CallStream[*provider.Refresh](ctx, c.stub.RefreshSources, names, operator)
}

func (c client) Sources(ctx context.Context) ([]provider.Source, error) {
	return rpc.Call[[]provider.Source](ctx, c.stub.Sources, struct{}{})
}

func (c client) RemoveSource(ctx context.Context, name string) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.RemoveSource, name)
}

func (s service) AddSource(stream pb.ProviderService_AddSourceServer) error {
	return rpc.ServeStream(stream, s.provider.AddSource)
}

func (s service) RefreshSources(stream pb.ProviderService_RefreshSourcesServer) error {
	return rpc.ServeStream(stream, s.provider.RefreshSources)
}

func (s service) Sources(ctx context.Context, request *pb.Empty) (*pb.SourcesReply, error) {
	return rpc.Serve[pb.SourcesReply](ctx, request, rpc.NoArgument(s.provider.Sources)), nil
}

func (s service) RemoveSource(ctx context.Context, request *pb.RemoveSourceRequest) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.RemoveSource), nil
}
