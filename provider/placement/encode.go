package placement

import (
	"encoding/binary"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// encodeOptions selects what goes into a problem.
type encodeOptions struct {
	grain grain
	// only, unless nil, leaves out all other policies. involved holds the applications that these bind.
	only     map[policy]bool
	involved map[*appInfo]bool
	// withContainers includes the floating containers, and withGoals the spreads beyond zones that refuse nothing.
	withContainers, withGoals bool
	// unlimited ignores the machines, as if every site had enough of every kind. With only, it also leaves out the hosts
	// that no policy touches.
	unlimited bool
	// elastic is for measuring a shortage. It keeps the sites that have no machine for a host, and gives each query its
	// own need, even if another has the same candidates.
	elastic bool
	// mend sends new units to complete the multiples that existing units have broken, and keeps them distinct where
	// existing units are not.
	mend       bool
	bestIsEven bool // over zones
}

// withOnly returns the options for a problem with just some policies.
func (opts encodeOptions) withOnly(list ...policy) encodeOptions {
	opts.only, opts.involved = map[policy]bool{}, map[*appInfo]bool{}
	for _, p := range list {
		opts.only[p], opts.involved[p.app], opts.involved[p.other] = true, true, true
	}
	return opts
}

func (opts encodeOptions) includes(p policy) bool { return opts.only == nil || opts.only[p] }
func (opts encodeOptions) imaginesMachines() bool { return opts.unlimited || opts.elastic }

// encoding is a search problem, with what its indexes stand for.
type encoding struct {
	search.Problem
	options encodeOptions
	rules   ruleSet
	sites   []site
	groups  [][]*pendingGroup // by class of hosts; the classes of containers follow those
	queries []int             // by need
	// decks holds, for each class of containers, the deck at each position of its Sites.
	decks map[*floatingGroup]deckedClass
	cells int
}

// encode builds the search problem: the rules, and a class for each set of pending hosts with the same need, zones and
// rules. It returns nil if that has more than maxVariables cells.
func (pl *placer) encode(opts encodeOptions) *encoding {
	enc := &encoding{options: opts}
	enc.rules = pl.rules(opts, func(a *appInfo, kind inventory.DomainKind) bool {
		return pl.fleet.hasZones() && (kind == inventory.KindZone || opts.grain > byZone && a.isBoundOn(kind))
	})
	pl.addSites(enc)
	pl.addRules(enc)
	packs := pl.scope.createsGuests && !opts.unlimited
	if packs && opts.grain == byZone {
		enc.Packing = &search.Packing{Room: pl.rooms()}
	}
	if !pl.addHostClasses(enc) || opts.withContainers && !pl.addContainerClasses(enc) {
		return nil
	}
	if packs && opts.grain > byZone {
		pl.limitMembers(enc)
	}
	return enc
}

// addHostClasses reports whether they are within the limit of size.
func (pl *placer) addHostClasses(enc *encoding) bool {
	opts := enc.options
	classOf := map[string]int{}
	needOf := map[int]int{}
	var key []byte
	for i, group := range pl.hostGroupsFor(opts) {
		shares := enc.rules.shares(group.pending[0])
		if opts.only != nil && opts.unlimited && len(shares) == 0 {
			continue
		}
		zones, avoidsDefaultZone := pl.zonesFor(group, opts)
		class := search.Class{AvoidsDefaultZone: avoidsDefaultZone}
		query := group.query
		if !opts.elastic {
			query = pl.canonical[query]
		}
		if opts.unlimited && opts.grain == byZone {
			query = 0
		}
		key = append(binary.AppendUvarint(key[:0], uint64(query)), boolByte(avoidsDefaultZone))
		key = binary.AppendUvarint(key, uint64(len(zones)))
		for _, zone := range zones {
			key = binary.AppendUvarint(key, uint64(zone))
		}
		for _, share := range shares {
			key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(share.Rule)), uint64(share.Units))
		}
		if opts.withContainers && group.pending[0].carrier >= 0 {
			key = binary.AppendUvarint(key, uint64(i)) // they differ in their room for containers
		}
		at, known := classOf[string(key)]
		if !known {
			// Beyond zones an instance's member is a site, and no machine is left to choose.
			if !opts.unlimited && (opts.grain == byZone || !pl.scope.createsGuests) {
				class.Need = pl.needFor(enc, needOf, query)
			}
			class.Sites = pl.sitesFor(enc, group, zones, opts.imaginesMachines())
			at = enc.addClass(class, shares)
			classOf[string(key)] = at
			enc.groups = append(enc.groups, nil)
		}
		enc.Classes[at].Size += len(group.pending)
		enc.groups[at] = append(enc.groups[at], group)
		if enc.cells > maxVariables && opts.grain > byZone {
			return false
		}
	}
	return true
}

// hostGroupsFor returns the pending groups. Instances that share a member do not share their memory, so at the finest
// grain each one that may get containers is a group of its own.
func (pl *placer) hostGroupsFor(opts encodeOptions) []*pendingGroup {
	if opts.grain < byMachine || !pl.scope.createsGuests {
		return pl.pending
	}
	var groups []*pendingGroup
	for _, group := range pl.pending {
		if group.pending[0].carrier < 0 {
			groups = append(groups, group)
			continue
		}
		for hosts := range slices.Chunk(group.pending, 1) {
			groups = append(groups, group.part(hosts))
		}
	}
	return groups
}

// zonesFor returns the zones that a group's hosts may be in. If the default zone is not one of an application's zones,
// a hard policy on zones excludes it, and zone-spread: best makes it a last resort.
func (pl *placer) zonesFor(group *pendingGroup, opts encodeOptions) (zones []int, avoidsDefaultZone bool) {
	at := slices.Index(group.allowed, pl.fleet.defaultZone)
	for _, u := range group.pending[0].units {
		a := u.app
		if at < 0 || a.spreadsOver(pl.fleet.defaultZone) {
			continue
		}
		spreads := opts.includes(a.spreadPolicy(inventory.KindZone))
		if spreads && a.Policy().IsHard() || slices.ContainsFunc(a.apart, func(p policy) bool { return p.kind == inventory.KindZone && opts.includes(p) }) {
			return slices.Delete(slices.Clone(group.allowed), at, at+1), false
		}
		avoidsDefaultZone = avoidsDefaultZone || spreads && a.Policy() == provider.SpreadBest
	}
	return group.allowed, avoidsDefaultZone
}

// needFor returns the need of a query, and adds it to the problem if it is new.
func (pl *placer) needFor(enc *encoding, needOf map[int]int, query int) int {
	if _, known := needOf[query]; !known {
		needOf[query] = len(enc.Needs)
		enc.Needs = append(enc.Needs, pl.candidates[query])
		enc.queries = append(enc.queries, query)
		if enc.Packing != nil {
			enc.Packing.Loads = append(enc.Packing.Loads, pl.loadOf(query))
		}
	}
	return needOf[query]
}

// addClass makes a class a member of the rule of each of its units, and returns its number.
func (enc *encoding) addClass(class search.Class, shares []localsearch.Share) int {
	at := len(enc.Classes)
	enc.Classes = append(enc.Classes, class)
	enc.cells += len(class.Sites)
	for _, share := range shares {
		enc.Rules[share.Rule].Members = append(enc.Rules[share.Rule].Members, search.Member{Class: at, Units: share.Units})
	}
	return at
}

// cell is a class at one position of its Sites.
type cell struct{ class, position int }

func (enc *encoding) bucketOf(at cell) search.Bucket {
	return search.Bucket{Need: enc.Classes[at.class].Need, Site: enc.Classes[at.class].Sites[at.position]}
}

// eachHost visits each pending host with its cell. Hosts of a class take the sites round-robin, so that an
// application's first units are in different ones.
func (enc *encoding) eachHost(counts search.Counts, visit func(h *hostInfo, group *pendingGroup, at cell)) {
	for class, groups := range enc.groups {
		left := slices.Clone(counts[class])
		turn := 0
		for _, group := range groups {
			for _, h := range group.pending {
				for left[turn%len(left)] == 0 {
					turn++
				}
				left[turn%len(left)]--
				visit(h, group, cell{class, turn % len(left)})
				turn++
			}
		}
	}
}

// decode gives each host and container its place in a solution.
func (pl *placer) decode(enc *encoding, solution *search.Solution) localsearch.Placement {
	p := localsearch.Placement{Machines: make([]int, len(pl.hosts))}
	taken := map[search.Bucket]int{}
	hostsIn := map[cell][]*hostInfo{}
	enc.eachHost(solution.Counts, func(h *hostInfo, _ *pendingGroup, at cell) {
		bucket := enc.bucketOf(at)
		if enc.Needs == nil {
			p.Machines[h.index] = enc.sites[bucket.Site].machine
		} else {
			p.Machines[h.index] = solution.Machines[bucket][taken[bucket]]
			taken[bucket]++
		}
		if h.carrier >= 0 {
			hostsIn[at] = append(hostsIn[at], h)
		}
	})
	for _, group := range pl.floating {
		p.Hosts = append(p.Hosts, enc.hostsOfContainers(group, solution.Counts, hostsIn)...)
	}
	return p
}
