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
	node *node // the Compute node, or the software that it was made for
	// mergedInto is the host that an affinity policy made this a part of.
	mergedInto *host
	// unitConstraints holds the constraints of the software directly on the host.
	unitConstraints []constraints.Value
	// allocated is the sum of what the software on it takes by allocation.
	allocated constraints.Value
	// floatsWith is the unit for which containers_on is to choose this host. Such a host is not declared.
	floatsWith provider.Target
}

func (h *host) isFloating() bool { return h.floatsWith.HasUnit }

func (h *host) merged() *host {
	for h.mergedInto != nil {
		h = h.mergedInto
	}
	return h
}

// instance is one copy of a node.
type instance struct {
	host *host
	// container is set for a new container on the host. sharesWith is set to share another unit's container.
	container  provider.ContainerType
	sharesWith provider.Target
}

// visitState is a node's state in the depth-first search that detects hosting cycles.
type visitState int

const (
	unvisited visitState = iota
	visiting
	visited
)

// instantiate makes a node's instances, after those of the nodes that host it.
func (r *reader) instantiate(n *node) {
	if n.state != unvisited {
		return
	}
	n.state = visiting
	defer func() { n.state = visited }()
	if n.role == compute {
		key := n.Name
		if n.lineage.is(typeHost) {
			key = cmp.Or(r.text(n.properties["id"], n, n.owner+": id"), key)
		}
		r.addHosts(n, n, key, "")
		return
	}
	if r.byName[n.ContainersOn] != nil {
		// The node's count is then its total, and each host requirement places as many as it would without one.
		wanted := n.count
		if !n.hasCount && len(n.hostedOn) == 0 {
			wanted = 1
		}
		n.hasCount = false
		defer r.addFloating(n, wanted)
	}
	for i, h := range n.hostedOn {
		before := len(n.instances)
		if h.on == nil {
			if h.unnamed {
				r.notice(h.at, "%s names no node as its host, so it gets a machine of its own", n.owner)
			}
			key := n.Name + "-host"
			if i > 0 {
				key += strconv.Itoa(i + 1)
			}
			r.addHosts(n, h.spec, key, h.container)
		} else {
			r.instantiate(h.on)
			r.addUnits(n, h)
		}
		for _, unit := range n.instances[before:] {
			r.allocate(unit.host, h, n.owner)
		}
	}
}

// allocate makes a host large enough for one more instance's allocation.
func (r *reader) allocate(on *host, h hosting, owner string) {
	if len(h.allocation.Terms()) > 0 {
		on.allocated = addSizes(on.allocated, h.allocation).Inherit(on.allocated)
		r.restrict(&on.Constraints, on.allocated, owner+": allocation", h.at)
	}
}

// addFloating brings a node up to a number of instances, with containers whose hosts placement will choose.
func (r *reader) addFloating(n *node, total int) {
	if len(n.instances) > total && total > 0 {
		r.Add(n.at, "%s has %d instances, but its host requirements place %d", n.owner, total, len(n.instances))
	}
	if !r.withinLimits(n, 0, max(0, total-len(n.instances))) {
		return
	}
	for i := len(n.instances); i < total; i++ {
		unit := provider.Target{Name: n.Name, Unit: i, HasUnit: true}
		n.instances = append(n.instances, instance{host: &host{Key: "of " + unit.String(), node: n, floatsWith: unit}, container: provider.LXD})
	}
}

// withinLimits reports whether the template can take this many more hosts and units. If so, it counts the units.
func (r *reader) withinLimits(n *node, hosts, units int) bool {
	if len(r.hosts)+hosts > provider.MaxHosts || r.units+units > provider.MaxUnits {
		r.Add(n.at, "%s takes the template over the limit of %d hosts and %d units", n.owner, provider.MaxHosts, provider.MaxUnits)
		return false
	}
	r.units += units
	return true
}

// addHosts creates a host for each instance of n, with the constraints, base and profiles of spec.
func (r *reader) addHosts(n, spec *node, key string, container provider.ContainerType) {
	count := 1
	if n.hasCount {
		count = n.count
	}
	units := count
	if len(n.hostedOn) == 0 {
		units = 0
	}
	if !r.withinLimits(n, count, units) {
		return
	}
	for i := range count {
		h := &host{Key: key, Constraints: spec.Constraints, Base: spec.Base, Profiles: spec.Profiles, At: n.at, node: n}
		if count > 1 {
			h.Key += "-" + strconv.Itoa(i)
		}
		r.hosts = append(r.hosts, h)
		n.instances = append(n.instances, instance{host: h, container: container})
	}
}

// addUnits distributes a node's instances round-robin over those of its host.
func (r *reader) addUnits(n *node, h hosting) {
	first := 0
	candidates := len(h.on.instances)
	if h.hasUnit {
		first, candidates = h.unit, 1
	}
	count := candidates
	if n.hasCount {
		count = n.count
	}
	switch {
	case h.on.state == visiting:
		r.Add(h.at, "%s: hosts go round in a circle, through %s", n.owner, h.on.Name)
		return
	case h.on.role != compute && h.on.role != software:
		r.Add(h.at, "%s is hosted on %s, which is not a Compute node and has no host itself", n.owner, h.on.Name)
		return
	case n.hasCount && len(n.hostedOn) > 1:
		r.Add(h.at, "%s has both several hosts and a number of instances: give one of them", n.owner)
		return
	case count > 0 && first >= len(h.on.instances):
		r.Add(h.at, "%s is hosted on instance %d of %s, which has %d, counted from 0", n.owner, first, h.on.Name, len(h.on.instances))
		return
	case !r.withinLimits(n, 0, count):
		return
	}
	h.on.hostsSoftware = true
	for i := range count {
		at := first + i%candidates
		parent := h.on.instances[at]
		unit := instance{host: parent.host, container: h.container}
		if h.container == "" && (parent.container != "" || parent.sharesWith.HasUnit) {
			unit.sharesWith = provider.Target{Name: h.on.Name, Unit: at, HasUnit: true}
		} else if h.container == "" {
			parent.host.unitConstraints = append(parent.host.unitConstraints, n.Constraints)
		}
		n.instances = append(n.instances, unit)
	}
}

// isApplication reports whether a node becomes an application. A Compute node does if it has disks
// or a policy, which only an application can have, or if nothing else would represent it.
func (n *node) isApplication() bool {
	if n.role != compute {
		return n.role == software
	}
	return len(n.Storage) > 0 || n.HasPolicies() || n.needsUnits || !n.hostsSoftware && !n.lineage.is(typeHost)
}

func (r *reader) request() *provider.Request {
	request := &provider.Request{}
	for _, h := range r.hosts {
		if h.mergedInto != nil {
			continue
		}
		if h.node.lineage.is(typeHost) {
			h.dropCopiedConstraints()
		}
		h.Constraints, h.Base = withBase(h.Constraints, h.Base)
		request.Hosts = append(request.Hosts, h.HostSpec)
	}
	nodes := slices.DeleteFunc(slices.Concat(r.nodes, r.spreadGroups), func(n *node) bool { return !n.isApplication() })
	// A to entry cannot name a host that shares its name with an application, so it names that application's unit on the host.
	namesakes := map[*host]provider.Target{}
	for _, n := range nodes {
		for i, unit := range n.instances {
			if h := unit.host.merged(); h.Key == n.Name && unit.container == "" && !unit.sharesWith.HasUnit {
				namesakes[h] = provider.Target{Name: n.Name, Unit: i, HasUnit: true}
			}
		}
	}
	for _, n := range nodes {
		app := provider.ApplicationRequest{Application: n.Application, Units: len(n.instances), At: n.at}
		app.Constraints, app.Base = withBase(app.Constraints, app.Base)
		if n.role == compute {
			// Its hosts hold the other constraints. It keeps the zones, over which its spread is measured.
			app.Constraints = constraints.Value{}
			app.Base = ""
			app.Profiles = nil
			if zones, set := n.Constraints.Get(constraints.Zones); set {
				app.Constraints = app.Constraints.With(zones)
			}
		}
		for _, unit := range n.instances {
			target := provider.Target{Name: unit.host.merged().Key}
			namesake, found := namesakes[unit.host.merged()]
			switch {
			case unit.host.floatsWith.Name == n.Name:
				continue
			case unit.sharesWith.HasUnit:
				target = unit.sharesWith
			case unit.host.isFloating():
				target = unit.host.floatsWith
			case found && namesake.Name != n.Name:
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
	return extractBase(v)
}

// dropCopiedConstraints reverses what Write does for other tools: it copies applications' constraints
// into their host's capabilities. Those constraints still apply through the applications.
func (h *host) dropCopiedConstraints() {
	for _, t := range h.Constraints.Terms() {
		repeats := slices.ContainsFunc(h.unitConstraints, func(v constraints.Value) bool {
			asked, _ := v.Get(t.Key)
			return asked.String() == t.String()
		})
		if !repeats || !slices.Contains(standardKeys, t.Key) {
			continue
		}
		h.Constraints = h.Constraints.Without(t.Key)
		if stated, set := h.node.explicit.Get(t.Key); set {
			h.Constraints = h.Constraints.With(stated)
		}
	}
}
