package placement

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/placement/search"
)

// placer holds the state of one call to Place.
type placer struct {
	*modelView
	limit  int64 // of the budget
	budget *search.Budget
	// pending lists the host groups that have hosts without a machine.
	pending []*pendingGroup
	// floating lists the groups of floating hosts, and carriers the hosts that their containers may go on.
	floating []*floatingGroup
	carriers []*hostInfo
	// members maps the hosts whose instances must be on one member to its name.
	members map[string]string

	free    *bitset.BitSet
	matcher *matcher
	// queries holds each distinct list of predicates, and candidates the free machines that meet it.
	queries    [][]predicate
	candidates []*bitset.BitSet
	// guests holds, by query, the instance to create, if the model creates instances.
	guests []guest
	// pools are the storage pools that those name, other than the default.
	pools    []string
	profiles []profiles.Profile
	// meeting holds, by preference, the free machines that meet it.
	meeting map[string]*bitset.BitSet
	// canonical maps a query to the first one with the same candidates and the same guest.
	canonical []int
	// usedDefaultArch is set if a host that asked for no architecture was given the fleet's most common one.
	usedDefaultArch bool
	notices         []string
}

// pendingGroup is a host group that needs machines.
type pendingGroup struct {
	*hostGroup
	query   int
	allowed []int // the zones that its hosts may be in
}

// part is the group with only some of its hosts.
func (group *pendingGroup) part(hosts []*hostInfo) *pendingGroup {
	return &pendingGroup{&hostGroup{requirements: group.requirements, members: hosts, pending: hosts}, group.query, group.allowed}
}

// findFree works out which machines the pending hosts may take.
func (pl *placer) findFree(patterns []string) {
	if pl.scope.createsGuests {
		pl.free = pl.fleet.openMembers()
		return
	}
	pl.free = pl.fleet.usable.Clone()
	for i := range pl.fleet.inUse.EachSet() {
		if len(patterns) > 0 && matchesAny(patterns, pl.fleet.machines[i].Name) {
			pl.free.Set(i)
		}
	}
	pl.freeForEphemeral()
	pl.fleet.inPools(pl.free).InPlaceDifference(pl.fleet.held)
	for i := range pl.hosts {
		if machine := pl.hosts[i].machine; machine >= 0 {
			pl.free.Clear(uint(machine))
		}
	}
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
		return matched || strings.EqualFold(pattern, name)
	})
}

// buildQueries makes the query of each group that needs machines or hosts.
func (pl *placer) buildQueries() error {
	queryOf := map[string]int{}
	variables := 0
	for _, group := range pl.groups {
		if len(group.pending) == 0 {
			continue
		}
		h := group.pending[0]
		predicates, instance, err := pl.queryFor(h)
		if err != nil {
			return err
		}
		key := queryKey(predicates, instance)
		if _, known := queryOf[key]; !known {
			queryOf[key] = len(pl.queries)
			pl.queries = append(pl.queries, predicates)
			pl.guests = append(pl.guests, instance)
		}
		pending := &pendingGroup{group, queryOf[key], pl.zonesInScope(group.zones)}
		if h.floatsOn != nil {
			pl.floating = append(pl.floating, &floatingGroup{pendingGroup: pending})
		} else {
			pl.pending = append(pl.pending, pending)
		}
		variables += len(pending.allowed)
		if variables > maxVariables {
			return errTooManyVariables
		}
	}
	return nil
}

// queryKey is the same for queries that ask the same.
func queryKey(predicates []predicate, instance guest) string {
	key := fmt.Append(nil, formatPredicates(predicates), instance)
	for _, pred := range predicates {
		key = append(key, boolByte(pred.fromBinding), boolByte(pred.allowUnknown))
	}
	return string(key)
}

// queryFor adds to a host's requirements those that apply only when berth chooses the machine: the model's source, the
// default architecture, and known domains. If the model creates instances, the predicates are on the member.
func (pl *placer) queryFor(h *hostInfo) (predicates []predicate, instance guest, err error) {
	if h.floatsOn != nil {
		return pl.floatingQuery(h), guest{}, nil
	}
	if h.migrates {
		return pl.migrationQuery(h)
	}
	predicates = slices.Clip(h.predicates)
	if pl.scope.createsGuests {
		instance.Guest, predicates = pl.guestOf(&h.requirements)
		predicates = append(predicates, h.ofMember...)
		instance.ProfilePool = pl.profilePool(h)
		instance = pl.withPool(h, instance.Guest)
		if err := pl.notePool(instance.pool); err != nil {
			return nil, guest{}, err
		}
	}
	if member := pl.members[h.ID]; member != "" {
		predicates = append(predicates, predicate{key: constraints.Name, word: member})
	}
	if source := pl.model.Settings.Source; source != "" {
		predicates = append(predicates, predicate{key: keySource, word: source})
	}
	decidesArch := func(pred predicate) bool {
		// A base that rules out some other architecture leaves the default as it is.
		return pred.key == constraints.Name || pred.key == constraints.Arch && (!pred.allowUnknown || pred.word == string(pl.fleet.commonArch()))
	}
	if pl.fleet.arch != "" && !slices.ContainsFunc(predicates, decidesArch) {
		predicates = append(predicates, pl.fleet.defaultArch())
		pl.usedDefaultArch = true
	}
	predicates = append(predicates, pl.domainPredicates(h)...)
	if pl.scope.createsGuests {
		return pl.memberRules(h, instance, predicates), instance, nil
	}
	return append(predicates, pl.containerRules(h)...), instance, nil
}

func boolByte(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// findCandidates runs each query against the free machines. Queries with equal results share one set.
func (pl *placer) findCandidates() {
	pl.matcher = newMatcher(pl.fleet.index, pl.queries)
	pl.candidates, pl.canonical, pl.meeting = nil, nil, map[string]*bitset.BitSet{}
	byHash := map[uint64][]int{}
	for query, predicates := range pl.queries {
		fit := pl.matcher.filter(pl.free, predicates)
		hash := uint64(0)
		for _, word := range fit.Words() {
			hash = hash*31 + word
		}
		sameResult := func(other int) bool { return pl.guests[other] == pl.guests[query] && pl.candidates[other].Equal(fit) }
		if at := slices.IndexFunc(byHash[hash], sameResult); at >= 0 {
			query = byHash[hash][at]
			fit = pl.candidates[query]
		} else {
			byHash[hash] = append(byHash[hash], query)
		}
		pl.candidates = append(pl.candidates, fit)
		pl.canonical = append(pl.canonical, query)
	}
}
