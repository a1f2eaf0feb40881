package placement

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement/search"
)

// limitMembers keeps the instances on each member within its room, where each member is a site.
func (pl *placer) limitMembers(enc *encoding) {
	weights := make([][len(search.Load{})][]search.Weight, len(enc.sites))
	for class, groups := range enc.groups {
		load := pl.loadOf(groups[0].query)
		for position, at := range enc.Classes[class].Sites {
			for resource, amount := range load {
				if amount > 0 {
					weights[at][resource] = append(weights[at][resource], search.Weight{Class: class, Position: position, Factor: int(amount)})
				}
			}
		}
	}
	for at, s := range enc.sites {
		for resource := range weights[at] {
			if len(weights[at][resource]) > 0 {
				enc.AddRoom(at, firstMemberResource+resource, weights[at][resource], int(pl.roomOf(s.machine)[resource]), nil)
			}
		}
	}
}

// The resources of limits. Those of members follow.
const (
	noResource = iota
	containerMemory
	firstMemberResource
)

// deck is a place for floating containers: a host that has its machine, or the pending carriers in one site. At the
// grain byMachine it holds at most one host.
type deck struct {
	site     int
	carriers []cell
	// takers are the containers that ask for memory there.
	takers []search.Weight
}

// deckedClass is a class of containers, with the deck at each position of its Sites.
type deckedClass struct {
	class int
	decks []*deck
}

// decksOf lists the decks, by ascending site.
func (pl *placer) decksOf(enc *encoding) []*deck {
	bySite := make([][]*deck, len(enc.sites))
	for class, groups := range enc.groups {
		if groups[0].pending[0].carrier < 0 {
			continue
		}
		for position, at := range enc.Classes[class].Sites {
			if len(bySite[at]) == 0 || pl.scope.createsGuests {
				bySite[at] = append(bySite[at], &deck{site: at})
			}
			last := bySite[at][len(bySite[at])-1]
			last.carriers = append(last.carriers, cell{class, position})
		}
	}
	for at, s := range enc.sites {
		if s.host != nil {
			bySite[at] = []*deck{{site: at}}
		}
	}
	return slices.Concat(bySite...)
}

// addContainerClasses adds the floating groups, and the limits that keep them on hosts and within their memory. It
// reports whether they are within the limit of size.
func (pl *placer) addContainerClasses(enc *encoding) bool {
	decks := pl.decksOf(enc)
	enc.decks = map[*floatingGroup]deckedClass{}
	for _, group := range pl.floating {
		zones, _ := pl.zonesFor(group.pendingGroup, enc.options)
		shares := enc.rules.shares(group.pending[0])
		class := search.Class{Size: len(group.pending), Need: search.NoMachine}
		switch {
		case enc.options.includes(group.policy()):
			pl.addToDecks(enc, group, enc.addClass(class, shares), zones, decks)
		case len(shares) > 0:
			class.Sites = pl.sitesFor(enc, group.pendingGroup, zones, true)
			enc.addClass(class, shares)
		}
		if enc.cells > maxVariables {
			return false
		}
	}
	rooms := map[int]func(int) int64{}
	for _, d := range decks {
		if len(d.takers) == 0 {
			continue
		}
		if h := enc.sites[d.site].host; h != nil {
			enc.AddRoom(d.site, containerMemory, d.takers, int(pl.roomOn(h, nil)(h.machine)), nil)
			continue
		}
		var bringers []search.Weight
		roomOf := map[int]int64{} // by machine, the most that any carrier would have on it
		for _, at := range d.carriers {
			group := enc.groups[at.class][0]
			if rooms[at.class] == nil {
				rooms[at.class] = pl.roomOn(group.pending[0], group)
			}
			most := int64(0)
			for machine := range enc.Machines.All(pl.candidates[group.query], d.site) {
				most = max(most, rooms[at.class](machine))
				roomOf[machine] = max(roomOf[machine], rooms[at.class](machine))
			}
			bringers = append(bringers, search.Weight{Class: at.class, Position: at.position, Factor: int(most)})
		}
		enc.AddRoom(d.site, containerMemory, d.takers, 0, bringers)
		if len(roomOf) > 1 {
			total := 0
			for _, room := range roomOf {
				total += int(room)
			}
			enc.AddRoom(d.site, noResource, d.takers, total, nil)
		}
	}
	return true
}

// addToDecks gives a class of containers a cell on each deck that could take it.
func (pl *placer) addToDecks(enc *encoding, group *floatingGroup, class int, zones []int, decks []*deck) {
	takes := make([]bool, len(pl.carriers))
	for _, h := range group.hostsFor(enc.options) {
		takes[h.carrier] = true
	}
	perHost := len(group.pending)
	for _, rule := range enc.rules.shares(group.pending[0]) {
		if r := &enc.rules.list[rule.Rule]; r.distinct && r.index.kind == inventory.KindMachine {
			perHost = 1
		}
	}
	mem := int(group.mem())
	added := deckedClass{class: class}
	c := &enc.Classes[class]
	for _, d := range decks {
		pl.budget.Spend(8 + 2*len(d.carriers))
		s := enc.sites[d.site]
		var bringers []search.Weight
		for _, at := range d.carriers {
			if takes[enc.groups[at.class][0].pending[0].carrier] {
				bringers = append(bringers, search.Weight{Class: at.class, Position: at.position, Factor: perHost})
			}
		}
		if s.host != nil && !takes[s.host.carrier] ||
			s.host == nil && (bringers == nil || !slices.Contains(zones, s.zone) || enc.Machines.Count(pl.candidates[group.query], d.site) == 0) {
			continue
		}
		here := search.Weight{Class: class, Position: len(c.Sites), Factor: 1}
		// The limit on memory also keeps containers where a carrier is.
		if impliedByMemory := mem > 0 && len(bringers) == len(d.carriers) && (s.alone || perHost > 1); s.host == nil && !impliedByMemory {
			enc.AddRoom(d.site, noResource, []search.Weight{here}, 0, bringers)
		}
		if mem > 0 {
			here.Factor = mem
			d.takers = append(d.takers, here)
		}
		c.Sites = append(c.Sites, d.site)
		added.decks = append(added.decks, d)
	}
	enc.cells += len(c.Sites)
	enc.decks[group] = added
}

// hostsOfContainers shares a group's containers on each deck among the hosts there. Without a solution for them, each
// gets -1.
func (enc *encoding) hostsOfContainers(group *floatingGroup, counts search.Counts, hostsIn map[cell][]*hostInfo) []int {
	class, found := enc.decks[group]
	if !found {
		return slices.Repeat([]int{-1}, len(group.pending))
	}
	takes := map[*hostInfo]bool{}
	for _, h := range group.hostsFor(enc.options) {
		takes[h] = true
	}
	var chosen []int
	for position, d := range class.decks {
		if counts[class.class][position] == 0 {
			continue
		}
		hosts := []*hostInfo{enc.sites[d.site].host}
		for _, at := range d.carriers {
			hosts = append(hosts, hostsIn[at]...)
		}
		hosts = slices.DeleteFunc(hosts, func(h *hostInfo) bool { return !takes[h] })
		for i := range counts[class.class][position] {
			chosen = append(chosen, hosts[(class.class+i)%len(hosts)].index)
		}
	}
	return chosen
}
