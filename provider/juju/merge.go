package juju

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// merger is the work of one Merge. It builds the plan's model from old and running.
type merger struct {
	provider.Plan
	old, running *provider.Model

	oldHosts map[string]*provider.Host // by ID
	// hostIDs and containerIDs say what the old hosts and containers are called now.
	hostIDs, containerIDs map[string]string
	// present holds the ids and names of the hosts, containers and units that are taken from running.
	present map[string]bool
	// vacated holds those that running has on a machine which its host has left.
	vacated map[string]bool
	// next is one above the highest number in either model, and used one above the
	// highest in running: by application, by container id without its number, and for hosts under "".
	next, used map[string]int
	removed    map[string]bool // applications
}

// Merge returns a model as it is after an import, and changes neither argument.
// Each of running's hosts names its machine as the inventory does, unless it has none yet.
func Merge(model, running *provider.Model, undescribed []string) (*provider.Plan, error) {
	if err := checkRunning(model, running); err != nil {
		return nil, err
	}
	m := &merger{
		old: model, running: running.Clone(), oldHosts: make(map[string]*provider.Host, len(model.Hosts)),
		hostIDs: map[string]string{}, containerIDs: map[string]string{}, present: map[string]bool{}, vacated: map[string]bool{},
		next: map[string]int{}, used: map[string]int{}, removed: map[string]bool{},
	}
	for i := range model.Hosts {
		m.oldHosts[model.Hosts[i].ID] = &model.Hosts[i]
	}
	m.Model = *model.Clone()
	m.Hosts, m.Containers, m.Units, m.Applications = nil, nil, nil, nil
	m.Kubernetes, m.Changes = running.Kubernetes, []provider.Change{}
	m.Deployment = provider.Deployment{Name: running.Name}
	m.fillGaps(undescribed)
	m.countNumbers()
	m.mergeApplications()
	m.mergeRelations(undescribed)
	m.takeHosts()
	waiting := m.takeUnits()
	m.takeContainers()
	m.keepHosts(waiting)
	m.keepUnits(waiting)
	layout.Sort(&m.Model)
	m.Changes = append(m.Changes, layout.Changes(settingsOf(model), settingsOf(&m.Model))...)
	return &m.Plan, nil
}

// settingsOf leaves out what is numbered, since layout would take a new number for another thing.
func settingsOf(m *provider.Model) *provider.Model {
	return &provider.Model{Name: m.Name, Kept: m.Kept, Applications: m.Applications, Relations: m.Relations}
}

func checkRunning(model, running *provider.Model) error {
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
	declare := func(kind, name string, sound bool) {
		if !sound || has[kind+name] {
			refuse("%s %.60q is there twice, is misnamed, or is part of something that is not listed", kind, name)
		}
		has[kind+name] = true
	}
	for _, a := range running.Applications {
		declare("application", a.Name, provider.ValidName(a.Name))
	}
	for _, h := range running.Hosts {
		declare("host", h.ID, provider.ValidName(h.ID))
	}
	for _, c := range running.Containers {
		declare("container", c.ID, has["host"+c.Host] && strings.HasPrefix(c.ID, c.Host+"/"))
	}
	for _, u := range running.Units {
		_, number := splitNumber(u.Name)
		housed := u.Container == "" || has["container"+u.Container] && strings.HasPrefix(u.Container, u.Host+"/")
		declare("unit", u.Name, number >= 0 && has["application"+u.Application()] && (u.Host == "" || has["host"+u.Host]) && housed)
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

// fillGaps takes from the model what the status has, but could not describe.
func (m *merger) fillGaps(undescribed []string) {
	if m.old.Deployment.Name == "" {
		return
	}
	blank := map[string]bool{}
	for i := range m.running.Hosts {
		h := &m.running.Hosts[i]
		if old := m.oldHosts[h.ID]; h.Machine == "" && old != nil && old.State == provider.Confirmed {
			*h, blank[h.ID] = *old, true
		}
	}
	listed := make(map[string]int, len(m.running.Units)+len(m.running.Containers))
	for i, u := range m.running.Units {
		listed[u.Name] = i
	}
	for _, u := range m.old.Units {
		if at, found := listed[u.Name]; u.Confirmed && found && m.running.Units[at].Host == "" {
			m.running.Units[at], blank[u.Container] = u, true
		} else if u.Confirmed && !found && slices.Contains(undescribed, u.Application()) {
			m.running.Units, blank[u.Container] = append(m.running.Units, u), true
		}
	}
	for i, c := range m.running.Containers {
		listed[c.ID] = i
	}
	for _, c := range m.old.Containers {
		if at, found := listed[c.ID]; c.State == provider.Confirmed && found && blank[c.Host] {
			m.running.Containers[at] = c
		} else if c.State == provider.Confirmed && !found && (blank[c.Host] || blank[c.ID]) {
			m.running.Containers = append(m.running.Containers, c)
		}
	}
}

// splitNumber parts 3/lxd/7 into "3/lxd/" and 7, and db/2 into "db/" and 2. A name has the number -1.
func splitNumber(id string) (prefix string, number int) {
	cut := strings.LastIndexByte(id, '/') + 1
	if !hostPattern.MatchString(id[cut:]) {
		return id[:cut], -1
	}
	number, _ = strconv.Atoi(id[cut:])
	return id[:cut], number
}

func (m *merger) countNumbers() {
	count := func(model *provider.Model, into ...map[string]int) {
		note := func(id string) {
			prefix, number := splitNumber(id)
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
	count(m.running, m.next, m.used)
	if m.Retired == nil {
		m.Retired = map[string]int{}
	}
	for prefix, number := range m.used {
		kind := strings.TrimSuffix(prefix, "/")
		m.Retired[kind] = max(m.Retired[kind], number)
	}
	count(m.old, m.next)
}

// nameFor gives a planned host or unit a number that Juju has not used. One that
// replaces Juju's of the same number keeps it, until Juju gives it another.
func (m *merger) nameFor(id string) string {
	prefix, number := splitNumber(id)
	if !m.present[id] && (number < 0 || number >= m.used[prefix] || m.vacated[id]) {
		return id
	}
	number = max(m.next[prefix], m.Retired[strings.TrimSuffix(prefix, "/")])
	m.next[prefix] = number + 1
	return prefix + strconv.Itoa(number)
}

func (m *merger) change(action provider.Action, name, machine, detail string) {
	m.Changes = append(m.Changes, provider.Change{Action: action, Name: name, Machine: machine, Detail: detail})
}

// differ records where Juju left the plan. A new model has none to leave.
func (m *merger) differ(application, format string, args ...any) {
	if len(m.old.Hosts)+len(m.old.Applications) > 0 {
		m.Differences = append(m.Differences, provider.Difference{Application: application, Detail: fmt.Sprintf(format, args...)})
	}
}

func (m *merger) notice(format string, args ...any) {
	m.Notices = append(m.Notices, fmt.Sprintf(format, args...))
}

// list joins names, and cuts a long list short.
func list(names []string) string { return spelling.Some(names, 7, 8) }
