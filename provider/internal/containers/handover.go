package containers

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/store"
)

// HandOver has the agents keep the profiles of the containers that Juju makes for a model. It refuses if a unit
// could not have its container's profiles before its first hook. snap.Model is the model as it is handed over.
func HandOver(tx *state.Tx, snap state.Snapshot) error {
	if err := validateHandOver(tx, snap); err != nil {
		return err
	}
	return assignAdopted(tx, snap, func(c *provider.Container) bool { return len(c.Profiles) > 0 })
}

func validateHandOver(tx *state.Tx, snap state.Snapshot) error {
	awaiting := jujumodel.AwaitingProfiles(snap.Model)
	if len(awaiting) == 0 {
		return nil
	}
	var mistakes document.Mistakes
	asked := snap.Model.ContainerConstraints()
	ids, tasks := map[string][]string{}, map[string]*Task{}
	for machine, list := range byMachine(snap.Model) {
		for _, c := range list {
			if awaiting[c.ID] {
				ids[machine] = append(ids[machine], c.ID)
				tasks[machine] = &Task{Machine: machine}
			}
		}
	}
	if err := readStages(tx, tasks); err != nil {
		return err
	}
	for _, machine := range slices.Sorted(maps.Keys(tasks)) {
		m, _ := snap.Fleet.Machine(machine)
		if why := cannotAttach(tasks[machine], &m); why != "" {
			mistakes.Add(document.Position{}, "container %s would not get its LXD profiles: %s", spelling.Some(ids[machine], 3, 3), why)
		}
	}
	for i := range snap.Model.Containers {
		c := &snap.Model.Containers[i]
		if !awaiting[c.ID] {
			continue
		}
		required, err := profiles.Find(snap.Profiles, c.Profiles...)
		if err != nil {
			return err
		}
		if why := cannotTakeLive(c, c.IsVM(asked[c.ID]), required); why != "" {
			mistakes.Add(document.Position{}, "container %s would not get its LXD profiles: %s; Juju starts it first, and berth restarts nothing", c.ID, why)
		}
	}
	return mistakes.Err()
}

// cannotAttach says why a machine's agent cannot be relied on for the profiles of Juju's containers, if it cannot.
func cannotAttach(t *Task, m *inventory.Machine) string {
	switch {
	case t.unreachable():
		return t.obstacle()
	case !t.agentWatches:
		return "the agent of " + m.Name + " is too old to restore profiles that Juju removes, or has yet to connect (berth enlist upgrades it)"
	case m.LXD == nil:
		return "the agent of " + m.Name + " reports no LXD (snap install lxd adds it)"
	}
	return ""
}

// cannotTakeLive says why some profiles would not take effect on a container that is running, if they would not.
func cannotTakeLive(c *provider.Container, vm bool, required []profiles.Profile) string {
	if vm {
		return "it is a VM, which takes most of a profile only when it starts"
	}
	if c.State == provider.Confirmed {
		return "" // it may have been restarted with them already, which its agent will tell
	}
	for i := range required {
		if keys := required[i].RestartKeys(); len(keys) > 0 {
			return fmt.Sprintf("profile %s sets %s, which LXD applies only when a container starts", required[i].Name, strings.Join(keys, ", "))
		}
	}
	return ""
}

// jujuInstanceName is how Juju names a container: by the end of its model's UUID, and its machine id.
var jujuInstanceName = lazy.Regexp(`^juju-[0-9a-f]{6}-\d+-lxd-\d+$`)

// Adopt records the instances that Juju has made for some of a model's containers, and has the agents attach their
// profiles. instances is by container id. The caller stores snap.Model.
func Adopt(tx *state.Tx, snap state.Snapshot, instances map[string]string) error {
	containers := snap.Model.Containers
	for i := range containers {
		c := &containers[i]
		name, named := instances[c.ID]
		if !named {
			continue
		}
		taken := slices.IndexFunc(containers, func(other provider.Container) bool {
			return other.ID != c.ID && len(other.Profiles) > 0 && nameInTool(&other) == name
		})
		switch {
		case c.State == provider.Reserved:
			return fmt.Errorf("container %s has not been handed over: berth export --as juju --out DIR does that", c.ID)
		case c.State == provider.Confirmed && name != c.InstanceID:
			return fmt.Errorf("container %s is instance %s, not %s: export the model again", c.ID, c.InstanceID, name)
		case c.State == provider.Confirmed:
		case !jujuInstanceName().MatchString(name):
			return fmt.Errorf("%.80q is not a name that Juju gives a container", name)
		case taken >= 0:
			return fmt.Errorf("instance %s is container %s already", name, containers[taken].ID)
		default:
			c.KnownAs = name
		}
	}
	return assignAdopted(tx, snap, func(c *provider.Container) bool { return instances[c.ID] != "" })
}

// assignAdopted rewrites what concerns Juju's containers in the task of each machine that has a chosen container.
func assignAdopted(tx *state.Tx, snap state.Snapshot, chosen func(*provider.Container) bool) error {
	if !slices.ContainsFunc(snap.Model.Containers, func(c provider.Container) bool { return chosen(&c) }) {
		return nil
	}
	stored, err := tx.AgentTasks()
	if err != nil {
		return err
	}
	for machine, list := range byMachine(snap.Model) {
		if !slices.ContainsFunc(list, chosen) {
			continue
		}
		instances := slices.DeleteFunc(stored[machine].Desired.Instances, func(spec lxdstate.InstanceSpec) bool { return spec.Owner == "" })
		var profileNames []string
		for _, c := range list {
			profileNames = append(profileNames, c.Profiles...)
			if spec, attach := adoptedSpec(c); attach {
				instances = append(instances, spec)
			}
		}
		desired := lxdstate.Desired{Instances: instances, Profiles: ProfilesNamed(snap.Profiles, profileNames)}
		if err := tx.PutAgentTask(machine, store.AgentTask{Model: snap.Model.Name, Serial: rand.Text(), Desired: desired}); err != nil {
			return err
		}
	}
	return nil
}

// adoptedCondition says why the profiles of a container that Juju makes are not in place. It is empty only if the
// agent has seen them on the instance. t is nil if the container's machine has no task.
func adoptedCondition(t *Task, c *provider.Container) provider.Condition {
	notInPlace := func(reason provider.Reason, why string) provider.Condition {
		return provider.Condition{Reason: reason, Detail: "LXD profiles not in place: " + why}
	}
	name := nameInTool(c)
	switch {
	case t == nil || !t.covers(name, c.Profiles):
		return notInPlace(provider.ReasonNotApplied, "berth apply, or an export for Juju, has the host's agent attach them")
	case t.Stage == NoLXD || t.Stage == Failed:
		return notInPlace(provider.ReasonError, t.obstacle())
	case t.Stage != Done:
		return notInPlace(provider.ReasonAwaitingAgent, t.obstacle())
	}
	if status := t.statusOf(name); status != nil {
		return conditionOf(status)
	}
	for _, p := range t.observed.Profiles {
		if p.Error != "" && slices.Contains(c.Profiles, p.Name) {
			return notInPlace(provider.ReasonError, p.Error)
		}
	}
	return notInPlace(provider.ReasonAwaitingTool, "Juju has yet to make the container")
}

// covers reports whether the task has some profiles and, unless instance is empty, attaches them to it.
func (t *Task) covers(instance string, names []string) bool {
	if instance == "" {
		_, err := profiles.Find(t.Desired.Profiles, names...)
		return err == nil
	}
	return slices.ContainsFunc(t.Desired.Instances, func(spec lxdstate.InstanceSpec) bool {
		return spec.Name == instance && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(spec.Profiles, name) })
	})
}
