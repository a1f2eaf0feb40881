// Package containers decides what each host's agent is to keep in its LXD, and follows how far it has come.
//
// An agent acts on its machine's stored task, not on the model, so that reserving touches nothing.
// Apply assigns tasks. A release or an import only amends those that there are.
package containers

import (
	"crypto/rand"
	"slices"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/store"
)

// berthMakes reports whether it falls to berth, and not to a deploy tool, to make a container.
func berthMakes(model *provider.Model, c *provider.Container) bool {
	return c.Owned || model.Settings.Deployer == provider.DeployerBerth && lifecycle.Provisionable(&c.Instance)
}

// Assign marks as deploying the containers that berth is yet to make, and writes each host's task.
// It leaves alone the hosts that are lost. The caller stores the model.
func Assign(tx *state.Tx, model *provider.Model, all []profiles.Profile, sshKeys []string, lost func(*provider.Host) bool) error {
	stored, err := tx.AgentTasks()
	if err != nil {
		return err
	}
	skipped := map[string]bool{}
	for i := range model.Hosts {
		skipped[model.Hosts[i].ID] = lost(&model.Hosts[i])
	}
	taken := map[string]bool{}
	for _, c := range model.Containers {
		taken[c.InstanceID] = true
	}
	for _, task := range stored {
		for _, spec := range toDelete(task) {
			taken[spec.Name] = true
		}
	}
	for i := range model.Containers {
		c := &model.Containers[i]
		if !berthMakes(model, c) || c.State == provider.Ready || c.State.WithTool() || skipped[c.Host] {
			continue
		}
		state.EnsureOwner(model)
		if c.InstanceID == "" {
			c.InstanceID = instanceName(model.Name, c.ID, taken)
			taken[c.InstanceID] = true
		}
		c.SSHUser = lxdstate.SSHUser(c.Base)
		lifecycle.Own(&c.Instance)
		lifecycle.Deploy(&c.Instance, "")
	}
	specs := NewSpecs(model, sshKeys)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		was, had := stored[h.Machine]
		if task := specs.task(h, was, all); !skipped[h.ID] && (had || !task.Empty()) {
			if err := tx.PutAgentTask(h.Machine, task); err != nil {
				return err
			}
		}
	}
	return nil
}

// task is what a host's agent is to keep. The deletions of its last task go on.
func (s *Specs) task(h *provider.Host, last store.AgentTask, all []profiles.Profile) store.AgentTask {
	instances := toDelete(last)
	var profileNames []string
	for _, c := range s.containers[h.ID] {
		profileNames = append(profileNames, c.Profiles...)
		if spec, attach := adoptedSpec(c); attach {
			instances = append(instances, spec)
		}
		if c.Owned {
			spec := s.container(c)
			if c.State == provider.Deploying {
				spec.Goal = lxdstate.Run
			}
			instances = append(instances, spec)
		}
	}
	desired := lxdstate.Desired{Instances: instances, Profiles: ProfilesNamed(all, profileNames)}
	return store.AgentTask{Model: s.model.Name, Serial: rand.Text(), Desired: desired}
}

func toDelete(task store.AgentTask) []lxdstate.InstanceSpec {
	return slices.DeleteFunc(slices.Clone(task.Desired.Instances), func(i lxdstate.InstanceSpec) bool { return i.Goal != lxdstate.Delete })
}
