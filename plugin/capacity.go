package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) Capacity(ctx context.Context, request provider.CapacityRequest) (*provider.CapacityReport, error) {
	return rpc.Call[*provider.CapacityReport](ctx, c.stub.Capacity, request)
}

func (c client) Growth(ctx context.Context, request provider.GrowthRequest) (*provider.Growth, error) {
	return rpc.Call[*provider.Growth](ctx, c.stub.Growth, request)
}

func (s service) Capacity(ctx context.Context, request *pb.CapacityRequest) (*pb.CapacityReply, error) {
	return rpc.Serve[pb.CapacityReply](ctx, request, s.provider.Capacity), nil
}

func (s service) Growth(ctx context.Context, request *pb.GrowthRequest) (*pb.GrowthReply, error) {
	return rpc.Serve[pb.GrowthReply](ctx, request, s.provider.Growth), nil
}
