package layout

import (
	"cmp"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
)

// declareHosts brings the model's hosts up to date with their declarations,
// and makes those that no unit will ask for.
func (e *expansion) declareHosts() {
	used := map[string]bool{}
	for _, app := range e.apps {
		for _, s := range app.slots {
			used[s.key] = true
		}
	}
	for _, key := range SortedKeys(e.specs) {
		if id := e.hostOf[key]; id != "" {
			e.declare(&e.Model.Hosts[e.hosts.Position(id)], e.specs[key])
		} else if !used[key] {
			e.notice("machine %s is in no application's to, and still takes a machine", key)
			e.hostFor(key)
		}
	}
}

// forgetReusedKeys takes a key from a host that had it, if the request has given it to another.
// With Prune no other request shares the model, so a key names one host.
func (e *expansion) forgetReusedKeys() {
	for i := range e.Model.Hosts {
		h := &e.Model.Hosts[i]
		if id := e.hostOf[h.Key]; id != "" && id != h.ID && e.Model.Hosts[e.hosts.Position(id)].Key == h.Key {
			h.Key = ""
		}
	}
}

func (e *expansion) declare(host *provider.Host, spec *provider.HostSpec) {
	if e.request.Prune && !e.undeclared[spec.Key] {
		host.Constraints, host.Kept = spec.Constraints, nil
	} else if !spec.Constraints.IsZero() {
		host.Constraints = spec.Constraints
	}
	// An export calls the host by its id, which must not make it forget its first bundle.
	if spec.Key != host.ID || host.Key == "" || e.request.Prune && !e.isExport {
		host.Key = spec.Key
	}
	host.Named = host.Named || spec.Key == host.ID
	host.Kept = mergeKept(host.Kept, spec.Kept)
	host.AddProfiles(spec.Profiles)
}

// hostFor returns the ID of a key's host, which is made when it is first needed.
func (e *expansion) hostFor(key string) string {
	if e.hostOf[key] == "" {
		id := key
		if _, taken := e.hosts.Find(id); taken {
			id = e.generateID()
		}
		host := e.addHost(id)
		host.Machine = e.machineOf[key]
		e.declare(host, e.specs[key])
		e.askBase(host, e.specs[key].Base, "machine "+key)
		e.hostOf[key] = id
	}
	return e.hostOf[key]
}

func (e *expansion) generateID() string {
	e.nextHost++
	return strconv.Itoa(e.nextHost - 1)
}

// addHost returns a pointer that holds until the next host is added.
func (e *expansion) addHost(id string) *provider.Host {
	e.Model.Hosts = append(e.Model.Hosts, provider.Host{ID: id, Instance: lifecycle.New(e.request.Base, nil)})
	return &e.Model.Hosts[len(e.Model.Hosts)-1]
}

// askBase gives a host a base that was written for it or for an application
// directly on it. Such a base beats the request's default, and clashes with another.
func (e *expansion) askBase(host *provider.Host, base inventory.Base, by string) {
	isOld := e.hosts.Position(host.ID) < e.oldHosts
	if base == "" {
		host.Base = cmp.Or(host.Base, e.request.Base)
		return
	}
	ask := provider.Ask{Constraint: "base=" + string(base), By: by}
	earlier, asked := e.baseAsks[host.ID]
	if !asked && isOld && host.Base != "" {
		earlier, asked = provider.Ask{Constraint: "base=" + string(host.Base), By: "the model's host " + host.ID}, true
	}
	switch {
	case !asked:
		host.Base, e.baseAsks[host.ID] = base, ask
	case earlier.Constraint != ask.Constraint:
		e.Clashes = append(e.Clashes, provider.Clash{Hosts: []string{host.ID}, Asks: []provider.Ask{earlier, ask}})
	}
}

func (e *expansion) addContainer(host string, kind provider.ContainerType, base inventory.Base) string {
	prefix := host + "/" + string(kind) + "/"
	id := prefix + strconv.Itoa(e.nextContainer[prefix])
	e.nextContainer[prefix]++
	e.containers[id] = len(e.Model.Containers)
	e.Model.Containers = append(e.Model.Containers, provider.Container{
		ID: id, Host: host, Type: kind, Instance: lifecycle.New(base, nil),
	})
	return id
}
