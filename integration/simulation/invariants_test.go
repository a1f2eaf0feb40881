//go:build integration && unix

package simulation

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maas/maastest"
)

// The invariants.
const (
	twice   = "given out twice"
	lost    = "acknowledged change lost"
	leaked  = "leaked"
	touched = "others touched"
)

func (w *world) broken(invariant, format string, args ...any) {
	w.t.Helper()
	w.t.Errorf("%s: %s", invariant, fmt.Sprintf(format, args...))
}

// sight is the state and the back ends, while no call runs.
type sight struct {
	models   map[string]*provider.Model
	machines map[string]inventory.Machine
	holdings map[string]holding
}

func (s *sight) model(name string) *provider.Model {
	if m := s.models[name]; m != nil {
		return m
	}
	return &provider.Model{}
}

func hostOn(hosts []provider.Host, machine string) *provider.Host {
	if at := slices.IndexFunc(hosts, func(h provider.Host) bool { return h.Machine == machine }); at >= 0 {
		return &hosts[at]
	}
	return nil
}

func (w *world) look() *sight {
	s := &sight{models: map[string]*provider.Model{}, machines: map[string]inventory.Machine{}}
	summaries, err := w.local.Models(w.t.Context())
	w.must(err)
	for _, summary := range summaries {
		status, err := w.local.Status(w.t.Context(), summary.Name)
		w.must(err)
		s.models[summary.Name] = &status.Model
	}
	list, err := w.local.Machines(w.t.Context(), provider.MachineQuery{})
	w.must(err)
	for _, m := range list.Machines {
		s.machines[m.Name] = m
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	s.holdings = w.holdings()
	return s
}

func (w *world) check() {
	now := w.look()
	w.buryAgents(now)
	w.checkOnce(now)
	w.checkRecorded(now)
	w.checkInventory(now)
	for model := range settings {
		w.checkAcknowledged(model, now)
	}
	if w.seen = now; w.t.Failed() {
		for name, m := range now.models {
			for _, h := range m.Holding() {
				w.note("%s has host %s on %s: %s, owned %v (%s); its source has %+v", name, h.ID, h.Machine, h.State, h.Owned, h.Cause, now.holdings[h.Machine])
			}
		}
		w.t.FailNow()
	}
}

// checkOnce makes sure that no machine, and no room in LXD, has two holders.
func (w *world) checkOnce(now *sight) {
	holders, mem := map[string]string{}, inventory.Size(0)
	for name, m := range now.models {
		for _, h := range m.Holding() {
			// A second record of one machine gets a suffix.
			itself := h.Machine
			if h.Guest == nil {
				itself, _, _ = strings.Cut(strings.ReplaceAll(itself, "-", "."), ".")
			} else if mem += h.Guest.Mem; now.machines[h.Machine].Member == "" {
				w.broken(twice, "instance %s of %s does not count against its server's room", h.Machine, name)
			}
			if other := holders[itself]; other != "" || now.machines[h.Machine].Model != name {
				w.broken(twice, "%s is held by %s and by %q, and listed as held by %q", h.Machine, name, other, now.machines[h.Machine].Model)
			}
			holders[itself] = name
			if other := w.jujuOf(h.Machine); other != "" && other != name && w.juju[other].machines[h.Machine].handed {
				w.broken(twice, "%s was handed to Juju by %s, and is held by %s", h.Machine, other, name)
			}
		}
	}
	if mem > lxdMem {
		w.broken(twice, "instances have %s of LXD's %s", mem, lxdMem)
	}
}

// checkRecorded makes sure that a model answers for all that berth has in a back end.
func (w *world) checkRecorded(now *sight) {
	for name, at := range now.holdings {
		m := now.model(now.machines[name].Model)
		h := hostOn(m.Holding(), name)
		if at.berths && (h == nil || !h.Owned || at.mark != "" && at.mark != m.Owner) {
			w.broken(leaked, "%s has %s as berth's (%q), and no model owns it", at.source, name, at.mark)
		}
	}
}

// othersHoldings are those that berth must not change: other users', and its own that Juju runs. The caller holds the gate.
func (w *world) othersHoldings() map[string]holding {
	others := w.holdings()
	maps.DeleteFunc(others, func(name string, at holding) bool { return at.berths && w.jujuOf(name) == "" })
	return others
}

func (w *world) checkUntouched(others map[string]holding, r *http.Request) {
	now := w.holdings()
	for name, was := range others {
		if now[name] != was || r.Method != http.MethodGet && slices.Contains(strings.Split(strings.ReplaceAll(r.URL.Path, "/id-", "/"), "/"), name) {
			w.broken(touched, "%s %s reached %s, which was %+v", r.Method, r.URL, name, was)
		}
	}
}

// checkInventory makes sure that cordons and joins last.
func (w *world) checkInventory(now *sight) {
	for _, c := range w.calls {
		if c.cordon != nil || c.kind == "replace" {
			delete(w.cordons, c.detail)
		}
		if c.cordon != nil && c.err == nil {
			w.cordons[c.detail] = *c.cordon
		}
	}
	for name, want := range w.cordons {
		if now.machines[name].Cordoned != want {
			w.broken(lost, "%s should have cordoned=%v", name, want)
		}
	}
	for name := range w.agents {
		if now.machines[name].MemUsableKiB == 0 {
			w.broken(lost, "the agent of %s has joined, and its report is gone", name)
		}
	}
}

// checkAcknowledged makes sure that a model has what it had and what its calls
// were told, but for what another call of the step may have changed.
func (w *world) checkAcknowledged(model string, now *sight) {
	calls := slices.DeleteFunc(slices.Clone(w.calls), func(c *call) bool { return c.model != model })
	anyOther := func(than *call, did func(*call) bool) bool {
		return slices.ContainsFunc(calls, func(c *call) bool { return c != than && did(c) })
	}
	has := now.model(model)
	kept := func(by *call, promised *provider.Model) {
		for _, h := range promised.Hosts {
			got := hostOn(has.Hosts, h.Machine)
			switch {
			case anyOther(by, func(c *call) bool { return c.dropsAny || slices.Contains(c.drops, h.Machine) }):
			case got == nil:
				w.broken(lost, "%s no longer has a host on %s", model, h.Machine)
			case h.State.WithTool() && !got.State.WithTool(), h.State == provider.Ready && h.Owned && got.State != h.State && !got.State.WithTool() && !w.wiped[h.Machine]:
				w.broken(lost, "the host of %s on %s was %s, and is %s", model, h.Machine, h.State, got.State)
			}
		}
		if len(has.Units) < len(promised.Units) && !anyOther(by, func(c *call) bool { return c.dropsAny || len(c.drops) > 0 }) {
			w.broken(lost, "%s had %d units, and has %d", model, len(promised.Units), len(has.Units))
		}
	}
	kept(nil, w.seen.model(model))
	for _, c := range calls {
		if c.err != nil {
			continue
		}
		kept(c, &c.plan.Model)
		switch grown := anyOther(c, func(c *call) bool { return c.adds }); {
		case c.kind == "apply" && !grown:
			w.checkApplied(has)
		case c.kind == "release" && !grown && !anyOther(c, func(c *call) bool { return c.kind == "import" }):
			for _, h := range has.Holding() {
				if (c.dropsAny || slices.Contains(c.drops, h.Machine)) && (h.State != provider.Retained || h.KnownAs == "") {
					w.broken(lost, "%s has released %s, and has it still", model, h.Machine)
				}
			}
		}
	}
	for _, h := range has.Hosts {
		if at := now.holdings[h.Machine]; h.State == provider.Ready && at.berths && at.running {
			delete(w.wiped, h.Machine)
		} else if h.State == provider.Ready && h.Owned && !w.wiped[h.Machine] {
			w.broken(lost, "%s has %s as ready, and its source has %+v", model, h.Machine, at)
		}
	}
}

// checkApplied makes sure that an apply that succeeded left no host on its way.
func (w *world) checkApplied(m *provider.Model) {
	for _, h := range m.Hosts {
		if (m.Settings.Deployer == provider.DeployerBerth || h.Guest != nil) && h.State != provider.Ready && !h.State.WithTool() {
			w.broken(lost, "%s was applied, and its host on %s is %s", m.Name, h.Machine, h.State)
		}
	}
}

// settle ends the faults and has Juju let go. After an apply the state and the back ends
// must agree exactly, and after a release berth must have nothing left.
func (w *world) settle() {
	w.note("settling")
	w.named = map[string]bool{}
	w.awaitAgents()
	for _, name := range w.nodes {
		w.maas.Edit("id-"+name, func(m *maastest.Machine) { m.Failure = "" })
	}
	alone := func(c *call) error {
		w.play([]*call{c}, nil, -1)
		return c.err
	}
	for _, model := range keys(w.seen.models) {
		for _, machine := range keys(w.juju[model].machines) {
			w.removeFromJuju(model, machine)
		}
		w.must(alone(w.importModel(model)))
	}
	w.settling = true
	w.must(alone(w.refresh()))
	for _, model := range keys(w.seen.models) {
		// The first may only find that a host was wiped, or that its name is taken.
		var err error
		for range 2 {
			if w.seen.models[model] != nil {
				err = alone(w.apply(model, provider.Request{Model: model}, true))
			}
		}
		if err != nil {
			w.tally.add("final applies refused")
			// It is for the operator to replace an instance that was wiped after its hand-over, or whose name another has taken.
			beyondReach := func(h provider.Host) bool {
				at, there := w.seen.holdings[h.Machine]
				return h.Guest != nil && (h.State.WithTool() && !there || there && !at.berths)
			}
			if !errors.Is(err, provider.ErrNoPlacement) && !slices.ContainsFunc(w.seen.model(model).Hosts, beyondReach) {
				w.broken(lost, "with no faults, model %s cannot be finished: %v", model, err)
			}
			continue
		}
		w.tally.add("final applies")
		for _, h := range w.seen.model(model).Hosts {
			if at := w.seen.holdings[h.Machine]; !h.State.WithTool() && h.Owned != (at.berths && at.running) {
				w.broken(leaked, "%s has %s as owned=%v, and its source has %+v", model, h.Machine, h.Owned, at)
			}
		}
	}
	for _, model := range keys(w.seen.models) {
		w.must(alone(w.release(model)))
	}
	for name := range w.seen.models {
		w.broken(leaked, "model %s outlives its release", name)
	}
	for name, m := range w.seen.machines {
		if m.Member != "" {
			w.broken(leaked, "instance %s still takes room", name)
		}
	}
}
