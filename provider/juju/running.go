package juju

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// The keys of a bundle that berth keeps for Juju, and looks into here.
const (
	keyCharm    = "charm"
	keyChannel  = "channel"
	keyRevision = "revision"
	keyOptions  = "options"
	keyExpose   = "expose"
	keyTrust    = "trust"
	keySaas     = "saas"
)

const numberPattern = `(?:0|[1-9]\d{0,8})`

var (
	hostPattern      = regexp.MustCompile(`^` + numberPattern + `$`)
	containerPattern = regexp.MustCompile(`^(` + numberPattern + `)(?:/(lx[cd]|kvm)/` + numberPattern + `)+$`)
)

// running is the work of one Running.
type running struct {
	provider.ImportRequest
	mistakes document.Mistakes
	notices  []string
	places   map[string]bool // the ids of machines and containers
}

// Running gives a status in berth's terms. exported, unless nil, is the same
// model's juju export-bundle, which adds what a status lacks. The error is document.Mistakes.
func (s *Status) Running(exported *provider.Request) (provider.ImportRequest, []string, error) {
	r := running{places: map[string]bool{}}
	r.Running.Name, r.Running.Kubernetes = s.Model.Name, s.Model.Type == "caas"
	if s.Model.Controller != "" {
		r.Running.Name = s.Model.Controller + ":" + s.Model.Name
	}
	if s.MachinesOnly {
		r.mistakes.Add(s.At, "this lists only machines: import the output of juju status, or load it with berth machines add")
	}
	for i := range s.Machines {
		r.addHost(s, &s.Machines[i])
	}
	for i := range s.Applications {
		r.addApplication(&s.Applications[i])
	}
	r.Running.Relations = s.relations()
	if len(s.Remotes) > 0 {
		saas := map[string]map[string]string{}
		for name, url := range s.Remotes {
			saas[name] = map[string]string{"url": url}
		}
		r.Running.Kept = provider.Kept{keySaas: encode(saas)}
	}
	if exported != nil {
		r.addExported(exported)
	}
	layout.Sort(&r.Running)
	return r.ImportRequest, r.notices, r.mistakes.Err()
}

func (r *running) notice(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

func (r *running) addHost(s *Status, m *StatusMachine) {
	if !hostPattern.MatchString(m.ID) {
		r.mistakes.Add(m.At, "%.40q is not a machine's number", m.ID)
		return
	}
	host := provider.Host{ID: m.ID}
	var err error
	if host.Constraints, err = constraints.Parse(m.Constraints); err != nil {
		r.notice("the constraints of Juju's machine %s are left out: %v", m.ID, err)
	}
	if m.Provisioned() {
		machine, doubts := m.Inventory()
		if machine.Unavailable != "" {
			r.notice("Juju's machine %s (%s) is %s", m.ID, machine.Name, cmp.Or(m.Agent.Current, "in no known state"))
		}
		// Being Juju's is reason enough, and one that the operator can overrule.
		machine.Unavailable, machine.InUse = "", s.describeUse(m.ID, nil)
		host.Base, host.KnownAs = machine.Base, machine.InstanceID
		r.notices = append(r.notices, doubts...)
		r.Machines = append(r.Machines, provider.RunningMachine{Host: m.ID, Machine: machine, Hostname: m.Hostname})
	} else {
		r.notice("Juju's machine %s has no instance, so nothing on it is imported: %.200q", m.ID, m.whyNoInstance())
	}
	r.places[m.ID], r.Running.Hosts = true, append(r.Running.Hosts, host)
	r.addContainers(m.ID, m.Containers)
}

// addContainers puts nested containers on the host too.
func (r *running) addContainers(host string, guests []StatusMachine) {
	for i := range guests {
		g := &guests[i]
		if r.addContainer(host, g.ID, g.At) {
			c := &r.Running.Containers[len(r.Running.Containers)-1]
			c.Base, c.Address, c.InstanceID = knownBase(g.Base), g.DNSName, g.instanceID()
			r.addContainers(host, g.Containers)
		}
	}
}

func (r *running) addContainer(host, id string, at document.Position) bool {
	parts := containerPattern.FindStringSubmatch(id)
	if parts == nil || parts[1] != host {
		r.mistakes.Add(at, "%.40q is not a container of machine %s", id, host)
		return false
	}
	kind := provider.LXD
	if parts[2] == string(provider.KVM) {
		kind = provider.KVM
	}
	r.places[id], r.Running.Containers = true, append(r.Running.Containers, provider.Container{ID: id, Host: host, Type: kind})
	return true
}

// knownBase is empty for a series that is not a base, such as kubernetes.
func knownBase(text string) inventory.Base {
	base, _ := inventory.ParseBase(text)
	return base
}

func (r *running) addApplication(a *StatusApplication) {
	if !provider.ValidName(a.Name) {
		r.mistakes.Add(a.At, "%.40q cannot name an application", a.Name)
		return
	}
	if a.Error != "" {
		r.notice("Juju could not describe application %s: %.200q", a.Name, a.Error)
		r.Undescribed = append(r.Undescribed, a.Name)
	}
	app := provider.Application{Name: a.Name, Base: knownBase(a.Base), Bindings: essentialBindings(a.Bindings), Kept: r.kept(a)}
	r.Running.Applications = append(r.Running.Applications, app)
	for _, u := range a.Units {
		unit := provider.Unit{Name: u.Name}
		if number, ours := strings.CutPrefix(u.Name, a.Name+"/"); !ours || !hostPattern.MatchString(number) {
			r.mistakes.Add(u.At, "%.60q is not a unit of %s", u.Name, a.Name)
		}
		host, _, inContainer := strings.Cut(u.Machine, "/")
		switch {
		case r.Running.Kubernetes:
		case u.Machine == "":
			r.notice("%s is on no machine yet", u.Name)
		case !r.places[host]:
			r.mistakes.Add(u.At, "%.60s is on machine %.40q, which the status does not list", u.Name, u.Machine)
		case !inContainer:
			unit.Host = host
		case r.places[u.Machine] || r.addContainer(host, u.Machine, u.At):
			unit.Host, unit.Container = host, u.Machine
		}
		r.Running.Units = append(r.Running.Units, unit)
	}
}

// kept gives what a bundle would say of the application's charm.
func (r *running) kept(a *StatusApplication) provider.Kept {
	kept := provider.Kept{}
	charm := a.Charm
	// A URL of the old charm store, or of a local charm, holds its own revision.
	if a.CharmOrigin == "charmhub" {
		charm = cmp.Or(a.CharmName, charm)
		revision, err := strconv.Atoi(strings.TrimSuffix(a.CharmRev, ".0"))
		switch {
		case err != nil && a.CharmRev != "":
			r.mistakes.Add(a.At, "application %s: charm-rev %.40q is not a whole number", a.Name, a.CharmRev)
		// Juju refuses a revision without a channel.
		case err == nil && revision >= 0 && a.CharmChannel != "":
			kept[keyRevision] = encode(revision)
		}
	}
	if charm != "" {
		kept[keyCharm] = encode(charm)
	}
	if a.CharmChannel != "" {
		kept[keyChannel] = encode(a.CharmChannel)
	}
	if a.Exposed {
		kept[keyExpose] = encode(true)
	}
	return kept
}

// essentialBindings leaves out the endpoints that only repeat the default. It is nil if there were none at all.
func essentialBindings(all map[string]string) map[string]string {
	if len(all) == 0 {
		return nil
	}
	usual := cmp.Or(all[""], defaultSpace)
	essential := map[string]string{"": usual}
	for endpoint, space := range all {
		if space != usual && space != "" {
			essential[endpoint] = space
		}
	}
	return essential
}

// addExported takes settings from the bundle. The status alone says what exists, and where.
func (r *running) addExported(exported *provider.Request) {
	unmatched := map[string]*provider.ApplicationRequest{}
	for i := range exported.Applications {
		unmatched[exported.Applications[i].Name] = &exported.Applications[i]
	}
	for i := range r.Running.Applications {
		app := &r.Running.Applications[i]
		from := unmatched[app.Name]
		if from == nil {
			r.notice("the bundle lacks application %s, so its options are not known", app.Name)
			continue
		}
		delete(unmatched, app.Name)
		full := from.Application
		full.Base, full.Kept = cmp.Or(app.Base, full.Base, exported.Base), layout.Overlay(full.Kept, app.Kept)
		if full.Bindings = app.Bindings; app.Bindings == nil {
			full.Bindings = essentialBindings(from.Bindings)
		}
		*app = full
	}
	for _, app := range exported.Applications {
		if unmatched[app.Name] != nil {
			r.mistakes.Add(app.At, "application %s is not in the status: give the export-bundle of the same model, taken at the same time", app.Name)
		}
	}
	r.Running.Kept = layout.Overlay(r.Running.Kept, exported.Kept)
	r.Running.Relations = append(layout.MissingRelations(exported.Relations, r.Running.Relations), exported.Relations...)
}
