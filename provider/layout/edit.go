package layout

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
)

// AddHosts adds empty hosts to a model. A named machine that is its host already adds nothing.
func AddHosts(model *provider.Model, r provider.HostRequest, isMachine func(string) bool) (*Draft, error) {
	e := newExpansion(model, provider.Request{Settings: r.Settings, Base: r.Base})
	e.checkRequest()
	e.checkConstraints(document.Position{}, &r.Constraints)
	switch {
	case r.Count < 0 || r.Count > provider.MaxHosts:
		e.mistakes.Add(document.Position{}, "the number of hosts must be 0 to %d", provider.MaxHosts)
	case model.Kubernetes:
		e.mistakes.Add(document.Position{}, "model %s is on Kubernetes, and has no hosts", model.Name)
	}
	if err := e.mistakes.Err(); err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for i := 0; len(r.Machines) > 0 && i < len(model.Hosts); i++ {
		held[strings.ToLower(model.Hosts[i].Machine)] = true
	}
	for _, name := range r.Machines {
		if !isMachine(name) {
			return nil, fmt.Errorf("machine %q: %w", name, provider.ErrNotFound)
		}
		if !held[strings.ToLower(name)] {
			held[strings.ToLower(name)] = true
			host := e.addHost(e.generateID())
			host.Machine, host.Constraints = name, r.Constraints
		}
	}
	for range r.Count {
		e.addHost(e.generateID()).Constraints = r.Constraints
	}
	return e.finish()
}

// FindHost returns the index of the host with an ID or, failing that, a machine of that name.
func FindHost(model *provider.Model, name string) (int, error) {
	at, found := slices.BinarySearchFunc(model.Hosts, name, func(h provider.Host, id string) int { return CompareIDs(h.ID, id) })
	if !found {
		at = slices.IndexFunc(model.Hosts, func(h provider.Host) bool { return strings.EqualFold(h.Machine, name) })
	}
	if at < 0 {
		return 0, fmt.Errorf("host %q of model %s: %w", name, model.Name, provider.ErrNotFound)
	}
	return at, nil
}

// Vacate takes a host off its machine, so that placement finds it another.
func Vacate(model *provider.Model, r provider.ReplaceRequest, isMachine func(string) bool) (*Draft, error) {
	at, err := FindHost(model, r.Host)
	if err != nil {
		return nil, err
	}
	if r.With != "" && !isMachine(r.With) {
		return nil, fmt.Errorf("machine %q: %w", r.With, provider.ErrNotFound)
	}
	model = model.Clone()
	if host := &model.Hosts[at]; !strings.EqualFold(host.Machine, r.With) {
		VacateHosts(model, map[string]bool{host.ID: true})
		host.Machine = r.With
	}
	return &Draft{Model: model}, nil
}

// VacateHosts takes some of a model's hosts, by ID, off their machines. It changes the model.
func VacateHosts(model *provider.Model, hosts map[string]bool) {
	for i := range model.Hosts {
		if h := &model.Hosts[i]; hosts[h.ID] {
			h.Machine, h.Zone, h.Guest = "", "", nil
			h.Instance = lifecycle.New(h.Base, h.Profiles)
		}
	}
	for i := range model.Containers {
		if c := &model.Containers[i]; hosts[c.Host] {
			c.Instance = lifecycle.New(c.Base, c.Profiles)
		}
	}
	for i := range model.Units {
		if u := &model.Units[i]; hosts[u.Host] {
			u.Confirmed = false
		}
	}
}

// hintUnit adds to err what to release, if name is an application or a container.
func hintUnit(model *provider.Model, name string, err error) error {
	for _, u := range model.Units {
		if name != "" && (u.Application() == name || u.Container == name) {
			return fmt.Errorf("%w; an application or a container is released by its units, such as %s", err, u.Name)
		}
	}
	return err
}

// Release returns the model without some units and hosts, and without the containers that this empties.
func Release(model *provider.Model, r provider.ReleaseRequest) (*provider.Model, error) {
	if r.All {
		return &provider.Model{Name: model.Name}, nil
	}
	model = model.Clone()
	hosts, units := map[string]bool{}, map[string]bool{}
	for _, name := range r.Hosts {
		at, err := FindHost(model, name)
		if err != nil {
			return nil, hintUnit(model, name, err)
		}
		hosts[model.Hosts[at].ID] = true
	}
	for _, name := range r.Units {
		units[name] = true
	}
	unknown := maps.Clone(units)
	for i := range model.Units {
		delete(unknown, model.Units[i].Name)
	}
	if len(unknown) > 0 {
		name := SortedKeys(unknown)[0]
		return nil, hintUnit(model, name, fmt.Errorf("unit %q of model %s: %w", name, model.Name, provider.ErrNotFound))
	}
	remove(model, hosts, units)
	return model, nil
}

// remove takes from a model some hosts and units, and the containers that this empties. It retires their numbers.
func remove(model *provider.Model, hosts, units map[string]bool) {
	retire := func(kind string, number int) {
		if model.Retired == nil {
			model.Retired = map[string]int{}
		}
		model.Retired[kind] = max(model.Retired[kind], number+1)
	}
	emptied := map[string]bool{}
	model.Units = slices.DeleteFunc(model.Units, func(u provider.Unit) bool {
		gone := units[u.Name] || hosts[u.Host]
		if gone {
			emptied[u.Container] = true
			retire(u.Application(), u.Number())
		}
		return gone
	})
	for i := 0; len(model.Containers) > 0 && i < len(model.Units); i++ {
		delete(emptied, model.Units[i].Container)
	}
	model.Containers = slices.DeleteFunc(model.Containers, func(c provider.Container) bool { return hosts[c.Host] || emptied[c.ID] })
	model.Hosts = slices.DeleteFunc(model.Hosts, func(h provider.Host) bool { return hosts[h.ID] })
	for id := range hosts {
		if number, err := strconv.ParseInt(id, 10, 32); err == nil {
			retire("", int(number))
		}
	}
}
