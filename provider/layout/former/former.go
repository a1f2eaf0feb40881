// Package former decides what becomes of the machines that berth took in a source, when their hosts leave a model.
//
// Such a host is never simply dropped. In the transaction that drops it, it becomes one of the
// model's former hosts, and it stays one until its source has the machine back or it is abandoned.
package former

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/lifecycle"
)

// MustGoBack reports whether releasing a host gives its machine back to its source, without being asked to.
func MustGoBack(h *provider.Host) bool { return h.Owned && lifecycle.Provisionable(&h.Instance) }

// Disposal is what a change does with the machines that berth took and that have no host after it.
type Disposal struct {
	// Released go back to their sources, and Abandoned are left there as they are.
	Released, Abandoned []provider.Host
	// Spared stay with the model, since a deploy tool may still run them.
	Spared []provider.Host
}

// Dispose works out the disposal of a change. The machine that a replaced host leaves is not released: its disks may be wanted.
func Dispose(before, after *provider.Model, intent provider.Intent) Disposal {
	leaving := hostless(before, after)
	if len(leaving) == 0 {
		return Disposal{}
	}
	asked, abandoned := layout.SetOf(intent.Release), layout.SetOf(intent.Abandon)
	dropped := map[string]bool{}
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil {
			dropped[was.Machine] = true
		}
	})
	var d Disposal
	for _, h := range leaving {
		withTool := lifecycle.MayRunInTool(&h.Instance)
		switch {
		case abandoned[h.Machine]:
			d.Abandoned = append(d.Abandoned, h)
		case asked[h.Machine], !withTool && (intent.RemoveModel || dropped[h.Machine]):
			d.Released = append(d.Released, h)
		case withTool:
			d.Spared = append(d.Spared, h)
		}
	}
	return d
}

// hostless lists the hosts, former ones too, whose machines berth took and which have no place in the model after a change.
func hostless(before, after *provider.Model) []provider.Host {
	var owned []provider.Host
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && was.Owned && (now == nil || now.Machine != was.Machine) {
			owned = append(owned, *was)
		}
	})
	for i := range before.Former {
		if before.Former[i].Owned {
			owned = append(owned, before.Former[i])
		}
	}
	if len(owned) == 0 {
		return nil
	}
	// Another host may have one of their machines now.
	leaving := layout.SetOf(Machines(owned))
	for i := range after.Hosts {
		delete(leaving, after.Hosts[i].Machine)
	}
	return slices.DeleteFunc(owned, func(h provider.Host) bool { return !leaving[h.Machine] })
}

// CarryOver gives a model that is about to be stored all that its sources still hold for it.
func CarryOver(before, after *provider.Model, intent provider.Intent) {
	disposal := Dispose(before, after, intent)
	released, abandoned := layout.SetOf(Machines(disposal.Released)), layout.SetOf(Machines(disposal.Abandoned))
	after.Owner = before.Owner
	after.Dying = intent.RemoveModel || stillDying(before, after)
	if intent.RemoveModel {
		after.Settings.DeployTimeout = before.Settings.DeployTimeout // which also bounds the wait for its machines
		after.Settings.Manager = before.Settings.Manager
	}
	after.Former = slices.Clone(before.Former)
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && was.Owned && (now == nil || now.Machine != was.Machine) {
			after.Former = append(after.Former, retain(*was))
		}
	})
	after.Former = slices.DeleteFunc(after.Former, func(h provider.Host) bool { return abandoned[h.Machine] })
	for i := range after.Former {
		if h := &after.Former[i]; released[h.Machine] {
			lifecycle.Release(&h.Instance, "")
			h.Erase = Erasure(h, intent)
		}
	}
}

// Erasure is how a release erases a host's machine: as it asks, or else as an earlier one did that is yet to finish.
func Erasure(h *provider.Host, intent provider.Intent) provider.Erase {
	if erase := cmp.Or(intent.Erase, h.Erase); erase.Wanted() && h.Guest == nil {
		return erase
	}
	return ""
}

// stillDying reports whether a destroyed model stays so. Adding anything to it revives it.
func stillDying(before, after *provider.Model) bool {
	return before.Dying && len(after.Hosts)+len(after.Applications) == 0
}

// retain makes a host a former one. If a deploy tool had it, KnownAs remembers that.
func retain(h provider.Host) provider.Host {
	if h.State.WithTool() {
		h.KnownAs = cmp.Or(h.KnownAs, h.Machine)
	}
	h.Kept = nil
	lifecycle.Retain(&h.Instance)
	return h
}

// Machines names the machines of some hosts.
func Machines(hosts []provider.Host) []string {
	var machines []string
	for i := range hosts {
		machines = append(machines, hosts[i].Machine)
	}
	return machines
}
