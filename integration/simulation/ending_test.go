//go:build integration && unix

package simulation

import (
	"errors"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// end stops the faults, has others repair what they broke, and has Juju let go. After an apply the
// state and the back ends must agree exactly, and after a release berth must have nothing left.
func (w *world) end() {
	w.note("the end")
	w.restoreAll()
	w.changeKey(adminUser) // an admin who rescued a machine still owns it
	for _, model := range keys(w.last.models) {
		w.must(w.leaveJuju(model))
	}
	w.ending = true
	w.checkAnswers()
	for _, model := range keys(w.last.models) {
		w.checkFinalApply(model)
	}
	for _, model := range keys(w.last.models) {
		w.must(w.alone(w.release(model)))
	}
	for name := range w.last.models {
		w.violated(leaked, "model %s outlives its release", name)
	}
	for name, m := range w.last.machines {
		if m.Member != "" {
			w.violated(leaked, "instance %s still takes room", name)
		}
	}
}

// restoreAll ends every outage, and has others give back what they took.
func (w *world) restoreAll() {
	w.gate.Lock()
	defer w.gate.Unlock()
	w.restoreMembers()
	for _, name := range keys(w.facts()) {
		w.restore(name, w.facts()[name])
		switch sourceOf(name) {
		case maasSource:
			w.editNode(name, func(m *maastest.Machine) { m.Failure, m.FailsRelease = "", false })
		case lxdSource:
			w.cause(restarted, name)
		}
	}
}

// leaveJuju removes all of a model's machines from Juju, and imports that.
func (w *world) leaveJuju(model string) error {
	w.gate.Lock()
	clear(w.juju[model].awaited)
	for _, machine := range keys(w.juju[model].machines) {
		w.removeFromJuju(model, machine)
	}
	w.gate.Unlock()
	if w.last.models[model] == nil {
		return nil
	}
	return w.alone(w.importModel(model))
}

func (w *world) checkFinalApply(model string) {
	// The first may only find that a host is no longer the model's.
	var err error
	for range 2 {
		if w.last.models[model] != nil {
			err = w.alone(w.apply(model, provider.Request{Model: model}, true))
		}
	}
	m := w.last.model(model)
	if err != nil {
		w.counts.add("final applies refused")
		// It is for the operator to replace an instance that was deleted after its hand-over.
		deleted := func(h provider.Host) bool {
			return h.Guest != nil && h.State.WithTool() && !w.last.facts[h.Machine].exists
		}
		if !errors.Is(err, provider.ErrNoPlacement) && !slices.ContainsFunc(m.Hosts, deleted) {
			w.violated(changeLost, "with no faults, model %s cannot be finished: %v", model, err)
		}
		return
	}
	w.counts.add("final applies")
	for _, h := range m.Hosts {
		if f := w.last.facts[h.Machine]; !h.State.WithTool() && h.Owned != (f.berths() && f.running) {
			w.violated(leaked, "%s has %s as owned=%v, which is %+v", model, h.Machine, h.Owned, f)
		}
	}
}
