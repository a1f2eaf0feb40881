package juju

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

var containerPattern = lazy.Regexp(`^(` + jujumodel.NumberPattern + `)(?:/(lx[cd]|kvm)/` + jujumodel.NumberPattern + `)+$`)

// statusConverter holds the state of one Status.Running.
type statusConverter struct {
	provider.ImportRequest
	mistakes   document.Mistakes
	notices    []string
	machineIDs map[string]bool // the ids of machines and containers
}

// Running converts a status to an import request. exported, unless nil, is the same
// model's juju export-bundle, which adds what a status lacks. The error is document.Mistakes.
func (s *Status) Running(exported *provider.Request) (provider.ImportRequest, []string, error) {
	r := statusConverter{machineIDs: map[string]bool{}}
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
	r.addOffers(s.Offers)
	unlisted := s.unlisted()
	if len(unlisted) > 0 {
		r.Filtered = true
		r.notice("this status is filtered, as it refers to %s without listing it, so what it leaves out stays as it is", jujumodel.ListNames(unlisted))
	}
	leftOut := layout.SetOf(unlisted)
	r.Running.Relations = slices.DeleteFunc(s.relations(), func(relation provider.Relation) bool {
		_, other := jujumodel.ApplicationsOf(relation)
		return leftOut[other]
	})
	if len(s.Remotes) > 0 {
		saas := map[string]map[string]string{}
		for name, url := range s.Remotes {
			saas[name] = map[string]string{"url": url}
		}
		r.Running.Kept = provider.Kept{jujumodel.KeySaas: jujumodel.Encode(saas)}
	}
	if exported != nil {
		r.addExported(exported)
	}
	layout.Sort(&r.Running)
	return r.ImportRequest, r.notices, r.mistakes.Err()
}

func (r *statusConverter) notice(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

func (r *statusConverter) addHost(s *Status, m *StatusMachine) {
	if !jujumodel.IsNumber(m.ID) {
		r.mistakes.Add(m.At, "%.40q is not a machine's number", m.ID)
		return
	}
	host := provider.Host{ID: m.ID}
	var err error
	if host.Constraints, err = constraints.Parse(m.Constraints); err != nil {
		r.notice("the constraints of Juju's machine %s are left out: %v", m.ID, err)
	}
	if m.Provisioned() {
		machine, notices := m.Inventory()
		if machine.Unavailable != "" {
			r.notice("Juju's machine %s (%s) has the status %s", m.ID, machine.Name, cmp.Or(m.downStatus(), m.Agent.Current, "unknown"))
		}
		// One that is only starting is marked in use rather than unavailable, since the operator can override that.
		if machine.Outage == "" {
			machine.Unavailable = ""
		}
		s.markInUse(&machine, m.ID, nil)
		host.Base, host.KnownAs = machine.Base, machine.InstanceID
		r.notices = append(r.notices, notices...)
		r.Machines = append(r.Machines, provider.RunningMachine{Host: m.ID, Machine: machine, Hostname: m.Hostname})
	} else {
		r.notice("Juju's machine %s has no instance, so nothing on it is imported: %.200q", m.ID, m.whyNoInstance())
	}
	r.machineIDs[m.ID] = true
	r.Running.Hosts = append(r.Running.Hosts, host)
	r.addContainers(m.ID, m.Containers)
}

// addContainers puts nested containers on the host too.
func (r *statusConverter) addContainers(host string, containers []StatusMachine) {
	for i := range containers {
		reported := &containers[i]
		if r.addContainer(host, reported.ID, reported.At) {
			c := &r.Running.Containers[len(r.Running.Containers)-1]
			c.Base = knownBase(reported.Base)
			c.Address = reported.DNSName
			c.InstanceID = reported.instanceID()
			if reported.downStatus() != "" {
				r.Down = append(r.Down, reported.ID)
			}
			r.addContainers(host, reported.Containers)
		}
	}
}

func (r *statusConverter) addContainer(host, id string, at document.Position) bool {
	parts := containerPattern().FindStringSubmatch(id)
	if parts == nil || parts[1] != host {
		r.mistakes.Add(at, "%.40q is not a container of machine %s", id, host)
		return false
	}
	kind := provider.LXD
	if parts[2] == string(provider.KVM) {
		kind = provider.KVM
	}
	r.machineIDs[id] = true
	r.Running.Containers = append(r.Running.Containers, provider.Container{ID: id, Host: host, Type: kind})
	return true
}

// knownBase is empty for a series that is not a base, such as kubernetes.
func knownBase(text string) inventory.Base {
	base, _ := inventory.ParseBase(text)
	return base
}

func (r *statusConverter) addApplication(a *StatusApplication) {
	if !provider.ValidName(a.Name) {
		r.mistakes.Add(a.At, "%.40q cannot name an application", a.Name)
		return
	}
	if a.Error != "" {
		r.notice("Juju could not describe application %s: %.200q", a.Name, a.Error)
		r.Undescribed = append(r.Undescribed, a.Name)
	}
	if len(a.SubordinateTo) > 0 && len(a.Units) == 0 {
		r.Subordinates = append(r.Subordinates, a.Name)
	}
	app := provider.Application{Name: a.Name, Base: knownBase(a.Base), Bindings: jujumodel.EssentialBindings(a.Bindings), Kept: r.charmSettings(a)}
	r.Running.Applications = append(r.Running.Applications, app)
	for _, u := range a.Units {
		unit := provider.Unit{Name: u.Name}
		if number, hasPrefix := strings.CutPrefix(u.Name, a.Name+"/"); !hasPrefix || !jujumodel.IsNumber(number) {
			r.mistakes.Add(u.At, "%.60q is not a unit of %s", u.Name, a.Name)
		}
		host, _, inContainer := strings.Cut(u.Machine, "/")
		switch {
		case r.Running.Kubernetes:
		case u.Machine == "":
			r.notice("%s is on no machine yet", u.Name)
		case !r.machineIDs[host]:
			r.mistakes.Add(u.At, "%.60s is on machine %.40q, which the status does not list", u.Name, u.Machine)
		case !inContainer:
			unit.Host = host
		case r.machineIDs[u.Machine] || r.addContainer(host, u.Machine, u.At):
			unit.Host, unit.Container = host, u.Machine
		}
		if u.lost() {
			r.Down = append(r.Down, u.Name)
		}
		r.Running.Units = append(r.Running.Units, unit)
	}
}

func (r *statusConverter) addOffers(offers []StatusOffer) {
	byApplication := map[string]map[string]jujumodel.Offer{}
	for _, offer := range offers {
		if offer.Application == "" || len(offer.Endpoints) == 0 {
			r.notice("Juju could not describe offer %.60q, so it is left out", offer.Name)
			continue
		}
		entry := map[string]jujumodel.Offer{offer.Name: {Endpoints: offer.Endpoints}}
		byApplication[offer.Application] = layout.Overlay(byApplication[offer.Application], entry)
	}
	for _, app := range r.Running.Applications {
		if made := byApplication[app.Name]; made != nil {
			app.Kept[jujumodel.KeyOffers] = jujumodel.Encode(made)
		}
	}
}

// charmSettings returns the keys that a bundle would have for the application's charm.
func (r *statusConverter) charmSettings(a *StatusApplication) provider.Kept {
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
			kept[jujumodel.KeyRevision] = jujumodel.Encode(revision)
		}
	}
	if charm != "" {
		kept[jujumodel.KeyCharm] = jujumodel.Encode(charm)
	}
	if a.CharmChannel != "" {
		kept[jujumodel.KeyChannel] = jujumodel.Encode(a.CharmChannel)
	}
	if a.Exposed {
		kept[jujumodel.KeyExpose] = jujumodel.Encode(true)
	}
	return kept
}

// addExported takes settings from the bundle. The status alone says what exists, and where.
func (r *statusConverter) addExported(exported *provider.Request) {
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
		full.Base = cmp.Or(app.Base, full.Base, exported.Base)
		full.Kept = layout.Overlay(full.Kept, app.Kept)
		// The bundle knows more than the status of who may use an offer, and of what is exposed.
		if offers := layout.Overlay(jujumodel.Offers(app), jujumodel.Offers(&from.Application)); len(offers) > 0 {
			full.Kept[jujumodel.KeyOffers] = jujumodel.Encode(offers)
		}
		if full.Kept[jujumodel.KeyExposedEndpoints] != nil {
			delete(full.Kept, jujumodel.KeyExpose)
		}
		full.Bindings = app.Bindings
		if app.Bindings == nil {
			full.Bindings = jujumodel.EssentialBindings(from.Bindings)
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
