package lxd

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// passTimeout leaves time to fetch an image over a slow link.
const passTimeout = 30 * time.Minute

// Reconciler keeps the machine's LXD in the desired state of one task.
type Reconciler struct {
	find      Finder
	log       *slog.Logger
	task      api.LXDTask
	addresses map[string]string // of running instances, so that each is looked up once
	deleted   map[string]bool   // the instances that it has deleted
}

// NewReconciler returns a reconciler that has done nothing yet.
func NewReconciler(find Finder, task api.LXDTask, log *slog.Logger) *Reconciler {
	task.Desired.Instances = slices.Clone(task.Desired.Instances)
	return &Reconciler{find: find, log: log, task: task, addresses: map[string]string{}, deleted: map[string]bool{}}
}

// Reconcile makes one pass: it carries out the task, or repairs what has drifted since the last pass.
func (r *Reconciler) Reconcile(ctx context.Context) *api.LXDOutcome {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	outcome := &api.LXDOutcome{Serial: r.task.Serial}
	result, err := r.converge(ctx)
	switch {
	case errors.Is(err, errMissing):
		outcome.Missing = true
	case err != nil:
		outcome.Error = err.Error()
	default:
		outcome.Result = result
	}
	return outcome
}

func (r *Reconciler) converge(ctx context.Context) (*lxdstate.Observed, error) {
	d, err := r.find.connect(ctx)
	if err != nil {
		return nil, err
	}
	result, err := d.Converge(ctx, r.task.Desired)
	if err != nil {
		return nil, err
	}
	for _, p := range result.Profiles {
		if p.Change != "" {
			r.log.Info("profile "+string(p.Change), "profile", p.Name)
		}
	}
	wanted := r.task.Desired.Instances
	for i := range result.Instances {
		if s := &result.Instances[i]; s.Phase == lxdstate.Running {
			s.Address = r.addresses[s.Name]
		}
	}
	d.FindAddresses(ctx, result.Instances, func(i int) bool { return wanted[i].Owner != "" && result.Instances[i].Address == "" })
	for i, s := range result.Instances {
		r.addresses[s.Name] = s.Address
		if s.Change != "" {
			r.log.Info("instance "+string(s.Change), "instance", s.Name)
		}
		// Each outcome replaces the last, and a release must still learn that there was something to delete.
		if s.Change == lxdstate.Deleted || r.deleted[s.Name] {
			r.deleted[s.Name] = true
			result.Instances[i].Change = lxdstate.Deleted
		}
		// Once it has run, a stop or a deletion is taken to be deliberate, and is not undone.
		if wanted[i].Goal == lxdstate.Run && s.Phase == lxdstate.Running {
			wanted[i].Goal = lxdstate.Keep
		}
	}
	return result, nil
}
