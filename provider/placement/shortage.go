package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// maxExplained is how many remedies get their near misses worked out.
	maxExplained = 20
	// maxNearest is how many near misses each of those has.
	maxNearest = 3
)

// competition is the hosts that compete in one shortage.
type competition struct {
	provider.Shortage
	sites    map[int]bool
	zones    []int
	demandOf map[int]int // by query, an index into Demands
	// confined holds the applications of hosts whose own constraints would allow a site outside the shortage. narrow is
	// set if such a site is in one of its zones.
	confined map[*appInfo]bool
	narrow   bool
	// zoneMatters is set if a zone constraint or a hard policy on zones applies to any of the hosts, and kinds holds
	// the other kinds on which one does.
	zoneMatters bool
	kinds       []inventory.DomainKind
	deficits    []search.Deficit
	upperBound  bool
}

func (pl *placer) describeShortages(enc *encoding, counts search.Counts, shortages []search.Shortage) []provider.Shortage {
	all := make([]*competition, len(shortages))
	at := map[search.Bucket]*competition{}
	for i, s := range shortages {
		comp := &competition{Machines: s.Machines, sites: map[int]bool{}, demandOf: map[int]int{}, confined: map[*appInfo]bool{}, deficits: s.Missing, upperBound: s.UpperBound}
		for _, bucket := range s.Buckets {
			at[bucket] = comp
			comp.sites[bucket.Site] = true
			comp.zones = append(comp.zones, enc.sites[bucket.Site].zone)
		}
		slices.Sort(comp.zones)
		comp.zones = slices.Compact(comp.zones)
		all[i] = comp
	}
	type entry struct {
		comp  *competition
		group *pendingGroup
	}
	seen := map[entry]bool{}
	enc.eachHost(counts, func(h *hostInfo, group *pendingGroup, c cell) {
		comp := at[enc.bucketOf(c)]
		if comp == nil {
			return
		}
		if !seen[entry{comp, group}] {
			seen[entry{comp, group}] = true
			pl.addCompetitors(enc, comp, group)
		}
		demand := &comp.Demands[comp.demandOf[group.query]]
		demand.Hosts = append(demand.Hosts, h.ID)
		for _, u := range h.units {
			demand.Units = append(demand.Units, u.unit.Name)
		}
	})
	for _, comp := range all {
		pl.locate(enc, comp)
	}
	slices.SortStableFunc(all, func(a, b *competition) int {
		return cmp.Or(a.zones[0]-b.zones[0], slices.CompareFunc(a.Domains, b.Domains, compareDomains))
	})
	policies := pl.hardPolicies()
	descriptions := map[policy]provider.Policy{}
	described := make([]provider.Shortage, len(shortages))
	explained := 0
	for i, comp := range all {
		for _, p := range policies {
			inProblem := p.annotation != containersPolicy && (enc.options.grain > byZone || cmp.Or(p.kind, inventory.KindZone) == inventory.KindZone)
			if !inProblem || !comp.confined[p.app] && !comp.confined[p.other] {
				continue
			}
			if _, known := descriptions[p]; !known {
				descriptions[p] = pl.describePolicy(p)
			}
			comp.Policies = append(comp.Policies, descriptions[p])
		}
		slices.SortStableFunc(comp.Policies, func(a, b provider.Policy) int { return b.Units - a.Units })
		explained = pl.addRemedies(enc, comp, explained)
		described[i] = comp.Shortage
	}
	return described
}

// addCompetitors notes what ties a group's hosts to a shortage.
func (pl *placer) addCompetitors(enc *encoding, comp *competition, group *pendingGroup) {
	if _, known := comp.demandOf[group.query]; !known {
		comp.demandOf[group.query] = len(comp.Demands)
		comp.Demands = append(comp.Demands, provider.Demand{Constraints: pl.describeQuery(group.query), Units: []string{}})
	}
	confined := false
	for _, at := range pl.sitesFor(enc, group, group.allowed, true) {
		confined = confined || !comp.sites[at]
		comp.narrow = comp.narrow || !comp.sites[at] && slices.Contains(comp.zones, enc.sites[at].zone)
	}
	for _, u := range group.pending[0].units {
		comp.confined[u.app] = comp.confined[u.app] || confined
		comp.zoneMatters = comp.zoneMatters || u.app.isBoundOn(inventory.KindZone) || u.app.Multiple > 1
		for _, kind := range u.app.kinds[1:] {
			if enc.options.grain > byZone && u.app.isBoundOn(kind) && !slices.Contains(comp.kinds, kind) {
				comp.kinds = append(comp.kinds, kind)
			}
		}
	}
	comp.zoneMatters = comp.zoneMatters || group.zones != nil || slices.Contains(comp.kinds, inventory.KindRack)
}

// locate names the zones and domains in which hosts compete. With nothing to tie them to any, a machine would help anywhere.
func (pl *placer) locate(enc *encoding, comp *competition) {
	slices.SortFunc(comp.kinds, inventory.CompareKinds)
	if comp.zoneMatters {
		comp.Zones = pl.fleet.zoneNames(comp.zones)
	}
	if !comp.narrow {
		return
	}
	for at := range comp.sites {
		comp.Domains = append(comp.Domains, pl.domainsAt(enc.sites[at], comp.kinds)...)
	}
	slices.SortFunc(comp.Domains, compareDomains)
	comp.Domains = slices.Compact(comp.Domains)
}

// domainsAt lists a site's domains of some kinds, of those that are known and can hold more machines.
func (pl *placer) domainsAt(s site, kinds []inventory.DomainKind) []inventory.Domain {
	var domains []inventory.Domain
	for _, kind := range kinds {
		d := pl.fleet.domainsOf(kind)
		if number := d.Of[s.machine]; number != localsearch.Own && d.domains[number].Known() {
			domains = append(domains, d.domains[number])
		}
	}
	return domains
}

// addRemedies turns a shortage's deficits into machines to add. It is given, and returns, how many have been explained.
func (pl *placer) addRemedies(enc *encoding, comp *competition, explained int) int {
	var queries []int
	positions := map[string]int{}
	for _, deficit := range comp.deficits {
		query := enc.queries[deficit.Need]
		remedy := provider.Remedy{Room: pl.scope.createsGuests, UpperBound: comp.upperBound, Domains: pl.domainsAt(enc.sites[deficit.Site], comp.kinds)}
		if comp.zoneMatters {
			remedy.Zone = pl.fleet.zones[enc.sites[deficit.Site].zone]
		}
		key := fmt.Sprint(query, remedy.Zone, remedy.Domains)
		if _, known := positions[key]; !known {
			positions[key] = len(comp.Remedies)
			remedy.Constraints = pl.describeQuery(query)
			comp.Remedies = append(comp.Remedies, remedy)
			queries = append(queries, query)
		}
		comp.Remedies[positions[key]].Count += deficit.Count
		comp.Missing += deficit.Count
	}
	for i := 0; i < len(queries) && explained < maxExplained; i++ {
		explained++
		remedy := &comp.Remedies[i]
		among := pl.fleet.inZones(comp.zones)
		if remedy.Zone != "" {
			among = pl.fleet.inZones([]int{pl.fleet.zoneIndex[inventory.ZoneKey(remedy.Zone)]})
		}
		for _, domain := range remedy.Domains {
			d := pl.fleet.domainsOf(domain.Kind)
			number := d.numberOf[domain.Key()]
			for machine := range among.EachSet() {
				// A machine whose domain is unknown may be the one that is missing.
				if other := d.Of[machine]; other != number && (other == localsearch.Own || d.domains[other].Known()) {
					among.Clear(machine)
				}
			}
		}
		pl.explainRemedy(remedy, queries[i], among)
	}
	return explained
}

// describeQuery writes what a host requires of its machine or, for an instance, its size and what it requires of a
// member.
func (pl *placer) describeQuery(query int) string {
	if g := pl.guests[query]; pl.scope.createsGuests {
		others := slices.DeleteFunc(slices.Clone(pl.queries[query]), func(pred predicate) bool { return pred.key == constraints.Cores })
		return strings.TrimSpace(g.describeSize() + " " + pl.describePredicates(others))
	}
	return pl.describePredicates(pl.queries[query])
}

// describePredicates leaves out the implicit predicates that every machine meets, such as the default
// architecture.
func (pl *placer) describePredicates(predicates []predicate) string {
	return formatPredicates(slices.DeleteFunc(slices.Clone(predicates), func(pred predicate) bool {
		implicit := pred.allowUnknown && pred.key != constraints.Disks || pred.key == keySource || pred.fromBinding && len(pl.fleet.knowsSpaces) == 0
		return pred.key == keyDomain || implicit && pl.matcher.matching(&pred).All()
	}))
}
