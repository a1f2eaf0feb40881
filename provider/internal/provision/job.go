package provision

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

// goal is what a run wants for a host.
type goal int

const (
	bringUp   goal = iota
	checkFree      // its deploy tool will take the machine; berth only checks that it still can
	giveBack
)

// step is what a job needs next. A run takes the earliest that any job needs.
type step int

const (
	observe step = iota
	release
	replan
	acquire
	start
	wait
	done
)

// job is one host's way through one run.
type job struct {
	host   provider.Host
	former bool // it is among the model's former hosts
	goal   goal
	next   step
	status source.Status // what its source last showed
	err    error         // why it ended short

	// report is its source's on the machine, which each status renews. It is zero for a machine that no API controls.
	report inventory.Machine
	// wasReady is set if the host was up before the run, which so does not depend on it.
	wasReady bool

	// What this run has done, so that nothing is tried for ever.
	observed, acquired, started, released bool
	// unsaved is set while the inventory lacks the last status.
	unsaved bool
	// wiped is set while the inventory does not know that the machine's system has gone.
	wiped bool
	// sentBack is set once this run has made a release, or seen one under way.
	sentBack bool
	// foreign is set if the machine was to go back, but turned out not to be the model's.
	foreign bool
	// named is set if the operator has just asked to release this very machine.
	named bool
	// spared is set if the machine was to go back, but someone has put it out of service.
	spared bool
	// overdue is set if an earlier run gave up waiting for the host. If it is still not up, it is deployed afresh.
	overdue bool
	// annotated is set once this run has seen to the machine's annotations.
	annotated bool
	told      provider.Progress
}

// update decides a job's state and next step from what its source shows.
func (j *job) update(s source.Status) {
	h, first := &j.host.Instance, !j.observed
	j.sentBack = j.sentBack || j.released || s.Phase == source.Releasing
	j.status, j.observed, j.unsaved = s, true, true
	observation := machines.Observation{Host: j.host, Status: s}
	j.report = observation.Report(j.report)
	unseen := j.report.Custody == inventory.CustodyUnseen
	if s.Phase.Ours() {
		h.InstanceID, h.Address, h.SSHUser = cmp.Or(s.InstanceID, h.InstanceID), cmp.Or(s.Address, h.Address), cmp.Or(s.SSHUser, h.SSHUser)
	} else if observation.Wiped() || h.Owned && !unseen && h.State == provider.Releasing {
		j.wiped = true
	}
	leaving := j.goal == giveBack
	failed := s.Phase == source.Failed || s.Phase == source.Starting && j.overdue
	outOfService := j.report.Outage == inventory.Broken
	// The source's word counts over a record that has lost Owned, as one could under the wrong key.
	if j.goal == bringUp && s.Phase.Ours() && j.report.Allocation != nil && j.report.Allocation.User != "" {
		lifecycle.Own(h)
	}
	switch {
	case unseen && h.State == provider.Ready && !leaving:
		j.next = done
	case unseen:
		j.fail(fmt.Errorf("source %s no longer shows it to berth's key, so berth cannot tell whose it is, and keeps its record; "+
			"if the key has changed, add the source again with the earlier user's or an admin's", h.Source))
	case leaving && !s.Phase.Ours():
		j.foreign = s.Phase == source.Lost && (!j.sentBack || outOfService)
		lifecycle.Disown(h)
		lifecycle.Revert(h, provider.Condition{Reason: provider.ReasonRolledBack})
		h.Address, j.next = "", done
	case h.State == provider.Ready && !leaving && s.Phase.Ours():
		j.next = done
		if j.host.Guest != nil && s.Outage != "" {
			j.err = fmt.Errorf("it is down (%s): bring it up in LXD, or move it with berth replace %s", s.Detail, j.host.ID)
		}
	case h.State == provider.Ready && !leaving:
		lifecycle.Disown(h)
		j.fail(fmt.Errorf("source %s no longer holds it for the model (%s)", h.Source, s.Detail))
	case s.Phase == source.Releasing:
		lifecycle.Release(h, s.Detail)
		j.next = wait
	case leaving && s.Phase == source.Stuck && outOfService && !j.named:
		j.spared = true
		j.fail(fmt.Errorf("it is out of service (%s), and a release would put it back in use; to do that all the same, name it: berth release %s", s.Detail, j.host.Machine))
	case leaving && j.released:
		j.fail(fmt.Errorf("it was not released: %s", s.Detail))
	case leaving, failed && (first || j.next == release && !j.released):
		j.next = release
	case s.Phase == source.Lost:
		lifecycle.Disown(h)
		j.next = replan
	case j.goal == checkFree:
		lifecycle.Revert(h, provider.Condition{})
		j.next = done
	case s.Phase == source.Free && !j.acquired:
		j.next = acquire
	case s.Phase == source.Held && !j.started:
		lifecycle.Hold(h)
		j.next = start
	case s.Phase == source.Starting:
		lifecycle.Deploy(h, s.Detail)
		j.next = wait
	case s.Phase == source.Running:
		lifecycle.Run(h)
		j.next = done
	default:
		j.fail(errors.New(cmp.Or(s.Detail, "its source did not bring it up")))
	}
}

// beginStep puts on the host the intent to take its next step, which is one that changes the machine.
func (j *job) beginStep() {
	h := &j.host.Instance
	lifecycle.Own(h)
	switch j.next {
	case acquire:
		lifecycle.Allocate(h)
	case start:
		lifecycle.Deploy(h, "")
	default:
		lifecycle.Release(h, "")
	}
}

// awaited reports whether the model needs this host, and does not hold it yet.
func (j *job) awaited() bool {
	switch {
	case j.goal != bringUp || j.started || j.wasReady || j.host.State == provider.Ready:
		return false
	case j.released && !j.acquired:
		return true
	}
	return !j.status.Phase.Ours() || j.status.Phase == source.Releasing
}

// movable reports whether the host could still go to another machine at no cost.
func (j *job) movable() bool {
	return j.next == acquire || j.next == start || j.goal == checkFree && j.status.Phase == source.Free
}

func (j *job) fail(err error) {
	lifecycle.Fail(&j.host.Instance, provider.Condition{Reason: provider.ReasonError, Detail: err.Error()})
	j.err, j.next = err, done
}

// interrupt ends a job where it stands, for a reason that is not its machine's.
func (j *job) interrupt(err error) {
	j.next = done
	if j.host.State != provider.Ready {
		lifecycle.SetCondition(&j.host.Instance, provider.Condition{Reason: provider.ReasonInterrupted, Detail: err.Error()})
	}
}

// progress is the job as the operator is told of it.
func (j *job) progress() provider.Progress {
	h := &j.host
	progress := provider.Progress{ID: h.ID, Machine: h.Machine, State: h.State}
	switch {
	case j.former && j.foreign:
		progress.State, progress.Message = "", "left alone: it is no longer the model's"
	case j.former && !h.Owned && !j.sentBack:
		progress.State, progress.Message = "", "already released"
	case j.former && !h.Owned:
		progress.State, progress.Message = "", "released"
	case h.Condition.Reason == provider.ReasonInProgress:
		progress.Message = h.Condition.Detail
	case h.State != provider.Allocated:
		progress.Message = lifecycle.Cause(&h.Instance, h.Machine)
	}
	return progress
}

func (j *job) String() string { return fmt.Sprintf("host %s (%s)", j.host.ID, j.host.Machine) }

// loss says why the host cannot have its machine.
func (j *job) loss() string {
	return fmt.Sprintf("host %s cannot have %s: %s", j.host.ID, j.host.Machine, j.status.Detail)
}
