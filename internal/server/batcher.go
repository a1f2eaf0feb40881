package server

import (
	"context"

	"github.com/berth-project/berth/agent/api"
)

// maxBatch bounds how long one transaction keeps other writers waiting.
const maxBatch = 1000

// batcher gathers what arrives during one transaction into the next. This is group
// commit: a single caller is not delayed, and concurrent callers share one commit.
type batcher[In, Out any] struct {
	work  func(context.Context, []In) ([]Out, error)
	queue chan *job[In, Out]
}

type job[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
}

func newBatcher[In, Out any](work func(context.Context, []In) ([]Out, error)) *batcher[In, Out] {
	return &batcher[In, Out]{work, make(chan *job[In, Out], maxBatch)}
}

// do returns once the batch that took the input is committed.
func (b *batcher[In, Out]) do(ctx context.Context, in In) (Out, error) {
	var zero Out
	j := &job[In, Out]{in: in, done: make(chan struct{})}
	select {
	case b.queue <- j:
	case <-ctx.Done():
		return zero, ctx.Err()
	}
	select {
	case <-j.done:
		return j.out, j.err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

func (b *batcher[In, Out]) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case first := <-b.queue:
			jobs := []*job[In, Out]{first}
			for range len(b.queue) {
				jobs = append(jobs, <-b.queue)
			}
			b.runBatch(ctx, jobs)
		}
	}
}

func (b *batcher[In, Out]) runBatch(ctx context.Context, jobs []*job[In, Out]) {
	ctx, cancel := context.WithTimeout(ctx, api.Timeout)
	defer cancel()
	ins := make([]In, len(jobs))
	for i, j := range jobs {
		ins[i] = j.in
	}
	outs, err := b.work(ctx, ins)
	for i, j := range jobs {
		j.err = err
		if err == nil {
			j.out = outs[i]
		}
		close(j.done)
	}
}
