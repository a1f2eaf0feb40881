package agent

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/lxd"
)

// work carries out the latest orders, beside the stream: slow work delays no
// heartbeat, and outlives a lost connection. Each new stream brings the orders again.
func (r *runner) work(ctx context.Context) {
	var keeper *lxd.Keeper
	var told api.Outcome
	checks := time.Tick(cmp.Or(r.ProbeInterval, DefaultProbeInterval))
	for {
		select {
		case <-ctx.Done():
			return
		case orders := <-r.orders:
			if orders.Model != "" {
				r.Log.Info("held by a model", "model", orders.Model, "host", orders.Host)
			}
			if keeper, told = nil, (api.Outcome{Orders: orders.Digest()}); orders.LXD != nil {
				keeper, told.LXD = lxd.NewKeeper(r.LXD, *orders.LXD, r.Log), &api.LXDOutcome{Serial: orders.LXD.Serial}
			}
			offer(r.outcomes, told)
		case <-checks:
		}
		if keeper == nil {
			continue
		}
		if outcome := keeper.Pass(ctx); ctx.Err() == nil && !reflect.DeepEqual(outcome, told.LXD) {
			told.LXD = outcome
			offer(r.outcomes, told)
		}
	}
}
