package plugin

import (
	"context"

	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

func (c client) WhatIf(ctx context.Context, request provider.WhatIfRequest) (*provider.Impact, error) {
	return rpc.Call[*provider.Impact](ctx, c.stub.WhatIf, request)
}

func (c client) Waves(ctx context.Context, request provider.WavesRequest) (*provider.Schedule, error) {
	return rpc.Call[*provider.Schedule](ctx, c.stub.Waves, request)
}

func (s service) WhatIf(ctx context.Context, request *pb.WhatIfRequest) (*pb.ImpactReply, error) {
	return rpc.Serve[pb.ImpactReply](ctx, request, s.provider.WhatIf), nil
}

func (s service) Waves(ctx context.Context, request *pb.WavesRequest) (*pb.ScheduleReply, error) {
	return rpc.Serve[pb.ScheduleReply](ctx, request, s.provider.Waves), nil
}
