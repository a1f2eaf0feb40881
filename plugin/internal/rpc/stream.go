package rpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/wire"
	"github.com/berth-project/berth/provider"
)

// input is what a client sends on a stream: first its request, then an answer to each question.
type input[In any] struct {
	Request In
	Yes     bool
}

// event is what the provider sends on a stream. The last has neither progress nor a question.
type event[Out any] struct {
	Progress *provider.Progress
	Question *provider.Question
	Result   Out
	Failure  *failure
}

// CallStream makes a streaming call, and passes its progress and questions to the operator.
// The method must be that of a generated client on a Conn.
func CallStream[Out, In, Input, Event any](
	ctx context.Context, method func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Input, Event], error), in In, operator provider.Operator,
) (Out, error) {
	var zero Out
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, usage := wire.EncodeWithUsage[Input](input[In]{Request: in})
	check := &featureCheck{usage: usage}
	stream, err := method(ctx, callOptions(check)...)
	if err != nil {
		return zero, transportError(ctx, err)
	}
	for next := request; ; {
		message, err := exchange(stream, next)
		if err != nil {
			return zero, transportError(ctx, err)
		}
		e, err := wire.Decode[event[Out]](message)
		switch {
		case err != nil:
			return zero, unreadableReply(err)
		case e.Progress != nil:
			operator.Tell(*e.Progress)
			next = nil
		case e.Question != nil:
			next = wire.Encode[Input](input[In]{Yes: operator.Ask(ctx, *e.Question)})
		default:
			// Returning before the stream's end would show at the server as a cancellation.
			_, _ = stream.Recv()
			return e.Result, check.annotate(e.Failure.err())
		}
	}
}

// exchange sends an input, unless it is nil, and receives the next event.
func exchange[Input, Event any](stream grpc.BidiStreamingClient[Input, Event], in *Input) (*Event, error) {
	if in != nil {
		// io.EOF says only that the stream has ended. Recv says why.
		if err := stream.Send(in); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return stream.Recv()
}

// ServeStream serves a streaming call. If the client disconnects, the stream's context ends the call.
func ServeStream[In, Out, Input, Event any](stream grpc.BidiStreamingServer[Input, Event], method func(context.Context, In, provider.Operator) (Out, error)) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	send := func(e event[Out]) error { return stream.Send(wire.Encode[Event](e)) }
	operator := provider.Operator{
		Progress: func(p provider.Progress) { _ = send(event[Out]{Progress: &p}) },
		Confirm: func(_ context.Context, q provider.Question) bool {
			if send(event[Out]{Question: &q}) != nil {
				return false
			}
			message, err := stream.Recv()
			if err != nil {
				return false
			}
			answer, err := wire.DecodeStrict[input[In]](message)
			return err == nil && answer.Yes
		},
	}
	r := invoke(stream.Context(), first, func(ctx context.Context, in input[In]) (Out, error) {
		return method(ctx, in.Request, operator)
	})
	return send(event[Out]{Result: r.Result, Failure: r.Failure})
}
