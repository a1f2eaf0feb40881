package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// KindsOf lists the kinds of domain, other than zone, that a model's hosts are in or that an application is spread over.
// The physical machine counts only where it says more than the host or the zone does.
func KindsOf(model *provider.Model) []inventory.DomainKind {
	kinds := map[inventory.DomainKind]bool{}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		for kind := range h.Domains {
			if kind != inventory.KindMachine {
				kinds[kind] = true
			}
		}
		// An LXD member that has no failure domain is a zone of its own.
		if on := h.Domain(inventory.KindMachine).Name; on != h.Machine && !strings.EqualFold(on, h.Zone) {
			kinds[inventory.KindMachine] = true
		}
	}
	for i := range model.Applications {
		for kind, spread := range model.Applications[i].Spreads {
			if spread != provider.SpreadNone {
				kinds[kind] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(kinds), inventory.CompareKinds)
}

// topology is how a model's hosts lie in domains. It is empty for a model that has only zones.
type topology struct {
	hosts     []provider.Host
	hostIndex map[string]int
	kinds     []*partition
	zones     func() *partition
}

// partition divides the hosts by their domains of one kind.
type partition struct {
	kind     inventory.DomainKind
	domains  []inventory.Domain
	hostsIn  [][]int // by domain
	domainOf []int   // by host
	// contained caches the answers of inside.
	contained map[containment]bool
}

// unknownDomain is in domainOf for a host whose domain is unknown.
const unknownDomain = -1

func newTopology(model *provider.Model, kinds []inventory.DomainKind) *topology {
	if len(kinds) == 0 {
		return &topology{}
	}
	t := &topology{hosts: model.Hosts, hostIndex: make(map[string]int, len(model.Hosts))}
	for i := range model.Hosts {
		t.hostIndex[model.Hosts[i].ID] = i
	}
	t.zones = sync.OnceValue(func() *partition { return newPartition(model.Hosts, inventory.KindZone) })
	for _, kind := range kinds {
		t.kinds = append(t.kinds, newPartition(model.Hosts, kind))
	}
	return t
}

func newPartition(hosts []provider.Host, kind inventory.DomainKind) *partition {
	p := &partition{kind: kind, domainOf: make([]int, len(hosts)), contained: map[containment]bool{}}
	index := map[inventory.Domain]int{}
	for i := range hosts {
		domain := hosts[i].Domain(kind)
		if !domain.Known() {
			p.domainOf[i] = unknownDomain
			continue
		}
		at, seen := index[domain.Key()]
		if !seen {
			at = len(p.domains)
			index[domain.Key()] = at
			p.domains, p.hostsIn = append(p.domains, domain), append(p.hostsIn, nil)
		}
		p.domainOf[i], p.hostsIn[at] = at, append(p.hostsIn[at], i)
	}
	return p
}

// unknown lists, for each kind, the hosts of unknown domain that carry any of the units which are up.
func (t *topology) unknown(units []provider.Unit) (list []provider.UnknownDomains) {
	if len(t.kinds) == 0 {
		return nil
	}
	carries := make([]bool, len(t.hosts))
	for i := range units {
		if host, placed := t.hostIndex[units[i].Host]; placed && units[i].Down == "" {
			carries[host] = true
		}
	}
	for _, p := range t.kinds {
		var hosts []string
		for host, domain := range p.domainOf {
			if domain == unknownDomain && carries[host] {
				hosts = append(hosts, t.hosts[host].ID)
			}
		}
		if len(hosts) > 0 {
			list = append(list, provider.UnknownDomains{Kind: p.kind, Hosts: hosts})
		}
	}
	return list
}

// domainSpreads counts the units of a plan whose losses are marked.
func domainSpreads(plan *provider.Plan) (spreads []provider.DomainSpread) {
	t := newTopology(&plan.Model, KindsOf(&plan.Model))
	if len(t.kinds) == 0 {
		return nil
	}
	type placedUnit struct {
		host int
		down bool
	}
	unitsOf := map[string][]placedUnit{}
	for i := range plan.Units {
		u := &plan.Units[i]
		if host, placed := t.hostIndex[u.Host]; placed {
			unitsOf[u.Application()] = append(unitsOf[u.Application()], placedUnit{host, u.Down != ""})
		}
	}
	for i := range plan.Applications {
		app := &plan.Applications[i]
		for _, p := range t.kinds {
			var counts []provider.DomainCount
			position := map[int]int{} // in counts, by domain
			for _, u := range unitsOf[app.Name] {
				domain := p.domainOf[u.host]
				at, seen := position[domain]
				if !seen {
					at = len(counts)
					position[domain], counts = at, append(counts, p.emptyCount(domain))
				}
				if u.down {
					counts[at].Down++
				} else {
					counts[at].Units++
				}
			}
			if len(counts) > 0 {
				slices.SortFunc(counts, compareCounts)
				spreads = append(spreads, provider.DomainSpread{Application: app.Name, Kind: p.kind, Spread: app.SpreadOver(p.kind), Domains: counts})
			}
		}
	}
	return spreads
}

func (p *partition) emptyCount(domain int) provider.DomainCount {
	if domain == unknownDomain {
		return provider.DomainCount{}
	}
	return provider.DomainCount{Name: p.domains[domain].Name, Zone: p.domains[domain].Zone}
}

// compareCounts puts the unknown domain last.
func compareCounts(a, b provider.DomainCount) int {
	if a.Name == "" || b.Name == "" {
		return cmp.Compare(b.Name, a.Name)
	}
	return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Name, b.Name))
}
