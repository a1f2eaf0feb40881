package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"google.golang.org/grpc"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/plugin/internal/wire"
)

// Serve serves a unary call. Any error or panic goes in the reply.
func Serve[Reply, Request, In, Out any](ctx context.Context, request *Request, method func(context.Context, In) (Out, error)) *Reply {
	return wire.Encode[Reply](invoke(ctx, request, method))
}

// NoArgument adapts a method that takes only a context to Serve.
func NoArgument[Out any](method func(context.Context) (Out, error)) func(context.Context, struct{}) (Out, error) {
	return func(ctx context.Context, _ struct{}) (Out, error) { return method(ctx) }
}

// NoResult adapts a method that returns only an error to Serve.
func NoResult[In any](method func(context.Context, In) error) func(context.Context, In) (struct{}, error) {
	return func(ctx context.Context, in In) (struct{}, error) { return struct{}{}, method(ctx, in) }
}

func invoke[Request, In, Out any](ctx context.Context, request *Request, method func(context.Context, In) (Out, error)) (r reply[Out]) {
	defer func() {
		if cause := recover(); cause != nil {
			name, _ := grpc.Method(ctx)
			slog.ErrorContext(ctx, "the provider panicked", "method", name, "cause", cause)
			// The stack goes to the caller, since the log is often discarded.
			r.Failure = &failure{Message: fmt.Sprintf("the provider panicked in %s: %v\n\n%s", name, cause, debug.Stack())}
		}
	}()
	in, err := wire.DecodeStrict[In](request)
	if unknown, ok := errors.AsType[*wire.UnknownFieldError](err); ok {
		return reply[Out]{Failure: failureOf(tooOld("plugin or server", unknown.Error()))}
	}
	if err != nil {
		return reply[Out]{Failure: failureOf(document.Mistakes{{Message: err.Error()}})}
	}
	result, err := method(ctx, in)
	return reply[Out]{result, failureOf(err)}
}
