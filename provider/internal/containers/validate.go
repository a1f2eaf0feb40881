package containers

import (
	"errors"
	"maps"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
)

// Validate says why berth could not make some of a model's containers.
// It passes over the hosts that are not final: those that are yet to come up and get an agent, or to be planned again.
func Validate(tx *state.Tx, model *provider.Model, notFinal func(*provider.Host) bool) error {
	unmade, tasks := map[string][]*provider.Container{}, map[string]*Task{}
	containers := byHost(model)
	for i := range model.Hosts {
		h := &model.Hosts[i]
		list := slices.DeleteFunc(containers[h.ID], func(c *provider.Container) bool { return !berthMakes(model, c) || c.State == provider.Ready })
		if len(list) > 0 && !notFinal(h) {
			unmade[h.Machine], tasks[h.Machine] = list, &Task{Machine: h.Machine, Stage: NoAgent}
		}
	}
	if len(unmade) == 0 {
		return nil
	}
	fleet, err := tx.Fleet()
	if err == nil && !tx.Empty() {
		fleet, err = tx.Inventory()
		err = errors.Join(err, readStages(tx, tasks))
	}
	if err != nil {
		return err
	}
	specs := NewSpecs(model, nil)
	var mistakes document.Mistakes
	for _, machine := range slices.Sorted(maps.Keys(unmade)) {
		var ids []string
		needsVMs := false
		for _, c := range unmade[machine] {
			ids = append(ids, c.ID)
			needsVMs = needsVMs || specs.container(c).VM
		}
		m, _ := fleet.Machine(machine)
		if why := cannotCreate(tasks[machine], &m, needsVMs); why != "" {
			mistakes.Add(document.Position{}, "cannot provision container %s: %s; with --deployer juju, Juju makes containers", spelling.Some(ids, 1, 1), why)
		}
	}
	return mistakes.Err()
}

// cannotCreate says why a machine's agent cannot make instances, if it cannot.
func cannotCreate(t *Task, m *inventory.Machine, needsVMs bool) string {
	switch {
	case t.unreachable():
		return t.obstacle()
	case m.LXD == nil:
		return "the agent of " + m.Name + " reports no LXD"
	case len(m.LXD.Pools) == 0:
		return "LXD on " + m.Name + " has no storage pool (lxd init makes one)"
	case needsVMs && !m.LXD.VMs:
		return "LXD on " + m.Name + " cannot run VMs (lxc warning list says why)"
	}
	return ""
}
