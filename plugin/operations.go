package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) Runbook(ctx context.Context, query provider.RunbookQuery) (*provider.StoredRunbook, error) {
	return rpc.Call[*provider.StoredRunbook](ctx, c.stub.Runbook, query)
}

func (c client) LockSteps(ctx context.Context, model string, operator provider.Operator) error {
	_, err := rpc.CallStream[struct{}](ctx, c.stub.LockSteps, model, operator)
	return err
}

func (c client) RecordSteps(ctx context.Context, update provider.StepUpdate) error {
	_, err := rpc.Call[struct{}](ctx, c.stub.RecordSteps, update)
	return err
}

func (s service) Runbook(ctx context.Context, request *pb.RunbookQuery) (*pb.RunbookReply, error) {
	return rpc.Serve[pb.RunbookReply](ctx, request, s.provider.Runbook), nil
}

func (s service) LockSteps(stream pb.ProviderService_LockStepsServer) error {
	return rpc.ServeStream(stream, func(ctx context.Context, model string, operator provider.Operator) (struct{}, error) {
		return struct{}{}, s.provider.LockSteps(ctx, model, operator)
	})
}

func (s service) RecordSteps(ctx context.Context, request *pb.StepUpdate) (*pb.RecordStepsReply, error) {
	return rpc.Serve[pb.RecordStepsReply](ctx, request, rpc.NoResult(s.provider.RecordSteps)), nil
}
