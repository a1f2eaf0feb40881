package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/wire"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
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

func (c client) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	return converse[*provider.Plan](ctx, c.rpc.Apply, request, operator)
}

func (c client) AddSource(ctx context.Context, source provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	return converse[*provider.Refresh](ctx, c.rpc.AddSource, source, operator)
}

func (c client) RefreshSources(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	return converse[*provider.Refresh](ctx, c.rpc.RefreshSources, names, operator)
}

func (c client) Sources(ctx context.Context) ([]provider.Source, error) {
	return call[[]provider.Source](ctx, c.rpc.Sources, struct{}{})
}

func (c client) RemoveSource(ctx context.Context, name string) ([]provider.Change, error) {
	return call[[]provider.Change](ctx, c.rpc.RemoveSource, name)
}

func (s service) Apply(stream pb.ProviderService_ApplyServer) error {
	return attend(stream, s.provider.Apply)
}

func (s service) AddSource(stream pb.ProviderService_AddSourceServer) error {
	return attend(stream, s.provider.AddSource)
}

func (s service) RefreshSources(stream pb.ProviderService_RefreshSourcesServer) error {
	return attend(stream, s.provider.RefreshSources)
}

func (s service) Sources(ctx context.Context, request *pb.Empty) (*pb.SourcesReply, error) {
	return answer[pb.SourcesReply](ctx, request, func(ctx context.Context, _ struct{}) ([]provider.Source, error) {
		return s.provider.Sources(ctx)
	}), nil
}

func (s service) RemoveSource(ctx context.Context, request *pb.RemoveSourceRequest) (*pb.ChangesReply, error) {
	return answer[pb.ChangesReply](ctx, request, s.provider.RemoveSource), nil
}
