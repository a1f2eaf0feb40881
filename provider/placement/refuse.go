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
	minPolishSteps = 2_000_000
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

// refuse explains a request that was proved infeasible. It has budgets of its own, so that even a long proof gets
// an explanation.
func (pl *placer) refuse(ctx context.Context, proof infeasible) error {
	polishSteps := max(minPolishSteps, pl.budget.Used())
	explainSteps := max(minExplainSteps, pl.limit/4)
	pl.budget = search.NewBudget(ctx, explainSteps)
	refusal := &provider.Refusal{}
	opts := encodeOptions{grain: proof.enc.options.grain, withContainers: proof.enc.options.withContainers}
	// Where the zones have enough machines, a shortage that is much harder to find than the proof was is seldom there.
	if opts.grain != byZone {
		pl.budget = search.NewBudget(ctx, min(explainSteps, minExplainSteps+polishSteps))
	}
	opts.unlimited = opts.grain == byZone && proof.IgnoresMachines
	// Instances that fit their zones lack no room, but members in other domains.
	if !opts.unlimited && (opts.grain == byZone || !pl.scope.createsGuests) {
		var impossibleAt *encoding
		refusal.Shortages, impossibleAt = pl.shortages(opts.grain, polishSteps)
		if impossibleAt != nil {
			opts = encodeOptions{grain: impossibleAt.options.grain, unlimited: true}
		}
	}
	pl.budget = search.NewBudget(ctx, explainSteps)
	switch {
	case len(refusal.Shortages) > 0:
		pl.noteContainersLeftAside()
	case proof.packing != nil:
		refusal.Conflict = pl.packingConflict(proof.packing, polishSteps)
	default:
		refusal.Conflict = pl.conflict(opts, pl.policiesBehind(proof.enc, proof.Rules), polishSteps)
	}
	refusal.Notices = pl.notices
	return cmp.Or[error](ctx.Err(), refusal)
}

// shortages finds the machines that the hosts lack, leaving floating containers aside. If no machines would do, it
// returns the problem that showed this instead. from is the grain of the proof.
func (pl *placer) shortages(from grain, polishSteps int64) (shortages []provider.Shortage, impossibleAt *encoding) {
	measure := func(opts encodeOptions) (*encoding, error) {
		opts.elastic = true
		enc := pl.encode(opts)
		if enc == nil {
			return nil, search.ErrLimit
		}
		counts, found, err := search.Shortages(&enc.Problem, pl.budget, polishSteps)
		if err == nil {
			shortages = pl.describeShortages(enc, counts, found)
		}
		return enc, err
	}
	// For an empty fleet this is a list of what to buy, so it should be as even as the plan will be.
	if pl.fleet.Len() == 0 {
		if _, err := measure(encodeOptions{bestIsEven: true}); err == nil {
			return shortages, nil
		}
	}
	var grains []grain
	if from == byZone {
		grains = append(grains, byZone)
	}
	// Machines that end a shortage in a zone may be of no use unless they are in the right rack.
	beyondZones := func(p policy) bool { return p.kind != "" && p.kind != inventory.KindZone }
	if !pl.scope.createsGuests && pl.fleet.hasDomains && slices.ContainsFunc(pl.hardPolicies(), beyondZones) {
		grains = append(grains, byDomain)
	}
	for _, g := range grains {
		if enc, err := measure(encodeOptions{grain: g}); errors.Is(err, search.ErrInfeasible) {
			return nil, enc
		}
	}
	return shortages, nil
}

// policiesBehind lists the policies that some rules come from, and every containers-on. It is nil for no rules.
func (pl *placer) policiesBehind(enc *encoding, rules []int) []policy {
	type subject struct {
		app  *appInfo
		kind inventory.DomainKind
	}
	used := map[subject]bool{}
	for _, rule := range rules {
		r := &enc.rules.list[rule]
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
