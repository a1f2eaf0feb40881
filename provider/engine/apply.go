package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// Apply implements provider.Provisioner.
func (e *Engine) Apply(ctx context.Context, request provider.ApplyRequest, operator provider.Operator) (*provider.Plan, error) {
	e.runs.RLock()
	defer e.runs.RUnlock()
	r := newRun(e, request, operator)
	defer r.close()
	plan, err := r.reserve(ctx)
	if err == nil {
		err = r.rememberUserData(ctx, plan.Name)
	}
	if err != nil {
		return nil, err
	}
	return r.finish(ctx, plan)
}

// reserve records the plan, once it is known that berth can carry it out.
func (r *run) reserve(ctx context.Context) (*provider.Plan, error) {
	if saved := r.request.Plan; saved != nil {
		if err := r.vet(ctx, saved); err != nil {
			return nil, err
		}
		if err := r.checkSaved(ctx, saved); err != nil {
			return nil, err
		}
		return r.engine.commit(ctx, saved)
	}
	request := r.request.Request
	const maxAttempts = 100
	for attempt := 1; ; attempt++ {
		plan, err := withoutDifferences(r.engine.change(ctx, request.Model, true, func(snap snapshot) (*provider.Plan, error) {
			if err := snap.mustExist(); err != nil && len(request.Applications)+len(request.Hosts) == 0 {
				return nil, err
			}
			return placing(ctx, request)(snap)
		}))
		if attempt == 1 {
			if renewed, err := r.renewCapacity(ctx, plan, err); err != nil {
				return nil, err
			} else if renewed {
				continue
			}
		}
		if err == nil {
			err = r.vet(ctx, plan)
		}
		if err != nil || len(plan.Changes) == 0 {
			return plan, err
		}
		// Vetting may call a source, so it cannot be redone under the store's lock, as planning can.
		recorded, err := r.engine.commit(ctx, plan)
		if !errors.Is(err, provider.ErrStale) || attempt == maxAttempts {
			return recorded, err
		}
	}
}

// vet says all that stands in the way of provisioning a plan.
func (r *run) vet(ctx context.Context, plan *provider.Plan) (err error) {
	if r.sources, err = r.engine.storedSources(ctx); err != nil || r.request.ReleaseOnly {
		return err
	}
	err = r.engine.view(ctx, func(s *session) (err error) {
		r.profiles, err = s.profiles()
		return err
	})
	if err != nil {
		return err
	}
	var mistakes document.Mistakes
	hosts, reasons := map[string][]string{}, []string{}
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		if !r.provisions(&plan.Model, h) || h.State == provider.Ready {
			continue
		}
		api, err := r.open(ctx, h.Source)
		if err == nil {
			err = api.Vet(ctx, r.order(&plan.Model, h))
		}
		if err == nil {
			err = r.vetJoin(ctx, h)
		}
		if err != nil {
			if hosts[err.Error()] = append(hosts[err.Error()], h.ID); len(hosts[err.Error()]) == 1 {
				reasons = append(reasons, err.Error())
			}
		}
	}
	for _, reason := range reasons {
		mistakes.Add(document.Position{}, "cannot provision %s: %s", some("host", hosts[reason]), reason)
	}
	mistakes.AddError(document.Position{}, r.vetContainers(ctx, &plan.Model))
	return mistakes.Err()
}

// some names the first of a list, and counts the rest.
func some(noun string, ids []string) string {
	if len(ids) > 1 {
		return fmt.Sprintf("%s %s and %d more", noun, ids[0], len(ids)-1)
	}
	return noun + " " + ids[0]
}

func controlled(h *provider.Host) bool { return (&inventory.Machine{Source: h.Source}).Controlled() }

// provisions reports whether it falls to berth to bring a host up in its source.
func (r *run) provisions(model *provider.Model, h *provider.Host) bool {
	config, _ := findSource(r.sources, h.Source)
	return controlled(h) && slices.Contains(provisionable, h.State) &&
		(model.Settings.Deployer == provider.DeployerBerth || sourceTypes[config.Type].ForJuju || h.Owned)
}

// checkSaved refuses a saved plan whose machines have been taken since, before anything is recorded.
func (r *run) checkSaved(ctx context.Context, saved *provider.Plan) error {
	snap, err := r.engine.snapshot(ctx, saved.Name)
	if err != nil || r.request.ReleaseOnly || snap.revision != saved.Basis.Revision {
		return err
	}
	r.model, r.tasks = snap.model, nil
	for _, h := range saved.Hosts {
		if _, known := findSource(r.sources, h.Source); known && h.State == provider.Planned {
			r.tasks = append(r.tasks, &task{host: h, forJuju: true})
		}
	}
	r.observe(ctx, r.tasks)
	if err := errors.Join(ctx.Err(), r.failure()); err != nil {
		return err
	}
	if err := r.engine.update(ctx, r.saveReports); err != nil {
		return err
	}
	for _, t := range r.tasks {
		if t.seen.Phase == source.Lost {
			return fmt.Errorf("%w: %s", provider.ErrStale, t.loss())
		}
	}
	return nil
}

// finish carries out what a model has recorded, and returns the plan with the model as that leaves it.
func (r *run) finish(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	unlock, err := r.lock(ctx, plan.Name)
	if err != nil {
		return nil, err
	}
	if unlock != nil {
		defer unlock()
		if err := r.bringUpHosts(ctx, plan); err != nil {
			return nil, err
		}
	}
	if !r.request.ReleaseOnly {
		if err := r.furnishHosts(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.awaitAgents(ctx, plan.Name); err != nil {
		return nil, err
	}
	snap, err := r.engine.snapshot(ctx, plan.Name)
	if err != nil {
		return nil, err
	}
	result := asPlan(snap.fleet, snap.model)
	result.Arch = plan.Arch
	result.Changes, result.Notices = append(slices.Clip(plan.Changes), r.changes...), append(slices.Clip(plan.Notices), r.notices...)
	return result, nil
}

// lock waits for the turn to act on a model's machines. A run that only gives
// machines back gets no lock if whoever holds it has done that for it.
func (r *run) lock(ctx context.Context, model string) (unlock func(), err error) {
	const first, longest = 500 * time.Millisecond, 8 * time.Second
	for patience := first; ; patience = min(2*patience, longest) {
		attempt, cancel := context.WithTimeout(ctx, patience)
		unlock, err = r.engine.lock(attempt, "apply "+model)
		timedOut := attempt.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return unlock, err
		}
		if patience == first {
			r.tell(provider.Progress{Message: "waiting for another berth that is working on model " + model})
		}
		if r.request.ReleaseOnly {
			snap, err := r.engine.snapshot(ctx, model)
			if err != nil || !slices.ContainsFunc(snap.model.Former, func(h provider.Host) bool { return h.State != provider.Retained }) {
				return nil, err
			}
		}
	}
}
