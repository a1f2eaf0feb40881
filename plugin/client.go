package plugin

import (
	"context"
	"io"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// NewClient returns the provider that is registered at the other end of conn.
// Its Close closes conn, if conn has a Close method, and never that provider.
func NewClient(conn grpc.ClientConnInterface) provider.Provider {
	return client{conn, pb.NewProviderServiceClient(rpc.NewConn(conn))}
}

type client struct {
	conn grpc.ClientConnInterface
	stub pb.ProviderServiceClient
}

func (c client) Close() error {
	if conn, ok := c.conn.(io.Closer); ok {
		return conn.Close()
	}
	return nil
}

func (c client) Configure(ctx context.Context, config provider.Config) error {
	_, err := rpc.Call[struct{}](ctx, c.stub.Configure, config)
	return err
}

func (c client) Models(ctx context.Context) ([]provider.ModelSummary, error) {
	return rpc.Call[[]provider.ModelSummary](ctx, c.stub.Models, struct{}{})
}

func (c client) Machines(ctx context.Context, query provider.MachineQuery) (*provider.MachineList, error) {
	return rpc.Call[*provider.MachineList](ctx, c.stub.Machines, query)
}

func (c client) AddMachines(ctx context.Context, machines []inventory.Machine) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.AddMachines, machines)
}

func (c client) EditMachines(ctx context.Context, edit provider.MachineEdit) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.EditMachines, edit)
}

func (c client) RemoveMachines(ctx context.Context, names []string) ([]provider.Change, error) {
	return rpc.Call[[]provider.Change](ctx, c.stub.RemoveMachines, names)
}

func (c client) Needs(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Needs, request)
}

func (c client) Plan(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Plan, request)
}

func (c client) Diff(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Diff, request)
}

func (c client) Reserve(ctx context.Context, request provider.Request) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Reserve, request)
}

func (c client) Commit(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Commit, plan)
}

func (c client) Status(ctx context.Context, model string) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Status, model)
}

func (c client) AddHosts(ctx context.Context, request provider.HostRequest) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.AddHosts, request)
}

func (c client) Release(ctx context.Context, request provider.ReleaseRequest) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Release, request)
}

func (c client) Replace(ctx context.Context, request provider.ReplaceRequest) (*provider.Plan, error) {
	return rpc.Call[*provider.Plan](ctx, c.stub.Replace, request)
}

func (c client) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	return rpc.CallStream[*provider.Plan](ctx, c.stub.Apply, request, operator)
}
