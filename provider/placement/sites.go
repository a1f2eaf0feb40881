package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// grain is how finely a problem tells places apart. A problem is a relaxation of those with a finer one.
type grain int

const (
	// byZone has a site for each zone, and only the policies on zones.
	byZone grain = iota
	// byDomain has a site for each combination of the domains that hard policies speak of. It is exact, except that the
	// hosts in a site pool their memory for floating containers.
	byDomain
	// byMachine also has a site for each machine that floating containers could end up on.
	byMachine
)

// site is a place that the search can put hosts or containers in.
type site struct {
	zone int
	// machine is one of its machines, at any grain but byZone. alone is set if it has no others.
	machine int
	alone   bool
	// host is set if the site stands for a carrier that has its machine already. It takes only containers.
	host *hostInfo
}

func (pl *placer) addSites(enc *encoding) {
	zones := pl.fleet.domainsOf(inventory.KindZone)
	if enc.options.grain == byZone {
		enc.Machines = zones.machines()
		for zone := range zones.domains {
			enc.sites = append(enc.sites, site{zone: zone})
		}
		return
	}
	coarse, first := pl.fleet.sitesOf(pl.siteKinds(enc))
	inScope := pl.machinesInScope().Union(pl.free)
	alone := pl.fleet.emptySet()
	for _, group := range pl.pending {
		if enc.options.grain == byMachine && group.pending[0].carrier >= 0 {
			alone.InPlaceUnion(pl.candidates[group.query])
		}
	}
	pl.budget.Spend(4 * len(coarse))
	numbers := slices.Repeat([]int32{-1}, len(first))
	siteOf := slices.Repeat([]int32{-1}, len(coarse))
	for machine := range inScope.EachSet() {
		isAlone := alone.Test(machine) || pl.scope.createsGuests
		if !isAlone && numbers[coarse[machine]] >= 0 {
			siteOf[machine] = numbers[coarse[machine]]
			continue
		}
		siteOf[machine] = int32(len(enc.sites))
		enc.sites = append(enc.sites, site{zone: int(pl.fleet.zone[machine]), machine: int(machine), alone: isAlone})
		if !isAlone {
			numbers[coarse[machine]] = siteOf[machine]
		}
	}
	for _, h := range pl.carriers {
		if !h.pending && enc.options.withContainers {
			enc.sites = append(enc.sites, site{zone: pl.zone(h), machine: h.machine, alone: true, host: h})
		}
	}
	enc.Machines = search.NewMachines(siteOf, len(enc.sites), pl.fleet.cost)
	for at, s := range enc.sites {
		enc.Machines.InDefaultZone[at] = s.zone == pl.fleet.defaultZone
	}
}

// siteKinds lists the kinds that a rule speaks of, or that some host must know.
func (pl *placer) siteKinds(enc *encoding) []*domainIndex {
	kinds := []inventory.DomainKind{inventory.KindZone}
	for _, r := range enc.rules.list {
		kinds = append(kinds, r.index.kind)
	}
	for _, group := range pl.groups {
		kinds = append(kinds, pl.boundKinds(group.members[0])...)
	}
	return pl.fleet.indexesOf(kinds)
}

func (x *index) indexesOf(kinds []inventory.DomainKind) []*domainIndex {
	slices.SortFunc(kinds, inventory.CompareKinds)
	var indexes []*domainIndex
	for _, kind := range slices.Compact(kinds) {
		indexes = append(indexes, x.domainsOf(kind))
	}
	return indexes
}

// sitesFor lists the sites in some zones that have a machine for a group's hosts, or that could be given one.
func (pl *placer) sitesFor(enc *encoding, group *pendingGroup, zones []int, imagined bool) []int {
	if enc.options.grain == byZone {
		return zones
	}
	known := pl.domainPredicates(group.pending[0])
	var load search.Load
	if pl.scope.createsGuests && !imagined {
		load = pl.loadOf(group.query)
	}
	pl.budget.Spend(4 * len(enc.sites))
	var sites []int
	for at, s := range enc.sites {
		switch {
		case !slices.Contains(zones, s.zone) || s.host != nil && group.pending[0].floatsOn == nil:
		case imagined && pl.fleet.misses(known, pl.fleet.machines[s.machine]) != nil:
		case !imagined && enc.Machines.Count(pl.candidates[group.query], at) == 0:
		case !imagined && pl.scope.createsGuests && !pl.roomOf(s.machine).Holds(load):
		default:
			sites = append(sites, at)
		}
	}
	return sites
}

// addRules gives the search each rule, on a partition of the sites.
func (pl *placer) addRules(enc *encoding) {
	enc.Rules = make([]search.Rule, 0, len(enc.rules.list))
	partitions := map[*domainIndex]*search.Partition{}
	for _, r := range enc.rules.list {
		if partitions[r.index] == nil {
			partitions[r.index] = enc.partition(r.index, r.Domains)
		}
		added := r.Rule.Rule
		added.Partition = partitions[r.index]
		if more := added.Partition.Domains - r.Domains; more > 0 {
			most := search.NoMax
			if r.distinct {
				most = 1
			}
			added.Fixed = slices.Concat(added.Fixed, make([]int, more))
			added.Min = slices.Concat(added.Min, make([]int, more))
			added.Max = slices.Concat(added.Max, []int{search.NoMax}, slices.Repeat([]int{most}, more-1))
		}
		enc.Rules = append(enc.Rules, added)
	}
}

// partition numbers the sites' domains as the rules do. Machines that run no guests come after the rules' domains:
// first one domain for all that share a site, since no two hosts share one of those, and then one for each other.
func (enc *encoding) partition(d *domainIndex, domains int) *search.Partition {
	p := &search.Partition{Of: make([]int32, len(enc.sites)), Domains: domains, Unruled: -1}
	if d.kind == inventory.KindMachine {
		p.Unruled = p.Domains
		p.Domains++
	}
	for at, s := range enc.sites {
		switch {
		case d.kind == inventory.KindZone:
			p.Of[at] = int32(s.zone)
		case d.Of[s.machine] != localsearch.Own:
			p.Of[at] = d.Of[s.machine]
		case s.host != nil:
			p.Of[at] = int32(d.Shared + s.host.carrier)
		case s.alone:
			p.Of[at] = int32(p.Domains)
			p.Domains++
		default:
			p.Of[at] = int32(p.Unruled)
		}
	}
	return p
}
