//go:build integration && unix

package simulation

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maas/maastest"
)

// jujuModel is the machines that Juju runs for a model, under numbers of its own.
type jujuModel struct {
	machines map[string]jujuMachine
	next     int
}

type jujuMachine struct {
	number, knownAs string
	handed          bool // by berth, which acknowledged it
}

func (m *jujuModel) add(name, knownAs string, handed bool) {
	m.machines[name] = jujuMachine{strconv.Itoa(m.next), knownAs, handed}
	m.next++
}

// jujuOf names the model for which Juju runs a machine, if it does.
func (w *world) jujuOf(machine string) string {
	for model, m := range w.juju {
		if _, runs := m.machines[machine]; runs {
			return model
		}
	}
	return ""
}

// drift is what happens between two steps, outside berth.
func (w *world) drift() {
	if w.chance(25) {
		w.driftAgent()
	}
	if w.chance(15) {
		w.free()
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	node, model, holdings := pick(w, w.nodes), pick(w, models), w.holdings()
	switch n, held := w.rand.IntN(100), pick(w, keys(holdings)); {
	case n < 5:
		w.happen("rival moves", node)
		w.take(node, rival)
	case n < 25 && w.jujuOf(held) == "" && (!holdings[held].berths || n < 10):
		w.happen("machines wiped by others", held)
		w.wipe(held)
		w.wiped[held] = true
	case n >= 25 && n < 35:
		w.maas.Edit("id-"+node, func(m *maastest.Machine) { m.Failure = "the installation failed" })
	case n >= 35 && n < 39 && w.take(node, juju):
		w.happen("machines added in Juju by hand", model+" "+node)
		w.juju[model].add(node, "id-"+node, false)
	case n >= 39 && n < 65 && len(w.juju[model].machines) > 0:
		w.removeFromJuju(model, pick(w, keys(w.juju[model].machines)))
	}
}

// free puts back into use the machines that Juju is done with.
func (w *world) free() {
	edit := provider.MachineEdit{Reset: []string{"in-use"}}
	for name, m := range w.seen.machines {
		if m.InUse != "" && m.Model == "" && w.jujuOf(name) == "" {
			edit.Names = append(edit.Names, name)
		}
	}
	_, err := w.local.EditMachines(w.t.Context(), edit)
	w.must(err)
}

// removeFromJuju gives MAAS back only what Juju itself took. The caller holds the gate.
func (w *world) removeFromJuju(model, machine string) {
	w.happen("machines removed in Juju", model+" "+machine)
	if !strings.HasPrefix(w.juju[model].machines[machine].knownAs, "manual:") {
		w.wipe(machine)
	}
	delete(w.juju[model].machines, machine)
}

// handOver gives Juju the hosts that an export would, and Juju adds those that it can get.
func (w *world) handOver(model string) *call {
	return w.newCall("hand over", model).planning(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		status, err := p.Status(ctx, model)
		if err != nil {
			return nil, err
		}
		request := provider.HandOverRequest{Model: model, Revision: status.Basis.Revision, KnownAs: map[string]string{}}
		hosts := slices.DeleteFunc(status.Hosts, func(h provider.Host) bool {
			return h.State != provider.Ready && (h.State != provider.Reserved || h.Guest != nil)
		})
		for _, h := range hosts {
			if request.KnownAs[h.ID] = "manual:" + h.Machine; h.State == provider.Reserved && h.Source == metal {
				request.KnownAs[h.ID] = h.InstanceID
			}
		}
		plan, err := p.HandOver(ctx, request)
		if err != nil {
			return nil, err
		}
		w.gate.Lock()
		defer w.gate.Unlock()
		holdings := w.holdings()
		for _, h := range slices.Backward(hosts) {
			there := h.Source != metal && h.Source != lab || holdings[h.Machine].berths && holdings[h.Machine].running
			if id := request.KnownAs[h.ID]; w.jujuOf(h.Machine) == "" && (id != h.InstanceID && there || id == h.InstanceID && w.take(h.Machine, juju)) {
				w.juju[model].add(h.Machine, id, true)
			}
		}
		return plan, nil
	})
}

// importModel imports Juju's status as it is when the step begins.
func (w *world) importModel(model string) *call {
	c, request := w.newCall("import", model), provider.ImportRequest{Model: model, Running: provider.Model{Name: "juju-" + model}}
	for _, name := range keys(w.juju[model].machines) {
		m := w.juju[model].machines[name]
		request.Running.Hosts = append(request.Running.Hosts, provider.Host{ID: m.number, KnownAs: m.knownAs})
		request.Machines = append(request.Machines, provider.RunningMachine{
			Host: m.number, Hostname: name, Machine: inventory.Machine{Name: name, InstanceID: m.knownAs, Source: inventory.JujuSource},
		})
		c.detail += m.number + "=" + name + " "
	}
	for _, h := range w.seen.model(model).Hosts {
		if _, runs := w.juju[model].machines[h.Machine]; !runs && h.State.WithTool() {
			c.drops = append(c.drops, h.Machine)
		}
	}
	return c.planning(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) { return p.Import(ctx, request) })
}
