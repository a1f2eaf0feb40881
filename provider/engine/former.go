package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// A host that berth took at its source is never simply dropped. It becomes one of
// the model's former hosts, in the transaction that drops it, until its source has it back.

// provisionable are the states in which a host is berth's to act on. One that was handed over is not.
var provisionable = []provider.State{
	provider.Planned, provider.Reserved, provider.Allocating, provider.Allocated, provider.Deploying, provider.Ready, provider.Failed, provider.Releasing,
}

// mustGoBack holds for an instance that berth made even once it is handed over, since no deploy tool would delete it.
func mustGoBack(h *provider.Host) bool {
	return h.Owned && (h.Guest != nil || slices.Contains(provisionable, h.State))
}

// releases lists the machines that a change gives back: those of the hosts that it removes, and the former ones that it asks for.
func releases(before, after *provider.Model, asked func(machine string) bool) (list []provider.Change) {
	add := func(h *provider.Host) {
		detail := "back to source " + h.Source + ", which may erase its disks"
		if h.Guest != nil {
			detail = "deleted from source " + h.Source + ", with its data"
		}
		list = append(list, provider.Change{Action: provider.ReleaseMachine, Name: h.ID, Machine: h.Machine, Detail: detail})
	}
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil && mustGoBack(was) {
			add(was)
		}
	})
	for i := range before.Former {
		if asked(before.Former[i].Machine) {
			add(&before.Former[i])
		}
	}
	return list
}

func releasedMachines(plan *provider.Plan) (machines []string) {
	for _, c := range plan.Changes {
		if c.Action == provider.ReleaseMachine {
			machines = append(machines, c.Machine)
		}
	}
	return machines
}

// namedFormer takes the former hosts out of a request, and returns their machines.
func namedFormer(model *provider.Model, request provider.ReleaseRequest) (rest provider.ReleaseRequest, machines []string) {
	rest = request
	rest.Hosts = slices.DeleteFunc(slices.Clone(request.Hosts), func(name string) bool {
		if _, err := layout.FindHost(model, name); err == nil {
			return false
		}
		had := len(machines)
		for _, h := range model.Former {
			if h.ID == name || strings.EqualFold(h.Machine, name) {
				machines = append(machines, h.Machine)
			}
		}
		return len(machines) > had
	})
	return rest, machines
}

// carryOver gives a model that is about to be stored all that its sources still hold for it.
func carryOver(before, after *provider.Model, released []string) {
	after.Owner, after.Former = before.Owner, slices.Clone(before.Former)
	after.Dying = before.Dying && len(after.Hosts)+len(after.Applications) == 0
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && mustGoBack(was) && (now == nil || now.Machine != was.Machine) {
			after.Former = append(after.Former, setAside(*was))
		}
	})
	asked := setOf(released)
	for i := range after.Former {
		if h := &after.Former[i]; asked[h.Machine] {
			h.State, h.Cause = provider.Releasing, underWay
		}
	}
}

func setAside(h provider.Host) provider.Host {
	h.State, h.Cause, h.Kept = provider.Replaced, fmt.Sprintf("still held in source %s; berth release %s gives it back", h.Source, h.Machine), nil
	return h
}

// keepDropped sets aside the machines that berth took, and that a deploy tool has since removed from the model.
func keepDropped(before, after *provider.Model) {
	held := heldBy(after)
	for _, h := range before.Hosts {
		if h.Owned && !held[h.Machine] {
			after.Former = append(after.Former, setAside(h))
		}
	}
}

func heldBy(model *provider.Model) map[string]bool {
	held := map[string]bool{}
	for _, h := range model.Holding() {
		held[h.Machine] = true
	}
	return held
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// keptNotices says which machines a change leaves held in their source.
func keptNotices(before, after *provider.Model) (notices []string) {
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		switch {
		case was == nil || !was.Owned || now != nil && now.Machine == was.Machine:
		case !mustGoBack(was):
			notices = append(notices, fmt.Sprintf("host %s is %s, so berth leaves %s as it is in source %s", was.ID, was.State, was.Machine, was.Source))
		case now != nil:
			notices = append(notices, fmt.Sprintf("%s stays held in source %s with its disks untouched, until berth release %[1]s", was.Machine, was.Source))
		}
	})
	layout.Zip(before.Containers, after.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if was != nil && now != nil && was.Owned && !now.Owned {
			notices = append(notices, fmt.Sprintf("container %s stays on the old machine as LXD instance %s, until lxc delete", was.ID, was.InstanceID))
		}
	})
	return notices
}

// followThrough waits until the sources have the machines that a recorded plan gives back.
func (e *Engine) followThrough(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	if !plan.Destroys() {
		return plan, nil
	}
	e.runs.RLock()
	defer e.runs.RUnlock()
	r := newRun(e, provider.ApplyRequest{ReleaseOnly: true}, provider.Operator{})
	defer r.close()
	return r.finish(ctx, plan)
}
