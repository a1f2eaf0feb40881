package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// minExplainSteps is the smallest budget for finding an explanation.
	minExplainSteps = 10_000_000
	// minPolishSteps is the smallest budget for making one shorter. Otherwise that gets as many steps as the proof took.
	minPolishSteps = 1_500_000
)

// refuseOutright returns the reasons that need no search, if there are any.
func (pl *placer) refuseOutright(draft *layout.Draft) *provider.Refusal {
	refusal := &provider.Refusal{Clashes: slices.Concat(draft.Clashes, pl.clashes(), pl.misplacedHardware()), Unfit: pl.checkGivenMachines()}
	if len(refusal.Clashes)+len(refusal.Unfit) == 0 {
		refusal.Conflict = pl.conflictOnOneHost()
		if refusal.Conflict == nil {
			return nil
		}
	}
	// A floating host's ID means nothing to the operator.
	unitOn := map[string]string{}
	for i := range pl.hosts {
		if h := &pl.hosts[i]; h.floatsOn != nil {
			unitOn[h.ID] = "of " + h.units[0].unit.Name
		}
	}
	for _, clash := range refusal.Clashes {
		for i, id := range clash.Hosts {
			clash.Hosts[i] = cmp.Or(unitOn[id], id)
		}
	}
	refusal.Notices = pl.notices
	return refusal
}

// conflictOnOneHost finds a policy that the request breaks by putting two units on one host.
func (pl *placer) conflictOnOneHost() *provider.Conflict {
	for _, group := range pl.groups {
		h := group.members[0]
		for _, u := range h.units {
			if !u.isNew || len(u.app.Spreads)+len(u.app.apart) == 0 {
				continue
			}
			for _, other := range h.units {
				if p, broken := pl.policyAgainst(u.app, other.app); broken && other.unit != u.unit {
					pl.notice("%s and %s are placed on one host", u.unit.Name, other.unit.Name)
					return &provider.Conflict{Policies: []provider.Policy{pl.describePolicy(p)}}
				}
			}
		}
	}
	return nil
}

// policyAgainst returns a policy beyond zone-spread that forbids units of two applications to share a host.
func (pl *placer) policyAgainst(a, other *appInfo) (p policy, found bool) {
	for _, kind := range a.kinds[1:] {
		if a == other && a.SpreadOver(kind) == provider.SpreadDistinct && !pl.isUnattainable(a, kind) {
			return a.spreadPolicy(kind), true
		}
	}
	if at := slices.IndexFunc(a.apart, func(p policy) bool { return p.opposite(a) == other }); at >= 0 {
		return a.apart[at], true
	}
	return policy{}, false
}

// refuse explains a request that was proved infeasible. It has a budget of its own, so that even a long proof gets
// an explanation.
func (pl *placer) refuse(ctx context.Context, proof infeasible) error {
	polishSteps := max(minPolishSteps, pl.budget.Used())
	pl.budget = search.NewBudget(ctx, max(pl.limit/4, minExplainSteps))
	refusal := &provider.Refusal{}
	opts := encodeOptions{grain: proof.enc.options.grain, withContainers: proof.enc.options.withContainers}
	opts.unlimited = opts.grain == byZone && proof.IgnoresMachines
	// Instances that fit their zones lack no room, but members in other domains.
	if !opts.unlimited && (opts.grain == byZone || !pl.scope.createsGuests) {
		var impossibleAt *encoding
		refusal.Shortages, impossibleAt = pl.shortages(polishSteps)
		if impossibleAt != nil {
			opts = encodeOptions{grain: impossibleAt.options.grain, unlimited: true}
		}
	}
	if len(refusal.Shortages) == 0 {
		refusal.Conflict = pl.conflict(opts, pl.suspects(proof), polishSteps)
	}
	refusal.Notices = pl.notices
	return cmp.Or[error](ctx.Err(), refusal)
}

// shortages finds the machines that the hosts lack, leaving floating containers aside. If no machines would do, it
// returns the problem that showed this instead.
func (pl *placer) shortages(polishSteps int64) (shortages []provider.Shortage, impossibleAt *encoding) {
	attempts := []encodeOptions{{elastic: true}}
	switch {
	case pl.fleet.Len() == 0:
		// This is a list of what to buy, so it should be as even as the plan will be.
		attempts = slices.Insert(attempts, 0, encodeOptions{elastic: true, bestIsEven: true})
	case !pl.scope.createsGuests && slices.ContainsFunc(pl.hardPolicies(), func(p policy) bool { return p.kind != "" && p.kind != inventory.KindZone }):
		attempts = slices.Insert(attempts, 0, encodeOptions{elastic: true, grain: byDomain})
	}
	for _, opts := range attempts {
		enc := pl.encode(opts)
		if enc == nil {
			continue
		}
		counts, found, err := search.Shortages(&enc.Problem, pl.budget, polishSteps)
		switch {
		case err == nil:
			return pl.describeShortages(enc, counts, found), nil
		case errors.Is(err, search.ErrInfeasible) && !opts.bestIsEven:
			return nil, enc
		}
	}
	return nil, nil
}

// suspects lists the policies behind the rules that a proof used, if it says which.
func (pl *placer) suspects(proof infeasible) []policy {
	type subject struct {
		app  *appInfo
		kind inventory.DomainKind
	}
	used := map[subject]bool{}
	for _, rule := range proof.Rules {
		r := &proof.enc.rules.list[rule]
		used[subject{r.app, r.index.kind}] = true
	}
	if len(used) == 0 {
		return nil
	}
	return slices.DeleteFunc(pl.hardPolicies(), func(p policy) bool {
		kind := cmp.Or(p.kind, inventory.KindZone)
		return p.annotation != containersPolicy && (!used[subject{p.app, kind}] || p.other != nil && !used[subject{p.other, kind}])
	})
}

// noteContainerRoom says what the hosts have for the containers of some policies.
func (pl *placer) noteContainerRoom(core []policy) {
	asked := map[*appInfo]int64{}
	for _, group := range pl.floating {
		h := group.pending[0]
		if !slices.Contains(core, group.policy()) {
			continue
		}
		asked[h.floatsOn] += group.mem() * int64(len(group.pending))
		fits := slices.ContainsFunc(group.hosts, func(carrier *hostInfo) bool { return !carrier.pending || pl.candidates[group.query].Any() })
		switch needs := pl.describePredicates(h.predicates); {
		case fits:
		case needs == "":
			pl.notice("no host of %s can take a container of %s: none is up, uncordoned and in its zones", h.floatsOn.Name, group.policy().app.Name)
		default:
			pl.notice("no host of %s can take a container of %s, which asks for %s", h.floatsOn.Name, group.policy().app.Name, needs)
		}
	}
	for _, a := range pl.apps {
		if asked[a] > 0 {
			pl.notice("the containers for the hosts of %s ask for %s of memory in all, and those hosts can have at most %s for them",
				a.Name, inventory.Size(asked[a]), inventory.Size(pl.mostRoom(a)))
		}
	}
}

// mostRoom is an upper bound on the memory that an application's hosts have for floating containers.
func (pl *placer) mostRoom(a *appInfo) (total int64) {
	for _, h := range pl.carriers {
		if !h.pending && h.unitsOf(a) > 0 {
			total += pl.roomOn(h, nil)(h.machine)
		}
	}
	for _, group := range pl.pending {
		h := group.pending[0]
		if h.carrier < 0 || h.unitsOf(a) == 0 {
			continue
		}
		room := pl.roomOn(h, group)
		var rooms []int64
		for machine := range pl.candidates[group.query].EachSet() {
			rooms = append(rooms, room(int(machine)))
		}
		slices.Sort(rooms)
		for i := range group.pending {
			total += rooms[max(0, len(rooms)-1-i)]
		}
	}
	return total
}
