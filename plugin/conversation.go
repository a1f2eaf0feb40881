package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/wire"
	"github.com/berth-project/berth/provider"
)

// turn is what a client says in a long call: first its request, then its answers.
type turn[In any] struct {
	Request In
	Yes     bool
}

// event is what the provider says. The last has neither progress nor a question.
type event[Out any] struct {
	Progress *provider.Progress
	Question *provider.Question
	Result   Out
	Failure  *failure
}

// converse makes a long call, and passes its progress and questions to the operator.
func converse[Out, In, Turn, Event any](
	ctx context.Context, rpc func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Turn, Event], error), in In, operator provider.Operator,
) (none Out, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := rpc(ctx, sizeLimits...)
	if err == nil {
		err = stream.Send(wire.Encode[Turn](turn[In]{Request: in}))
	}
	// Send says only that the stream has ended; Recv says why.
	for err == nil || errors.Is(err, io.EOF) {
		var message *Event
		if message, err = stream.Recv(); err != nil {
			break
		}
		switch e, malformed := wire.Decode[event[Out]](message); {
		case malformed != nil:
			return none, fmt.Errorf("cannot read the provider's reply: %w", malformed)
		case e.Progress != nil:
			operator.Tell(*e.Progress)
		case e.Question != nil:
			err = stream.Send(wire.Encode[Turn](turn[In]{Yes: operator.Ask(ctx, *e.Question)}))
		default:
			// Leaving before the stream's end would show at the server as a cancellation.
			_, _ = stream.Recv()
			return e.Result, e.Failure.err()
		}
	}
	return none, transportError(ctx, err)
}

// attend serves a long call. If the client goes, the stream's context ends the call.
func attend[In, Out, Turn, Event any](stream grpc.BidiStreamingServer[Turn, Event], method func(context.Context, In, provider.Operator) (Out, error)) error {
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
			answer, err := wire.Decode[turn[In]](message)
			return err == nil && answer.Yes
		},
	}
	o := attempt(stream.Context(), first, func(ctx context.Context, t turn[In]) (Out, error) { return method(ctx, t.Request, operator) })
	return send(event[Out]{Result: o.Result, Failure: o.Failure})
}
