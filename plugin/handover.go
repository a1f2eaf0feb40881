package plugin

import (
	"context"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) Import(ctx context.Context, request provider.ImportRequest) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Import, request)
}

func (c client) HandOver(ctx context.Context, request provider.HandOverRequest) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.HandOver, request)
}

func (s service) Import(ctx context.Context, request *pb.ImportRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Import), nil
}

func (s service) HandOver(ctx context.Context, request *pb.HandOverRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.HandOver), nil
}
