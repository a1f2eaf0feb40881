package plugin

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/rpc"
	"github.com/berth-project/berth/plugin/internal/schema"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// Register offers p on a server, which should be made with ServerOptions.
// Clients can call every method of p but Close.
func Register(server grpc.ServiceRegistrar, p provider.Provider) {
	pb.RegisterProviderServiceServer(server, service{provider: overwriteGuard{p}})
}

// ServerOptions suit a server to large messages. Without them, gRPC refuses a request over 4 MiB.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(MaxMessageSize),
		grpc.StaticStreamWindowSize(windowSize), grpc.StaticConnWindowSize(windowSize), grpc.WriteBufferSize(bufferSize),
	}
}

type service struct {
	pb.UnimplementedProviderServiceServer
	provider provider.Provider
}

func (service) CheckFeatures(_ context.Context, request *pb.FeatureList) (*pb.FeatureList, error) {
	return &pb.FeatureList{Ids: slices.DeleteFunc(request.Ids, schema.Known)}, nil
}

func (s service) Configure(ctx context.Context, request *pb.Config) (*pb.ConfigureReply, error) {
	return rpc.Serve[pb.ConfigureReply](ctx, request, rpc.NoResult(s.provider.Configure)), nil
}

func (s service) Models(ctx context.Context, request *pb.Empty) (*pb.ModelsReply, error) {
	return rpc.Serve[pb.ModelsReply](ctx, request, rpc.NoArgument(s.provider.Models)), nil
}

func (s service) Machines(ctx context.Context, request *pb.MachineQuery) (*pb.MachinesReply, error) {
	return rpc.Serve[pb.MachinesReply](ctx, request, s.provider.Machines), nil
}

func (s service) AddMachines(ctx context.Context, request *pb.AddMachinesRequest) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.AddMachines), nil
}

func (s service) EditMachines(ctx context.Context, request *pb.MachineEdit) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.EditMachines), nil
}

func (s service) RemoveMachines(ctx context.Context, request *pb.RemoveMachinesRequest) (*pb.ChangesReply, error) {
	return rpc.Serve[pb.ChangesReply](ctx, request, s.provider.RemoveMachines), nil
}

func (s service) Needs(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Needs), nil
}

func (s service) Plan(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Plan), nil
}

func (s service) Diff(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Diff), nil
}

func (s service) Reserve(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Reserve), nil
}

func (s service) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, func(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
		deriveIntent(plan)
		return s.provider.Commit(ctx, plan)
	}), nil
}

func (s service) Status(ctx context.Context, request *pb.StatusRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Status), nil
}

func (s service) AddHosts(ctx context.Context, request *pb.HostRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.AddHosts), nil
}

func (s service) Release(ctx context.Context, request *pb.ReleaseRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Release), nil
}

func (s service) Replace(ctx context.Context, request *pb.ReplaceRequest) (*pb.PlanReply, error) {
	return rpc.Serve[pb.PlanReply](ctx, request, s.provider.Replace), nil
}

func (s service) Apply(stream pb.ProviderService_ApplyServer) error {
	return rpc.ServeStream(stream, func(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
		deriveIntent(request.Plan)
		return s.provider.Apply(ctx, request, operator)
	})
}

// deriveIntent reads a plan in the baseline's form, where only its changes say what a release is to do.
func deriveIntent(plan *provider.Plan) {
	if plan == nil || plan.Intent.RemoveModel || len(plan.Intent.Release)+len(plan.Intent.Abandon) > 0 {
		return
	}
	for _, c := range plan.Changes {
		switch c.Action {
		case provider.RemoveModel:
			plan.Intent.RemoveModel = true
		case provider.ReleaseMachine, provider.ForgetMachine:
			plan.Intent.Release = append(plan.Intent.Release, c.Machine)
		case provider.AbandonMachine:
			plan.Intent.Abandon = append(plan.Intent.Abandon, c.Machine)
		}
	}
}
