package plugin

import (
	"context"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) AddSource(ctx context.Context, source provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	return converse[*provider.Refresh](ctx, c.rpc.AddSource, source, operator)
}

func (c client) RefreshSources(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	return converse[*provider.Refresh](ctx, c.rpc.RefreshSources, names, operator)
}

func (c client) Sources(ctx context.Context) ([]provider.Source, error) {
	return call[[]provider.Source](ctx, c.rpc.Sources, struct{}{})
}

func (c client) RemoveSource(ctx context.Context, name string) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.RemoveSource, name)
}

func (s service) AddSource(stream pb.ProviderService_AddSourceServer) error {
	return attend(stream, s.provider.AddSource)
}

func (s service) RefreshSources(stream pb.ProviderService_RefreshSourcesServer) error {
	return attend(stream, s.provider.RefreshSources)
}

func (s service) Sources(ctx context.Context, request *pb.Empty) (*pb.SourcesReply, error) {
	return answer[pb.SourcesReply](ctx, request, func(ctx context.Context, _ struct{}) ([]provider.Source, error) {
		return s.provider.Sources(ctx)
	}), nil
}

func (s service) RemoveSource(ctx context.Context, request *pb.RemoveSourceRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.RemoveSource), nil
}
