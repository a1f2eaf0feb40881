package server

import (
	"context"

	"github.com/berth-project/berth/agent/api"
)

// maxBatch bounds how long one transaction keeps other writers waiting.
const maxBatch = 1000

// batcher gathers what arrives during one transaction into the next. A lone
// caller waits for nobody, and a crowd shares one commit.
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
func (b *batcher[In, Out]) do(ctx context.Context, in In) (none Out, _ error) {
	j := &job[In, Out]{in: in, done: make(chan struct{})}
	select {
	case b.queue <- j:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	select {
	case <-j.done:
		return j.out, j.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (b *batcher[In, Out]) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case first := <-b.queue:
			jobs, ins := []*job[In, Out]{first}, []In{first.in}
			for range len(b.queue) {
				j := <-b.queue
				jobs, ins = append(jobs, j), append(ins, j.in)
			}
			bounded, cancel := context.WithTimeout(ctx, api.Timeout)
			outs, err := b.work(bounded, ins)
			cancel()
			for i, j := range jobs {
				if j.err = err; err == nil {
					j.out = outs[i]
				}
				close(j.done)
			}
		}
	}
}
