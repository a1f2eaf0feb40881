package placement

import (
	"encoding/binary"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// encodeOptions selects what goes into a search problem.
type encodeOptions struct {
	// only, unless nil, leaves out all other policies, and the hosts that these do not touch.
	only map[*appInfo]policySet
	// unlimited ignores the machines, as if every zone had enough of every kind.
	unlimited bool
	// separateQueries gives each query its own need, even if another has the same candidates.
	separateQueries bool
	// repairMultiples sends new units to complete the multiples that existing units have broken.
	repairMultiples bool
}

// encoding is a search problem, with what its indexes stand for.
type encoding struct {
	search.Problem
	options encodeOptions
	groups  [][]*pendingGroup // by class
	apps    []*appInfo        // by rule
	queries []int             // by need
}

// encode builds the search problem: a rule for each application with a zone policy, and a class for each set of
// pending hosts with the same need, zones and rules.
func (pl *placer) encode(opts encodeOptions) *encoding {
	enc := &encoding{Machines: &search.Machines{Site: pl.fleet.zone, Cost: pl.fleet.cost, InSite: pl.fleet.inZone, DefaultZone: pl.fleet.defaultZone}, options: opts}
	if pl.scope.createsGuests && !opts.unlimited {
		enc.Packing = &search.Packing{Room: pl.rooms()}
	}
	ruleOf := map[*appInfo]int{}
	activeFor := func(a *appInfo) policySet {
		if opts.only == nil {
			// With no machines there are no zones to judge a policy by.
			return policySet{pl.fleet.Len() > 0, pl.fleet.Len() > 0}
		}
		return opts.only[a]
	}
	for _, a := range pl.apps {
		if a.newUnits == 0 || activeFor(a) == (policySet{}) {
			continue
		}
		if rule, hasEffect := pl.ruleOf(a, activeFor(a), opts.repairMultiples); hasEffect {
			ruleOf[a] = len(enc.Rules)
			enc.Rules = append(enc.Rules, rule)
			enc.apps = append(enc.apps, a)
		}
	}
	classOf := map[string]int{}
	needOf := map[int]int{}
	var key []byte
	var rules []int // one for each unit on the host
	for _, group := range pl.pending {
		class := search.Class{Sites: group.allowed}
		rules = rules[:0]
		for _, u := range group.pending[0].units {
			if rule, has := ruleOf[u.app]; has {
				rules = append(rules, rule)
			}
			if activeFor(u.app).spread {
				pl.restrictDefaultZone(&class, u.app)
			}
		}
		if opts.only != nil && len(rules) == 0 {
			continue
		}
		if !opts.unlimited {
			class.Need = pl.needFor(enc, needOf, group.query, opts.separateQueries)
		}
		key = append(binary.AppendUvarint(key[:0], uint64(class.Need)), boolByte(class.AvoidsDefaultZone))
		for _, list := range [2][]int{class.Sites, rules} {
			key = binary.AppendUvarint(key, uint64(len(list)))
			for _, n := range list {
				key = binary.AppendUvarint(key, uint64(n))
			}
		}
		at, known := classOf[string(key)]
		if !known {
			at = len(enc.Classes)
			classOf[string(key)] = at
			enc.Classes = append(enc.Classes, class)
			enc.groups = append(enc.groups, nil)
			enc.addToRules(at, rules)
		}
		enc.Classes[at].Size += len(group.pending)
		enc.groups[at] = append(enc.groups[at], group)
	}
	return enc
}

// restrictDefaultZone applies when the default zone is not one of an application's zones. A hard spread then
// excludes it, and zone-spread: best makes it a last resort.
func (pl *placer) restrictDefaultZone(class *search.Class, a *appInfo) {
	at := slices.Index(class.Sites, pl.fleet.defaultZone)
	switch {
	case at < 0 || a.spreadsOver(pl.fleet.defaultZone):
	case isHardSpread(a.Policy()):
		class.Sites = slices.Delete(slices.Clone(class.Sites), at, at+1)
	case a.Policy() == provider.SpreadBest:
		class.AvoidsDefaultZone = true
	}
}

// needFor returns the need of a query, and adds it to the problem if it is new.
func (pl *placer) needFor(enc *encoding, needOf map[int]int, query int, separateQueries bool) int {
	if !separateQueries {
		query = pl.canonical[query]
	}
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

// addToRules makes a class a member of the rule of each of its units.
func (enc *encoding) addToRules(class int, rules []int) {
	for _, rule := range rules {
		members := &enc.Rules[rule].Members
		if last := len(*members) - 1; last >= 0 && (*members)[last].Class == class {
			(*members)[last].Units++
		} else {
			*members = append(*members, search.Member{Class: class, Units: 1})
		}
	}
}

// assignZones visits each pending host with its bucket. Hosts of a class take the zones round-robin, so that an
// application's first units are in different ones.
func (enc *encoding) assignZones(counts search.Counts, visit func(h *hostInfo, group *pendingGroup, at search.Bucket)) {
	for class, groups := range enc.groups {
		c := enc.Classes[class]
		left := slices.Clone(counts[class])
		turn := 0
		for _, group := range groups {
			for _, h := range group.pending {
				for left[turn%len(left)] == 0 {
					turn++
				}
				left[turn%len(left)]--
				visit(h, group, search.Bucket{Need: c.Need, Site: c.Sites[turn%len(left)]})
				turn++
			}
		}
	}
}
