package tosca

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// host is a machine that the template needs.
type host struct {
	provider.HostSpec
	of *node // the Compute node, or the software that it was made for
	// mergedInto is the host that an affinity policy made this a part of.
	mergedInto *host
	// tenants is what the software directly on it asks.
	tenants []constraints.Value
}

func (h *host) merged() *host {
	for h.mergedInto != nil {
		h = h.mergedInto
	}
	return h
}

// instance is one copy of a node.
type instance struct {
	host *host
	// container is a fresh guest on the host, and beside the unit whose guest it shares.
	container provider.ContainerType
	beside    provider.Target
}

type progress int

const (
	waiting progress = iota
	started
	finished
)

// instantiate makes a node's instances, after those of the nodes that host it.
func (r *reader) instantiate(n *node) {
	if n.progress != waiting {
		return
	}
	n.progress = started
	defer func() { n.progress = finished }()
	if n.role == compute {
		key := n.Name
		if n.lineage.is(typeHost) {
			key = cmp.Or(r.text(n.properties["id"], n, n.owner+": id"), key)
		}
		r.addHosts(n, n, key, "")
		return
	}
	for i, h := range n.hostedOn {
		if h.on == nil {
			key := n.Name + "-host"
			if i > 0 {
				key += strconv.Itoa(i + 1)
			}
			r.addHosts(n, h.of, key, h.container)
		} else if r.instantiate(h.on); h.on.progress == started {
			r.Add(h.at, "%s: hosts go round in a circle, through %s", n.owner, h.on.Name)
		} else {
			r.addUnits(n, h)
		}
	}
}

// room reports whether the template stays within the limits with so many more instances.
func (r *reader) room(n *node, hosts, units int) bool {
	if len(r.hosts)+hosts > provider.MaxHosts || r.units+units > provider.MaxUnits {
		r.Add(n.at, "%s takes the template over the limit of %d hosts and %d units", n.owner, provider.MaxHosts, provider.MaxUnits)
		return false
	}
	r.units += units
	return true
}

// addHosts gives each instance of n a host that is as like says.
func (r *reader) addHosts(n, like *node, key string, container provider.ContainerType) {
	count := 1
	if n.counted {
		count = n.count
	}
	if units := count * min(len(n.hostedOn), 1); !r.room(n, count, units) {
		return
	}
	for i := range count {
		h := &host{Key: key, Constraints: like.Constraints, Base: like.Base, Profiles: like.Profiles, At: n.at, of: n}
		if count > 1 {
			h.Key += "-" + strconv.Itoa(i)
		}
		r.hosts, n.instances = append(r.hosts, h), append(n.instances, instance{host: h, container: container})
	}
}

// addUnits deals a node's instances out over those of its host.
func (r *reader) addUnits(n *node, h hosting) {
	first, among := 0, len(h.on.instances)
	if h.hasUnit {
		first, among = h.unit, 1
	}
	count := among
	if n.counted {
		count = n.count
	}
	switch {
	case h.on.role != compute && h.on.role != software:
		r.Add(h.at, "%s is hosted on %s, which is not a Compute node and has no host itself", n.owner, h.on.Name)
		return
	case n.counted && len(n.hostedOn) > 1:
		r.Add(h.at, "%s has both several hosts and a number of instances: give one of them", n.owner)
		return
	case count > 0 && first >= len(h.on.instances):
		r.Add(h.at, "%s is hosted on instance %d of %s, which has %d, counted from 0", n.owner, first, h.on.Name, len(h.on.instances))
		return
	case !r.room(n, 0, count):
		return
	}
	h.on.carries = true
	for i := range count {
		at := first + i%among
		under := h.on.instances[at]
		unit := instance{host: under.host, container: h.container}
		if h.container == "" && (under.container != "" || under.beside.HasUnit) {
			unit.beside = provider.Target{Name: h.on.Name, Unit: at, HasUnit: true}
		} else if h.container == "" {
			under.host.tenants = append(under.host.tenants, n.Constraints)
		}
		n.instances = append(n.instances, unit)
	}
}

// isApplication reports whether a node has units. Those of a Compute node stand for the machine
// itself, where nothing else would: only an application has disks and a spread over zones.
func (n *node) isApplication() bool {
	if n.role != compute {
		return n.role == software
	}
	return len(n.Storage) > 0 || n.Spread != "" || n.Multiple > 0 || !n.carries && !n.lineage.is(typeHost)
}

func (r *reader) request() *provider.Request {
	request := &provider.Request{}
	for _, h := range r.hosts {
		if h.mergedInto != nil {
			continue
		}
		if h.of.lineage.is(typeHost) {
			h.dropRepeats()
		}
		h.Constraints, h.Base = withBase(h.Constraints, h.Base)
		request.Hosts = append(request.Hosts, h.HostSpec)
	}
	nodes := slices.DeleteFunc(slices.Concat(r.nodes, r.ofPolicies), func(n *node) bool { return !n.isApplication() })
	// A host cannot be named where an application has its name, but that application's unit on it can.
	namesakes := map[*host]provider.Target{}
	for _, n := range nodes {
		for i, unit := range n.instances {
			if h := unit.host.merged(); h.Key == n.Name && unit.container == "" && !unit.beside.HasUnit {
				namesakes[h] = provider.Target{Name: n.Name, Unit: i, HasUnit: true}
			}
		}
	}
	for _, n := range nodes {
		app := provider.ApplicationRequest{Application: n.Application, Units: len(n.instances), At: n.at}
		app.Constraints, app.Base = withBase(app.Constraints, app.Base)
		if n.role == compute {
			// Its hosts carry the rest. The zones are those that its spread counts in.
			app.Constraints, app.Base, app.Profiles = constraints.Value{}, "", nil
			if zones, set := n.Constraints.Get(constraints.Zones); set {
				app.Constraints = app.Constraints.With(zones)
			}
		}
		for _, unit := range n.instances {
			target := provider.Target{Name: unit.host.merged().Key}
			if namesake, found := namesakes[unit.host.merged()]; unit.beside.HasUnit {
				target = unit.beside
			} else if found && namesake.Name != n.Name {
				target = namesake
			}
			target.Container, target.At = unit.container, n.at
			app.To = append(app.To, target)
		}
		request.Applications = append(request.Applications, app)
	}
	return request
}

func withBase(v constraints.Value, base inventory.Base) (constraints.Value, inventory.Base) {
	if base != "" {
		return v, base
	}
	return takeBase(v)
}

// dropRepeats undoes what Write does for other tools' sake: it shows, as a
// host's capabilities, what the applications on it ask. That still holds through them.
func (h *host) dropRepeats() {
	for _, t := range h.Constraints.Terms() {
		repeats := slices.ContainsFunc(h.tenants, func(v constraints.Value) bool {
			asked, _ := v.Get(t.Key)
			return asked.String() == t.String()
		})
		if !repeats || !slices.Contains(shownKeys, t.Key) {
			continue
		}
		h.Constraints = h.Constraints.Without(t.Key)
		if stated, set := h.of.stated.Get(t.Key); set {
			h.Constraints = h.Constraints.With(stated)
		}
	}
}
