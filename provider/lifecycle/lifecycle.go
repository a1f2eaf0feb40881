// Package lifecycle is the state machine of hosts and containers. Nothing else
// writes an instance's State, Condition, WaitingSince or Owned.
//
//	planned
//	   │ Reserve
//	   ▼      Allocate              Hold             Deploy             Run
//	reserved ─────────▶ allocating ─────▶ allocated ───────▶ deploying ─────▶ ready
//	   ▲                                                                        │
//	   │ Revert             Release          Fail                               │
//	   └─────── releasing ◀──────── failed ◀────── from any state on this loop ◀┘
//	                ▲
//	                │ Release            Retain
//	             retained ◀─────────────────────── any state, when the host leaves its model
//
//	any state on the loop ──HandOver──▶ handed-over ──Confirm──▶ confirmed ◀──Confirm── any state
//
// The states on the loop are provisionable: they are berth's to act on. A host may skip along
// the loop in either direction, since after a crash its source says where it is, not the last
// record. A container starts at Deploy, and a machine that no API controls goes straight to Run.
//
// A move from a state that it does not apply to changes nothing.
package lifecycle

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

var provisionable = []provider.State{
	provider.Planned, provider.Reserved, provider.Allocating, provider.Allocated,
	provider.Deploying, provider.Ready, provider.Failed, provider.Releasing,
}

// Provisionable reports whether an instance is berth's to act on.
func Provisionable(i *provider.Instance) bool { return slices.Contains(provisionable, i.State) }

// Unfinished reports whether a run ended before it was done with an instance, so that the next must look at it again.
func Unfinished(i *provider.Instance) bool {
	switch i.Condition.Reason {
	case "", provider.ReasonStopped, provider.ReasonRestartNeeded:
		return false
	}
	return true
}

// New returns a planned instance that nothing has been done to.
func New(base inventory.Base, profiles []string) provider.Instance {
	return provider.Instance{State: provider.Planned, Base: base, Profiles: profiles}
}

// Reserve records that the plan with the instance is stored.
func Reserve(i *provider.Instance) {
	if i.State == provider.Planned {
		i.State = provider.Reserved
	}
}

// Allocate records that the machine is about to be taken from its source, or made there.
func Allocate(i *provider.Instance) { provision(i, provider.Allocating, inProgress("")) }

// Hold records that the source has given the machine, which waits for the model's other hosts.
func Hold(i *provider.Instance) {
	provision(i, provider.Allocated, provider.Condition{Reason: provider.ReasonAwaitingHosts})
}

// Deploy records that the instance is being installed or started. progress may be empty.
func Deploy(i *provider.Instance, progress string) {
	provision(i, provider.Deploying, inProgress(progress))
}

// Run records that the instance is up.
func Run(i *provider.Instance) { provision(i, provider.Ready, provider.Condition{}) }

// Fail records that the instance did not come up, or could not be given back.
func Fail(i *provider.Instance, why provider.Condition) { provision(i, provider.Failed, why) }

// Release records that the machine is on its way back to its source. progress may be empty.
func Release(i *provider.Instance, progress string) {
	if Provisionable(i) || i.State == provider.Retained {
		move(i, provider.Releasing, inProgress(progress))
	}
}

// Revert records that the machine is only reserved: it is back with its source, or was never taken.
func Revert(i *provider.Instance, why provider.Condition) { provision(i, provider.Reserved, why) }

// Retain records that the host has left its model, which goes on holding the machine.
func Retain(i *provider.Instance) { move(i, provider.Retained, provider.Condition{}) }

// HandOver records that a deploy tool is to take the instance.
func HandOver(i *provider.Instance) { provision(i, provider.HandedOver, i.Condition) }

// Confirm records that an import found the instance in a deploy tool, which ends any step that berth had begun.
func Confirm(i *provider.Instance) {
	move(i, provider.Confirmed, i.Condition)
	if i.Condition.Reason == provider.ReasonInProgress {
		i.Condition = provider.Condition{}
	}
}

// Wait records that the source is at work on the instance now. The first such time in each state is kept.
func Wait(i *provider.Instance, now provider.Time) {
	if i.WaitingSince == 0 {
		i.WaitingSince = now
	}
}

// SetCondition changes an instance's condition, and leaves it in its state.
func SetCondition(i *provider.Instance, why provider.Condition) { i.Condition = why }

// Own records that the source may hold the instance for the model. It comes before the call that
// takes or makes it, so that a crash leaks nothing.
func Own(i *provider.Instance) { i.Owned = true }

// Disown records that the source does not hold the instance for the model.
func Disown(i *provider.Instance) { i.Owned = false }

// CopyProgress gives one copy of an instance the place in the lifecycle that another has reached.
func CopyProgress(to, from *provider.Instance) {
	to.State, to.Condition, to.Owned = from.State, from.Condition, from.Owned
	to.WaitingSince = from.WaitingSince
}

// ShowUnit gives a unit that is about to be shown the state that the records of its steps come to. It is never stored.
func ShowUnit(u *provider.Unit, state provider.State, cause string) { u.State, u.Cause = state, cause }

func provision(i *provider.Instance, to provider.State, why provider.Condition) {
	if Provisionable(i) {
		move(i, to, why)
	}
}

func move(i *provider.Instance, to provider.State, why provider.Condition) {
	if i.State != to {
		i.WaitingSince = 0
	}
	i.State, i.Condition = to, why
}

func inProgress(detail string) provider.Condition {
	return provider.Condition{Reason: provider.ReasonInProgress, Detail: detail}
}

// MayRunInTool reports whether a deploy tool may still run a machine that berth took.
// Such a machine goes back to its source only if a release asks for handed-over ones.
func MayRunInTool(i *provider.Instance) bool {
	return i.Owned && (i.State.WithTool() || i.State == provider.Retained && i.KnownAs != "")
}
