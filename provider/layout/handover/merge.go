package handover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// merger holds the state of one Merge, which builds the plan's model from
// old (berth's model) and running (Juju's).
type merger struct {
	provider.Plan
	old, running *provider.Model
	archive      *provider.Model // see archive.go
	// undescribed holds the applications for which Juju's status reported an error.
	undescribed map[string]bool
	filtered    bool

	oldHosts map[string]*provider.Host // by ID
	// hostIDs and containerIDs map an id in old to the id in the result.
	hostIDs, containerIDs map[string]string
	// present holds the ids and names of the hosts, containers and units that are taken from running.
	present map[string]bool
	// vacated holds the hosts and units that Juju still has on a machine that berth has replaced.
	vacated map[string]bool
	// next is one above the highest number in either model, and nextInJuju one above the
	// highest in running. The key is an id without its number: "db/", "3/lxd/", or "" for hosts.
	next, nextInJuju map[string]int
	removed          map[string]bool // applications
	removedUnits     []provider.Unit
}

// Merge returns a model and its archive as they are after an import, and changes no argument. The archive
// holds what imports have removed, and starts empty.
// Each running host must name its machine as the inventory does, or have none yet.
func Merge(model, archive *provider.Model, request *provider.ImportRequest) (*provider.Plan, *provider.Model, error) {
	running := &request.Running
	if err := validateRunning(model, running); err != nil {
		return nil, nil, err
	}
	m := &merger{
		old: cloneWithDeployment(model), running: running.Clone(), archive: cloneWithDeployment(archive),
		undescribed: layout.SetOf(request.Undescribed), filtered: request.Filtered, oldHosts: make(map[string]*provider.Host, len(model.Hosts)),
		hostIDs: map[string]string{}, containerIDs: map[string]string{}, present: map[string]bool{}, vacated: map[string]bool{},
		next: map[string]int{}, nextInJuju: map[string]int{}, removed: map[string]bool{},
	}
	m.Model = *model.Clone()
	m.Hosts, m.Containers, m.Units, m.Applications = nil, nil, nil, nil
	m.Kubernetes = running.Kubernetes
	m.Changes = []provider.Change{}
	m.Deployment = provider.Deployment{Name: running.Name}
	m.restore()
	for i := range m.old.Hosts {
		m.oldHosts[m.old.Hosts[i].ID] = &m.old.Hosts[i]
	}
	m.keepUndescribed()
	m.findHighestNumbers()
	m.mergeApplications()
	m.mergeSubordinates(request.Subordinates)
	m.mergeRelations()
	m.importHosts()
	pending := m.importUnits()
	m.importContainers()
	m.keepPendingHosts(pending)
	m.keepPendingUnits(pending)
	m.linkVacated()
	m.archiveUnits()
	m.forgetSuperseded()
	layout.Sort(&m.Model)
	for _, change := range layout.Changes(settingsOf(model), settingsOf(&m.Model)) {
		// The merge has listed these where it decided on them.
		if change.Action != provider.RemoveApplication && change.Action != provider.RemoveRelation {
			m.Changes = append(m.Changes, change)
		}
	}
	if len(m.Removals()) > 0 {
		m.addNotice("what is missing from a status may only have been filtered out, so berth remembers what it removes, and restores what a later status has again")
	}
	return &m.Plan, m.archive, nil
}

// settingsOf omits hosts, containers and units, since layout.Changes would report
// a renumbered one as removed and added.
func settingsOf(m *provider.Model) *provider.Model {
	return &provider.Model{Name: m.Name, Kept: m.Kept, Applications: m.Applications, Relations: m.Relations}
}

func validateRunning(model, running *provider.Model) error {
	var mistakes document.Mistakes
	refuse := func(format string, args ...any) { mistakes.Add(document.Position{}, format, args...) }
	if running.Name == "" {
		refuse("the running model has no name")
	}
	if len(running.Hosts) > provider.MaxHosts || len(running.Units) > provider.MaxUnits || len(running.Applications) > provider.MaxApplications {
		refuse("%s is over the limit of %d hosts, %d units or %d applications", running.Name, provider.MaxHosts, provider.MaxUnits, provider.MaxApplications)
	}
	if len(model.Hosts)+len(model.Units) > 0 && model.Kubernetes != running.Kubernetes {
		refuse("only one of model %s and %s is on Kubernetes: import it with another --model", model.Name, running.Name)
	}
	has := map[string]bool{}
	declare := func(kind, name string, valid bool) {
		if !valid || has[kind+name] {
			refuse("%s %.60q is there twice, is misnamed, or is part of something that is not listed", kind, name)
		}
		has[kind+name] = true
	}
	hasNone := slices.ContainsFunc(running.Applications, called(provider.NoApplication))
	for i := range running.Applications {
		a := &running.Applications[i]
		declare("application", a.Name, provider.ValidName(a.Name))
		for _, err := range a.NormalizePolicies() {
			refuse("application %s: %v", a.Name, err)
		}
		if !hasNone {
			a.DropRemovedPolicies()
		}
	}
	for _, h := range running.Hosts {
		declare("host", h.ID, provider.ValidName(h.ID))
	}
	for _, c := range running.Containers {
		declare("container", c.ID, has["host"+c.Host] && strings.HasPrefix(c.ID, c.Host+"/"))
		if c.Type != provider.LXD && c.Type != provider.KVM {
			refuse("container %.60q: its type %.60q is not lxd or kvm", c.ID, c.Type)
		}
	}
	for _, u := range running.Units {
		_, number := jujumodel.SplitNumber(u.Name)
		containerListed := u.Container == "" || has["container"+u.Container] && strings.HasPrefix(u.Container, u.Host+"/")
		declare("unit", u.Name, number >= 0 && has["application"+u.Application()] && (u.Host == "" || has["host"+u.Host]) && containerListed)
	}
	confirmed := map[string]bool{}
	for i := range model.Hosts {
		confirmed[model.Hosts[i].Machine] = model.Hosts[i].State == provider.Confirmed
	}
	// A controller may have another name on another client, and a model may migrate.
	sharesMachine := slices.ContainsFunc(running.Hosts, func(h provider.Host) bool { return confirmed[h.Machine] })
	if was := model.Deployment.Name; was != "" && was != running.Name && !sharesMachine {
		refuse("model %s is Juju's %s, and this is %s: import it with another --model", model.Name, was, running.Name)
	}
	return mistakes.Err()
}

// keepUndescribed copies into running the old hosts, units and containers for which the status
// reported an error, or that its filter left out, so that they are not treated as removed.
func (m *merger) keepUndescribed() {
	if m.old.Deployment.Name == "" {
		return
	}
	copied := map[string]bool{}
	ids, machines := map[string]bool{}, map[string]bool{}
	for i := range m.running.Hosts {
		h := &m.running.Hosts[i]
		if old := m.oldHosts[h.ID]; h.Machine == "" && old != nil && old.State == provider.Confirmed {
			*h = *old
			copied[h.ID] = true
		}
		ids[h.ID] = true
		machines[h.Machine] = true
	}
	for _, h := range m.old.Hosts {
		if m.filtered && h.State == provider.Confirmed && !ids[h.ID] && !machines[h.Machine] {
			m.running.Hosts = append(m.running.Hosts, h)
		}
	}
	listed := make(map[string]int, len(m.running.Units)+len(m.running.Containers))
	for i, u := range m.running.Units {
		listed[u.Name] = i
	}
	for _, u := range m.old.Units {
		if !u.Confirmed {
			continue
		}
		at, found := listed[u.Name]
		switch {
		case found && m.running.Units[at].Host == "":
			m.running.Units[at] = u
			copied[u.Container] = true
		case !found && (m.filtered || m.undescribed[u.Application()]):
			m.running.Units = append(m.running.Units, u)
			copied[u.Container] = true
		}
	}
	for i, c := range m.running.Containers {
		listed[c.ID] = i
	}
	for _, c := range m.old.Containers {
		if c.State != provider.Confirmed {
			continue
		}
		at, found := listed[c.ID]
		switch {
		case found && copied[c.Host]:
			m.running.Containers[at] = c
		case !found && (m.filtered || copied[c.Host] || copied[c.ID]):
			m.running.Containers = append(m.running.Containers, c)
		}
	}
	layout.Sort(m.running)
}

// findHighestNumbers fills next and nextInJuju, and retires the numbers that Juju has used.
func (m *merger) findHighestNumbers() {
	count := func(model *provider.Model, into ...map[string]int) {
		note := func(id string) {
			prefix, number := jujumodel.SplitNumber(id)
			for _, above := range into {
				above[prefix] = max(above[prefix], number+1)
			}
		}
		for i := range model.Hosts {
			note(model.Hosts[i].ID)
		}
		for i := range model.Units {
			note(model.Units[i].Name)
		}
	}
	count(m.running, m.next, m.nextInJuju)
	if m.Retired == nil {
		m.Retired = map[string]int{}
	}
	for prefix, number := range m.nextInJuju {
		kind := strings.TrimSuffix(prefix, "/")
		m.Retired[kind] = max(m.Retired[kind], number)
	}
	count(m.old, m.next)
}

// unusedID returns an id for a pending host or unit that Juju has not used: id itself, if possible.
// The replacement for one that Juju still has keeps its id until Juju assigns another.
func (m *merger) unusedID(id string) string {
	prefix, number := jujumodel.SplitNumber(id)
	if !m.present[id] && (number < 0 || number >= m.nextInJuju[prefix] || m.vacated[id]) {
		return id
	}
	number = max(m.next[prefix], m.Retired[strings.TrimSuffix(prefix, "/")])
	m.next[prefix] = number + 1
	return prefix + strconv.Itoa(number)
}

func (m *merger) addChange(action provider.Action, name, machine, detail string) {
	m.Changes = append(m.Changes, provider.Change{Action: action, Name: name, Machine: machine, Detail: detail})
}

// addDifference records where Juju departed from the plan. An empty model had no plan.
func (m *merger) addDifference(application, format string, args ...any) {
	if len(m.old.Hosts)+len(m.old.Applications) > 0 {
		m.Differences = append(m.Differences, provider.Difference{Application: application, Detail: fmt.Sprintf(format, args...)})
	}
}

func (m *merger) addNotice(format string, args ...any) {
	m.Notices = append(m.Notices, fmt.Sprintf(format, args...))
}
