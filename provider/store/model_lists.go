package store

import (
	"bytes"
	"encoding/json/jsontext"
	"maps"
	"reflect"
	"slices"

	"github.com/berth-project/berth/provider"
)

// The lists of a model that are stored as rows. The rest of it is one document, its head.
var (
	hostList = &listOf[provider.Host]{
		name: "hosts", in: func(m *provider.Model) *[]provider.Host { return &m.Hosts },
		key:  func(h *provider.Host) string { return h.ID },
		same: sameHost, detach: detachHost, strip: stripHost, holds: machineOf,
	}
	formerList = &listOf[provider.Host]{
		name: "former-hosts", in: func(m *provider.Model) *[]provider.Host { return &m.Former },
		key:  machineOf,
		same: sameHost, detach: detachHost, strip: stripHost, holds: machineOf,
	}
	modelLists = []modelList{
		hostList,
		formerList,
		&listOf[provider.Container]{
			name: "containers", in: func(m *provider.Model) *[]provider.Container { return &m.Containers },
			key:  func(c *provider.Container) string { return c.ID },
			same: sameContainer, detach: func(c *provider.Container) { c.Profiles = slices.Clone(c.Profiles) },
		},
		&listOf[provider.Unit]{
			name: "units", in: func(m *provider.Model) *[]provider.Unit { return &m.Units },
			key:  func(u *provider.Unit) string { return u.Name },
			same: identical[provider.Unit],
		},
		applicationList("applications", func(m *provider.Model) *[]provider.Application { return &m.Applications }),
		relationList("relations", func(m *provider.Model) *[]provider.Relation { return &m.Relations }),
		applicationList("deployment/applications", func(m *provider.Model) *[]provider.Application { return &m.Deployment.Applications }),
		applicationList("deployment/handed", func(m *provider.Model) *[]provider.Application { return &m.Deployment.Handed }),
		relationList("deployment/relations", func(m *provider.Model) *[]provider.Relation { return &m.Deployment.Relations }),
		&listOf[provider.DeployedMachine]{
			name: "deployment/machines", in: func(m *provider.Model) *[]provider.DeployedMachine { return &m.Deployment.Machines },
			key:  func(d *provider.DeployedMachine) string { return d.Name },
			same: identical[provider.DeployedMachine],
		},
	}
)

func applicationList(name string, in func(*provider.Model) *[]provider.Application) modelList {
	return &listOf[provider.Application]{
		name: name, in: in,
		key:    func(a *provider.Application) string { return a.Name },
		same:   func(a, b *provider.Application) bool { return reflect.DeepEqual(a, b) },
		detach: detachApplication,
	}
}

func relationList(name string, in func(*provider.Model) *[]provider.Relation) modelList {
	return &listOf[provider.Relation]{
		name: name, in: in,
		key:  func(r *provider.Relation) string { return r[0] + " " + r[1] },
		same: identical[provider.Relation],
	}
}

func machineOf(h *provider.Host) string { return h.Machine }

// stripHost drops a host's domains. They are read from the inventory each time, so they cannot go stale.
func stripHost(h *provider.Host) { h.Domains = nil }

func identical[T comparable](a, b *T) bool { return *a == *b }

// Hosts and containers are compared field by field, since reflection takes twenty times as long.
// TestEveryFieldOfAModelIsStored fails if a field is missing here, and TestCallersCannotChangeTheCache if one is not detached.

func sameHost(a, b *provider.Host) bool {
	return a.ID == b.ID && a.Machine == b.Machine && a.Zone == b.Zone && a.Pool == b.Pool && sameInstance(&a.Instance, &b.Instance) &&
		(a.Guest == b.Guest || a.Guest != nil && b.Guest != nil && *a.Guest == *b.Guest) &&
		a.Erase == b.Erase && a.Constraints.Equal(b.Constraints) && a.Key == b.Key && a.Named == b.Named && sameKept(a.Kept, b.Kept)
}

func sameContainer(a, b *provider.Container) bool {
	return a.ID == b.ID && a.Host == b.Host && a.Type == b.Type && sameInstance(&a.Instance, &b.Instance)
}

func sameInstance(a, b *provider.Instance) bool {
	return a.State == b.State && a.Base == b.Base && a.Address == b.Address && a.SSHUser == b.SSHUser && a.Source == b.Source &&
		a.InstanceID == b.InstanceID && slices.Equal(a.Profiles, b.Profiles) && a.KnownAs == b.KnownAs && a.Condition == b.Condition &&
		a.Cause == b.Cause && a.WaitingSince == b.WaitingSince && a.Down == b.Down && a.Taken == b.Taken && a.Owned == b.Owned
}

func sameKept(a, b provider.Kept) bool {
	return len(a)+len(b) == 0 || maps.EqualFunc(a, b, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) })
}

func detachHost(h *provider.Host) {
	if h.Guest != nil {
		h.Guest = new(*h.Guest)
	}
	if h.Profiles != nil || h.Kept != nil {
		h.Profiles, h.Kept = slices.Clone(h.Profiles), cloneKept(h.Kept)
	}
}

func detachApplication(a *provider.Application) {
	a.Bindings, a.Storage, a.Spreads = maps.Clone(a.Bindings), maps.Clone(a.Storage), maps.Clone(a.Spreads)
	a.ApartFrom, a.Profiles, a.Kept = slices.Clone(a.ApartFrom), slices.Clone(a.Profiles), cloneKept(a.Kept)
}

func cloneKept(kept provider.Kept) provider.Kept {
	kept = maps.Clone(kept)
	for key, value := range kept {
		kept[key] = value.Clone()
	}
	return kept
}
