package plugin

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/berth-project/berth/provider"
)

func (r *recorder) AddSource(_ context.Context, in provider.Source, _ provider.Operator) (*provider.Refresh, error) {
	return record[*provider.Refresh](r, "AddSource", in)
}

func (r *recorder) Sources(context.Context) ([]provider.Source, error) {
	return record[[]provider.Source](r, "Sources", nil)
}

func (r *recorder) RefreshSources(_ context.Context, in []string, _ provider.Operator) (*provider.Refresh, error) {
	return record[*provider.Refresh](r, "RefreshSources", in)
}

func (r *recorder) RemoveSource(_ context.Context, in string) ([]provider.Change, error) {
	return record[[]provider.Change](r, "RemoveSource", in)
}

func (r *recorder) Apply(_ context.Context, in provider.ApplyRequest, _ provider.Operator) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Apply", in)
}

func (r *recorder) Drain(_ context.Context, in provider.DrainRequest, _ provider.Operator) (*provider.Relocation, error) {
	return record[*provider.Relocation](r, "Drain", in)
}

func (r *recorder) Rebalance(_ context.Context, in provider.RebalanceRequest, _ provider.Operator) (*provider.Relocation, error) {
	return record[*provider.Relocation](r, "Rebalance", in)
}

// applyStub is a provider whose Apply runs a test's function.
type applyStub struct {
	recorder
	apply func(context.Context, provider.Operator) error
}

func (t *applyStub) Apply(ctx context.Context, _ provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	return nil, t.apply(ctx, operator)
}

func TestProgressAndQuestionsCrossInOrder(t *testing.T) {
	progress := (&filler{}).make(reflect.TypeFor[provider.Progress]()).Interface().(provider.Progress)
	question := (&filler{}).make(reflect.TypeFor[provider.Question]()).Interface().(provider.Question)
	var answers []bool
	p := dial(t, &applyStub{apply: func(ctx context.Context, operator provider.Operator) error {
		operator.Tell(progress)
		answers = append(answers, operator.Ask(ctx, question), operator.Ask(ctx, provider.Question{}))
		operator.Tell(provider.Progress{})
		return provider.ErrStale
	}})
	var received []any
	_, err := p.Apply(t.Context(), provider.ApplyRequest{}, provider.Operator{
		Progress: func(p provider.Progress) { received = append(received, p) },
		Confirm: func(_ context.Context, q provider.Question) bool {
			received = append(received, q)
			return q.Reasons != nil
		},
	})
	if want := []any{progress, question, provider.Question{}, provider.Progress{}}; !reflect.DeepEqual(received, want) {
		t.Errorf("the operator received %v, want %v", received, want)
	}
	if !errors.Is(err, provider.ErrStale) || !reflect.DeepEqual(answers, []bool{true, false}) {
		t.Errorf("got %v after the answers %v", err, answers)
	}
}

func TestCancellingEndsALongCallAtBothEnds(t *testing.T) {
	ended := make(chan bool)
	p := dial(t, &applyStub{apply: func(ctx context.Context, operator provider.Operator) error {
		operator.Tell(provider.Progress{})
		ended <- operator.Ask(ctx, provider.Question{})
		return nil
	}})
	ctx, cancel := context.WithCancel(t.Context())
	_, err := p.Apply(ctx, provider.ApplyRequest{}, provider.Operator{Progress: func(provider.Progress) { cancel() }})
	if yes := <-ended; yes || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, and the answer %t", err, yes)
	}
}
