//go:build integration && unix

package simulation

import (
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// answers is a set of things that a status can say of a host.
type answers int

const (
	up answers = 1 << iota
	down
	taken
	unfit

	lost = down | taken
)

func (a answers) String() string {
	var words []string
	for bit, word := range []string{"up", "down", "taken", "unfit"} {
		if a&(1<<bit) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}

// question is a host as a status presents it, without the findings that are to be checked.
type question struct {
	model, mark, machine string
	state                provider.State
	// leftToJuju is set if Juju, and not berth, takes the machine from MAAS.
	leftToJuju bool
	// member is where an LXD instance is planned, or was last seen.
	member string
}

// started reports whether the host is presented as one that is in service.
func (q *question) started() bool { return q.state == provider.Ready || q.state.WithTool() }

// expectation is what the oracle accepts. If that is more than one answer, why says what keeps berth from knowing.
type expectation struct {
	answers answers
	why     string
}

func exactly(a answers) expectation { return expectation{answers: a} }

// expect says what a status must say of a host after a refresh. It reads only the facts and the simulation's own records.
func (w *world) expect(q *question, f fact) expectation {
	var e expectation
	switch sourceOf(q.machine) {
	case maasSource:
		e = w.expectInMAAS(q, f)
	case lxdSource:
		e = w.expectInLXD(q, f)
	default:
		e = exactly(up)
		if f.outOfService {
			e = exactly(down)
		}
	}
	silent := w.agents[q.machine] != nil && w.agents[q.machine].silent()
	// Taken outranks down, which outranks the rest.
	switch {
	case e.answers&^lost == 0:
	case q.state == provider.Failed, silent && heard(q.machine, f), w.jujuSaidDown[q.machine] == yes:
		e.answers = e.answers&taken | down
	case silent:
		e = expectation{e.answers | down, "its agent is silent, and MAAS does not say that its system is still there"}
	case w.jujuSaidDown[q.machine] == unsure:
		e = expectation{e.answers | down, "an import failed, perhaps after it was recorded"}
	}
	return e
}

func (w *world) expectInLXD(q *question, f fact) expectation {
	switch {
	case f.exists && !f.ownedBy(q.mark) && f.outOfService:
		return expectation{lost, "LXD shows no marks of an instance on an offline member"}
	case f.exists && !f.ownedBy(q.mark):
		return exactly(taken)
	case f.outOfService, q.started() && !f.running, !f.exists && w.members[q.member].offline:
		return exactly(down)
	}
	return exactly(up)
}

func (w *world) expectInMAAS(q *question, f fact) expectation {
	own := f.ownedBy(q.mark) || q.leftToJuju && f.party == byJuju && f.mark == q.model
	switch {
	case !f.exists:
		return exactly(down)
	case own && f.party == byJuju && w.mistakenForJuju[q.machine] && (f.hidden || !f.outOfService && !f.ownerErased):
		return expectation{up | taken, "berth's own user has had the machine since its hand-over"}
	case f.hidden:
		return w.expectHidden(q, own)
	case f.outOfService:
		return exactly(down)
	case f.ownerErased && q.started() && (q.state != provider.HandedOver || !q.leftToJuju):
		return exactly(down)
	case f.ownerErased:
		return expectation{down | unfit, "it is Deployed, and MAAS has erased its owner"}
	case f.party == nobody:
		return w.expectUnallocated(q)
	case own && q.state.WithTool(), f.ownedBy(q.mark):
		return exactly(up)
	case !q.leftToJuju:
		return exactly(taken)
	case !q.state.WithTool() && f.user == w.keyUser:
		return expectation{up | taken, "berth's own user has a machine that is reserved for a deploy tool"}
	case f.user != w.jujuUser && w.jujuUserShown(q, f):
		return exactly(taken)
	case q.state.WithTool() && !w.seenInJuju[q.machine] && (f.user == w.keyUser || q.state == provider.Confirmed):
		return expectation{up | taken, "berth never saw the machine while Juju had it"}
	}
	return exactly(taken)
}

// jujuUserShown reports whether a model's other hosts have shown berth as which user Juju works, in time to judge a
// tenancy. Once an import has confirmed a host, the first sight of its machine counts, since Juju can be given one that
// another user has deployed.
func (w *world) jujuUserShown(q *question, f fact) bool {
	for name, m := range w.juju[q.model].machines {
		inTime := q.state == provider.HandedOver || m.serial < f.serial && w.keyUserSince < f.serial
		if m.handed && inTime && w.seenInJuju[name] && w.jujuRuns(name) && !w.tenancies[name].ownerErased {
			return true
		}
	}
	return false
}

// expectHidden is for a machine of which berth's key learns only that another user has it.
func (w *world) expectHidden(q *question, own bool) expectation {
	const why = "MAAS hides the machine from berth's key"
	switch {
	case !q.leftToJuju || !q.state.WithTool():
		return exactly(taken)
	case own && w.jujuSaidUp[q.machine]:
		return exactly(up)
	case !own && w.seenInJuju[q.machine] && w.jujuUser == w.keyUser:
		return exactly(taken)
	}
	return expectation{up | taken, why}
}

func (w *world) expectUnallocated(q *question) expectation {
	switch {
	case !q.started():
		return exactly(up)
	case q.state != provider.HandedOver || !q.leftToJuju || w.seenInJuju[q.machine]:
		return exactly(down)
	case w.mistakenForJuju[q.machine]:
		return expectation{up | down, "berth's own user has had the machine since its hand-over"}
	case w.awaitedByJuju(q.model, q.machine):
		return exactly(up)
	}
	return expectation{up | down, "berth never saw the machine while Juju had it"}
}

// expectFree says whether a machine that no model holds must be listed as free.
func (w *world) expectFree(machine string, f fact) belief {
	silent := sourceOf(machine) == inventory.ManualSource && w.agents[machine] != nil && w.agents[machine].silent()
	switch {
	case !f.available || silent || w.cordoned[machine] == yes || w.inUse[machine] == yes:
		return no
	case w.cordoned[machine] == unsure || w.inUse[machine] == unsure:
		return unsure
	}
	return yes
}

// unusable reports whether a host is beyond doubt one that must not be started or handed over.
func (w *world) unusable(machine, mark string, started bool, f fact) bool {
	if a := w.agents[machine]; a != nil && a.missed && heard(machine, f) {
		return true
	}
	switch {
	case !f.exists || f.outOfService:
		return true
	case sourceOf(machine) == inventory.ManualSource:
		return false
	case started:
		return !f.ownedBy(mark) || !f.running || f.ownerErased
	}
	return !f.available
}
