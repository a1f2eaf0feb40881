package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
)

// How long a run waits for an agent. Its orders stand after that, and berth status follows them.
const (
	hearingPatience = 30 * time.Second
	joiningPatience = 10 * time.Minute // on a host that this run has started
	workingPatience = 35 * time.Minute
)

// vetContainers says why berth could not make some of a model's containers.
func (r *run) vetContainers(ctx context.Context, model *provider.Model) error {
	unmade, errands := map[string][]*provider.Container{}, map[string]*errand{}
	containers := containersByHost(model)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		list := slices.DeleteFunc(containers[h.ID], func(c *provider.Container) bool { return !makes(model, c) || c.State == provider.Ready })
		if len(list) > 0 && !r.willJoin(model, h) {
			unmade[h.Machine], errands[h.Machine] = list, &errand{stage: noAgent, why: fmt.Sprintf(lacksAgent, h.Machine)}
		}
	}
	if len(unmade) == 0 {
		return nil
	}
	return r.engine.view(ctx, func(s *session) error {
		fleet, err := s.fleet()
		if err == nil && s.tx != nil {
			fleet, err = s.inventory()
			err = errors.Join(err, s.hear(errands))
		}
		if err != nil {
			return err
		}
		var mistakes document.Mistakes
		for machine, list := range unmade {
			m, _ := fleet.Machine(machine)
			ids := make([]string, len(list))
			vm := false
			for i, c := range list {
				ids[i], vm = c.ID, vm || r.blueprint(model).container(c).VM
			}
			if why := unfit(errands[machine], &m, vm); why != "" {
				mistakes.Add(document.Position{}, "cannot provision %s: %s; with --deployer juju, Juju makes containers", some("container", ids), why)
			}
		}
		return mistakes.Err()
	})
}

// willJoin reports whether a host is yet to come up, with user data that may give it an agent. An earlier run may have brought that.
func (r *run) willJoin(model *provider.Model, h *provider.Host) bool {
	return r.provisions(model, h) && h.State != provider.Ready && (r.request.UserData != "" || r.request.Join || h.Owned)
}

// unfit says why a machine's agent cannot make instances, if it cannot.
func unfit(e *errand, m *inventory.Machine, vm bool) string {
	switch {
	case e.stage == noAgent || e.stage == cutOff:
		return e.why
	case m.LXD == nil:
		return "the agent of " + m.Name + " reports no LXD"
	case len(m.LXD.Pools) == 0:
		return "LXD on " + m.Name + " has no storage pool (lxd init makes one)"
	case vm && !m.LXD.VMs:
		return "LXD on " + m.Name + " cannot run VMs (lxc warning list says why)"
	}
	return ""
}

// orderContainers writes each host's furnishing, in the transaction that records the intent to make its containers.
func (r *run) orderContainers(s *session, model *provider.Model) error {
	stored, err := s.tx.Furnishings()
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, c := range model.Containers {
		taken[c.InstanceID] = true
	}
	for _, f := range stored {
		for _, doomed := range deletions(f) {
			taken[doomed.Name] = true
		}
	}
	for i := range model.Containers {
		if c := &model.Containers[i]; makes(model, c) && c.State != provider.Ready && !c.State.WithTool() {
			if ensureOwner(model); c.InstanceID == "" {
				c.InstanceID = nameContainer(model.Name, c.ID, taken)
			}
			c.State, c.Cause, c.Owned, c.SSHUser = provider.Deploying, underWay, true, order.SSHUser(c.Base)
		}
	}
	b := newBlueprint(model, r.request.SSHKeys)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		was, had := stored[h.Machine]
		if f := b.furnishing(h, was, r.profiles); had || len(f.Order.Profiles)+len(f.Order.Instances) > 0 {
			if err := s.tx.PutFurnishing(h.Machine, f); err != nil {
				return err
			}
		}
	}
	return nil
}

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
		containers, byHost := map[string][]*provider.Container{}, containersByHost(model)
		for _, h := range model.Hosts {
			containers[h.Machine] = byHost[h.ID]
		}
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
