package containers

import (
	"crypto/rand"
	"reflect"
	"slices"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/store"
)

// Deletion is a container that berth made, and that an agent is to delete.
type Deletion struct {
	Container *provider.Container
	Machine   string
}

// Detail says what is deleted. Unless the container is ready, berth cannot tell whether LXD has it.
func (d Deletion) Detail() string {
	if d.Container.State != provider.Ready {
		return "LXD instance " + d.Container.InstanceID + " and its data, if it exists and berth made it"
	}
	return "LXD instance " + d.Container.InstanceID + ", with its data"
}

// Deletions lists the containers that berth made and that a change removes.
// Those on a host that goes back to its source go with it, and are not listed.
func Deletions(before, after *provider.Model) (list []Deletion) {
	layout.Zip(before.Containers, after.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if now != nil || !was.Owned {
			return
		}
		at, err := layout.FindHost(before, was.Host)
		if err != nil {
			return
		}
		host := &before.Hosts[at]
		if _, err := layout.FindHost(after, was.Host); err == nil || !former.MustGoBack(host) {
			list = append(list, Deletion{was, host.Machine})
		}
	})
	return list
}

// Amend makes a model's tasks follow a change to it. It adds the deletions, drops the other
// containers that have left, and has profiles attached to those that an import has found.
func Amend(tx *state.Tx, before, after *provider.Model, deletions []Deletion) error {
	stored, err := tx.AgentTasksOf(before.Name)
	if err != nil {
		return err
	}
	deleting := map[string][]lxdstate.InstanceSpec{}
	for _, d := range deletions {
		// The model forgets the container now, so the spec keeps its id for the report.
		spec := lxdstate.InstanceSpec{Name: d.Container.InstanceID, Goal: lxdstate.Delete, Owner: before.Owner, Description: d.Container.ID}
		deleting[d.Machine] = append(deleting[d.Machine], spec)
	}
	for machine := range deleting {
		if _, found := stored[machine]; found {
			continue
		}
		// An earlier model's task may still have deletions to make.
		if stored[machine], err = tx.AgentTask(machine); err != nil {
			return err
		}
	}
	if len(stored) == 0 {
		return nil
	}
	containers, had := byMachine(after), map[string]bool{}
	for _, c := range before.Containers {
		had[c.InstanceID] = true
	}
	for machine, was := range stored {
		desired := amended(was.Desired, containers[machine], had)
		desired.Instances = append(desired.Instances, deleting[machine]...)
		if reflect.DeepEqual(desired, was.Desired) {
			continue
		}
		if err := tx.PutAgentTask(machine, store.AgentTask{Model: before.Name, Serial: rand.Text(), Desired: desired}); err != nil {
			return err
		}
	}
	return nil
}

// amended fits a desired state to the containers that its machine now has. It adds no profile that was not applied.
func amended(was lxdstate.Desired, containers []*provider.Container, had map[string]bool) (now lxdstate.Desired) {
	present := map[string]bool{}
	var profileNames []string
	var found []lxdstate.InstanceSpec
	for _, c := range containers {
		present[c.InstanceID] = true
		present[nameInTool(c)] = true
		profileNames = append(profileNames, c.Profiles...)
		if spec, attach := adoptedSpec(c); attach && !had[spec.Name] {
			if _, err := profiles.Find(was.Profiles, spec.Profiles...); err == nil {
				found = append(found, spec)
			}
		}
	}
	for _, spec := range was.Instances {
		if spec.Goal == lxdstate.Delete || present[spec.Name] {
			now.Instances = append(now.Instances, spec)
		}
	}
	for _, spec := range found {
		// The script for Juju may have named it before the import did.
		if at := slices.IndexFunc(now.Instances, func(known lxdstate.InstanceSpec) bool { return known.Name == spec.Name }); at >= 0 {
			now.Instances[at] = spec
		} else {
			now.Instances = append(now.Instances, spec)
		}
	}
	// Appending keeps an empty list nil, as it is read back.
	now.Profiles = append(now.Profiles, ProfilesNamed(was.Profiles, profileNames)...)
	return now
}
