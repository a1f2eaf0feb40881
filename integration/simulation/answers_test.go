//go:build integration && unix

package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

// checkAnswers refreshes the sources with no faults, and compares what berth then says with the oracle.
func (w *world) checkAnswers() {
	w.finishMAASWork()
	w.freeWhatJujuLeft()
	w.must(w.alone(w.refresh()))
	// An agent can seem silent for a moment on a busy computer, so a difference must show twice.
	var c comparison
	attempts := 0
	rig.Eventually(w.t, "the inventory agrees with the agents", func() bool {
		c = comparison{world: w, snapshot: w.snapshot()}
		if !w.agentsAgree(c.snapshot) {
			return false
		}
		c.compare()
		attempts++
		return len(c.differences) == 0 || attempts == 2
	})
	w.counts.add("comparisons with the oracle")
	for _, outcome := range c.outcomes {
		w.counts.add(outcome)
	}
	for _, difference := range c.differences {
		w.violated(wrongAnswer, "%s", difference)
	}
	w.last = c.snapshot
	w.stopIfFailed()
	w.noteWhatBerthSaw()
}

// finishMAASWork ends every deployment and release, so that the facts hold still during a refresh.
func (w *world) finishMAASWork() {
	w.gate.Lock()
	defer w.gate.Unlock()
	for _, m := range w.maas.Machines() {
		w.maas.Edit(m.SystemID, finishWork)
	}
	w.updateTenancies()
}

// noteWhatBerthSaw records what berth has no excuse for not knowing, after a refresh.
func (w *world) noteWhatBerthSaw() {
	for _, a := range w.agents {
		a.missed = a.silent()
	}
	for name, m := range w.last.models {
		for _, h := range m.Hosts {
			if f := w.last.facts[h.Machine]; h.State.WithTool() && f.party == byJuju && f.mark == name && !f.hidden && !f.ownerErased {
				w.seenInJuju[h.Machine] = true
			}
		}
	}
}

// comparison is one reading of berth's answers beside the oracle's.
type comparison struct {
	world    *world
	snapshot *snapshot

	differences, outcomes []string
}

func (c *comparison) differs(format string, args ...any) {
	c.differences = append(c.differences, fmt.Sprintf(format, args...))
}

func (c *comparison) compare() {
	held := map[string]bool{}
	for _, status := range c.snapshot.models {
		for _, h := range status.Holding() {
			held[h.Machine] = true
		}
		for i := range status.Hosts {
			c.compareHost(status, &status.Hosts[i])
		}
		c.compareVerdict(status)
	}
	for name, f := range c.snapshot.facts {
		free := slices.Contains(c.snapshot.free, name)
		if want := c.world.expectFree(name, f); free && (held[name] || want == no) || !free && !held[name] && want == yes {
			m := c.snapshot.machines[name]
			c.differs("%s is listed with free=%v (unavailable %q, in use %q, cordoned %v), but is %+v", name, free, m.Unavailable, m.InUse, m.Cordoned, f)
		}
	}
	for _, name := range c.snapshot.free {
		if !c.snapshot.facts[name].exists {
			c.differs("%s is listed as free, but does not exist", name)
		}
	}
}

func answerFor(status *provider.Plan, h *provider.Host) answers {
	switch {
	case h.Taken != "":
		return taken
	case h.Down != "":
		return down
	case slices.Contains(status.Verdict.Unfit, h.ID):
		return unfit
	}
	return up
}

func (c *comparison) compareHost(status *provider.Plan, h *provider.Host) {
	q := &question{model: status.Name, mark: status.Owner, machine: h.Machine, state: h.State}
	if h.State.WithTool() {
		q.leftToJuju = h.KnownAs == systemID(h.Machine)
	} else {
		q.leftToJuju = status.Settings.Deployer != provider.DeployerBerth
	}
	if h.Guest != nil {
		q.member = h.Guest.Member
	}
	f := c.snapshot.facts[h.Machine]
	got, want := answerFor(status, h), c.world.expect(q, f)
	if got&want.answers == 0 {
		c.differs("%s has %s as %s and %s (%s%s), but it is %s: %+v", status.Name, h.Machine, h.State, got, h.Down, h.Taken, want.answers, f)
	}
	if want.why == "" || want.answers == got {
		c.outcomes = append(c.outcomes, "hosts that must be "+want.answers.String())
	} else {
		c.outcomes = append(c.outcomes, "hosts with several answers: "+want.why)
	}
	// Where another's instance stands says nothing of the host, and a hidden machine's zone cannot be read.
	knowable := f.exists && !f.hidden && (sourceOf(h.Machine) != lxdSource || f.ownedBy(status.Owner))
	if knowable && h.Zone != f.zone {
		c.differs("%s has %s in zone %q, but it is in %q", status.Name, h.Machine, h.Zone, f.zone)
	}
}

// compareVerdict works out the verdict, the lost units and the counts by zone from the hosts, which compareHost has checked.
func (c *comparison) compareVerdict(status *provider.Plan) {
	var want provider.Verdict
	hosts := map[string]*provider.Host{}
	for i := range status.Hosts {
		h := &status.Hosts[i]
		hosts[h.ID] = h
		switch answerFor(status, h) {
		case down:
			want.Down = append(want.Down, h.ID)
		case taken:
			want.Taken = append(want.Taken, h.ID)
		case unfit:
			want.Unfit = append(want.Unfit, h.ID)
		}
	}
	for _, app := range status.Applications {
		degraded := provider.Degraded{Application: app.Name}
		byZone := map[string]provider.ZoneCount{}
		for _, u := range status.Units {
			if u.Application() != app.Name {
				continue
			}
			h := hosts[u.Host]
			isLost := answerFor(status, h)&lost != 0
			if isLost != (u.Down != "") || u.Zone != h.Zone {
				c.differs("%s has %s in zone %q with down=%q, but its host is %s in %q", status.Name, u.Name, u.Zone, u.Down, answerFor(status, h), h.Zone)
			}
			degraded.Units++
			count := byZone[h.Zone]
			if isLost {
				degraded.Down = append(degraded.Down, u.Name)
				count.Down++
			} else {
				count.Units++
			}
			byZone[h.Zone] = count
			if app.Spread == provider.SpreadDistinct && count.Units+count.Down > 1 && !slices.Contains(want.Unmet, app.Name) {
				want.Unmet = append(want.Unmet, app.Name)
				c.outcomes = append(c.outcomes, "hard policies that must be unmet")
			}
		}
		c.compareZoneCounts(status, app.Name, byZone)
		switch left := degraded.Units - len(degraded.Down); {
		case len(degraded.Down) == 0:
			continue
		case left == 0:
			degraded.Loses = provider.LossAll
		case left <= len(degraded.Down):
			degraded.Loses = provider.LossMajority
		}
		want.Degraded = append(want.Degraded, degraded)
	}
	want.OK = len(want.Down)+len(want.Taken)+len(want.Unfit)+len(want.Unmet) == 0
	if got, want := describeVerdict(status.Verdict), describeVerdict(&want); got != want {
		c.differs("%s has the verdict %s, but its hosts make it %s", status.Name, got, want)
	}
}

func (c *comparison) compareZoneCounts(status *provider.Plan, app string, want map[string]provider.ZoneCount) {
	for _, spread := range status.Spreads {
		if spread.Application != app {
			continue
		}
		for _, got := range slices.Concat(spread.Zones, spread.Outside) {
			if count := want[got.Zone]; strings.HasPrefix(got.Zone, "az") && (got.Units != count.Units || got.Down != count.Down) {
				c.differs("%s counts %+v for %s, but %d are up there and %d down", status.Name, got, app, count.Units, count.Down)
			}
		}
	}
}

// describeVerdict leaves out the evidence, and the order of the applications.
func describeVerdict(v *provider.Verdict) string {
	degraded := slices.SortedFunc(slices.Values(v.Degraded), func(a, b provider.Degraded) int { return strings.Compare(a.Application, b.Application) })
	return fmt.Sprintf("{ok %v, down %v, taken %v, unfit %v, unmet %v, degraded %+v}", v.OK, v.Down, v.Taken, v.Unfit, v.Unmet, degraded)
}
