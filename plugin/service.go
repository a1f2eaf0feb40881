package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/plugin/internal/wire"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// Register offers p on a server, which should be made with ServerOptions.
// Clients can call every method of p but Close.
func Register(server grpc.ServiceRegistrar, p provider.Provider) {
	pb.RegisterProviderServiceServer(server, service{provider: p})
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

// answer calls a method of the provider. Whatever goes wrong in it goes in the reply.
func answer[Reply, Request, In, Out any](ctx context.Context, request *Request, method func(context.Context, In) (Out, error)) *Reply {
	return wire.Encode[Reply](attempt(ctx, request, method))
}

func attempt[Request, In, Out any](ctx context.Context, request *Request, method func(context.Context, In) (Out, error)) (o outcome[Out]) {
	defer func() {
		if cause := recover(); cause != nil {
			name, _ := grpc.Method(ctx)
			slog.ErrorContext(ctx, "the provider panicked", "method", name, "cause", cause)
			// The stack goes to the caller, since the log is often discarded.
			o.Failure = &failure{Message: fmt.Sprintf("the provider panicked in %s: %v\n\n%s", name, cause, debug.Stack())}
		}
	}()
	in, err := wire.Decode[In](request)
	if err != nil {
		return outcome[Out]{Failure: &failure{Message: err.Error(), Mistakes: document.Mistakes{{Message: err.Error()}}}}
	}
	result, err := method(ctx, in)
	return outcome[Out]{result, failureOf(err)}
}

func (s service) Configure(ctx context.Context, request *pb.Config) (*pb.ConfigureReply, error) {
	return answer[pb.ConfigureReply](ctx, request, func(ctx context.Context, config provider.Config) (struct{}, error) {
		return struct{}{}, s.provider.Configure(ctx, config)
	}), nil
}

func (s service) Models(ctx context.Context, request *pb.Empty) (*pb.ModelsReply, error) {
	return answer[pb.ModelsReply](ctx, request, func(ctx context.Context, _ struct{}) ([]provider.ModelSummary, error) {
		return s.provider.Models(ctx)
	}), nil
}

func (s service) Machines(ctx context.Context, request *pb.MachineQuery) (*pb.MachinesReply, error) {
	return answer[pb.MachinesReply](ctx, request, s.provider.Machines), nil
}

func (s service) AddMachines(ctx context.Context, request *pb.AddMachinesRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.AddMachines), nil
}

func (s service) EditMachines(ctx context.Context, request *pb.MachineEdit) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.EditMachines), nil
}

func (s service) RemoveMachines(ctx context.Context, request *pb.RemoveMachinesRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.RemoveMachines), nil
}

func (s service) Needs(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Needs), nil
}

func (s service) Plan(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Plan), nil
}

func (s service) Diff(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Diff), nil
}

func (s service) Reserve(ctx context.Context, request *pb.Request) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Reserve), nil
}

func (s service) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Commit), nil
}

func (s service) Status(ctx context.Context, request *pb.StatusRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Status), nil
}

func (s service) AddHosts(ctx context.Context, request *pb.HostRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.AddHosts), nil
}

func (s service) Release(ctx context.Context, request *pb.ReleaseRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Release), nil
}

func (s service) Replace(ctx context.Context, request *pb.ReplaceRequest) (*pb.PlanReply, error) {
	return answer[pb.PlanReply](ctx, request, s.provider.Replace), nil
}

func (s service) Apply(stream pb.ProviderService_ApplyServer) error {
	return attend(stream, s.provider.Apply)
}
