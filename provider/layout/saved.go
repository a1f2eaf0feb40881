package layout

import (
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// maxNumber keeps the next number of a unit, container or host from overflowing.
const maxNumber = math.MaxInt32

// savedCheck is the work of one CheckSaved.
type savedCheck struct {
	*expansion
	machine func(name string) (inventory.Machine, bool)
	planned map[string]*provider.Host // by ID
	moved   map[string]bool           // hosts that change machines
	hostIn  map[string]string         // of each container
}

// CheckSaved refuses the model of a saved plan if no request could have led to it from the stored one,
// as after an edit. Both must be sorted. Whether the machines suit is for placement to check.
func CheckSaved(before, after *provider.Model, machine func(name string) (inventory.Machine, bool)) error {
	c := savedCheck{newExpansion(before, provider.Request{}), machine, map[string]*provider.Host{}, map[string]bool{}, map[string]string{}}
	c.Model.Settings = after.Settings
	c.checkSettings()
	inUse := len(before.Units)+len(before.Hosts) > 0 && len(after.Units)+len(after.Hosts) > 0
	c.expect("model", after.Name, !inUse || after.Kubernetes == before.Kubernetes,
		len(after.Hosts) <= provider.MaxHosts, len(after.Units) <= provider.MaxUnits, len(after.Applications) <= provider.MaxApplications)
	for name, number := range after.Retired {
		c.expect("the retired number of", name, before.Retired[name] <= number, number <= maxNumber)
	}
	Zip(before.Applications, after.Applications, compareApplications, unlessRemoved(c.application))
	Zip(before.Hosts, after.Hosts, CompareHosts, unlessRemoved(c.host))
	Zip(before.Containers, after.Containers, CompareContainers, unlessRemoved(c.container))
	Zip(before.Units, after.Units, CompareUnits, unlessRemoved(c.unit))
	return c.mistakes.Err()
}

// unlessRemoved skips what a plan removes.
func unlessRemoved[T any](visit func(was, now *T)) func(was, now *T) {
	return func(was, now *T) {
		if now != nil {
			visit(was, now)
		}
	}
}

func (c savedCheck) expect(kind, name string, conditions ...bool) {
	if slices.Contains(conditions, false) {
		c.mistakes.Add(document.Position{}, "%s %.100q is not as berth would have planned it", kind, name)
	}
}

func (c savedCheck) application(was, now *provider.Application) {
	if !reflect.DeepEqual(was, now) {
		normalized := provider.ApplicationRequest{Application: *now, Units: 1}
		c.checkApplication(&normalized)
		c.expect("application", now.Name, normalized.SamePolicies(now), normalized.Base == now.Base, now.Multiple <= provider.MaxUnits)
	}
}

func (c savedCheck) host(was, now *provider.Host) {
	c.planned[now.ID] = now
	c.checkConstraints(document.Position{}, new(now.Constraints))
	if was != nil && was.Machine == now.Machine {
		c.expect("host", now.ID, sameProgress(&was.Instance, &now.Instance), sameInstance(was.Guest, now.Guest), c.isSameMachine(was, now))
		return
	}
	c.moved[now.ID] = was != nil
	c.expect("host", now.ID, provider.ValidName(now.ID), isUntouched(&now.Instance))
	if now.Guest != nil {
		member, known := c.machine(now.Guest.Member)
		c.expect("host", now.ID, isSized(now.Guest), provider.ValidName(now.Machine), now.InstanceID == now.Machine, !known || now.Source == member.SourceName())
	} else if m, known := c.machine(now.Machine); known && m.InstanceID == now.InstanceID {
		c.expect("host", now.ID, now.Machine == m.Name, now.Source == m.SourceName())
	}
}

// isSameMachine holds if a host still points where it did, or where the inventory has its machine. A source acts on
// the id and the member, so an edit of either would reach another machine than the one that the model holds.
func (c savedCheck) isSameMachine(was, now *provider.Host) bool {
	m, _ := c.machine(now.Machine)
	if was.Guest != nil && now.Guest != nil && now.Guest.Member != was.Guest.Member && now.Guest.Member != m.Member {
		return false
	}
	return (now.InstanceID == was.InstanceID || now.InstanceID == m.InstanceID) && (now.Source == was.Source || now.Source == m.SourceName())
}

func (c savedCheck) container(was, now *provider.Container) {
	c.hostIn[now.ID] = now.Host
	if was == nil {
		c.expect("container", now.ID, isUntouched(&now.Instance), isType(now.Type), isNumbered(now.ID, now.Host+"/"+string(now.Type)))
		return
	}
	c.expect("container", now.ID, was.Host == now.Host, was.Type == now.Type,
		sameProgress(&was.Instance, &now.Instance) || c.moved[now.Host] && isUntouched(&now.Instance))
}

func (c savedCheck) unit(was, now *provider.Unit) {
	if was == nil {
		c.expect("unit", now.Name, isNumbered(now.Name, now.Application()), !now.Confirmed, now.Container == "" || c.hostIn[now.Container] == now.Host)
	} else {
		c.expect("unit", now.Name, was.Host == now.Host, was.Container == now.Container)
	}
	h := c.planned[now.Host]
	if h == nil {
		h = &provider.Host{}
	}
	c.expect("unit", now.Name, now.Host == h.ID)
	// What the stored model already has is no fault of the plan.
	if was == nil || was.Machine != now.Machine || was.Zone != now.Zone || c.moved[now.Host] {
		c.expect("unit", now.Name, now.Machine == h.Machine, now.Zone == h.Zone)
	}
}

// isUntouched holds for an instance that nothing has been done to.
func isUntouched(i *provider.Instance) bool {
	return (i.State == provider.Planned || i.State == provider.Reserved) && !i.Owned && i.KnownAs == "" && isBase(i.Base)
}

// sameProgress holds if a plan leaves alone what only provisioning and imports may change.
func sameProgress(was, now *provider.Instance) bool {
	return was.State == now.State && was.Owned == now.Owned && was.KnownAs == now.KnownAs && (was.Base == now.Base || isBase(now.Base))
}

// sameInstance allows for an instance that has moved to another member since the model was stored.
func sameInstance(was, now *provider.Guest) bool {
	if was == nil || now == nil {
		return was == now
	}
	moved := *was
	moved.Member = now.Member
	return moved == *now
}

func isBase(base inventory.Base) bool {
	m := inventory.Machine{Base: base}
	return m.Normalize() == nil && m.Base == base
}

func isType(t provider.ContainerType) bool {
	return t == provider.LXD || t == provider.KVM
}

func isSized(g *provider.Guest) bool {
	return isType(g.Type) && 0 < g.Cores && g.Cores <= inventory.MaxCores && 0 < g.Mem && g.Mem <= inventory.MaxMem && g.RootDisk <= inventory.MaxSize
}

// isNumbered holds for PARENT/N.
func isNumbered(id, parent string) bool {
	_, number := splitNumber(id)
	return 0 <= number && number < maxNumber && id == parent+"/"+strconv.Itoa(number)
}
