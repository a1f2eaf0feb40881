package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) Drain(ctx context.Context, request provider.DrainRequest, operator provider.Operator) (*provider.Relocation, error) {
	return rpc.CallStream[*provider.Relocation](ctx, c.stub.Drain, request, operator)
}

func (c client) Rebalance(ctx context.Context, request provider.RebalanceRequest, operator provider.Operator) (*provider.Relocation, error) {
	return rpc.CallStream[*provider.Relocation](ctx, c.stub.Rebalance, request, operator)
}

func (s service) Drain(stream pb.ProviderService_DrainServer) error {
	return rpc.ServeStream(stream, s.provider.Drain)
}

func (s service) Rebalance(stream pb.ProviderService_RebalanceServer) error {
	return rpc.ServeStream(stream, s.provider.Rebalance)
}
