package handover

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// Restored is the detail of a change that takes something out of the archive.
const Restored = "restored"

// restore moves into old what is archived and running has again, so that the merge finds it as if it had never left.
// Juju does not use a machine's or a unit's number twice, which is what tells the same thing from a new one.
func (m *merger) restore() {
	for _, machine := range m.old.Vacated() {
		if machine.Host != "" {
			m.archiveReplaced(machine)
		}
	}
	m.restoreHosts()
	m.restoreApplications()
	m.restoreRelations()
	m.restoreContainers()
	m.restoreUnits()
	layout.Sort(m.old)
}

func (m *merger) restoreHosts() {
	runs := map[provider.DeployedMachine]bool{}
	for i := range m.running.Hosts {
		h := &m.running.Hosts[i]
		runs[provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID}] = true
	}
	// What the operator has planned since, under that id or on that machine, comes first.
	ids, held := map[string]bool{}, map[string]bool{}
	for i := range m.old.Hosts {
		ids[m.old.Hosts[i].ID] = true
		held[m.old.Hosts[i].Machine] = true
	}
	for _, h := range extract(&m.archive.Hosts, func(h provider.Host) bool {
		return runs[provider.DeployedMachine{Name: h.Machine, KnownAs: h.KnownAs, Host: h.ID}] && !ids[h.ID] && !held[h.Machine]
	}) {
		m.old.Hosts = append(m.old.Hosts, h)
		m.addChange(provider.AddHost, h.ID, h.Machine, Restored)
	}
	for _, machine := range m.archive.Deployment.Machines {
		if runs[machine] {
			machine.Host = ""
			m.old.Deployment.Machines = append(m.old.Deployment.Machines, machine)
		}
	}
}

// unitPlace identifies a unit that Juju has.
type unitPlace struct{ name, host, container string }

func placeOf(u *provider.Unit) unitPlace { return unitPlace{u.Name, u.Host, u.Container} }

func (m *merger) runningUnits() map[unitPlace]bool {
	places := make(map[unitPlace]bool, len(m.running.Units))
	for i := range m.running.Units {
		places[placeOf(&m.running.Units[i])] = true
	}
	return places
}

// restoreApplications takes one of Juju's applications for the archived one of its name if it has the same charm, and
// one of the same units. Where there were no units on machines to know it by, the charm must do.
func (m *merger) restoreApplications() {
	if len(m.archive.Applications) == 0 {
		return
	}
	runs := m.runningUnits()
	hadUnits, sharesUnit := map[string]bool{}, map[string]bool{}
	for i := range m.archive.Units {
		if u := &m.archive.Units[i]; u.Confirmed && u.Host != "" && m.ofArchivedApplication(u) {
			hadUnits[u.Application()] = true
			sharesUnit[u.Application()] = sharesUnit[u.Application()] || runs[placeOf(u)]
		}
	}
	archived := jujumodel.ByName(slices.Clone(m.archive.Deployment.Applications))
	for i := range m.running.Applications {
		theirs := &m.running.Applications[i]
		name := theirs.Name
		if archived[name] == nil {
			continue
		}
		inModel := slices.ContainsFunc(m.old.Applications, called(name))
		sameCharm := jujumodel.SameCharm(archived[name], theirs)
		if sameCharm && (sharesUnit[name] || !hadUnits[name] && !inModel) {
			m.restoreApplication(name, inModel)
			continue
		}
		if !inModel {
			m.addNotice("%s does not show the charm and a unit of the %[1]s that an import removed, so it does not get that one's settings", name)
		}
		// If only its units differ, a filter may yet be hiding the old ones.
		if !sameCharm || !hadUnits[name] {
			m.forgetApplication(name)
		}
	}
}

func (m *merger) restoreApplication(name string, inModel bool) {
	from, to := &m.archive.Deployment, &m.old.Deployment
	if inModel && !slices.ContainsFunc(to.Applications, called(name)) {
		// The operator has planned it again, and Juju's units count towards that plan.
		m.archive.Units = slices.DeleteFunc(m.archive.Units, func(u provider.Unit) bool { return u.Application() == name })
	}
	move := func(from, to *[]provider.Application) {
		for _, app := range extract(from, called(name)) {
			for _, newer := range extract(to, called(name)) {
				app = filledIn(newer, &app)
			}
			*to = append(*to, app)
		}
	}
	delete(m.archive.Retired, name)
	move(&m.archive.Applications, &m.old.Applications)
	move(&from.Applications, &to.Applications)
	move(&from.Handed, &to.Handed)
}

// filledIn returns an application with what it leaves unset taken from an older copy.
func filledIn(app provider.Application, older *provider.Application) provider.Application {
	options := layout.Overlay(jujumodel.Options(older), jujumodel.Options(&app))
	app.Kept = withEntries(layout.Overlay(older.Kept, app.Kept), jujumodel.KeyOptions, options)
	app.Constraints = app.Constraints.Inherit(older.Constraints)
	app.Base = cmp.Or(app.Base, older.Base)
	app.Bindings = layout.Overlay(older.Bindings, app.Bindings)
	app.Storage = layout.Overlay(older.Storage, app.Storage)
	app.InheritPolicies(older)
	if app.Profiles == nil {
		app.Profiles = older.Profiles
	}
	return app
}

// missingApplications holds those that Juju had at the last import, and that running lacks.
func (m *merger) missingApplications() map[string]bool {
	missing := map[string]bool{}
	for _, app := range m.old.Deployment.Applications {
		missing[app.Name] = true
	}
	for _, app := range m.running.Applications {
		delete(missing, app.Name)
	}
	return missing
}

// restoreRelations restores those that Juju shows again, and those that were only planned once their applications are back.
func (m *merger) restoreRelations() {
	d := &m.archive.Deployment
	if len(m.archive.Relations) == 0 {
		return
	}
	d.Relations = layout.MissingRelations(m.running.Relations, d.Relations)
	ready := map[provider.Relation]bool{}
	for _, r := range layout.MissingRelations(d.Relations, m.archive.Relations) {
		ready[r] = true
	}
	missing := m.missingApplications()
	for _, app := range m.archive.Applications {
		missing[app.Name] = true
	}
	back := extract(&m.archive.Relations, func(r provider.Relation) bool {
		a, b := jujumodel.ApplicationsOf(r)
		return ready[r] && !missing[a] && !missing[b]
	})
	m.old.Relations = append(m.old.Relations, layout.MissingRelations(m.old.Relations, back)...)
}

func (m *merger) restoreContainers() {
	if len(m.archive.Containers) == 0 {
		return
	}
	theirs := containersByID(m.running.Containers)
	confirmed := map[string]bool{}
	for i := range m.old.Hosts {
		confirmed[m.old.Hosts[i].ID] = m.old.Hosts[i].State == provider.Confirmed
	}
	taken := layout.SetOf(containerIDs(m.old.Containers))
	for _, c := range extract(&m.archive.Containers, func(c provider.Container) bool {
		return c.State == provider.Confirmed && confirmed[c.Host] && theirs[c.ID] != nil &&
			(c.InstanceID == "" || theirs[c.ID].InstanceID == "" || c.InstanceID == theirs[c.ID].InstanceID)
	}) {
		if taken[c.ID] && !m.moveAside(c.ID) {
			continue
		}
		taken[c.ID] = true
		m.old.Containers = append(m.old.Containers, c)
		m.addChange(provider.AddContainer, c.ID, "", Restored)
	}
}

// moveAside gives another id to a container that was planned under an archived one's. It refuses one that Juju has.
func (m *merger) moveAside(id string) bool {
	c := containersByID(m.old.Containers)[id]
	if c.State == provider.Confirmed {
		return false
	}
	c.ID = m.unusedContainerID(c)
	for i := range m.old.Units {
		if u := &m.old.Units[i]; u.Container == id {
			u.Container = c.ID
		}
	}
	return true
}

func (m *merger) unusedContainerID(c *provider.Container) string {
	taken := layout.SetOf(slices.Concat(containerIDs(m.old.Containers), containerIDs(m.running.Containers)))
	for number := 0; ; number++ {
		if id := c.Host + "/" + string(c.Type) + "/" + strconv.Itoa(number); !taken[id] {
			return id
		}
	}
}

func containersByID(containers []provider.Container) map[string]*provider.Container {
	byID := make(map[string]*provider.Container, len(containers))
	for i := range containers {
		byID[containers[i].ID] = &containers[i]
	}
	return byID
}

func containerIDs(containers []provider.Container) []string {
	ids := make([]string, len(containers))
	for i := range containers {
		ids[i] = containers[i].ID
	}
	return ids
}
