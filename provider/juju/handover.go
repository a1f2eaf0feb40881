package juju

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
)

// HandOver returns a model in which some hosts, and the containers on Juju's
// hosts, are Juju's to make. knownAs holds the instance id that Juju will report, by host.
func HandOver(model *provider.Model, knownAs map[string]string) (*provider.Model, []provider.Change, error) {
	model = model.Clone()
	changes := []provider.Change{}
	withJuju := make(map[string]bool, len(model.Hosts))
	handed := map[string]bool{}
	var machines []provider.DeployedMachine
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if id := knownAs[h.ID]; id != "" && !h.State.WithTool() {
			h.State, h.KnownAs, handed[h.Machine] = provider.HandedOver, id, true
			machines = append(machines, provider.DeployedMachine{Name: h.Machine, KnownAs: id, Host: h.ID})
			changes = append(changes, provider.Change{Action: provider.ChangeHost, Name: h.ID, Machine: h.Machine, Detail: string(h.State)})
		}
		withJuju[h.ID] = h.State.WithTool()
	}
	for id := range knownAs {
		if !withJuju[id] {
			return nil, nil, fmt.Errorf("host %q of model %s: %w", id, model.Name, provider.ErrNotFound)
		}
	}
	for i := range model.Containers {
		if c := &model.Containers[i]; withJuju[c.Host] && c.State == provider.Reserved {
			c.State = provider.HandedOver
		}
	}
	earlier := slices.DeleteFunc(slices.Clone(model.Deployment.Machines), func(m provider.DeployedMachine) bool { return handed[m.Name] })
	model.Deployment.Machines, model.Deployment.Handed = slices.Concat(earlier, machines), model.Applications
	return model, changes, nil
}
