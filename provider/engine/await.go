package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
)

// How long a run waits for an agent. Its orders stand after that, and berth status follows them.
const (
	hearingPatience = 30 * time.Second
	joiningPatience = 10 * time.Minute // on a host that this run has started
	workingPatience = 35 * time.Minute
)

// awaitAgents waits until the model's agents have done what they can, and records that.
// A run that only releases waits only for deletions.
func (r *run) awaitAgents(ctx context.Context, model string) error {
	var errands map[string]*errand
	read := func(s *session) (err error) {
		errands, err = s.errands(model)
		maps.DeleteFunc(errands, func(_ string, e *errand) bool { return r.request.ReleaseOnly && len(deletions(e.Furnishing)) == 0 })
		return err
	}
	fresh := map[string]bool{}
	for _, c := range r.changes {
		fresh[c.Machine] = fresh[c.Machine] || c.Action == provider.ProvisionHost
	}
	began, told := time.Now(), 0
	for pause := firstPoll; ; pause = min(pause*5/4, time.Second) {
		if err := r.engine.view(ctx, read); err != nil || len(errands) == 0 {
			return err
		}
		awaited := 0
		for _, e := range errands {
			if time.Since(began) < e.patience(fresh[e.machine]) {
				awaited++
			}
		}
		if awaited == 0 {
			break
		}
		if awaited != told {
			told = awaited
			r.tell(provider.Progress{Message: fmt.Sprintf("waiting for the agents of %d of %d hosts", awaited, len(errands))})
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	var failures []error
	r.model = &provider.Model{Name: model}
	err := r.editModel(ctx, func(s *session, model *provider.Model) error {
		if err := read(s); err != nil {
			return err
		}
		containers := containersByMachine(model)
		for _, machine := range slices.Sorted(maps.Keys(errands)) {
			e := errands[machine]
			if failures = append(failures, r.settle(e, containers[machine])); e.result != nil {
				if err := s.tx.PutFurnishing(machine, e.Furnishing); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return errors.Join(append(failures, err)...)
}

// creates reports whether an errand has instances to make.
func (e *errand) creates() bool {
	return slices.ContainsFunc(e.Order.Instances, func(i order.Instance) bool { return i.Goal == order.Run })
}

func (e *errand) patience(freshHost bool) time.Duration {
	switch {
	case e.stage == working:
		return workingPatience
	case freshHost && e.creates() && (e.stage == noAgent || e.stage == noLXD || e.stage == unheard):
		return joiningPatience
	case e.stage == unheard:
		return hearingPatience
	}
	return 0
}

// settle records an errand's end on its containers, and leaves in its order only what is to be kept.
func (r *run) settle(e *errand, containers []*provider.Container) error {
	if e.result == nil {
		switch {
		case e.stage == answered || e.creates():
			return fmt.Errorf("%s; its orders stand, and berth status follows them", e.why)
		case len(deletions(e.Furnishing)) > 0:
			r.notices = append(r.notices, fmt.Sprintf("containers are yet to be deleted: %s", e.why))
		default:
			r.notices = append(r.notices, fmt.Sprintf("LXD profiles are not in place yet: %s", e.why))
		}
		return nil
	}
	r.noteProfiles(e.machine, e.result)
	failed := map[string]bool{}
	for _, c := range containers {
		s, was := e.status(c.InstanceID), c.State
		if s == nil {
			continue
		}
		if e.show(c); c.State == was {
			r.noteStatus("container", c.ID, e.machine, &c.Instance, s)
			continue
		}
		r.tell(provider.Progress{ID: c.ID, State: c.State, Message: c.Cause})
		if failed[c.InstanceID] = c.State == provider.Failed; c.State == provider.Ready {
			r.changes = append(r.changes, provider.Change{Action: provider.ProvisionContainer, Name: c.ID, Machine: e.machine})
		}
	}
	// Nothing is made, started or deleted again unless an operator asks.
	e.Order.Instances = slices.DeleteFunc(e.Order.Instances, func(i order.Instance) bool {
		s := e.status(i.Name)
		return failed[i.Name] || i.Goal == order.Delete && s != nil && s.Error == ""
	})
	for i := range e.Order.Instances {
		if want := &e.Order.Instances[i]; want.Goal == order.Run {
			want.Goal = order.Keep
		}
	}
	if err := e.result.Err(); err != nil {
		return fmt.Errorf("on %s: %w", e.machine, err)
	}
	return nil
}
