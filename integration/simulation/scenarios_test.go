//go:build integration && unix

package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// scenario is a dangerous sequence that chance alone would seldom bring about. It is played in the middle of a world's
// random history: a new host is brought to a stage, events befall its machine, and an operator makes a call.
type scenario struct {
	model  string
	stage  stage
	events []event
	then   followUp
}

// stage is how far a host has come.
type stage string

const (
	reserved      stage = "reserved"
	ready         stage = "ready"
	awaited       stage = "handed over"
	deployed      stage = "deployed by Juju"
	imported      stage = "imported"
	releaseFailed stage = "in a failed release"
	halfReleased  stage = "in an interrupted release"
)

type followUp string

const (
	thenRefresh   followUp = "refresh"
	thenApply     followUp = "apply"
	thenRelease   followUp = "release"
	thenHandOver  followUp = "hand over"
	thenImport    followUp = "import"
	thenChangeKey followUp = "change to another user's key"
)

// refreshed stands among a scenario's events for a refresh, which lets berth see what has happened so far.
var refreshed = event{name: "refresh"}

var scenarios = []scenario{
	{"ceph", ready, []event{takenBySameUser}, thenRelease},
	{"edge", ready, []event{replacedByOthers}, thenRelease},
	{"ceph", ready, []event{rescued}, thenHandOver},
	{"lpars", reserved, []event{declaredDown}, thenApply},
	{"ceph", releaseFailed, []event{markedBroken, repaired, takenBySameUser}, thenApply},
	{"edge", ready, []event{movedToMember}, thenRefresh},
	{"stack", deployed, []event{released}, thenRefresh},
	{"ceph", ready, []event{takenByRival}, thenRelease},
	{"edge", ready, []event{stopped}, thenHandOver},
	{"stack", reserved, []event{takenByRival}, thenHandOver},
	{"ceph", halfReleased, []event{takenBySameUser}, thenApply},
	{"edge", ready, []event{memberOffline}, thenRefresh},
	{"ceph", ready, []event{markedBroken}, thenApply},
	{"stack", deployed, []event{takenBySameUser}, thenRefresh},
	{"edge", reserved, []event{replacedByOthers}, thenApply},
	{"ceph", reserved, []event{takenBySameUser}, thenApply},
	{"ceph", ready, nil, thenChangeKey},
	{"edge", ready, []event{memberEvacuated}, thenRefresh},
	{"stack", imported, []event{jujuLosesAgent}, thenImport},
	{"ceph", ready, []event{deletedFromMAAS}, thenRefresh},
	{"edge", halfReleased, []event{replacedByOthers}, thenApply},
	{"stack", awaited, []event{takenByRival}, thenRefresh},
	{"stack", awaited, []event{takenByRival, refreshed, released}, thenRefresh},
	{"ceph", ready, []event{movedToOtherZone}, thenRefresh},
	{"ceph", ready, []event{markedBroken, repaired}, thenRelease},
	{"edge", ready, []event{deletedFromLXD}, thenHandOver},
}

func (s *scenario) String() string {
	parts := []string{fmt.Sprintf("scenario: a host of %s is %s", s.model, s.stage)}
	for _, e := range s.events {
		parts = append(parts, e.name)
	}
	return strings.Join(append(parts, string(s.then)), "; ")
}

// playScenario counts a scenario only if the world allowed all of it.
func (w *world) playScenario(s *scenario) {
	w.note("%s", s)
	machine := w.prepare(s)
	if machine == "" {
		// The model may be stuck on what happened to it earlier, or the fleet used up.
		w.makeRoom(s.model)
		machine = w.prepare(s)
	}
	if machine == "" || !w.causeAll(s.events, machine) {
		w.counts.add("scenarios that the world did not allow")
		return
	}
	switch s.then {
	case thenApply:
		_ = w.alone(w.apply(s.model, provider.Request{Model: s.model}, true))
	case thenRelease:
		_ = w.alone(w.release(s.model, machine))
	case thenHandOver:
		_ = w.alone(w.handOver(s.model, false))
	case thenImport:
		_ = w.alone(w.importModel(s.model))
	case thenChangeKey:
		w.changeKey(rivalUser)
	}
	w.checkAnswers()
	w.counts.add(s.String())
}

func (w *world) causeAll(events []event, machine string) bool {
	for _, e := range events {
		if e.name == refreshed.name {
			w.checkAnswers()
			continue
		}
		w.gate.Lock()
		happened := w.cause(e, machine)
		w.gate.Unlock()
		if !happened {
			return false
		}
	}
	return true
}

// prepare brings a new host to a scenario's stage, and returns its machine, or "" if it could not.
func (w *world) prepare(s *scenario) string {
	// What Juju has of a model already shows berth as which user it works.
	if s.stage == awaited && w.chance(70) {
		w.prepare(&scenario{model: s.model, stage: deployed})
	}
	before := w.last.model(s.model).Holding()
	request := w.oneMoreUnit(s.model)
	first := w.apply(s.model, request, true)
	if s.stage == reserved {
		first = w.reserve(request)
	}
	if w.alone(first) != nil {
		return ""
	}
	hosts := w.last.model(s.model).Hosts
	at := slices.IndexFunc(hosts, func(h provider.Host) bool { return hostOn(before, h.Machine) == nil })
	if at < 0 || !w.advance(s, hosts[at].Machine) {
		return ""
	}
	return hosts[at].Machine
}

// advance takes a host on from where an apply or a reserve has left it.
func (w *world) advance(s *scenario, machine string) bool {
	switch s.stage {
	case awaited:
		return w.alone(w.handOver(s.model, true)) == nil
	case deployed, imported:
		if w.alone(w.handOver(s.model, false)) != nil || w.jujuOf(machine) == "" {
			return false
		}
		w.checkAnswers()
		return s.stage == deployed || w.alone(w.importModel(s.model)) == nil
	case releaseFailed:
		w.editNode(machine, func(m *maastest.Machine) { m.FailsRelease = true })
		return w.alone(w.release(s.model, machine)) != nil
	case halfReleased:
		c := w.release(s.model, machine)
		w.play([]*call{c}, faults{{atWrite: true, count: 1}: func(*request) { w.crash(c) }}, noCrash)
		return hostOn(w.last.model(s.model).Former, machine) != nil
	}
	_, inFile := w.fleetFile[machine]
	return s.model != "lpars" || inFile
}

// makeRoom gives up a model, and undoes what others have done.
func (w *world) makeRoom(model string) {
	w.restoreAll()
	_ = w.leaveJuju(model)
	if w.last.models[model] != nil {
		_ = w.alone(w.release(model))
	}
	w.checkAnswers()
}
