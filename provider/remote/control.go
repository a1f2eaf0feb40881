package remote

import (
	"context"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider/access"
)

// controlService carries access.Control. Only berth itself calls it, so its
// messages are the Go types as JSON, each in a BytesValue.
const controlService = "berth.access.v1.Control"

var durations = jsonv1.FormatDurationAsNano(true)

type nothing = struct{}

// RegisterControl offers access control on a server. It authenticates nobody.
func RegisterControl(server grpc.ServiceRegistrar, c access.Control) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: controlService, Methods: []grpc.MethodDesc{
		method("NewToken", c.NewToken),
		method("Tokens", func(ctx context.Context, _ nothing) ([]access.Token, error) { return c.Tokens(ctx) }),
		method("RevokeToken", func(ctx context.Context, id string) (nothing, error) { return nothing{}, c.RevokeToken(ctx, id) }),
		method("NewOperator", c.NewOperator),
		method("Operators", func(ctx context.Context, _ nothing) ([]access.Operator, error) { return c.Operators(ctx) }),
		method("RevokeOperator", func(ctx context.Context, name string) (nothing, error) { return nothing{}, c.RevokeOperator(ctx, name) }),
		method("Log", c.Log),
	}}, nil)
}

func method[In, Out any](name string, call func(context.Context, In) (Out, error)) grpc.MethodDesc {
	handle := func(ctx context.Context, request any) (any, error) {
		var in In
		if err := json.Unmarshal(request.(*wrapperspb.BytesValue).Value, &in, durations); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
		out, err := call(ctx, in)
		if err != nil {
			return nil, status.Error(codes.Unknown, err.Error())
		}
		reply, err := json.Marshal(out)
		return wrapperspb.Bytes(reply), err
	}
	info := &grpc.UnaryServerInfo{FullMethod: "/" + controlService + "/" + name}
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := new(wrapperspb.BytesValue)
		if err := decode(request); err != nil {
			return nil, err
		}
		if intercept == nil {
			return handle(ctx, request)
		}
		return intercept(ctx, request, info, handle)
	}}
}

type control struct{ conn grpc.ClientConnInterface }

func ask[Out any](ctx context.Context, c control, name string, in any) (out Out, err error) {
	request, err := json.Marshal(in, durations)
	if err != nil {
		return out, err
	}
	reply := new(wrapperspb.BytesValue)
	switch err := c.conn.Invoke(ctx, "/"+controlService+"/"+name, wrapperspb.Bytes(request), reply, grpc.MaxCallRecvMsgSize(plugin.MaxMessageSize)); {
	case status.Code(err) == codes.Unknown:
		return out, errors.New(status.Convert(err).Message())
	case err != nil:
		return out, fmt.Errorf("cannot call the server: %s", status.Convert(err).Message())
	}
	err = json.Unmarshal(reply.Value, &out)
	return out, err
}

func (c control) NewToken(ctx context.Context, request access.TokenRequest) (*access.Grant, error) {
	return ask[*access.Grant](ctx, c, "NewToken", request)
}

func (c control) Tokens(ctx context.Context) ([]access.Token, error) {
	return ask[[]access.Token](ctx, c, "Tokens", nothing{})
}

func (c control) RevokeToken(ctx context.Context, id string) error {
	_, err := ask[nothing](ctx, c, "RevokeToken", id)
	return err
}

func (c control) NewOperator(ctx context.Context, request access.OperatorRequest) (*access.Certified, error) {
	return ask[*access.Certified](ctx, c, "NewOperator", request)
}

func (c control) Operators(ctx context.Context) ([]access.Operator, error) {
	return ask[[]access.Operator](ctx, c, "Operators", nothing{})
}

func (c control) RevokeOperator(ctx context.Context, name string) error {
	_, err := ask[nothing](ctx, c, "RevokeOperator", name)
	return err
}

func (c control) Log(ctx context.Context, limit int) ([]access.Entry, error) {
	return ask[[]access.Entry](ctx, c, "Log", limit)
}
