package health

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// exposure is an application's exposed units, divided by the domains of one kind.
type exposure struct {
	*partition
	// Both are by domain. losses has what its failure would leave the application without.
	units  map[int][]*provider.Unit
	losses map[int]provider.Loss
}

func (a *application) exposure(t *topology, p *partition) exposure {
	e := exposure{p, map[int][]*provider.Unit{}, map[int]provider.Loss{}}
	for _, u := range a.exposed() {
		if host, placed := t.hostIndex[u.Host]; placed {
			e.units[p.domainOf[host]] = append(e.units[p.domainOf[host]], u)
		}
	}
	for domain, units := range e.units {
		e.losses[domain] = a.loss(units)
	}
	return e
}

// hostsOf gives the host of each unit that has one.
func (t *topology) hostsOf(units []*provider.Unit) (hosts []int) {
	for _, u := range units {
		if host, placed := t.hostIndex[u.Host]; placed {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// domainRisks finds the domains, other than zones, whose failure would leave the application worse off than it is.
// It leaves out one whose loss is already that of a host or a narrower domain inside it.
func (a *application) domainRisks(t *topology) (risks []provider.Risk) {
	if len(t.kinds) == 0 {
		return nil
	}
	hosts, onHost := t.hostsOf(a.up), map[string][]*provider.Unit{}
	for _, u := range a.exposed() {
		onHost[u.Host] = append(onHost[u.Host], u)
	}
	exposures := []exposure{a.exposure(t, t.zones())}
	for _, p := range t.kinds {
		exposures = append(exposures, a.exposure(t, p))
	}
	for _, e := range exposures[1:] {
		var atRisk []int
		stated := map[int]bool{}
		for _, host := range hosts {
			domain := e.domainOf[host]
			loss := e.losses[domain]
			if domain == unknownDomain || loss == a.already {
				continue
			}
			if _, seen := stated[domain]; !seen {
				atRisk = append(atRisk, domain)
			}
			stated[domain] = stated[domain] || a.loss(onHost[t.hosts[host].ID]) == loss || slices.ContainsFunc(exposures, func(other exposure) bool {
				inner := other.domainOf[host]
				return inner != unknownDomain && other.losses[inner] == loss && other.narrower(inner, e.partition, domain)
			})
		}
		for _, domain := range atRisk {
			if more := e.units[domain]; !stated[domain] {
				risks = append(risks, a.risk(provider.Risk{Domain: e.domains[domain]}, more))
			}
		}
	}
	return risks
}

// nesting orders the kinds that are known to lie inside each other. Of any other kind, only the hosts can tell.
var nesting = []inventory.DomainKind{inventory.KindMachine, inventory.KindRack, inventory.KindZone}

// narrower reports whether a domain is inside one of another kind that shares a host with it. Of two with the same hosts, just one is.
func (p *partition) narrower(domain int, outer *partition, outerDomain int) bool {
	rank, outerRank := slices.Index(nesting, p.kind), slices.Index(nesting, outer.kind)
	switch {
	case p.kind == inventory.KindZone && outer.kind == inventory.KindMachine:
		// An LXD member that has no failure domain is a zone of its own.
		return strings.EqualFold(p.domains[domain].Name, outer.domains[outerDomain].Name) && p.inside(domain, outer)
	case outerRank >= 0:
		return 0 <= rank && rank < outerRank && p.inside(domain, outer)
	case rank < 0 && p.kind >= outer.kind && len(p.hostsIn[domain]) == len(outer.hostsIn[outerDomain]):
		return false
	}
	return p.inside(domain, outer)
}

// inside reports whether all the hosts of a domain are in one domain of another kind.
func (p *partition) inside(domain int, outer *partition) bool {
	key := containment{domain, outer}
	inside, known := p.contained[key]
	if !known {
		hosts := p.hostsIn[domain]
		inside = !slices.ContainsFunc(hosts, func(host int) bool { return outer.domainOf[host] != outer.domainOf[hosts[0]] })
		p.contained[key] = inside
	}
	return inside
}

// containment asks whether a domain is inside one of another kind.
type containment struct {
	domain int
	outer  *partition
}

// LossesOfRemoval lists the applications of an assessed plan that are worse off without some units, by name.
// A majority is that of the units before: the rest do not know that the others are gone for good.
// It counts whatever max-unavailable says, which is about units that come back.
func LossesOfRemoval(before *provider.Plan, units map[string]bool) (losses []provider.Risk) {
	for _, app := range byApplication(before) {
		app.allowance = nil
		app.already = app.loss(nil)
		removed := slices.DeleteFunc(slices.Clone(app.up), func(u *provider.Unit) bool { return !units[u.Name] })
		if app.isWorseWithout(removed) {
			losses = append(losses, app.risk(provider.Risk{}, removed))
		}
	}
	return losses
}
