package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// breach is a hard policy that a model's units do not meet.
type breach struct {
	policy
	domains []inventory.Domain
	// excused is set if existing units are the cause.
	excused bool
}

// census counts an application's units by the key of their domain, of those that are known.
type census map[inventory.Domain]*occupants

type occupants struct {
	domain     inventory.Domain
	units, new int
}

func (mv *modelView) censusOf(a *appInfo, kind inventory.DomainKind) census {
	c := census{}
	for i, h := range a.unitHosts {
		domain := h.Domain(kind)
		zoneUnknown := kind == inventory.KindZone && mv.fleet.defaultZone >= 0 && mv.zone(h) == mv.fleet.defaultZone && !a.spreadsOver(mv.zone(h))
		if !domain.Known() || zoneUnknown {
			continue
		}
		key := domain.Key()
		if c[key] == nil {
			c[key] = &occupants{domain: domain}
		}
		c[key].units++
		if a.isNew[i] {
			c[key].new++
		}
	}
	return c
}

// breaches tests every apart-from, and every hard spread beyond zones. It goes by the names of domains, and shares
// nothing with the searches.
func (mv *modelView) breaches() []breach {
	var list []breach
	add := func(b breach) {
		if len(b.domains) > 0 {
			slices.SortFunc(b.domains, compareDomains)
			list = append(list, b)
		}
	}
	for _, a := range mv.apps {
		for _, kind := range a.kinds[1:] {
			if a.SpreadOver(kind).IsHard() {
				add(mv.spreadBreach(a, kind))
			}
		}
		for _, p := range a.apart {
			if p.app == a {
				add(mv.apartBreach(p))
			}
		}
	}
	return list
}

func compareDomains(a, b inventory.Domain) int {
	return cmp.Or(inventory.CompareKinds(a.Kind, b.Kind), layout.CompareIDs(a.Zone, b.Zone), layout.CompareIDs(a.Name, b.Name))
}

// spreadBreach names the domains that have too many units.
func (mv *modelView) spreadBreach(a *appInfo, kind inventory.DomainKind) breach {
	b := breach{policy: a.spreadPolicy(kind)}
	c := mv.censusOf(a, kind)
	if a.SpreadOver(kind) == provider.SpreadDistinct {
		for _, in := range c {
			if in.units > 1 {
				b.domains = append(b.domains, in.domain)
			}
		}
	} else {
		b.domains = mv.overfullDomains(a, kind, c)
	}
	b.excused = len(b.domains) > 0 && (a.newUnits == 0 || mv.isUnattainable(a, kind))
	return b
}

// overfullDomains lists those that have at least two units more than another with which an even spread compares them.
func (mv *modelView) overfullDomains(a *appInfo, kind inventory.DomainKind, c census) []inventory.Domain {
	d := mv.fleet.domainsOf(kind)
	var overfull []inventory.Domain
	for _, set := range mv.comparedDomains(a, d) {
		counts := make([]int, len(set))
		least := len(a.unitHosts)
		for i, domain := range set {
			if in := c[d.keys[domain]]; in != nil {
				counts[i] = in.units
			}
			least = min(least, counts[i])
		}
		for i, domain := range set {
			if counts[i] > least+1 {
				overfull = append(overfull, d.domains[domain])
			}
		}
	}
	return overfull
}

func (mv *modelView) apartBreach(p policy) breach {
	b := breach{policy: p, excused: true}
	others := mv.censusOf(p.other, p.kind)
	for key, in := range mv.censusOf(p.app, p.kind) {
		if other := others[key]; other != nil {
			b.domains = append(b.domains, in.domain)
			b.excused = b.excused && in.new+other.new == 0
		}
	}
	return b
}

func (mv *modelView) describeBreaches(breaches []breach) []provider.Policy {
	var unmet []provider.Policy
	for _, b := range breaches {
		described := mv.describePolicy(b.policy)
		described.Domains = b.domains
		unmet = append(unmet, described)
	}
	return unmet
}

// checkDomains fails if new units break a hard policy, or were put where it cannot be judged.
func (mv *modelView) checkDomains(breaches []breach) error {
	for _, b := range breaches {
		if !b.excused {
			return fmt.Errorf("application %s: its units in %s are against %s", b.app.Name, b.domains[0], mv.describePolicy(b.policy).Annotation())
		}
	}
	for _, group := range mv.groups {
		for _, kind := range mv.boundKinds(group.members[0]) {
			for _, h := range group.members {
				if h.pending && !h.Domain(kind).Known() {
					return fmt.Errorf("host %s: the %s of %s is unknown", h.ID, kind, h.Machine)
				}
			}
		}
	}
	return nil
}
