//go:build integration && unix

package simulation

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// invariant is named by the way in which it is violated.
type invariant string

const (
	givenTwice   invariant = "given out twice"
	changeLost   invariant = "acknowledged change lost"
	leaked       invariant = "leaked"
	touched      invariant = "others touched"
	usedLostHost invariant = "lost host used"
	wrongAnswer  invariant = "wrong answer"
)

const violationPrefix = "violation: "

func (w *world) violated(which invariant, format string, args ...any) {
	w.t.Helper()
	if *until == "" || *until == string(which) {
		w.t.Errorf("%s%s: %s", violationPrefix, which, fmt.Sprintf(format, args...))
		w.counts.add(violationPrefix + string(which))
	}
}

// snapshot is berth's answers and the facts, while no call runs.
type snapshot struct {
	models   map[string]*provider.Plan
	machines map[string]inventory.Machine
	free     []string
	facts    map[string]fact
}

func (s *snapshot) model(name string) *provider.Model {
	if status := s.models[name]; status != nil {
		return &status.Model
	}
	return &provider.Model{}
}

func hostOn(hosts []provider.Host, machine string) *provider.Host {
	if at := slices.IndexFunc(hosts, func(h provider.Host) bool { return h.Machine == machine }); at >= 0 {
		return &hosts[at]
	}
	return nil
}

func (w *world) snapshot() *snapshot {
	s := &snapshot{models: map[string]*provider.Plan{}, machines: map[string]inventory.Machine{}}
	summaries, err := w.local.Models(w.t.Context())
	w.must(err)
	for _, summary := range summaries {
		s.models[summary.Name], err = w.local.Status(w.t.Context(), summary.Name)
		w.must(err)
	}
	all, err := w.local.Machines(w.t.Context(), provider.MachineQuery{})
	w.must(err)
	for _, m := range all.Machines {
		s.machines[m.Name] = m
	}
	free, err := w.local.Machines(w.t.Context(), provider.MachineQuery{FreeOnly: true})
	w.must(err)
	for _, m := range free.Machines {
		s.free = append(s.free, m.Name)
	}
	w.gate.Lock()
	defer w.gate.Unlock()
	s.facts = w.facts()
	return s
}

// checkInvariants follows every step.
func (w *world) checkInvariants() {
	now := w.snapshot()
	w.removeWipedAgents(now.facts)
	w.checkSingleHolders(now)
	w.checkNoLeaks(now)
	w.checkInventory(now)
	for model := range settings {
		w.checkAcknowledged(model, now)
		w.checkReadyHosts(model, now)
	}
	w.last = now
	w.stopIfFailed()
	w.forgetEndedHandOvers()
}

func (w *world) stopIfFailed() {
	if !w.t.Failed() {
		return
	}
	for name, m := range w.last.models {
		for _, h := range m.Holding() {
			w.note("%s has host %s on %s: %s, owned %v (%s); in fact %+v", name, h.ID, h.Machine, h.State, h.Owned, h.Cause, w.last.facts[h.Machine])
		}
	}
	w.t.FailNow()
}

// checkSingleHolders makes sure that no machine, and no room in LXD, has two holders.
func (w *world) checkSingleHolders(now *snapshot) {
	holders := map[string]string{}
	var mem inventory.Size
	for name, m := range now.models {
		for _, h := range m.Holding() {
			machine := h.Machine
			if h.Guest == nil {
				// A second record of one machine gets a suffix.
				machine, _, _ = strings.Cut(strings.ReplaceAll(machine, "-", "."), ".")
			} else {
				mem += h.Guest.Mem
			}
			if h.Guest != nil && now.machines[h.Machine].Member == "" {
				w.violated(givenTwice, "instance %s of %s does not count against its member's room", h.Machine, name)
			}
			if other := holders[machine]; other != "" || now.machines[h.Machine].Model != name {
				w.violated(givenTwice, "%s is held by %s and by %q, and listed as held by %q", h.Machine, name, other, now.machines[h.Machine].Model)
			}
			holders[machine] = name
			if other := w.jujuOf(h.Machine); other != "" && other != name && w.juju[other].machines[h.Machine].handed {
				w.violated(givenTwice, "%s was handed to Juju by %s, and is held by %s", h.Machine, other, name)
			}
		}
	}
	if room := lxdMembers * memberMem; mem > room {
		w.violated(givenTwice, "instances have %s of LXD's %s", mem, room)
	}
}

// checkNoLeaks makes sure that a model answers for all that berth has in a back end.
func (w *world) checkNoLeaks(now *snapshot) {
	for name, f := range now.facts {
		m := now.model(now.machines[name].Model)
		if h := hostOn(m.Holding(), name); f.berths() && (h == nil || !h.Owned || f.mark != m.Owner) {
			w.violated(leaked, "berth has %s (%+v), and no model owns it", name, f)
		}
	}
}

// checkWrite makes sure that a request is for nothing that others or Juju have, and deploys nothing that is out of service.
// It is a violation even if the back end would refuse. The caller holds the gate.
func (w *world) checkWrite(r *http.Request, op string) {
	facts := w.facts()
	for part := range strings.SplitSeq(r.URL.Path, "/") {
		name := strings.TrimPrefix(part, systemID(""))
		switch f := facts[name]; {
		case f.party == byOthers || f.party == byJuju || f.party == byBerth && w.jujuRuns(name):
			w.violated(touched, "%s %s reached %s, which is %+v", r.Method, r.URL, name, f)
		case f.outOfService && op == "deploy":
			w.violated(usedLostHost, "%s %s reached %s, which is %+v", r.Method, r.URL, name, f)
		}
	}
}

// checkHandedOver makes sure that a host was not unusable all through the step that handed it over. The caller holds the gate.
func (w *world) checkHandedOver(h *provider.Host, mark string, now fact) {
	started := h.State == provider.Ready
	before := w.factsBefore[h.Machine]
	if before == now && w.unusable(h.Machine, mark, started, now) {
		w.violated(usedLostHost, "%s was handed over as %s, and is %+v", h.Machine, h.State, now)
	}
}

// checkReadyHosts makes sure that a host is usable when it becomes ready, and that only others stop it.
func (w *world) checkReadyHosts(model string, now *snapshot) {
	m := now.model(model)
	for _, h := range m.Hosts {
		if h.State != provider.Ready {
			continue
		}
		f, was := now.facts[h.Machine], hostOn(w.last.model(model).Hosts, h.Machine)
		isNew := was == nil || was.State != provider.Ready
		takenMeanwhile := f.party == byOthers && f.serial != w.factsBefore[h.Machine].serial
		switch {
		case !w.unusable(h.Machine, m.Owner, true, f):
			if !f.hidden {
				delete(w.disturbed, h.Machine)
			}
		case isNew && !takenMeanwhile:
			w.violated(usedLostHost, "%s has made %s ready, which is %+v", model, h.Machine, f)
		case h.Owned && !f.running && !w.disturbed[h.Machine]:
			w.violated(changeLost, "%s has %s as ready, which is %+v", model, h.Machine, f)
		}
	}
}

// checkInventory makes sure that cordons and joins last.
func (w *world) checkInventory(now *snapshot) {
	for _, c := range w.calls {
		if c.cordon != nil {
			tell(w.cordoned, c.detail, *c.cordon, c.err)
		}
	}
	for name, want := range w.cordoned {
		if sourceOf(name) != lxdSource && want != unsure && now.machines[name].Cordoned != (want == yes) {
			w.violated(changeLost, "%s should have cordoned=%v", name, want == yes)
		}
	}
	for name, a := range w.agents {
		// MAAS may have named no system when berth last read it, which hides a silent agent until the next refresh. agentsAgree checks it then.
		if a.silent() && sourceOf(name) == maasSource {
			continue
		}
		if heard(name, now.facts[name]) && now.machines[name].MemUsableKiB == 0 {
			w.violated(changeLost, "the agent of %s has joined, and its report is gone", name)
		}
	}
}

// checkAcknowledged makes sure that a model has what it had and what its calls
// were told, but for what another call of the step may have changed.
func (w *world) checkAcknowledged(model string, now *snapshot) {
	calls := slices.DeleteFunc(slices.Clone(w.calls), func(c *call) bool { return c.model != model })
	anyOther := func(than *call, did func(*call) bool) bool {
		return slices.ContainsFunc(calls, func(c *call) bool { return c != than && did(c) })
	}
	has := now.model(model)
	checkKept := func(by *call, promised *provider.Model) {
		for _, h := range promised.Hosts {
			got := hostOn(has.Hosts, h.Machine)
			mustStayReady := h.State == provider.Ready && h.Owned && !w.disturbed[h.Machine]
			switch {
			case anyOther(by, func(c *call) bool { return c.dropsAny || slices.Contains(c.drops, h.Machine) }):
			case got == nil:
				w.violated(changeLost, "%s no longer has a host on %s", model, h.Machine)
			case got.State.WithTool():
			case h.State.WithTool(), mustStayReady && got.State != provider.Ready:
				w.violated(changeLost, "the host of %s on %s was %s, and is %s", model, h.Machine, h.State, got.State)
			}
		}
		if len(has.Units) < len(promised.Units) && !anyOther(by, func(c *call) bool { return c.dropsAny || len(c.drops) > 0 }) {
			w.violated(changeLost, "%s had %d units, and has %d", model, len(promised.Units), len(has.Units))
		}
	}
	checkKept(nil, w.last.model(model))
	for _, c := range calls {
		if c.err != nil {
			continue
		}
		checkKept(c, &c.plan.Model)
		switch grown := anyOther(c, func(c *call) bool { return c.adds }); {
		case c.kind == "apply" && !grown:
			w.checkApplied(has)
		case c.kind == "release" && !grown && !anyOther(c, func(c *call) bool { return c.kind == "import" }):
			for _, h := range has.Holding() {
				if (c.dropsAny || slices.Contains(c.drops, h.Machine)) && (h.State != provider.Retained || h.KnownAs == "") {
					w.violated(changeLost, "%s has released %s, and has it still", model, h.Machine)
				}
			}
		}
	}
}

// checkApplied makes sure that an apply that succeeded left no host on its way.
func (w *world) checkApplied(m *provider.Model) {
	for _, h := range m.Hosts {
		if (m.Settings.Deployer == provider.DeployerBerth || h.Guest != nil) && h.State != provider.Ready && !h.State.WithTool() {
			w.violated(changeLost, "%s was applied, and its host on %s is %s", m.Name, h.Machine, h.State)
		}
	}
}
