package tosca

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// machineScopes are other orchestrators' words for a physical machine, as kinds of domain are written.
var machineScopes = []inventory.DomainKind{"nfvi-node", "host", "node"}

// readScope reads the kind of domain that a rule is about, which is the physical machine unless the policy names another.
func (r *reader) readScope(p *policy) {
	p.scope = inventory.KindMachine
	value := p.properties["scope"]
	text := r.text(value, nil, p.owner+": scope")
	if text == "" {
		return
	}
	kind, err := inventory.ParseDomainKind(text)
	switch {
	case err != nil:
		r.Add(value.At, "%s: scope: %v", p.owner, err)
	case p.rule == "":
		r.Add(value.At, "%s: scope does nothing without policy: anti-affinity", p.owner)
	case kind == inventory.KindMachine || slices.Contains(machineScopes, kind):
	case p.rule == affinity && p.strict:
		r.Add(value.At, "%s: berth cannot honour affinity within a %s, only on one machine: to keep the targets in a zone, name it in zones", p.owner, kind)
	case kind == "availability-zone":
		p.scope = inventory.KindZone
	default:
		p.scope = kind
	}
}

// applyAffinity merges all the hosts of a policy's targets into one.
func (r *reader) applyAffinity(p *policy) {
	var hosts []*host
	seen := map[*host]bool{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			if h := unit.host.merged(); !seen[h] {
				seen[h] = true
				hosts = append(hosts, h)
			}
		}
	}
	if len(hosts) < 2 {
		return
	}
	if !p.strict {
		r.notice(p.at, "%s is only a preference, which berth does not follow: its targets keep their own machines", p.owner)
		return
	}
	if slices.ContainsFunc(hosts, (*host).isFloating) {
		r.Add(p.at, "%s cannot merge hosts that containers_on has yet to choose: host one target on the other", p.owner)
		return
	}
	// Keep a declared Compute host rather than an implicit one, and break ties by name.
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Or(cmp.Compare(a.node.role, b.node.role), cmp.Compare(a.Key, b.Key)) })
	first := hosts[0]
	for _, h := range hosts[1:] {
		r.mergeHosts(first, h, p)
	}
	r.notice(p.at, "%s puts %d hosts on one machine, as host %s", p.owner, len(hosts), first.Key)
}

// mergeHosts merges h into another host. The sizes of Compute nodes are summed, since each
// would have had its own machine. A node_filter's are not: it only describes the machine.
func (r *reader) mergeHosts(into, h *host, p *policy) {
	more := h.Constraints
	if h.node.role == compute {
		more = addSizes(into.Constraints, more)
	}
	owner := p.owner + " cannot put " + into.node.Name + " and " + h.node.Name + " on one machine"
	r.restrict(&into.Constraints, more, owner, p.at)
	if into.Base != "" && h.Base != "" && into.Base != h.Base {
		r.Add(p.at, "%s: one runs %s and the other %s", owner, into.Base, h.Base)
	}
	into.Base = cmp.Or(into.Base, h.Base)
	into.Profiles = union(into.Profiles, h.Profiles)
	h.mergedInto = into
}

// maxPairwise is how many targets get an apart-from for each pair. More are spread together, as one application.
const maxPairwise = 30

// applyAntiAffinity keeps all the instances of a policy's targets in different domains.
func (r *reader) applyAntiAffinity(p *policy) {
	targets := slices.DeleteFunc(slices.Clone(p.targets), func(n *node) bool { return len(n.instances) == 0 })
	if !r.onDifferentHosts(p) || len(targets) == 0 || len(targets) == 1 && len(targets[0].instances) == 1 {
		return
	}
	switch {
	case !p.strict && len(targets) == 1:
		tighten(&targets[0].Application, p.scope, provider.SpreadBest)
	case !p.strict:
		tighten(&r.ruleGroup(p).Application, p.scope, provider.SpreadBest)
	case len(targets) > maxPairwise:
		tighten(&r.ruleGroup(p).Application, p.scope, provider.SpreadDistinct)
	default:
		for i, n := range targets {
			n.needsUnits = true
			if len(n.instances) > 1 {
				tighten(&n.Application, p.scope, provider.SpreadDistinct)
			}
			for _, later := range targets[i+1:] {
				n.ApartFrom = append(n.ApartFrom, provider.Separation{Kind: p.scope, Application: later.Name})
			}
		}
	}
}

// tighten sets a spread, unless the application has a hard one already and this is only a preference. Distinct implies even.
func tighten(app *provider.Application, kind inventory.DomainKind, spread provider.Spread) {
	if spread.IsHard() || !app.SpreadOver(kind).IsHard() {
		setSpread(app, kind, spread)
	}
}

// ruleGroup gives the application that has a unit beside each instance of a rule's targets.
func (r *reader) ruleGroup(p *policy) *node {
	if p.spreadGroup != nil {
		return p.spreadGroup
	}
	name := p.name
	if !provider.ValidName(name) {
		name = antiAffinity
	}
	for r.byName[name] != nil || slices.ContainsFunc(r.spreadGroups, func(n *node) bool { return n.Name == name }) {
		name += "-policy"
	}
	p.spreadGroup = &node{Name: name, Spread: provider.SpreadNone, at: p.at, owner: p.owner, role: software}
	return p.spreadGroup
}

// onDifferentHosts reports whether no two of the targets' instances share a host, and says so if they do.
func (r *reader) onDifferentHosts(p *policy) bool {
	taken := map[*host]*node{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			h := unit.host.merged()
			other := taken[h]
			taken[h] = n
			if other == nil {
				continue
			}
			report := r.Add
			if !p.strict {
				report = r.notice
			}
			report(p.at, "%s cannot hold: %s and %s are both on host %s", p.owner, other.Name, n.Name, h.Key)
			return false
		}
	}
	return true
}
