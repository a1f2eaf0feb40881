package handover

import (
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/lifecycle"
)

// A status that was filtered may look just like one of a smaller model. So what an import removes goes to
// the model's archive, from which a later import restores whatever Juju turns out to have still.
//
// An archive has the shape of a model, but its parts need not fit together. Its Deployment.Machines are the
// machines that berth has replaced, each with its number in Juju. Its Retired holds, for each of
// its applications, a number above those of the units that Juju gave it: higher ones may be a namesake's.

func cloneWithDeployment(model *provider.Model) *provider.Model {
	model = model.Clone()
	d := &model.Deployment
	d.Applications, d.Handed = slices.Clone(d.Applications), slices.Clone(d.Handed)
	d.Relations, d.Machines = slices.Clone(d.Relations), slices.Clone(d.Machines)
	return model
}

// extract removes from a list the entries that match, and returns them.
func extract[T any](list *[]T, matches func(T) bool) (extracted []T) {
	*list = slices.DeleteFunc(*list, func(entry T) bool {
		matched := matches(entry)
		if matched {
			extracted = append(extracted, entry)
		}
		return matched
	})
	return extracted
}

func called(name string) func(provider.Application) bool {
	return func(app provider.Application) bool { return app.Name == name }
}

// archiveApplication replaces an archived application of that name, unless the two may be one. handed may be nil.
func (m *merger) archiveApplication(app, seen, handed *provider.Application) {
	if at := slices.IndexFunc(m.archive.Applications, called(app.Name)); at >= 0 && (!hasSettings(app) || !m.hasOwnUnits(app.Name)) {
		older := &m.archive.Applications[at]
		*older = filledIn(*app, older)
		return
	}
	m.forgetApplication(app.Name)
	d := &m.archive.Deployment
	m.archive.Applications = append(m.archive.Applications, *app)
	m.archive.Retired = layout.Overlay(m.archive.Retired, map[string]int{app.Name: m.Retired[app.Name]})
	d.Applications = append(d.Applications, *seen)
	if handed != nil {
		d.Handed = append(d.Handed, *handed)
	}
}

// hasSettings reports whether an application has any of the settings that a status does not show.
func hasSettings(app *provider.Application) bool {
	return !app.Constraints.IsZero() || app.Kept[jujumodel.KeyOptions] != nil || app.HasPolicies() || len(app.Storage)+len(app.Profiles) > 0
}

// hasOwnUnits reports whether Juju has shown units of an application that its archived namesake never had.
func (m *merger) hasOwnUnits(name string) bool {
	return slices.ContainsFunc(slices.Concat(m.old.Units, m.archive.Units), func(u provider.Unit) bool {
		return u.Confirmed && u.Application() == name && !m.ofArchivedApplication(&u)
	})
}

// forgetApplication drops an archived application, with its units and relations.
func (m *merger) forgetApplication(name string) {
	if len(extract(&m.archive.Applications, called(name))) == 0 {
		return
	}
	d := &m.archive.Deployment
	delete(m.archive.Retired, name)
	d.Applications = slices.DeleteFunc(d.Applications, called(name))
	d.Handed = slices.DeleteFunc(d.Handed, called(name))
	m.archive.Units = slices.DeleteFunc(m.archive.Units, func(u provider.Unit) bool { return u.Application() == name })
	related := func(r provider.Relation) bool {
		a, b := jujumodel.ApplicationsOf(r)
		return a == name || b == name
	}
	m.archive.Relations = slices.DeleteFunc(m.archive.Relations, related)
	d.Relations = slices.DeleteFunc(d.Relations, related)
}

// ofArchivedApplication reports whether an archived unit must wait for its application to be restored.
func (m *merger) ofArchivedApplication(u *provider.Unit) bool {
	above, archived := m.archive.Retired[u.Application()]
	return archived && (!u.Confirmed || u.Number() < above)
}

// archiveRelations takes the relations that leave the model, and those that Juju no longer shows.
func (m *merger) archiveRelations(removed, gone []provider.Relation) {
	d := &m.archive.Deployment
	m.archive.Relations = append(m.archive.Relations, layout.MissingRelations(m.archive.Relations, removed)...)
	d.Relations = append(d.Relations, layout.MissingRelations(d.Relations, gone)...)
}

// archiveHost leaves out that berth took the machine. The model's former hosts keep that, since a release can end it.
func (m *merger) archiveHost(h provider.Host) {
	lifecycle.Disown(&h.Instance)
	h.Guest = nil
	m.archive.Hosts = append(m.archive.Hosts, h)
}

// archiveUnits also takes the containers that the merge has left out. It runs last, when they are known.
func (m *merger) archiveUnits() {
	needed := map[string]bool{}
	for _, u := range m.removedUnits {
		if h := m.oldHosts[u.Host]; h != nil {
			u.Machine = h.Machine
		}
		needed[u.Container] = true
		if id := m.containerIDs[u.Container]; id != "" && !u.Confirmed {
			u.Container = id
		}
		m.archive.Units = append(m.archive.Units, u)
	}
	for _, c := range m.old.Containers {
		if m.containerIDs[c.ID] == "" && (c.State == provider.Confirmed || needed[c.ID]) {
			m.archive.Containers = append(m.archive.Containers, c)
		}
	}
}

// archiveReplaced records Juju's number for a machine that berth has replaced.
func (m *merger) archiveReplaced(machine provider.DeployedMachine) {
	d := &m.archive.Deployment
	d.Machines = slices.DeleteFunc(d.Machines, func(other provider.DeployedMachine) bool { return other.Name == machine.Name })
	d.Machines = append(d.Machines, machine)
}

// forgetSuperseded drops what cannot come back: an archived host whose machine Juju has under another number, and all that was on it.
func (m *merger) forgetSuperseded() {
	numberOf := map[string]string{}
	for i := range m.Hosts {
		if h := &m.Hosts[i]; h.State == provider.Confirmed {
			numberOf[h.Machine] = h.ID
		}
	}
	gone := map[string]bool{}
	for _, h := range extract(&m.archive.Hosts, func(h provider.Host) bool { return numberOf[h.Machine] != "" }) {
		gone[h.ID] = numberOf[h.Machine] != h.ID
	}
	m.archive.Containers = slices.DeleteFunc(m.archive.Containers, func(c provider.Container) bool { return gone[c.Host] })
	// A unit of an archived application stays, as it is what tells that application from a namesake.
	m.archive.Units = slices.DeleteFunc(m.archive.Units, func(u provider.Unit) bool {
		return gone[u.Host] && (!u.Confirmed || !m.ofArchivedApplication(&u))
	})
	d := &m.archive.Deployment
	d.Machines = slices.DeleteFunc(d.Machines, func(machine provider.DeployedMachine) bool { return numberOf[machine.Name] != "" })
}

// ArchivedMachines lists the archived machines that running has again, under the same number and instance id.
func ArchivedMachines(archive, running *provider.Model) []provider.DeployedMachine {
	knownAs := make(map[string]string, len(running.Hosts))
	for i := range running.Hosts {
		knownAs[running.Hosts[i].ID] = running.Hosts[i].KnownAs
	}
	machines := slices.Clone(archive.Deployment.Machines)
	for i := range archive.Hosts {
		h := &archive.Hosts[i]
		machines = append(machines, provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID})
	}
	return slices.DeleteFunc(machines, func(machine provider.DeployedMachine) bool { return knownAs[machine.Host] != machine.KnownAs })
}
