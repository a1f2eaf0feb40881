package juju

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// exporter holds the state of one export. Its model is translated to what Juju accepts, except for host ids.
type exporter struct {
	*provider.Model
	machines   map[string]*inventory.Machine // by name
	hosts      map[string]*provider.Host
	apps       map[string]*provider.Application
	running    map[string]*provider.Application // as Juju has them
	keys       map[string]string                // each host's number in a bundle
	baseGroups []*baseGroup
	mistakes   document.Mistakes
	refusals   document.Mistakes
	notices    []string
}

func newExporter(model *provider.Model, machines []inventory.Machine) *exporter {
	e := &exporter{Model: model.Clone(), machines: map[string]*inventory.Machine{}, hosts: map[string]*provider.Host{}, keys: map[string]string{}}
	for i := range machines {
		e.machines[machines[i].Name] = &machines[i]
	}
	e.apps = jujumodel.ByName(e.Applications)
	e.running = jujumodel.ByName(model.Deployment.Applications)
	e.translateHosts()
	e.translateVMs()
	e.translateApplications()
	e.passImagesToHosts()
	e.baseGroups = e.groupByBase()
	for _, group := range e.baseGroups {
		e.settleBase(group)
	}
	return e
}

func (e *exporter) notice(format string, args ...any) {
	e.notices = append(e.notices, fmt.Sprintf(format, args...))
}

// noticeAbout records one notice that lists the names, if there are any.
func (e *exporter) noticeAbout(names []string, format string) {
	if len(names) > 0 {
		e.notice(format, jujumodel.ListNames(names))
	}
}

func (e *exporter) addMistake(format string, args ...any) {
	e.mistakes.Add(document.Position{}, format, args...)
}

func (e *exporter) machineOf(h *provider.Host) *inventory.Machine {
	if m := e.machines[h.Machine]; m != nil {
		return m
	}
	return &inventory.Machine{}
}

func forJuju(v constraints.Value, arch inventory.Arch) constraints.Value {
	v = jujumodel.FilterConstraints(v, constraints.Key.InJuju)
	if arch != "" {
		v = v.With(constraints.Term{Key: constraints.Arch, Words: []string{string(arch)}})
	}
	return v
}

func (e *exporter) translateHosts() {
	next := 0
	for i := range e.Hosts {
		_, number := jujumodel.SplitNumber(e.Hosts[i].ID)
		next = max(next, number+1)
	}
	var unknownArch, nonUbuntu []string
	for i := range e.Hosts {
		h := &e.Hosts[i]
		e.hosts[h.ID] = h
		e.keys[h.ID] = h.ID
		if !jujumodel.IsNumber(h.ID) {
			e.keys[h.ID] = strconv.Itoa(next)
			next++
		}
		m := e.machineOf(h)
		h.Constraints = forJuju(h.Constraints, m.Arch)
		if len(h.Constraints.Words(constraints.Arch)) == 0 {
			unknownArch = append(unknownArch, h.Machine)
		}
		// MAAS installs the requested base. Any other machine keeps the one that it has.
		if !m.Controlled() {
			h.Base = cmp.Or(h.Base, m.Base)
		}
		if h.Base != "" && h.State != provider.Confirmed && !strings.HasPrefix(string(h.Base), "ubuntu@") {
			nonUbuntu = append(nonUbuntu, h.Machine+" ("+string(h.Base)+")")
		}
	}
	e.noticeAbout(nonUbuntu, "Juju may refuse %s, as Juju is made for Ubuntu, and from 4.0 takes nothing else: "+
		"with an Ubuntu default-base in the bundle, berth chooses only machines that can run it")
	e.noticeAbout(unknownArch, "the architecture of %s is unknown, so Juju will take the model's, or amd64")
}

// translateVMs replaces kvm containers with the virt-type constraint, which Juju 3.6 and 4.0
// both accept. It applies to a whole application, so all of its units must be in VMs.
func (e *exporter) translateVMs() {
	isVM := map[string]bool{}
	for _, c := range e.Containers {
		isVM[c.ID] = c.Type == provider.KVM
	}
	allVMs := map[string]bool{}
	for _, u := range e.Units {
		soFar, seen := allVMs[u.Application()]
		allVMs[u.Application()] = (soFar || !seen) && isVM[u.Container] && e.running[u.Application()] == nil
	}
	keepsKVM := map[string]bool{}
	for _, u := range e.Units {
		if app := e.apps[u.Application()]; allVMs[app.Name] {
			app.Constraints = app.Constraints.With(constraints.Term{Key: constraints.VirtType, Words: []string{constraints.VirtualMachine}})
		} else if isVM[u.Container] {
			keepsKVM[u.Container] = true
		}
	}
	for i := range e.Containers {
		if c := &e.Containers[i]; !keepsKVM[c.ID] {
			c.Type = provider.LXD
		}
	}
	e.noticeAbout(layout.SortedKeys(keepsKVM), "%s stay kvm guests, which Juju 4.0 refuses")
}

func (e *exporter) translateApplications() {
	arches := map[string][]string{}
	for _, u := range e.Units {
		h := e.hosts[u.Host]
		name := u.Application()
		if h == nil {
			continue
		}
		if arch := h.Constraints.Words(constraints.Arch); len(arch) > 0 && !slices.Contains(arches[name], arch[0]) {
			arches[name] = append(arches[name], arch[0])
		}
	}
	for i := range e.Applications {
		app := &e.Applications[i]
		var arch inventory.Arch
		if found := arches[app.Name]; len(found) == 1 {
			arch = inventory.Arch(found[0])
		} else if len(found) > 1 && e.running[app.Name] == nil {
			e.addMistake("application %s is on machines of %s, and Juju runs an application on one architecture", app.Name, jujumodel.ListNames(found))
		}
		app.Constraints = forJuju(app.Constraints, arch)
		e.translateStorage(app)
		if e.running[app.Name] == nil {
			e.validateNewApplication(app)
		}
	}
}

// translateStorage drops the tags of an application's storage, which Juju keeps in the pool.
func (e *exporter) translateStorage(app *provider.Application) {
	app.Storage = maps.Clone(app.Storage)
	for _, name := range layout.SortedKeys(app.Storage) {
		storage := app.Storage[name]
		if storage.Tags == "" {
			continue
		}
		tags := strings.Join(storage.DiskTags(), ",")
		switch {
		case e.running[app.Name] != nil:
		case strings.EqualFold(storage.Pool, "maas"):
			e.notice("Juju's pool maas has no tags, so storage %s of %s may get any spare disk: name a pool made with tags=%s", name, app.Name, tags)
		default:
			e.notice("storage %s of %s needs its pool in Juju: juju create-storage-pool %s maas tags=%s", name, app.Name, storage.Pool, tags)
		}
		storage.Tags = ""
		app.Storage[name] = storage
	}
}

// passImagesToHosts gives each new host the image-id of the applications directly on it, since the machine is added before their units.
func (e *exporter) passImagesToHosts() {
	for _, u := range e.pendingUnits() {
		h := e.hosts[u.Host]
		image := e.apps[u.Application()].Constraints.Words(constraints.ImageID)
		if len(image) == 0 || u.Container != "" || h.State == provider.Confirmed {
			continue
		}
		if has := h.Constraints.Words(constraints.ImageID); len(has) == 0 {
			h.Constraints = h.Constraints.With(constraints.Term{Key: constraints.ImageID, Words: image})
		} else if has[0] != image[0] {
			e.notice("%s asks for the image %s, but its machine %s gets %s", u.Name, image[0], h.Machine, has[0])
		}
	}
}

// subset returns the model with only some applications and units, and only the hosts that those use:
// Juju rejects a bundle with an unused machine.
func (e *exporter) subset(hasApplication func(string) bool, hasUnit func(*provider.Unit) bool) *provider.Model {
	p := &provider.Model{Kubernetes: e.Kubernetes, Containers: e.Containers}
	used := map[string]bool{}
	for _, u := range e.Units {
		if hasApplication(u.Application()) && hasUnit(&u) {
			used[u.Host] = true
			u.Host = e.keys[u.Host]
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
	p := e.subset(func(string) bool { return true }, func(*provider.Unit) bool { return true })
	p.Kept, p.Relations = e.Kept, e.Relations
	return p
}

// Mark is a line near the top of each exported file. A later export replaces only files that have it.
const Mark = "# Written by berth export, which will replace it.\n"

func (e *exporter) bundleOf(model *provider.Model) []byte {
	text := bytes.NewBufferString(Mark)
	e.mistakes.AddError(document.Position{}, bundle.WritePart(text, model, e.Model))
	return text.Bytes()
}

// Bundle writes a whole model as a bundle for Juju 3.6 or 4.0. machines are those of its hosts.
func Bundle(model *provider.Model, machines []inventory.Machine) (text []byte, notices []string, err error) {
	e := newExporter(model, machines)
	text = e.bundleOf(e.whole())
	for _, refusal := range e.refusals {
		e.notice("%s", refusal.Message)
	}
	return text, e.notices, e.mistakes.Err()
}
