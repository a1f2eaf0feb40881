package plugin

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-project/berth/document"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// outcome is what every reply mirrors.
type outcome[T any] struct {
	Result  T
	Failure *failure
}

// failure is an error taken apart for the wire.
type failure struct {
	Message  string
	Kinds    []pb.FailureKind
	Mistakes document.Mistakes
	Refusal  *provider.Refusal
}

var sentinels = map[pb.FailureKind]error{
	pb.FailureKind_FAILURE_KIND_CANCELED:          context.Canceled,
	pb.FailureKind_FAILURE_KIND_DEADLINE_EXCEEDED: context.DeadlineExceeded,
	pb.FailureKind_FAILURE_KIND_NO_PLACEMENT:      provider.ErrNoPlacement,
	pb.FailureKind_FAILURE_KIND_SEARCH_LIMIT:      provider.ErrSearchLimit,
	pb.FailureKind_FAILURE_KIND_STALE:             provider.ErrStale,
	pb.FailureKind_FAILURE_KIND_NOT_FOUND:         provider.ErrNotFound,
	pb.FailureKind_FAILURE_KIND_HELD:              provider.ErrHeld,
	pb.FailureKind_FAILURE_KIND_NO_STATE:          provider.ErrNoState,
	pb.FailureKind_FAILURE_KIND_NEWER_STATE:       provider.ErrNewerState,
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error()}
	f.Mistakes, _ = errors.AsType[document.Mistakes](err)
	f.Refusal, _ = errors.AsType[*provider.Refusal](err)
	for kind, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Kinds = append(f.Kinds, kind)
		}
	}
	slices.Sort(f.Kinds)
	return f
}

// err returns an error that reads and matches as the original did.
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
		if sentinel, known := sentinels[kind]; known && !errors.Is(errors.Join(causes...), sentinel) {
			causes = append(causes, sentinel)
		}
	}
	if len(causes) == 1 && causes[0].Error() == f.Message {
		return causes[0]
	}
	return &remoteError{f.Message, causes}
}

type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }
