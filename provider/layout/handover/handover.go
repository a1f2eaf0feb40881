// Package handover changes a model as it passes between berth and Juju: HandOver
// records an export, and Merge an import. Both are pure functions.
package handover

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
)

// HandOver returns a copy of the model in which Juju is responsible for creating the
// given hosts, and the reserved containers on all of Juju's hosts.
// knownAs maps a host's ID to the instance id that Juju will report for it.
func HandOver(model *provider.Model, knownAs map[string]string) (*provider.Model, []provider.Change, error) {
	model = model.Clone()
	changes := []provider.Change{}
	withJuju := make(map[string]bool, len(model.Hosts))
	handed := map[string]bool{}
	var machines []provider.DeployedMachine
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if id := knownAs[h.ID]; id != "" && !h.State.WithTool() {
			lifecycle.HandOver(&h.Instance)
			h.KnownAs = id
			handed[h.Machine] = true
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
			lifecycle.HandOver(&c.Instance)
		}
	}
	earlier := slices.DeleteFunc(slices.Clone(model.Deployment.Machines), func(m provider.DeployedMachine) bool { return handed[m.Name] })
	model.Deployment.Machines = slices.Concat(earlier, machines)
	model.Deployment.Handed = model.Applications
	return model, changes, nil
}
