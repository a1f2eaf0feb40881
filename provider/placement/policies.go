package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// policy is one annotation that can refuse a plan.
type policy struct {
	app        *appInfo
	annotation annotation
	// kind is set for a spread and for apart-from, and other for apart-from.
	kind  inventory.DomainKind
	other *appInfo
}

type annotation int

const (
	spreadPolicy annotation = iota
	multiplePolicy
	apartPolicy
	containersPolicy
)

func (a *appInfo) spreadPolicy(kind inventory.DomainKind) policy {
	return policy{app: a, annotation: spreadPolicy, kind: kind}
}

// opposite is the application that an apart-from keeps a away from.
func (p policy) opposite(a *appInfo) *appInfo {
	if p.app == a {
		return p.other
	}
	return p.app
}

// linkPolicies gives each application its kinds, its carrier, and the entries of apart-from that bind it.
func (mv *modelView) linkPolicies(apps map[string]*appInfo) {
	for _, a := range mv.apps {
		a.carrier = apps[a.ContainersOn]
		for _, entry := range a.ApartFrom {
			if other := apps[entry.Application]; other != nil && other != a && len(other.unitHosts) > 0 && len(a.unitHosts) > 0 {
				p := policy{a, apartPolicy, entry.Kind, other}
				a.apart = append(a.apart, p)
				other.apart = append(other.apart, p)
			}
		}
	}
	usual := []inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack}
	for _, a := range mv.apps {
		a.kinds = usual
		if len(a.Spreads)+len(a.apart) == 0 {
			continue
		}
		a.kinds = slices.AppendSeq(slices.Clone(usual), maps.Keys(a.Spreads))
		for _, p := range a.apart {
			a.kinds = append(a.kinds, p.kind)
		}
		slices.SortFunc(a.kinds, inventory.CompareKinds)
		a.kinds = slices.Compact(a.kinds)
	}
}

// isBoundOn reports whether a hard policy on a kind of domain applies to an application.
func (a *appInfo) isBoundOn(kind inventory.DomainKind) bool {
	return a.SpreadOver(kind).IsHard() || slices.ContainsFunc(a.apart, func(p policy) bool { return p.kind == kind })
}

// hardPolicies lists those that bear on some new unit.
func (mv *modelView) hardPolicies() []policy {
	var list []policy
	for _, a := range mv.apps {
		for _, kind := range a.kinds {
			if a.newUnits > 0 && a.SpreadOver(kind).IsHard() {
				list = append(list, a.spreadPolicy(kind))
			}
		}
		if a.newUnits > 0 && a.Multiple > 1 {
			list = append(list, policy{app: a, annotation: multiplePolicy})
		}
		for _, p := range a.apart {
			if p.app == a && a.newUnits+p.other.newUnits > 0 {
				list = append(list, p)
			}
		}
		if a.floatingUnits > 0 && a.carrier != nil {
			list = append(list, policy{app: a, annotation: containersPolicy})
		}
	}
	return list
}

func (mv *modelView) describePolicy(p policy) provider.Policy {
	a := p.app
	described := provider.Policy{Application: a.Name, Units: len(a.unitHosts), Zones: mv.fleet.zoneNames(a.zones), Hosts: []string{}}
	switch {
	case p.annotation == multiplePolicy:
		described.Multiple = a.Multiple
	case p.annotation == apartPolicy:
		described.ApartFrom = &provider.Separation{Kind: p.kind, Application: p.other.Name}
	case p.annotation == containersPolicy:
		mem, _ := a.Constraints.Get(constraints.Mem)
		described.ContainersOn, described.Mem = a.ContainersOn, inventory.Size(mem.Number)
	case p.kind == inventory.KindZone:
		described.Spread = a.Policy()
	default:
		described.Spreads = map[inventory.DomainKind]provider.Spread{p.kind: a.SpreadOver(p.kind)}
	}
	for _, h := range a.unitHosts {
		if h.floatsOn == nil {
			described.Hosts = append(described.Hosts, h.ID)
		}
	}
	return described
}

// checkKinds refuses a policy on a kind of domain that no machine has, which is most likely misspelt. A stored one
// that bears on no new unit is let be, so that a model can always shrink.
func (pl *placer) checkKinds(before *provider.Model) error {
	var mistakes []error
	stored := map[string]*provider.Application{}
	for i := range before.Applications {
		stored[before.Applications[i].Name] = &before.Applications[i]
	}
	check := func(a *appInfo, kind inventory.DomainKind, annotation string) {
		was := stored[a.Name]
		unchanged := was != nil && maps.Equal(was.Spreads, a.Spreads) && slices.Equal(was.ApartFrom, a.ApartFrom)
		switch {
		case kind == inventory.KindMachine || pl.fleet.hasKind(kind) || unchanged && a.newUnits == 0:
		case pl.fleet.Len() == 0:
			pl.notice("%s of application %s is not counted, since there are no machines to tell of their domains", annotation, a.Name)
		default:
			kinds := pl.fleet.kindNames()
			mistakes = append(mistakes, fmt.Errorf("application %s: %s: no machine has a domain of the kind %s%s; the fleet's kinds are %s, and 'berth machines set NAME --domain %s=VALUE' adds one",
				a.Name, annotation, kind, spelling.Hint(string(kind), kinds), spelling.And(kinds), kind))
		}
	}
	for _, a := range pl.apps {
		for _, kind := range a.kinds {
			if a.Spreads[kind] != "" {
				check(a, kind, string(kind)+"-spread")
			}
		}
		for _, entry := range a.ApartFrom {
			check(a, entry.Kind, "apart-from "+entry.String())
		}
	}
	return errors.Join(mistakes[:min(len(mistakes), maxExplained)]...)
}

// keyDomain is the key of the predicates that ask for a known domain.
const keyDomain constraints.Key = "domain"

// anyDomain follows the kind in the word of such a predicate.
const anyDomain = "=*"

// boundKinds lists the kinds on which some unit of a host has a hard policy, other than zone and machine, which every
// machine has.
func (mv *modelView) boundKinds(h *hostInfo) []inventory.DomainKind {
	var kinds []inventory.DomainKind
	for _, u := range h.units {
		for _, kind := range u.app.kinds[2:] {
			if u.isNew && u.app.isBoundOn(kind) && !slices.Contains(kinds, kind) && mv.fleet.Len() > 0 {
				kinds = append(kinds, kind)
			}
		}
	}
	slices.SortFunc(kinds, inventory.CompareKinds)
	return kinds
}

// domainPredicates keep a host off the machines on which its hard policies could not be judged.
func (mv *modelView) domainPredicates(h *hostInfo) []predicate {
	var predicates []predicate
	for _, kind := range mv.boundKinds(h) {
		predicates = append(predicates, predicate{
			key: keyDomain, word: string(kind) + anyDomain, found: func(*inventory.Machine) string { return "" },
			filter: func(m *inventory.Machine) (holds, known bool) { return true, m.Domains[kind] != "" },
		})
	}
	return predicates
}

// noteUnknownDomains names the hosts, chosen by the operator or earlier, of which a hard policy cannot be judged.
func (pl *placer) noteUnknownDomains() {
	for _, p := range pl.hardPolicies() {
		if p.kind == "" || p.kind == inventory.KindZone || p.kind == inventory.KindMachine {
			continue
		}
		var machines []string
		for _, a := range []*appInfo{p.app, p.other} {
			for i := 0; a != nil && i < len(a.unitHosts); i++ {
				if h := a.unitHosts[i]; !h.Domain(p.kind).Known() {
					machines = append(machines, h.Machine)
				}
			}
		}
		if len(machines) > 0 {
			slices.Sort(machines)
			pl.notice("%s is not shown to hold, since the %s of %s is unknown", pl.describePolicy(p), p.kind, someOf(slices.Compact(machines)))
		}
	}
}
