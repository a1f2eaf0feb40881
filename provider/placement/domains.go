package placement

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// domainIndex numbers the fleet's domains of one kind. The machines of a zone whose domain is unknown count as one.
// Of the kind machine, only those that run guests are numbered.
type domainIndex struct {
	localsearch.Kind
	kind inventory.DomainKind
	// domains is by number, in order of zone and name. One that is unknown has only a zone.
	domains  []inventory.Domain
	keys     []inventory.Domain         // the Key of each
	numberOf map[inventory.Domain]int32 // of the known ones, by key
	known    *bitset.BitSet             // the machines in those
	// machines has a site for each domain.
	machines func() *search.Machines
	// spellings is nil for zones.
	spellings *spellings
}

// spellings are the ways in which machines name their domains of one kind. A fleet has few, so each is looked at once.
type spellings struct {
	of       func(*inventory.Machine) string
	position map[zonedName]int32
	// These are by position.
	domain   []int32
	machines []int32
}

type zonedName struct {
	zone int32
	name string
}

// domainsOf returns the index of one kind, which is built when it is first asked for.
func (x *index) domainsOf(kind inventory.DomainKind) *domainIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.domains[kind] == nil {
		d := &domainIndex{kind: kind, numberOf: map[inventory.Domain]int32{}, InZone: make([][]int32, len(x.zones))}
		if kind == inventory.KindZone {
			x.numberZones(d)
		} else {
			x.numberDomains(d)
		}
		d.Shared = len(d.domains)
		for _, domain := range d.domains {
			d.keys = append(d.keys, domain.Key())
		}
		x.addDomains(d)
	}
	return x.domains[kind]
}

// addDomains completes an index whose machines have their domains.
func (x *index) addDomains(d *domainIndex) {
	// The function must not keep x, since later versions of the fleet may share it.
	of, sites, cost, inZone, defaultZone, isZone := d.Of, d.Shared, x.cost, x.inZone, x.defaultZone, d.kind == inventory.KindZone
	d.machines = sync.OnceValue(func() *search.Machines {
		if !isZone {
			return search.NewMachines(of, sites, cost)
		}
		m := search.MachinesIn(of, inZone, cost)
		if defaultZone >= 0 {
			m.InDefaultZone[defaultZone] = true
		}
		return m
	})
	x.domains[d.kind] = d
}

func (x *index) numberZones(d *domainIndex) {
	d.Of = x.zone
	for zone, name := range x.zones {
		d.domains = append(d.domains, inventory.Domain{Kind: d.kind, Name: name})
		d.numberOf[d.domains[zone].Key()] = int32(zone)
		d.InZone[zone] = []int32{int32(zone)}
	}
}

func (x *index) numberDomains(d *domainIndex) {
	kind := d.kind
	sp := &spellings{of: func(m *inventory.Machine) string { return m.Domains[kind] }, position: map[zonedName]int32{}}
	if kind == inventory.KindMachine {
		sp.of = x.sharedMachineNames()
	}
	d.Of, d.spellings = make([]int32, len(x.machines)), sp
	for i, m := range x.scan {
		s := zonedName{x.zone[i], sp.of(m)}
		at, known := sp.position[s]
		if !known {
			at = int32(len(sp.machines))
			sp.position[s], sp.machines = at, append(sp.machines, 0)
		}
		d.Of[i] = at
		sp.machines[at]++
	}
	domainOf := func(s zonedName) inventory.Domain {
		domain := inventory.Domain{Kind: d.kind, Name: s.name}
		if d.kind == inventory.KindRack || s.name == "" {
			domain.Zone = x.zones[s.zone]
		}
		return domain
	}
	sorted := slices.SortedFunc(maps.Keys(sp.position), func(a, b zonedName) int {
		return cmp.Or(layout.CompareIDs(domainOf(a).Zone, domainOf(b).Zone), layout.CompareIDs(a.name, b.name), cmp.Compare(a.zone, b.zone))
	})
	sp.domain = make([]int32, len(sorted))
	for _, s := range sorted {
		domain := domainOf(s)
		number, known := d.numberOf[domain.Key()]
		switch {
		case known:
		case d.kind == inventory.KindMachine && !domain.Known():
			number = localsearch.Own
		default:
			number = int32(len(d.domains))
			d.domains = append(d.domains, domain)
			if domain.Known() {
				d.numberOf[domain.Key()] = number
			}
		}
		sp.domain[sp.position[s]] = number
		d.InZone[s.zone] = append(d.InZone[s.zone], number)
	}
	for zone, domains := range d.InZone {
		slices.Sort(domains)
		d.InZone[zone] = slices.Compact(domains)
	}
	d.known = x.emptySet()
	for i, at := range d.Of {
		d.Of[i] = sp.domain[at]
		d.known.SetTo(uint(i), d.isKnown(d.Of[i]))
	}
}

func (d *domainIndex) isKnown(domain int32) bool {
	return domain != localsearch.Own && d.domains[domain].Known()
}

// physicalName names the machine that runs a guest or, for one with capacity, its own physical machine. It is empty for any other.
func physicalName(m *inventory.Machine) string {
	if m.Capacity != nil {
		return m.Domain(inventory.KindMachine).Name
	}
	return cmp.Or(m.Member, m.Domains[inventory.KindMachine])
}

// sharedMachineNames returns a function that names a machine's physical one, if that runs guests.
func (x *index) sharedMachineNames() func(*inventory.Machine) string {
	// A VM host may be in the fleet itself.
	runsGuests := map[string]bool{}
	for _, m := range x.scan {
		if name := physicalName(m); name != "" {
			runsGuests[inventory.NameKey(name)] = true
		}
	}
	return func(m *inventory.Machine) string {
		if len(runsGuests) > 0 && runsGuests[inventory.NameKey(m.Name)] {
			return m.Domain(inventory.KindMachine).Name
		}
		return physicalName(m)
	}
}

// hasKind reports whether any machine has a known domain of a kind or, for the kind machine, runs guests.
func (x *index) hasKind(kind inventory.DomainKind) bool {
	return kind == inventory.KindZone || x.hasDomains && len(x.domainsOf(kind).numberOf) > 0
}

// kindNames lists the kinds that a policy can name.
func (x *index) kindNames() []string {
	kinds := map[string]bool{string(inventory.KindZone): true, string(inventory.KindMachine): true}
	for _, m := range x.machines {
		for kind := range m.Domains {
			kinds[string(kind)] = true
		}
	}
	return slices.Sorted(maps.Keys(kinds))
}

// sitesOf groups the machines that lie in the same domain of every one of some kinds. It returns each machine's site,
// and each site's first machine.
func (x *index) sitesOf(kinds []*domainIndex) (siteOf []int32, first []int) {
	siteOf = make([]int32, len(x.machines))
	for _, d := range kinds {
		if d.Shared == 0 && len(first) > 0 {
			continue
		}
		// Most domains lie within one site, so only the others need the map.
		type refinement struct{ from, to int32 }
		latest, refined := slices.Repeat([]refinement{{from: -1}}, d.Shared-localsearch.Own), map[[2]int32]int32{}
		first = first[:0]
		for machine, site := range siteOf {
			last := &latest[d.Of[machine]-localsearch.Own]
			if last.from != site {
				pair := [2]int32{site, d.Of[machine]}
				number, known := refined[pair]
				if !known {
					number = int32(len(first))
					refined[pair] = number
					first = append(first, machine)
				}
				*last = refinement{site, number}
			}
			siteOf[machine] = last.to
		}
	}
	return siteOf, first
}
