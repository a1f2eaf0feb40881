package juju

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/bundle"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// exporter is the work of one export. Its model is in Juju's dialect, but for the ids of hosts.
type exporter struct {
	*provider.Model
	machines map[string]*inventory.Machine // by name
	hosts    map[string]*provider.Host
	apps     map[string]*provider.Application
	running  map[string]*provider.Application // as Juju has them
	keys     map[string]string                // each host's number in a bundle
	mistakes document.Mistakes
	notices  []string
}

func newExporter(model *provider.Model, machines []inventory.Machine) *exporter {
	e := &exporter{Model: model.Clone(), machines: map[string]*inventory.Machine{}, hosts: map[string]*provider.Host{}, keys: map[string]string{}}
	for i := range machines {
		e.machines[machines[i].Name] = &machines[i]
	}
	e.apps, e.running = byName(e.Applications), byName(model.Deployment.Applications)
	e.translateHosts()
	e.translateVMs()
	e.translateApplications()
	return e
}

func (e *exporter) notice(format string, args ...any) {
	e.notices = append(e.notices, fmt.Sprintf(format, args...))
}

// noticeOf gives one notice for some names, unless there are none.
func (e *exporter) noticeOf(names []string, format string) {
	if len(names) > 0 {
		e.notice(format, list(names))
	}
}

func (e *exporter) refuse(format string, args ...any) {
	e.mistakes.Add(document.Position{}, format, args...)
}

func (e *exporter) machineOf(h *provider.Host) *inventory.Machine {
	if m := e.machines[h.Machine]; m != nil {
		return m
	}
	return &inventory.Machine{}
}

func forJuju(v constraints.Value, arch inventory.Arch) constraints.Value {
	if v = filter(v, constraints.Key.InJuju); arch != "" {
		v = v.With(constraints.Term{Key: constraints.Arch, Words: []string{string(arch)}})
	}
	return v
}

func (e *exporter) translateHosts() {
	next := 0
	for i := range e.Hosts {
		_, number := splitNumber(e.Hosts[i].ID)
		next = max(next, number+1)
	}
	var archless, foreign []string
	for i := range e.Hosts {
		h := &e.Hosts[i]
		if e.hosts[h.ID], e.keys[h.ID] = h, h.ID; !hostPattern.MatchString(h.ID) {
			e.keys[h.ID], next = strconv.Itoa(next), next+1
		}
		m := e.machineOf(h)
		h.Constraints = forJuju(h.Constraints, m.Arch)
		if len(h.Constraints.Words(constraints.Arch)) == 0 {
			archless = append(archless, h.Machine)
		}
		// MAAS installs whatever is asked; any other machine runs what it runs.
		if !m.Controlled() {
			h.Base = cmp.Or(h.Base, m.Base)
		}
		if h.Base != "" && h.State != provider.Confirmed && !strings.HasPrefix(string(h.Base), "ubuntu@") {
			foreign = append(foreign, h.Machine+" ("+string(h.Base)+")")
		}
	}
	e.noticeOf(foreign, "Juju may refuse %s, as Juju is made for Ubuntu, and from 4.0 takes nothing else: "+
		"with an Ubuntu default-base in the bundle, berth chooses only machines that can run it")
	e.noticeOf(archless, "the architecture of %s is unknown, so Juju will take the model's, or amd64")
}

// translateVMs asks for VMs in the way that Juju 3.6 and 4.0 both take, which is for a whole application.
func (e *exporter) translateVMs() {
	isVM := map[string]bool{}
	for _, c := range e.Containers {
		isVM[c.ID] = c.Type == provider.KVM
	}
	allVMs := map[string]bool{}
	for _, u := range e.Units {
		sofar, seen := allVMs[u.Application()]
		allVMs[u.Application()] = (sofar || !seen) && isVM[u.Container] && e.running[u.Application()] == nil
	}
	stays := map[string]bool{}
	for _, u := range e.Units {
		if app := e.apps[u.Application()]; allVMs[app.Name] {
			app.Constraints = app.Constraints.With(constraints.Term{Key: constraints.VirtType, Words: []string{constraints.VirtualMachine}})
		} else if isVM[u.Container] {
			stays[u.Container] = true
		}
	}
	for i := range e.Containers {
		if c := &e.Containers[i]; !stays[c.ID] {
			c.Type = provider.LXD
		}
	}
	e.noticeOf(layout.SortedKeys(stays), "%s stay kvm guests, which Juju 4.0 refuses")
}

var applicationPattern = regexp.MustCompile(`^[a-z][a-z0-9]*(?:-[a-z0-9]*[a-z][a-z0-9]*)*$`)

func (e *exporter) translateApplications() {
	arches, bases := map[string][]string{}, map[string][]inventory.Base{}
	for _, u := range e.Units {
		h, name := e.hosts[u.Host], u.Application()
		if h == nil {
			continue
		}
		if arch := h.Constraints.Words(constraints.Arch); len(arch) > 0 && !slices.Contains(arches[name], arch[0]) {
			arches[name] = append(arches[name], arch[0])
		}
		if u.Container == "" && !slices.Contains(bases[name], h.Base) {
			bases[name] = append(bases[name], h.Base)
		}
	}
	for i := range e.Applications {
		app := &e.Applications[i]
		var arch inventory.Arch
		if found := arches[app.Name]; len(found) == 1 {
			arch = inventory.Arch(found[0])
		} else if len(found) > 1 && e.running[app.Name] == nil {
			e.refuse("application %s is on machines of %s, and Juju runs an application on one architecture", app.Name, list(found))
		}
		app.Constraints = forJuju(app.Constraints, arch)
		// Juju would take the charm's newest base, and then refuse the machines.
		if found := bases[app.Name]; len(found) == 1 {
			app.Base = cmp.Or(app.Base, found[0])
		}
		if e.running[app.Name] == nil {
			e.checkNew(app)
		}
	}
}

func (e *exporter) checkNew(app *provider.Application) {
	if !applicationPattern.MatchString(app.Name) {
		e.refuse("Juju cannot call an application %s: it takes lower-case letters, digits, and hyphens that no bare number follows", app.Name)
	}
	switch charm := decode[string](app.Kept[keyCharm]); {
	case charm == "":
		e.refuse("application %s names no charm: reserve a bundle that gives it one", app.Name)
	case charm[0] == '.':
		e.notice("Juju will look for %s, the charm of %s, from the folder of the exported bundle", charm, app.Name)
	}
}

// part gives the model with only some applications and units, and with the hosts that those use. Juju refuses any other.
func (e *exporter) part(hasApplication func(string) bool, hasUnit func(*provider.Unit) bool) *provider.Model {
	p := &provider.Model{Kubernetes: e.Kubernetes, Containers: e.Containers}
	used := map[string]bool{}
	for _, u := range e.Units {
		if hasApplication(u.Application()) && hasUnit(&u) {
			used[u.Host], u.Host = true, e.keys[u.Host]
			p.Units = append(p.Units, u)
		}
	}
	for _, h := range e.Hosts {
		if used[h.ID] {
			h.ID = e.keys[h.ID]
			p.Hosts = append(p.Hosts, h)
		}
	}
	for _, app := range e.Applications {
		if hasApplication(app.Name) {
			p.Applications = append(p.Applications, app)
		}
	}
	return p
}

func (e *exporter) whole() *provider.Model {
	p := e.part(func(string) bool { return true }, func(*provider.Unit) bool { return true })
	p.Kept, p.Relations = e.Kept, e.Relations
	return p
}

// Mark is a line near the top of each exported file, by which a later export knows that it may replace it.
const Mark = "# Written by berth export, which will replace it.\n"

func (e *exporter) bundleOf(model *provider.Model) []byte {
	text := bytes.NewBufferString(Mark)
	e.mistakes.AddError(document.Position{}, bundle.Write(text, model))
	return text.Bytes()
}

// Bundle writes a whole model as a bundle for Juju 3.6 or 4.0. machines are those of its hosts.
func Bundle(model *provider.Model, machines []inventory.Machine) (text []byte, notices []string, err error) {
	e := newExporter(model, machines)
	text = e.bundleOf(e.whole())
	return text, e.notices, e.mistakes.Err()
}
