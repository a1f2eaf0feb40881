package plugin

import (
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/internal/wire"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// NewClient returns the provider that is registered at the other end of conn.
// Its Close closes conn, if conn has a Close method, and never that provider.
func NewClient(conn grpc.ClientConnInterface) provider.Provider {
	return client{conn, pb.NewProviderServiceClient(conn)}
}

type client struct {
	conn grpc.ClientConnInterface
	rpc  pb.ProviderServiceClient
}

var sizeLimits = []grpc.CallOption{grpc.MaxCallSendMsgSize(MaxMessageSize), grpc.MaxCallRecvMsgSize(MaxMessageSize)}

func call[Out, In, Request, Reply any](ctx context.Context, rpc func(context.Context, *Request, ...grpc.CallOption) (*Reply, error), in In) (Out, error) {
	var none Out
	reply, err := rpc(ctx, wire.Encode[Request](in), sizeLimits...)
	if err != nil {
		return none, transportError(ctx, err)
	}
	o, err := wire.Decode[outcome[Out]](reply)
	if err != nil {
		return none, fmt.Errorf("cannot read the provider's reply: %w", err)
	}
	return o.Result, o.Failure.err()
}

// transportError explains a call that got no reply.
func transportError(ctx context.Context, err error) error {
	switch code := status.Code(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case code == codes.DeadlineExceeded:
		// The server's copy of the deadline can pass just before ours.
		return context.DeadlineExceeded
	case code == codes.ResourceExhausted:
		return fmt.Errorf("the request or its reply is too large (the limit is %d MiB): %w", MaxMessageSize>>20, err)
	case code == codes.PermissionDenied || code == codes.Unauthenticated:
		return fmt.Errorf("the server refused the call: %s", status.Convert(err).Message())
	case code == codes.Unimplemented:
		return fmt.Errorf("the provider is too old for this call: %w", err)
	default:
		return fmt.Errorf("cannot call the provider: %w", err)
	}
}

func (c client) Close() error {
	if conn, ok := c.conn.(io.Closer); ok {
		return conn.Close()
	}
	return nil
}

func (c client) Configure(ctx context.Context, config provider.Config) error {
	_, err := call[struct{}](ctx, c.rpc.Configure, config)
	return err
}

func (c client) Models(ctx context.Context) ([]provider.ModelSummary, error) {
	return call[[]provider.ModelSummary](ctx, c.rpc.Models, struct{}{})
}

func (c client) Machines(ctx context.Context, query provider.MachineQuery) (*provider.MachineList, error) {
	return call[*provider.MachineList](ctx, c.rpc.Machines, query)
}

func (c client) AddMachines(ctx context.Context, machines []inventory.Machine) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.AddMachines, machines)
}

func (c client) EditMachines(ctx context.Context, edit provider.MachineEdit) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.EditMachines, edit)
}

func (c client) RemoveMachines(ctx context.Context, names []string) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.RemoveMachines, names)
}

func (c client) Needs(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Needs, request)
}

func (c client) Plan(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Plan, request)
}

func (c client) Diff(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Diff, request)
}

func (c client) Reserve(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Reserve, request)
}

func (c client) Commit(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Commit, plan)
}

func (c client) Status(ctx context.Context, model string) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Status, model)
}

func (c client) AddHosts(ctx context.Context, request provider.HostRequest) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.AddHosts, request)
}

func (c client) Release(ctx context.Context, request provider.ReleaseRequest) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Release, request)
}

func (c client) Replace(ctx context.Context, request provider.ReplaceRequest) (*provider.Plan, error) {
	return call[*provider.Plan](ctx, c.rpc.Replace, request)
}

func (c client) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	return converse[*provider.Plan](ctx, c.rpc.Apply, request, operator)
}
