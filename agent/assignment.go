package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/lxd"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// reconcile carries out the latest assignment, and repeats that to repair drift: periodically,
// and whenever LXD reports a change to one of its instances. It runs beside the stream, so slow
// work delays no heartbeat and survives a lost connection. Each new stream brings the assignment again.
func (r *runner) reconcile(ctx context.Context) {
	var reconciler *lxd.Reconciler
	var sent api.Outcome
	watcher := lxd.Watch(ctx, r.LXD, lxdstate.Desired{}, r.Log)
	defer func() { watcher.Stop() }()
	ticks := time.Tick(r.probeInterval())
	for {
		select {
		case <-ctx.Done():
			return
		case assignment := <-r.assignments:
			reconciler, sent = r.accept(assignment)
			r.outcomes.put(sent)
			watcher.Stop()
			if reconciler != nil {
				watcher = lxd.Watch(ctx, r.LXD, assignment.LXD.Desired, r.Log)
			}
		case <-watcher.Changes:
		case <-ticks:
		}
		if reconciler == nil {
			continue
		}
		outcome := reconciler.Reconcile(ctx)
		if ctx.Err() == nil && !reflect.DeepEqual(outcome, sent.LXD) {
			sent.LXD = outcome
			r.outcomes.put(sent)
		}
	}
}

// accept returns what will carry out the assignment's LXD task, if anything will, and the first outcome to send.
func (r *runner) accept(assignment api.Assignment) (*lxd.Reconciler, api.Outcome) {
	outcome := api.Outcome{Assignment: assignment.Digest(), WatchesLXD: true}
	if assignment.LXD != nil {
		outcome.LXD = &api.LXDOutcome{Serial: assignment.LXD.Serial}
	}
	if err := assignment.Err(); err != nil {
		r.Log.Error("assignment refused", "error", err)
		outcome.Error = err.Error()
		// Whoever waits for the LXD task looks only at that task's outcome.
		if outcome.LXD != nil {
			outcome.LXD.Error = err.Error()
		}
		return nil, outcome
	}
	if assignment.Model != "" {
		r.Log.Info("held by a model", "model", assignment.Model, "host", assignment.Host)
	}
	if assignment.LXD == nil {
		return nil, outcome
	}
	return lxd.NewReconciler(r.LXD, *assignment.LXD, r.Log), outcome
}
