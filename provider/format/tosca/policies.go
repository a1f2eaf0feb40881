package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// The rules of a placement policy.
const (
	affinity     = "affinity"
	antiAffinity = "anti-affinity"
)

// policy is a policy that affects placement.
type policy struct {
	name, owner string
	at          document.Position
	body        *document.Node
	lineage     lineage
	properties  properties
	targets     []*node

	// wanted is what it asks of its targets' machines.
	wanted constraints.Value

	rule   string
	strict bool
	// scope is the kind of domain that the rule is about.
	scope inventory.DomainKind
	// spreadGroup is the synthetic application that carries the spreads of a policy with several targets.
	spreadGroup *node
}

var (
	policyKeys      = []string{"type", "description", "metadata", "properties", "targets", "triggers"}
	ruleProperties  = []string{"policy", "strict", "scope"}
	berthProperties = []string{
		"zones", "zone_spread", "machine_spread", "rack_spread", "spreads", "zone_multiple", "apart_from", "containers_on", "max_unavailable",
		"lxd_profiles", "constraints",
	}
	// placementPattern recognizes placement policies by their type's name, whatever they are derived from.
	placementPattern = lazy.Regexp(`(?i)placement|affinity|locat|zone`)
)

func (r *reader) declarePolicies(section *document.Node) []*policy {
	var policies []*policy
	for _, f := range r.entries(section, "policies") {
		p := &policy{name: f.Key, owner: "policy " + f.Key, at: f.At, body: f.Value}
		p.lineage = r.typeOf(policyTypes, f, p.owner)
		p.properties = r.propertiesOf(p.body, p.lineage, p.owner)
		if p.isPlacement() || p.lineage.is(typeScaling) || p.properties["min_instances"] != nil || p.properties["default_instances"] != nil {
			r.checkKeys(p.body, p.owner, policyKeys)
			policies = append(policies, p)
		}
	}
	return policies
}

func (p *policy) isPlacement() bool {
	return slices.ContainsFunc(p.lineage, func(d *definition) bool { return placementPattern().MatchString(d.name) })
}

// isBare reports whether a policy is of the standard's placement type itself, which says nothing.
func (p *policy) isBare() bool {
	return p.lineage[0].name == typePlacement || p.lineage[0].standsFor == typePlacement
}

// readPolicies gives nodes what policies add to them, before they have instances.
func (r *reader) readPolicies(policies []*policy) {
	scaledBy := map[*node]*policy{}
	for _, p := range policies {
		r.findTargets(p)
		if p.isPlacement() {
			r.readPlacement(p)
			continue
		}
		count, counted := r.scale(p.properties, r.assigned(p.body, p.owner), nil, p.owner, p.at)
		for _, n := range p.targets {
			if other := scaledBy[n]; counted && other != nil && n.count != count {
				r.Add(p.at, "%s gives %s %d instances, but %s gives it %d", p.owner, n.Name, count, other.owner, n.count)
			} else if counted && !n.statesCount {
				n.count = count
				n.hasCount = true
				scaledBy[n] = p
			}
		}
	}
}

func (r *reader) findTargets(p *policy) {
	// Tacker's scaling policy has its targets among its properties.
	written := cmp.Or(p.body.Get("targets"), p.properties["targets"])
	seen, seenGroups := map[*node]bool{}, map[string]bool{}
	for names := r.words(written, nil, p.owner+": targets"); len(names) > 0; names = names[1:] {
		switch n, group := r.byName[names[0]], r.groups[names[0]]; {
		case n == nil && group == nil:
			r.Add(written.At, "%s: there is no node or group %s%s", p.owner, names[0], hint(r, names[0], r.byName))
		case n == nil && !seenGroups[names[0]]:
			seenGroups[names[0]] = true
			if members := cmp.Or(group.Get("members"), group.Get("targets")); r.countExpansion(members) {
				names = append(names, r.words(members, nil, "group "+names[0]+": members")...)
			}
		case n == nil || seen[n]:
		case n.role == compute || n.role == software:
			seen[n] = true
			p.targets = append(p.targets, n)
		case p.isPlacement() && (!p.isBare() || len(p.properties) > 0):
			r.Add(written.At, "%s: its target %s has no machine", p.owner, n.Name)
		}
	}
	if written.IsNull() && p.isPlacement() && !p.isBare() {
		r.Add(p.at, "%s has no targets", p.owner)
	}
}

func (r *reader) readPlacement(p *policy) {
	known := ruleProperties
	switch {
	case p.lineage.is(typeZones):
		known = slices.Concat(ruleProperties, berthProperties)
		r.readZones(p)
		r.readSpreads(p)
		r.readApartFrom(p)
		r.readContainersOn(p)
		r.readAllowance(p)
	case p.lineage.is(typeAntilocate), p.lineage.is(typeNFVAntiAffinity):
		p.rule = antiAffinity
	case p.lineage.is(typeColocate), p.lineage.is(typeTacker), p.lineage.is(typeNFVAffinity):
		p.rule = affinity
	case p.properties["policy"] != nil:
	case p.isBare(): // any property that it has is refused below
		if len(p.properties) == 0 {
			r.notice(p.at, "%s does nothing: a bare %s says neither together nor apart", p.owner, typePlacement)
		}
	default:
		r.Add(p.at, "%s: berth does not know what type %s asks for: use %s, with policy: affinity or anti-affinity, or with zones",
			p.owner, p.lineage[0].name, typeZones)
		return
	}
	for name := range p.properties {
		if !slices.Contains(known, name) && !isEmpty(r.evaluate(p.properties[name], nil)) {
			hint := spelling.Hint(name, known)
			if kind, isSpread := strings.CutSuffix(name, "_spread"); isSpread && hint == "" && p.lineage.is(typeZones) {
				hint = ": write it under spreads, as " + kind
			}
			r.Add(p.properties[name].At, "%s: berth cannot honour %s%s", p.owner, name, hint)
		}
	}
	p.strict = !isFalse(r.evaluate(p.properties["strict"], nil))
	if text := r.text(p.properties["policy"], nil, p.owner+": policy"); text != "" {
		rule, soft := strings.CutPrefix(strings.ReplaceAll(strings.ToLower(text), "_", "-"), "soft-")
		p.rule, p.strict = rule, p.strict && !soft
		if rule != affinity && rule != antiAffinity {
			r.Add(p.properties["policy"].At, "%s: policy must be affinity or anti-affinity, not %q", p.owner, text)
		}
	}
	r.readScope(p)
}

func (r *reader) readZones(p *policy) {
	check := func(name string, err error) {
		if err != nil {
			r.Add(p.properties[name].At, "%s: %v", p.owner, err)
		}
	}
	wanted := r.constraints(p.properties["constraints"], nil, p.owner)
	zones, err := parseTerm(constraints.Zones, r.words(p.properties["zones"], nil, p.owner+": zones")...)
	check("zones", err)
	wanted, err = intersect(wanted, zones)
	check("constraints", err)
	p.wanted = wanted
	profiles := r.words(p.properties["lxd_profiles"], nil, p.owner+": lxd_profiles")
	for _, n := range p.targets {
		r.restrict(&n.Constraints, wanted, p.owner+", on "+n.Name, p.at)
		n.Profiles = union(n.Profiles, profiles)
	}
}

// applyPolicies applies the rules that need the nodes' instances. Hosts are merged first, so that the order of policies does not matter.
func (r *reader) applyPolicies(policies []*policy) {
	for _, p := range policies {
		if p.rule == affinity {
			r.applyAffinity(p)
		}
	}
	for _, p := range policies {
		if p.rule == antiAffinity {
			r.applyAntiAffinity(p)
		}
		if p.spreadGroup == nil {
			continue
		}
		for _, n := range p.targets {
			if !r.withinLimits(p.spreadGroup, 0, len(n.instances)) {
				return
			}
			for _, unit := range n.instances {
				p.spreadGroup.instances = append(p.spreadGroup.instances, instance{host: unit.host})
			}
		}
		r.spreadGroups = append(r.spreadGroups, p.spreadGroup)
	}
}
