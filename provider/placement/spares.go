package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/placement/search"
)

// MissingSpares lists the hosts for which Place would find no machine if each alone were moved. One spare may serve
// for many hosts. With one host to place there is nothing to search, so this counts, for all hosts at once.
func MissingSpares(fleet *Fleet, model *provider.Model, definitions []profiles.Profile) []provider.MissingSpare {
	if len(model.Hosts) == 0 {
		return nil
	}
	f := newSpareFinder(fleet, model, definitions)
	type reason struct {
		constraints string
		fitting     int
	}
	missing := map[*hostInfo]reason{}
	for _, demand := range f.demands() {
		spares := f.sparesFor(demand)
		var why *reason
		for _, group := range demand.groups {
			for _, h := range f.withoutSpare(group, spares) {
				if why == nil {
					why = &reason{f.describe(demand), int(spares.machines.Count())}
				}
				missing[h] = *why
			}
		}
	}
	var list []provider.MissingSpare
	positions := map[reason]int{}
	for i := range f.hosts {
		why, found := missing[&f.hosts[i]]
		if !found {
			continue
		}
		if _, listed := positions[why]; !listed {
			positions[why] = len(list)
			list = append(list, provider.MissingSpare{Constraints: why.constraints, Fitting: why.fitting})
		}
		entry := &list[positions[why]]
		entry.Hosts = append(entry.Hosts, f.hosts[i].ID)
	}
	return list
}

// spareFinder is a placer for a model whose hosts have all left their machines, so it has what each would ask.
type spareFinder struct {
	*placer
	moves *moveRules
	sites map[string]*search.Machines // by their kinds
}

func newSpareFinder(fleet *Fleet, model *provider.Model, definitions []profiles.Profile) *spareFinder {
	stored := &placer{modelView: newModelView(fleet, model, model.Clone())}
	stored.findFree(nil)
	vacated := model.Clone()
	for i := range vacated.Hosts {
		h := &vacated.Hosts[i]
		h.Machine, h.Zone, h.Guest, h.Instance = "", "", nil, lifecycle.New(h.Base, h.Profiles)
	}
	for i := range vacated.Units {
		vacated.Units[i].Confirmed = false
	}
	pl := &placer{modelView: viewDraft(fleet, model, &layout.Draft{Model: vacated}, false), free: stored.free, profiles: definitions}
	return &spareFinder{pl, newMoveRules(stored.modelView, pl.scope.zones), map[string]*search.Machines{}}
}

// spareDemand is the groups of hosts that ask the same of a machine.
type spareDemand struct {
	query  int
	zones  []int
	groups []*hostGroup
	// limit has the zones, if the hosts name some. clashes is set if no machine could meet all that they ask.
	limit   []string
	clashes bool
}

func (f *spareFinder) demands() (list []*spareDemand) {
	byKey := map[string]*spareDemand{}
	for _, group := range f.groups {
		h := group.members[0]
		f.pools = nil // the limit on them is for one request
		predicates, instance, _ := f.queryFor(h)
		_, clashes := f.storageClash(h)
		if _, found := deviceClash(h); found && f.scope.createsGuests || group.clash != nil {
			clashes = true
		}
		zones, _ := f.zonesFor(&pendingGroup{hostGroup: group, allowed: f.zonesInScope(group.zones)}, encodeOptions{})
		key := fmt.Sprint(queryKey(predicates, instance), zones, group.zones, clashes)
		if byKey[key] == nil {
			byKey[key] = &spareDemand{query: len(f.queries), zones: zones, limit: group.zones, clashes: clashes}
			list = append(list, byKey[key])
			f.queries, f.guests = append(f.queries, predicates), append(f.guests, instance)
		}
		byKey[key].groups = append(byKey[key].groups, group)
	}
	f.matcher = newMatcher(f.fleet.index, f.queries)
	return list
}

func (f *spareFinder) describe(demand *spareDemand) string {
	text := f.describeQuery(demand.query)
	if demand.limit != nil {
		text += " " + zonesTerm(demand.limit)
	}
	return strings.TrimSpace(text)
}

// spares is the free machines, or the members with room, that meet a demand.
type spares struct {
	machines *bitset.BitSet
	// samples holds one of them from each site that has any.
	samples map[*search.Machines][]int
}

func (f *spareFinder) sparesFor(demand *spareDemand) *spares {
	set := f.free.Intersection(f.fleet.inZones(demand.zones))
	if demand.clashes {
		set.ClearAll()
	}
	if set.Any() {
		set = f.matcher.filter(set, f.queries[demand.query])
	}
	if !f.scope.createsGuests {
		return &spares{set, map[*search.Machines][]int{}}
	}
	g := f.guests[demand.query]
	set = f.withinQuota(set, g)
	for member := range set.EachSet() {
		set.SetTo(member, f.fleet.room[int(member)].fits(g))
	}
	return &spares{set, map[*search.Machines][]int{}}
}

// sitesOver groups the machines that lie in the same domain of each of some kinds.
func (f *spareFinder) sitesOver(kinds []inventory.DomainKind) *search.Machines {
	key := fmt.Sprint(kinds)
	if f.sites[key] == nil && len(kinds) == 1 {
		f.sites[key] = f.fleet.domainsOf(kinds[0]).machines()
	}
	if f.sites[key] == nil {
		var indexes []*domainIndex
		for _, kind := range kinds {
			indexes = append(indexes, f.fleet.domainsOf(kind))
		}
		siteOf, first := f.fleet.sitesOf(indexes)
		f.sites[key] = search.NewMachines(siteOf, len(first), f.fleet.cost)
	}
	return f.sites[key]
}

func (s *spares) in(sites *search.Machines, site int) (machine int, found bool) {
	for machine := range sites.All(s.machines, site) {
		return machine, true
	}
	return 0, false
}

func (s *spares) sample(sites *search.Machines) []int {
	if s.samples[sites] == nil {
		for site := range sites.InSite {
			if machine, found := s.in(sites, site); found {
				s.samples[sites] = append(s.samples[sites], machine)
			}
		}
	}
	return s.samples[sites]
}

// withoutSpare lists the hosts of a group that the hard policies keep off every one of the spares.
func (f *spareFinder) withoutSpare(group *hostGroup, s *spares) (hosts []*hostInfo) {
	if s.machines.None() {
		return group.members
	}
	rules, kinds := f.moves.binding(group.members[0].index)
	if len(rules) == 0 {
		return nil
	}
	sites := f.sitesOver(kinds)
	for _, h := range group.members {
		allows := f.moves.allowed(h.index, rules)
		// A spare in all the same domains nearly always does.
		if old := f.moves.hosts[h.index].machine; old >= 0 {
			if machine, found := s.in(sites, int(sites.Site[old])); found && allows(machine) {
				continue
			}
		}
		if !slices.ContainsFunc(s.sample(sites), allows) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}
