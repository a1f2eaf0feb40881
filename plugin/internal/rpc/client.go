// Package rpc makes and serves the calls of berth's gRPC services. It converts their arguments,
// results and errors, and refuses a call that the two sides would understand differently.
package rpc

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-project/berth/plugin/internal/wire"
	"github.com/berth-project/berth/provider"
)

// MaxMessageSize is the limit on one request or one reply, in bytes.
const MaxMessageSize = 256 << 20

func callOptions(check *featureCheck) []grpc.CallOption {
	return []grpc.CallOption{grpc.MaxCallSendMsgSize(MaxMessageSize), grpc.MaxCallRecvMsgSize(MaxMessageSize), check}
}

// Call makes a unary call. The method must be that of a generated client on a Conn.
func Call[Out, In, Request, Reply any](ctx context.Context, method func(context.Context, *Request, ...grpc.CallOption) (*Reply, error), in In) (Out, error) {
	var zero Out
	request, usage := wire.EncodeWithUsage[Request](in)
	check := &featureCheck{usage: usage}
	message, err := method(ctx, request, callOptions(check)...)
	if err != nil {
		return zero, transportError(ctx, err)
	}
	r, err := wire.Decode[reply[Out]](message)
	if err != nil {
		return zero, unreadableReply(err)
	}
	return r.Result, check.annotate(r.Failure.err())
}

// unreadableReply is the error for a reply whose constraints do not parse. The provider accepted them, so it is the newer side.
func unreadableReply(err error) error {
	return unsupported("cannot read the provider's reply, so upgrade this client: %v", err)
}

// transportError explains a call that got no reply.
func transportError(ctx context.Context, err error) error {
	switch code := status.Code(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, provider.ErrUnsupported):
		return err
	case code == codes.DeadlineExceeded:
		// The server's copy of the deadline can pass just before ours.
		return context.DeadlineExceeded
	case code == codes.ResourceExhausted:
		return fmt.Errorf("the request or its reply is too large (the limit is %d MiB): %w", MaxMessageSize>>20, err)
	case code == codes.PermissionDenied || code == codes.Unauthenticated:
		return &wrappedError{"the server refused the call: " + status.Convert(err).Message(), []error{provider.ErrForbidden}}
	default:
		return fmt.Errorf("cannot call the provider: %w", err)
	}
}
