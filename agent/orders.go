package agent

import (
	"context"

	"github.com/berth-project/berth/agent/api"
)

// work carries out the latest orders, beside the stream: slow work delays no
// heartbeat, and outlives a lost connection. Each new stream brings the orders again.
func (r *runner) work(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case orders := <-r.orders:
			offer(r.outcomes, r.obey(orders))
		}
	}
}

// obey brings the machine into line with its orders. It must be safe to repeat.
func (r *runner) obey(orders api.Orders) api.Outcome {
	if orders.Model != "" {
		r.Log.Info("held by a model", "model", orders.Model, "host", orders.Host)
	}
	return api.Outcome{Orders: orders.Digest()}
}
