// Package provision acts on a model's machines: it brings its hosts up in their sources, has their
// agents make its containers, and gives back what the model has given up.
//
// It records each intent before it acts, calls no source inside a transaction, and reads a source
// before it repeats anything. So it may be killed at any point, and a second run finishes the work.
package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
)

// Provisioner runs applies and releases on one state. Its callers hold a pin.
type Provisioner struct {
	DB      *state.DB
	Sources *sources.Registry
	Joiner  Joiner
}

// Joiner lets a machine that is being deployed join a server by itself.
type Joiner interface {
	// CheckJoin says why the machine could not. addresses, unless empty, replace those that the servers advertise.
	CheckJoin(ctx context.Context, machine string, addresses []string) error
	// JoinUserData adds to user data a script that installs the agent, with a token that only the machine can use, while the model holds it.
	JoinUserData(ctx context.Context, model, machine string, addresses []string, data provider.Secret) (provider.Secret, error)
}

// Apply reserves, and then provisions all that the model lacks.
func (p *Provisioner) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	r := p.newRun(request, operator)
	defer r.close()
	plan, err := r.reserve(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.rememberUserData(ctx, plan.Name); err != nil {
		return nil, err
	}
	if request.ReleaseOnly {
		r.notices = append(r.notices, p.AnnotateAfterRelease(ctx, plan)...)
	}
	return r.carryOut(ctx, plan)
}

// FinishRelease waits until the sources and agents have done what a recorded plan gives up.
func (p *Provisioner) FinishRelease(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	r := p.newRun(provider.ApplyRequest{ReleaseOnly: true}, provider.Operator{})
	defer r.close()
	return r.carryOut(ctx, plan)
}

// carryOut acts on what a model has recorded, and returns the plan with the model as that leaves it.
func (r *run) carryOut(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	unlock, err := r.lockModel(ctx, plan.Name)
	if err != nil {
		return nil, err
	}
	if unlock != nil {
		defer unlock()
		if !r.request.ReleaseOnly {
			r.deferred = append(r.deferred, r.finishMigrations(ctx, plan.Name))
		}
		if err := r.provisionHosts(ctx, plan); err != nil {
			return nil, err
		}
	}
	if !r.request.ReleaseOnly {
		r.deferred = append(r.deferred, r.convergeSources(ctx))
		if err := r.assignTasks(ctx); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(append(r.deferred, r.awaitAgents(ctx, plan.Name))...); err != nil {
		return nil, err
	}
	snap, err := r.DB.Snapshot(ctx, plan.Name)
	if err != nil {
		return nil, err
	}
	result := models.Unchanged(snap)
	result.Arch = plan.Arch
	result.Changes = r.changesMade(plan.Changes)
	// The hosts that were lost when the plan was made may have been moved since.
	outdated := models.LostNotices(plan)
	planned := slices.DeleteFunc(slices.Clone(plan.Notices), func(notice string) bool { return slices.Contains(outdated, notice) })
	result.Notices = slices.Concat(planned, r.notices, result.Notices)
	return result, nil
}

// lockModel waits for the turn to act on a model's machines. A run that only gives
// machines back gets no lock, and no error, if whoever holds it has done that for it.
func (r *run) lockModel(ctx context.Context, model string) (unlock func(), err error) {
	return r.lock(ctx, "apply "+model, "working on model "+model, func() (bool, error) {
		if !r.request.ReleaseOnly {
			return true, nil
		}
		snap, err := r.DB.Snapshot(ctx, model)
		return err == nil && slices.ContainsFunc(snap.Model.Former, func(h provider.Host) bool { return h.State != provider.Retained }), err
	})
}

// lock waits for a lock, and tells the operator what its holder is doing. It gives up once needed, if set, says that it may.
func (r *run) lock(ctx context.Context, name, doing string, needed func() (bool, error)) (unlock func(), err error) {
	const firstTimeout, longestTimeout = 500 * time.Millisecond, 8 * time.Second
	for timeout := firstTimeout; ; timeout = min(2*timeout, longestTimeout) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		unlock, err = r.DB.Lock(attempt, name)
		timedOut := attempt.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return unlock, err
		}
		if timeout == firstTimeout {
			r.tell(provider.Progress{Message: "waiting for another berth that is " + doing})
		}
		if needed == nil {
			continue
		}
		if still, err := needed(); !still {
			return nil, err
		}
	}
}

// rememberUserData stores what the request brings, or else takes what was stored:
// a run that finishes another's work must start its hosts alike.
func (r *run) rememberUserData(ctx context.Context, model string) error {
	return r.DB.Update(ctx, func(tx *state.Tx) (err error) {
		if r.request.UserData == "" {
			r.request.UserData, err = tx.UserData(model)
			return err
		}
		if _, revision, err := tx.Model(model); err != nil || revision == 0 {
			return err
		}
		return tx.PutUserData(model, r.request.UserData)
	})
}
