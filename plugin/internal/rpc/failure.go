package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-project/berth/document"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// reply is the Go side of every reply message.
type reply[T any] struct {
	Result  T
	Failure *failure
}

// failure is the Go side of the Failure message.
type failure struct {
	Message  string
	Kinds    []pb.FailureKind
	Mistakes document.Mistakes
	Refusal  *provider.Refusal
}

// Sentinels are the errors that still match with errors.Is after crossing the wire.
var Sentinels = map[pb.FailureKind]error{
	pb.FailureKind_FAILURE_KIND_CANCELED:          context.Canceled,
	pb.FailureKind_FAILURE_KIND_DEADLINE_EXCEEDED: context.DeadlineExceeded,
	pb.FailureKind_FAILURE_KIND_NO_PLACEMENT:      provider.ErrNoPlacement,
	pb.FailureKind_FAILURE_KIND_SEARCH_LIMIT:      provider.ErrSearchLimit,
	pb.FailureKind_FAILURE_KIND_STALE:             provider.ErrStale,
	pb.FailureKind_FAILURE_KIND_NOT_FOUND:         provider.ErrNotFound,
	pb.FailureKind_FAILURE_KIND_HELD:              provider.ErrHeld,
	pb.FailureKind_FAILURE_KIND_NO_STATE:          provider.ErrNoState,
	pb.FailureKind_FAILURE_KIND_NEWER_STATE:       provider.ErrNewerState,
	pb.FailureKind_FAILURE_KIND_UNSUPPORTED:       provider.ErrUnsupported,
	pb.FailureKind_FAILURE_KIND_TEARDOWN_PENDING:  provider.ErrTeardownPending,
	pb.FailureKind_FAILURE_KIND_FORBIDDEN:         provider.ErrForbidden,
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error()}
	f.Mistakes, _ = errors.AsType[document.Mistakes](err)
	f.Refusal, _ = errors.AsType[*provider.Refusal](err)
	for kind, sentinel := range Sentinels {
		if errors.Is(err, sentinel) {
			f.Kinds = append(f.Kinds, kind)
		}
	}
	slices.Sort(f.Kinds)
	return f
}

// err returns an error with the same message as the original, and that matches the same targets.
func (f *failure) err() error {
	if f == nil {
		return nil
	}
	var causes []error
	if f.Mistakes != nil {
		causes = append(causes, f.Mistakes)
	}
	if f.Refusal != nil {
		causes = append(causes, f.Refusal)
	}
	for _, kind := range f.Kinds {
		sentinel, known := Sentinels[kind]
		if known && !errors.Is(errors.Join(causes...), sentinel) {
			causes = append(causes, sentinel)
		}
	}
	if len(causes) == 1 && causes[0].Error() == f.Message {
		return causes[0]
	}
	return &wrappedError{f.Message, causes}
}

// wrappedError has a message of its own, and matches its causes without printing them.
type wrappedError struct {
	message string
	causes  []error
}

func (e *wrappedError) Error() string   { return e.message }
func (e *wrappedError) Unwrap() []error { return e.causes }
