package models

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
)

// describeChanges lists all that recording a plan would do. It reads the same things as record, which never reads the list.
func describeChanges(snap state.Snapshot, plan *provider.Plan) []provider.Change {
	before, after := snap.Model, &plan.Model
	if plan.Intent.RemoveModel {
		// These go with the model, and are no change of their own.
		after = &provider.Model{Name: after.Name, Settings: before.Settings, Applications: before.Applications, Relations: before.Relations, Kept: before.Kept}
	}
	changes := layout.Changes(before, after)
	for _, machine := range vacatedMachines(before, after) {
		changes = append(changes, provider.Change{Action: provider.CordonMachine, Name: machine})
	}
	for _, d := range containers.Deletions(before, after) {
		changes = append(changes, provider.Change{Action: provider.DeleteInstance, Name: d.Container.ID, Machine: d.Machine, Detail: d.Detail()})
	}
	disposal := former.Dispose(before, after, plan.Intent)
	for _, h := range disposal.Released {
		changes = append(changes, describeRelease(snap, &h, former.Erasure(&h, plan.Intent)))
	}
	if plan.Intent.RemoveModel && snap.Revision != 0 {
		removal := provider.Change{Action: provider.RemoveModel, Name: after.Name}
		if len(disposal.Spared) > 0 {
			removal.Detail = "once its handed-over machines are released; until then it stays, empty"
		}
		repeated := before.Dying && len(disposal.Spared) > 0 && len(changes)+len(disposal.Abandoned) == 0
		if !repeated {
			changes = append(changes, removal)
		}
	}
	for _, h := range disposal.Abandoned {
		detail := fmt.Sprintf("left in source %s as %s, marked %s", h.Source, h.InstanceID, before.Owner)
		changes = append(changes, provider.Change{Action: provider.AbandonMachine, Name: h.ID, Machine: h.Machine, Detail: detail})
	}
	return append(changes, runbookChanges(snap, plan)...)
}

// describeRelease says what becomes of a host's machine when berth gives it up.
func describeRelease(snap state.Snapshot, h *provider.Host, erase provider.Erase) provider.Change {
	change := provider.Change{Action: provider.ReleaseMachine, Name: h.ID, Machine: h.Machine}
	switch m, _ := snap.Fleet.Machine(h.Machine); {
	case m.Custody == inventory.CustodyTaken:
		change.Action, change.Detail = provider.ForgetMachine, "left alone: source "+h.Source+" has it as someone else's"
	case m.Custody == inventory.CustodyReleased && m.Allocation == nil && h.State != provider.Releasing:
		change.Action, change.Detail = provider.ForgetMachine, "source "+h.Source+" no longer holds it for the model"
	case erase.Wanted():
		change.Detail = fmt.Sprintf("back to source %s, which will erase its disks (%s)", h.Source, erase)
	case h.Guest == nil:
		change.Detail = "back to source " + h.Source + ", which may erase its disks"
	default:
		change.Detail = "deleted from source " + h.Source + ", with its data"
	}
	return change
}

// heldNotices says what a plan leaves behind in a source or on a machine.
func heldNotices(before *provider.Model, plan *provider.Plan) (notices []string) {
	after := &plan.Model
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && now != nil && former.MustGoBack(was) && now.Machine != was.Machine {
			notices = append(notices, fmt.Sprintf("%s stays held in source %s with its disks untouched, until berth release %[1]s", was.Machine, was.Source))
		}
	})
	layout.Zip(before.Containers, after.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if was != nil && now != nil && was.Owned && !now.Owned {
			notices = append(notices, fmt.Sprintf("container %s stays on the old machine as LXD instance %s, until lxc delete", was.ID, was.InstanceID))
		}
	})
	notices = append(notices, unerasedNotices(before, plan)...)
	if spared := former.Dispose(before, after, plan.Intent).Spared; len(spared) > 0 {
		notices = append(notices, fmt.Sprintf("berth leaves running what it handed over to Juju, and model %s goes on holding it; "+
			"once Juju is done with it: berth release --model %[1]s --handed-over %s", before.Name, strings.Join(former.Machines(spared), " ")))
	}
	return notices
}

// unerasedNotices says what a release that asks for erasure leaves unerased.
func unerasedNotices(before *provider.Model, plan *provider.Plan) []string {
	if !plan.Intent.Erase.Wanted() {
		return nil
	}
	released := former.Machines(former.Dispose(before, &plan.Model, plan.Intent).Released)
	if len(released) == 0 {
		return []string{"nothing is erased: this release gives no machine back to a source"}
	}
	exempt := layout.SetOf(append(released, former.Machines(plan.Hosts)...))
	unerased := slices.DeleteFunc(former.Machines(before.Hosts), func(machine string) bool { return exempt[machine] })
	if len(unerased) == 0 {
		return nil
	}
	return []string{"only machines that go back to a source are erased, so not " + spelling.Some(unerased, 3, 4)}
}

// inUseNotices says how to free the machines that leave a model, and that only a deploy tool had taken.
func inUseNotices(before, after *provider.Model) []string {
	var machines []string
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil && was.State.WithTool() && !was.Owned {
			machines = append(machines, was.Machine)
		}
	})
	if len(machines) == 0 {
		return nil
	}
	return []string{"what was handed over to Juju stays in use; once Juju is done with it: berth machines set --free " + strings.Join(machines, " ")}
}
