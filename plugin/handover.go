package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) Import(ctx context.Context, request provider.ImportRequest) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Import, request)
}

func (c client) HandOver(ctx context.Context, request provider.HandOverRequest) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.HandOver, request)
}

func (s service) Import(ctx context.Context, request *pb.ImportRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Import), nil
}

func (s service) HandOver(ctx context.Context, request *pb.HandOverRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.HandOver), nil
}
