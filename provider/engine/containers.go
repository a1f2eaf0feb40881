package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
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

func containersByHost(model *provider.Model) map[string][]*provider.Container {
	byHost := map[string][]*provider.Container{}
	for i := range model.Containers {
		c := &model.Containers[i]
		byHost[c.Host] = append(byHost[c.Host], c)
	}
	return byHost
}

func containersByMachine(model *provider.Model) map[string][]*provider.Container {
	byMachine, byHost := map[string][]*provider.Container{}, containersByHost(model)
	for _, h := range model.Hosts {
		byMachine[h.Machine] = byHost[h.ID]
	}
	return byMachine
}
