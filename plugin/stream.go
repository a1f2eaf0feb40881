package plugin

import (
	"context"

	"google.golang.org/grpc"
)

// NewStream starts a long call, which counts as in flight until ctx ends.
func (c *connection) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if !c.admit() {
		return nil, errClosed
	}
	context.AfterFunc(ctx, c.calls.Done)
	s, err := c.ClientConn.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return stream{s, func(err error) error { return c.explain(ctx, err) }}, nil
}

// stream says what became of the plugin if the connection is lost.
type stream struct {
	grpc.ClientStream
	explain func(error) error
}

func (s stream) RecvMsg(message any) error { return s.explain(s.ClientStream.RecvMsg(message)) }
