//go:build integration && unix

package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// jujuModel is the machines that Juju has for a model, under numbers of its own.
type jujuModel struct {
	machines map[string]*jujuMachine
	next     int
	// awaited are the machines that it has been handed, and has yet to take from MAAS.
	awaited map[string]bool
}

type jujuMachine struct {
	number, knownAs string
	// handed is set if berth handed it over, and unset if someone added it by hand.
	handed bool
	// serial is that of the tenancy under which Juju installed its agent.
	serial    int
	agentLost bool
}

// addToJuju installs Juju's agent on a machine. The caller holds the gate.
func (w *world) addToJuju(model, machine, knownAs string, handed bool) {
	m := w.juju[model]
	m.machines[machine] = &jujuMachine{number: strconv.Itoa(m.next), knownAs: knownAs, handed: handed, serial: w.tenancies[machine].serial}
	m.next++
}

// deployInJuju has Juju take a machine from MAAS, if that is Ready. The caller holds the gate.
func (w *world) deployInJuju(model, node string, handed bool) bool {
	if w.jujuOf(node) != "" || !w.maas.JujuDeploy(systemID(node), w.jujuUser, "uuid-of-"+model) {
		return false
	}
	w.beginTenancy(node, byJuju, model)
	w.addToJuju(model, node, systemID(node), handed)
	w.jujuSaidUp[node], w.seenInJuju[node] = false, false
	w.note("  Juju deploys %s for %s", node, model)
	return true
}

// jujuOf names the model in which Juju lists a machine, if it does.
func (w *world) jujuOf(machine string) string {
	for model, m := range w.juju {
		if m.machines[machine] != nil {
			return model
		}
	}
	return ""
}

// jujuRuns reports whether a machine still has the system on which Juju installed its agent.
func (w *world) jujuRuns(machine string) bool {
	model := w.jujuOf(machine)
	return model != "" && w.juju[model].machines[machine].serial == w.tenancies[machine].serial
}

func (w *world) awaitedByJuju(model, machine string) bool { return w.juju[model].awaited[machine] }

// changeJuju is what Juju and its users do between two steps. The caller holds the gate.
func (w *world) changeJuju() {
	model := pick(w, models)
	for _, node := range keys(w.juju[model].awaited) {
		if w.deployInJuju(model, node, true) {
			delete(w.juju[model].awaited, node)
		}
	}
	machine := pick(w, keys(w.juju[model].machines))
	switch n := w.rand.IntN(100); {
	case n < 5:
		w.addByHand(model, fmt.Sprint("node", w.rand.IntN(w.enlisted)))
	case machine == "":
	case n < 20:
		w.cause(jujuLosesAgent, machine)
	case n < 50:
		w.removeFromJuju(model, machine)
	}
}

var jujuLosesAgent = event{"Juju loses its agent", func(w *world, machine string) bool {
	model := w.jujuOf(machine)
	if model != "" {
		w.juju[model].machines[machine].agentLost = true
	}
	return model != ""
}}

// addByHand has Juju take a machine that berth has not handed over, though a model may have reserved it.
func (w *world) addByHand(model, node string) {
	h := hostOn(w.last.model(w.last.machines[node].Model).Holding(), node)
	if (h == nil || h.State == provider.Reserved) && w.deployInJuju(model, node, false) {
		w.counts.add("outside: it is added to Juju by hand")
	}
}

// dropLostAdditions removes from Juju the machines that were added by hand and have been wiped since.
// berth may never have heard of them, and would then be right to take them. The caller holds the gate.
func (w *world) dropLostAdditions() {
	for model, m := range w.juju {
		for name, machine := range m.machines {
			if !machine.handed && !w.jujuRuns(name) {
				w.removeFromJuju(model, name)
			}
		}
	}
}

// removeFromJuju gives MAAS back only what Juju itself took. The caller holds the gate.
func (w *world) removeFromJuju(model, machine string) {
	w.record("outside: it is removed from Juju", machine)
	if w.jujuRuns(machine) && w.tenancies[machine].party == byJuju {
		w.repair(machine)
		w.maas.Release(systemID(machine))
		w.updateTenancies()
	}
	delete(w.juju[model].machines, machine)
}

// freeWhatJujuLeft does what berth's notice advises, for the machines that Juju and the models are done with.
func (w *world) freeWhatJujuLeft() {
	edit := provider.MachineEdit{Set: inventory.Overrides{InUse: new("")}}
	for _, name := range keys(w.inUse) {
		if m, listed := w.last.machines[name]; m.Model == "" && w.jujuOf(name) == "" {
			delete(w.inUse, name)
			delete(w.jujuSaidDown, name)
			// An instance that no model holds is someone else's by now, and freeing that would offer it to the models.
			if listed && sourceOf(name) != lxdSource {
				edit.Names = append(edit.Names, name)
			}
		}
	}
	if len(edit.Names) > 0 {
		w.note("  freed: %v", edit.Names)
		_, err := w.local.EditMachines(w.t.Context(), edit)
		w.must(err)
	}
}

// handOver gives Juju the hosts that an export would. Juju takes those that it can get, at once or some steps later.
func (w *world) handOver(model string, later bool) *call {
	return w.newCall("hand over", model).withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		status, err := p.Status(ctx, model)
		if err != nil {
			return nil, err
		}
		request := provider.HandOverRequest{Model: model, Revision: status.Basis.Revision, KnownAs: map[string]string{}}
		hosts := slices.DeleteFunc(status.Hosts, func(h provider.Host) bool {
			return h.State != provider.Ready && (h.State != provider.Reserved || h.Guest != nil)
		})
		for _, h := range hosts {
			request.KnownAs[h.ID] = "manual:" + h.Machine
			if h.State == provider.Reserved && h.Source == maasSource {
				request.KnownAs[h.ID] = h.InstanceID
			}
		}
		plan, err := p.HandOver(ctx, request)
		w.gate.Lock()
		defer w.gate.Unlock()
		for _, h := range hosts {
			tell(w.inUse, h.Machine, true, err)
		}
		if err != nil {
			return nil, err
		}
		facts := w.facts()
		for _, h := range slices.Backward(hosts) {
			w.checkHandedOver(&h, status.Owner, facts[h.Machine])
			f, id := facts[h.Machine], request.KnownAs[h.ID]
			switch {
			case w.jujuOf(h.Machine) != "":
			case id == h.InstanceID:
				if later || !w.deployInJuju(model, h.Machine, true) {
					w.juju[model].awaited[h.Machine] = true
				}
			case f.running && (f.party == byBerth || h.Source == inventory.ManualSource):
				w.addToJuju(model, h.Machine, id, true)
			}
		}
		return plan, nil
	})
}

// importModel imports Juju's status as it is when the step begins.
func (w *world) importModel(model string) *call {
	c := w.newCall("import", model)
	request := provider.ImportRequest{Model: model, Running: provider.Model{Name: "juju-" + model}}
	w.gate.Lock()
	defer w.gate.Unlock()
	facts, isDown := w.facts(), map[string]bool{}
	for _, name := range keys(w.juju[model].machines) {
		m := w.juju[model].machines[name]
		use := inventory.Use{Kind: inventory.UseJuju, Model: request.Running.Name, Host: m.number, Text: "machine " + m.number + " of Juju"}
		report := inventory.Machine{Name: name, InstanceID: m.knownAs, Source: inventory.JujuSource, InUse: use.Text, Uses: []inventory.Use{use}}
		isDown[name] = m.agentLost || !w.jujuRuns(name) || !facts[name].running
		if isDown[name] {
			report.Outage = inventory.JujuDown
		}
		request.Running.Hosts = append(request.Running.Hosts, provider.Host{ID: m.number, KnownAs: m.knownAs})
		request.Machines = append(request.Machines, provider.RunningMachine{Host: m.number, Hostname: name, Machine: report})
		c.detail += fmt.Sprintf("%s=%s%s ", m.number, name, report.Outage)
	}
	for _, h := range w.last.model(model).Hosts {
		if w.juju[model].machines[h.Machine] == nil && h.State.WithTool() {
			c.drops = append(c.drops, h.Machine)
		}
	}
	gone := slices.Clone(c.drops)
	return c.withPlan(func(ctx context.Context, p provider.Provider) (*provider.Plan, error) {
		plan, err := p.Import(ctx, request)
		w.gate.Lock()
		defer w.gate.Unlock()
		for name, down := range isDown {
			tell(w.inUse, name, true, err)
			tell(w.jujuSaidDown, name, down, err)
			w.jujuSaidUp[name] = !down && (err == nil || w.jujuSaidUp[name])
		}
		for _, name := range gone {
			tell(w.jujuSaidDown, name, false, err)
		}
		return plan, err
	})
}

// forgetEndedHandOvers clears the records of machines that no model has with Juju any more.
func (w *world) forgetEndedHandOvers() {
	withJuju := func(model, machine string) bool {
		h := hostOn(w.last.model(model).Hosts, machine)
		return h != nil && h.State.WithTool()
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	for model, m := range w.juju {
		for machine := range m.awaited {
			if !withJuju(model, machine) {
				delete(m.awaited, machine)
			}
		}
	}
	ended := func(machine string, _ bool) bool { return !withJuju(w.last.machines[machine].Model, machine) }
	maps.DeleteFunc(w.seenInJuju, ended)
	maps.DeleteFunc(w.mistakenForJuju, ended)
}
