package engine

import (
	"cmp"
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

func mustGoBack(h *provider.Host) bool { return h.Owned && slices.Contains(provisionable, h.State) }

// stillWithTool reports whether a deploy tool may still run a host that berth took. It goes back only if a release asks for those too.
func stillWithTool(h *provider.Host) bool {
	return h.Owned && (h.State.WithTool() || h.State == provider.Retained && h.KnownAs != "")
}

// releases lists the machines that a change gives back: those of the hosts that it removes, and the former ones that it asks for.
func releases(before, after *provider.Model, asked func(*provider.Host) bool) (list []provider.Change) {
	add := func(h *provider.Host) {
		detail := "back to source " + h.Source + ", which may erase its disks"
		if h.Guest != nil {
			detail = "deleted from source " + h.Source + ", with its data"
		}
		list = append(list, provider.Change{Action: provider.ReleaseMachine, Name: h.ID, Machine: h.Machine, Detail: detail})
	}
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil && (mustGoBack(was) || was.Owned && asked(was)) {
			add(was)
		}
	})
	for i := range before.Former {
		if asked(&before.Former[i]) {
			add(&before.Former[i])
		}
	}
	return list
}

// changedMachines lists the machines on which a plan takes an action.
func changedMachines(plan *provider.Plan, action provider.Action) (machines []string) {
	for _, c := range plan.Changes {
		if c.Action == action {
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

// leaving lists the hosts that a release is about, and whose machines berth took. former are the machines of the former hosts that it names.
func leaving(before, after *provider.Model, all bool, former []string) []provider.Host {
	named, had := setOf(former), heldBy(&provider.Model{Hosts: before.Hosts})
	return slices.DeleteFunc(leavers(before, after), func(h provider.Host) bool { return !all && !named[h.Machine] && !had[h.Machine] })
}

// carryOver gives a model that is about to be stored all that its sources still hold for it.
func carryOver(before, after *provider.Model, released []string) {
	after.Owner, after.Former = before.Owner, slices.Clone(before.Former)
	after.Dying = before.Dying && len(after.Hosts)+len(after.Applications) == 0
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && was.Owned && (now == nil || now.Machine != was.Machine) {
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
	if h.State.WithTool() {
		h.KnownAs = cmp.Or(h.KnownAs, h.Machine)
	}
	h.State, h.Kept = provider.Retained, nil
	h.Cause = wayBack(&h)
	return h
}

// wayBack is the cause of a host that was set aside, with the command that ends that.
func wayBack(h *provider.Host) string {
	if stillWithTool(h) {
		return fmt.Sprintf("still held in source %s, and Juju may run it; berth release --handed-over %s gives it back", h.Source, h.Machine)
	}
	return fmt.Sprintf("still held in source %s; berth release %s gives it back", h.Source, h.Machine)
}

// leavers are the hosts, former ones too, whose machines berth took and which have no place in the model after a change.
func leavers(before, after *provider.Model) []provider.Host {
	staying := heldBy(&provider.Model{Hosts: after.Hosts})
	return slices.DeleteFunc(slices.Clone(before.Holding()), func(h provider.Host) bool { return !h.Owned || staying[h.Machine] })
}

// followTool fits the former hosts to an import. It sets aside the machines that berth took and that
// the deploy tool has since removed, and takes back those that the tool runs as hosts.
func followTool(before, after *provider.Model) error {
	former, deployed := map[string]*provider.Host{}, map[string]bool{}
	for i := range before.Former {
		former[before.Former[i].Machine] = &before.Former[i]
	}
	for i := range after.Hosts {
		h := &after.Hosts[i]
		if was := former[h.Machine]; was != nil && was.State != provider.Retained {
			return fmt.Errorf("cannot import machine %s (%s), which model %s is giving back to source %s: berth apply finishes that", h.ID, h.Machine, after.Name, was.Source)
		} else if was != nil {
			h.Guest, h.Owned, h.Source, h.InstanceID, h.SSHUser = was.Guest, true, was.Source, was.InstanceID, was.SSHUser
		}
		if h.State.WithTool() && h.Cause == underWay {
			h.Cause = ""
		}
	}
	for _, m := range after.Deployment.Machines {
		deployed[m.Name] = true
	}
	after.Former, after.Dying = nil, before.Dying && len(after.Hosts)+len(after.Applications) == 0
	for _, h := range leavers(before, after) {
		if former[h.Machine] == nil {
			h = setAside(h)
		}
		if !deployed[h.Machine] {
			if h.KnownAs = ""; h.State == provider.Retained {
				h.Cause = wayBack(&h)
			}
		}
		after.Former = append(after.Former, h)
	}
	return nil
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
func keptNotices(before *provider.Model, plan *provider.Plan) (notices []string) {
	after := &plan.Model
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && now != nil && mustGoBack(was) && now.Machine != was.Machine {
			notices = append(notices, fmt.Sprintf("%s stays held in source %s with its disks untouched, until berth release %[1]s", was.Machine, was.Source))
		}
	})
	layout.Zip(before.Containers, after.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if was != nil && now != nil && was.Owned && !now.Owned {
			notices = append(notices, fmt.Sprintf("container %s stays on the old machine as LXD instance %s, until lxc delete", was.ID, was.InstanceID))
		}
	})
	if spared := sparedBy(before, plan); len(spared) > 0 {
		notices = append(notices, fmt.Sprintf("berth leaves running what it handed over to Juju, and model %s goes on holding it; "+
			"once Juju is done with it: berth release --model %[1]s --handed-over %s", before.Name, strings.Join(spared, " ")))
	}
	return notices
}

// sparedBy lists the handed-over machines that have no host after a plan, and that it does not give back.
func sparedBy(before *provider.Model, plan *provider.Plan) (machines []string) {
	going := setOf(slices.Concat(changedMachines(plan, provider.ReleaseMachine), changedMachines(plan, provider.AbandonMachine)))
	for _, h := range leavers(before, &plan.Model) {
		if stillWithTool(&h) && !going[h.Machine] {
			machines = append(machines, h.Machine)
		}
	}
	return machines
}

// qualifyRemoval says so when a model that a plan removes must stay to hold machines. A repeat of that is no change.
func qualifyRemoval(before *provider.Model, plan *provider.Plan) {
	at := slices.IndexFunc(plan.Changes, func(c provider.Change) bool { return c.Action == provider.RemoveModel })
	switch {
	case at < 0 || len(sparedBy(before, plan)) == 0:
	case before.Dying && len(plan.Changes) == 1:
		plan.Changes = plan.Changes[:0]
	default:
		plan.Changes[at].Detail = "once its handed-over machines are released; until then it stays, empty"
	}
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
