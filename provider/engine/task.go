package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// underWay is the cause of a state that is waiting on nothing else.
const underWay = "under way; if that was cut short, berth apply finishes it"

// step is what a task needs next. A run takes the earliest that any task needs.
type step int

const (
	look step = iota
	release
	replan
	acquire
	start
	wait
	done
)

// task is one host's way through one run.
type task struct {
	host provider.Host
	next step
	seen source.Sighting
	err  error // why it ended short

	former  bool // it is among the model's former hosts
	leaving bool // it is to end up back with its source
	forJuju bool // it is only checked for being free
	// What this run has done, so that nothing is tried for ever.
	looked, acquired, started, released bool
	// unsaved is set while the inventory lacks the last sighting.
	unsaved bool
	// wiped is set while the inventory does not know that the machine's system has gone.
	wiped bool
	told  provider.Progress
}

// see decides a task's state and next step from what its source shows.
func (t *task) see(s source.Sighting) {
	h, first := &t.host, !t.looked
	t.seen, t.looked, t.unsaved = s, true, true
	if s.Phase.Ours() {
		h.InstanceID, h.Address, h.SSHUser = cmp.Or(s.InstanceID, h.InstanceID), cmp.Or(s.Address, h.Address), cmp.Or(s.SSHUser, h.SSHUser)
	} else if h.Owned && (h.State == provider.Releasing || s.Phase == source.Free) {
		t.wiped = true
	}
	switch {
	case t.leaving && !s.Phase.Ours():
		h.Owned, h.Address = false, ""
		t.move(provider.Reserved, "given back, since the model's hosts could not all be had", done)
	case h.State == provider.Ready && !t.leaving && s.Phase.Ours():
		t.next = done
	case h.State == provider.Ready && !t.leaving:
		h.Owned = false
		t.fail(fmt.Errorf("source %s no longer holds it for the model (%s)", h.Source, s.Detail))
	case s.Phase == source.Releasing:
		t.move(provider.Releasing, cmp.Or(s.Detail, underWay), wait)
	case t.leaving && t.released:
		t.fail(fmt.Errorf("it was not released: %s", s.Detail))
	case t.leaving, s.Phase == source.Failed && first:
		t.next = release
	case s.Phase == source.Lost:
		h.Owned, t.next = false, replan
	case t.forJuju:
		t.move(provider.Reserved, "", done)
	case s.Phase == source.Free && !t.acquired:
		t.next = acquire
	case s.Phase == source.Held && !t.started:
		t.move(provider.Allocated, "waiting for all of the model's hosts to be held", start)
	case s.Phase == source.Starting:
		t.move(provider.Deploying, cmp.Or(s.Detail, underWay), wait)
	case s.Phase == source.Running:
		t.move(provider.Ready, "", done)
	default:
		t.fail(errors.New(cmp.Or(s.Detail, "its source did not bring it up")))
	}
}

// awaited reports whether the model needs this host, and does not hold it yet.
func (t *task) awaited() bool {
	switch {
	case t.leaving || t.forJuju || t.started || t.host.State == provider.Ready:
		return false
	case t.released && !t.acquired:
		return true
	}
	return !t.seen.Phase.Ours() || t.seen.Phase == source.Releasing
}

func (t *task) move(state provider.State, cause string, next step) {
	t.host.State, t.host.Cause, t.next = state, cause, next
}

func (t *task) fail(err error) {
	t.err = err
	t.move(provider.Failed, err.Error(), done)
}

// halt ends a task where it stands, for a reason that is not its machine's.
func (t *task) halt(err error) {
	if t.next = done; t.host.State != provider.Ready {
		t.host.Cause = fmt.Sprintf("stopped: %v; berth apply goes on from here", err)
	}
}

func (t *task) String() string { return fmt.Sprintf("host %s (%s)", t.host.ID, t.host.Machine) }

// loss says why the host cannot have its machine.
func (t *task) loss() string {
	return fmt.Sprintf("host %s cannot have %s: %s", t.host.ID, t.host.Machine, t.seen.Detail)
}
