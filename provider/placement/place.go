// Package placement gives machines to the hosts of a model, or says exactly why it cannot. It is a pure function
// of a fleet and a draft. docs/development/solver.md has an overview and a glossary.
package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/search"
)

// DefaultSearchLimit is how many steps a search may take: some seconds' worth.
const DefaultSearchLimit = 1_000_000_000

// maxVariables bounds the size of the search: applications or host groups, times the zones that each may be in.
const maxVariables = 1_000_000

var errTooManyVariables = fmt.Errorf("the applications or kinds of host, times the fleet's zones, are over the limit of %d", maxVariables)

// Options are the parts of a request that only placement reads.
type Options struct {
	// Free holds patterns for the machines to treat as free though something else uses them.
	Free        []string
	SearchLimit int64
	// Profiles are the definitions of those that the model may name, to check against what an LXD forbids.
	Profiles []profiles.Profile
	// Moves says that the operator moves the hosts whose machines the draft has changed. Each then keeps its zone and
	// its size if it can.
	Moves bool

	rebalances bool // as in modelView
}

// Place finds a machine for each of a draft's hosts that lacks one. before is
// the model as it is stored. The plan takes over the draft's model.
func Place(ctx context.Context, fleet *Fleet, before *provider.Model, draft *layout.Draft, o Options) (*provider.Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pl, err := newPlacer(ctx, fleet, before, draft, o)
	if err != nil {
		return nil, err
	}
	if o.Moves && len(pl.pending) > 0 {
		return (&mover{placer: pl, before: before, draft: draft}).moveAlone(ctx)
	}
	out, err := pl.solveWithinQuotas(ctx)
	if err := pl.explain(ctx, err); err != nil {
		return nil, err
	}
	causes := pl.explainUneven(ctx, out)
	pl.assign(out.Machines)
	if err := pl.settle(before, draft, out.Hosts); err != nil {
		return nil, failsOwnCheck(err)
	}
	return pl.plan(before, draft, causes)
}

// explain turns the outcome of a search into the caller's error, or nil.
func (pl *placer) explain(ctx context.Context, err error) error {
	if proof, found := errors.AsType[infeasible](err); found {
		return pl.refuse(ctx, proof)
	}
	if errors.Is(err, search.ErrLimit) {
		return fmt.Errorf("%w, after %d steps", provider.ErrSearchLimit, pl.limit)
	}
	return cmp.Or(err, ctx.Err())
}

// newPlacer works out all that the searches need. It refuses what it can without them.
func newPlacer(ctx context.Context, fleet *Fleet, before *provider.Model, draft *layout.Draft, o Options) (*placer, error) {
	if fleet.Len() == 0 {
		fleet = newFleet(nil, summarize(nil, namedZones(draft.Model)))
	}
	if adds := len(draft.Model.Units) > len(before.Units); adds && len(draft.Model.Applications)*len(fleet.zones) > maxVariables {
		return nil, errTooManyVariables
	}
	pl := &placer{limit: cmp.Or(o.SearchLimit, DefaultSearchLimit), notices: draft.Notices, profiles: o.Profiles}
	pl.budget = search.NewBudget(ctx, pl.limit)
	if o.Moves {
		members, err := takeMembers(fleet, draft.Model)
		if err != nil {
			return nil, err
		}
		pl.members = members
	}
	pl.modelView = viewDraft(fleet, before, draft, o.Moves)
	pl.rebalances = o.rebalances
	if err := cmp.Or(pl.checkKinds(before), pl.buildQueries()); err != nil {
		return nil, err
	}
	pl.noteIgnoredConstraints()
	pl.noteEmptyZones()
	pl.noteUntaggedPools()
	if refusal := pl.refuseOutright(draft); refusal != nil {
		return nil, refusal
	}
	pl.findFree(o.Free)
	pl.findCandidates()
	pl.findCarriers()
	return pl, nil
}

// namedZones lists the zones that a model's pending hosts may be asked to be in.
func namedZones(model *provider.Model) []string {
	zones := slices.Clone(model.Settings.Zones)
	eachConstraint(model, func(t constraints.Term, _ string) {
		if t.Key == constraints.Zones {
			zones = append(zones, t.Words...)
		}
	})
	return zones
}

// assign gives each pending host its machine, or an instance on its member.
func (pl *placer) assign(machines []int) {
	usedNames := map[string]bool{}
	for _, group := range pl.pending {
		for _, h := range group.pending {
			pl.assignHost(h, group, machines[h.index], usedNames)
		}
	}
}

func (pl *placer) assignHost(h *hostInfo, group *pendingGroup, machine int, usedNames map[string]bool) {
	if pl.scope.createsGuests {
		pl.assignGuest(h, pl.guests[group.query].Guest, machine, usedNames)
		return
	}
	h.machine = machine
	updateHost(h.Host, pl.fleet.machines[machine], pl.fleet.zones[pl.fleet.zone[machine]])
}

// plan checks and describes a model whose hosts all have machines.
func (pl *placer) plan(before *provider.Model, draft *layout.Draft, causes map[string]provider.Cause) (*provider.Plan, error) {
	pl.updateUnits()
	pl.noteUncheckedBindings()
	pl.noteManualPower()
	pl.noteUnmetPreferences()
	pl.noteMixedArchs()
	pl.noteUnknownDomains()
	pl.noteMoves()
	breaches := pl.breaches()
	pl.noteBreaches(breaches)
	plan := &provider.Plan{
		Model: *pl.model, Changes: layout.Changes(before, pl.model), Spreads: pl.spreads(causes), Differences: draft.Differences, Notices: pl.notices,
	}
	for i := range pl.hosts {
		if h := &pl.hosts[i]; h.newMachine && pl.machineOf(h).InUse != "" {
			plan.Basis.Freed = append(plan.Basis.Freed, h.Machine)
		}
	}
	if err := pl.check(plan.Basis.Freed, breaches); err != nil {
		return nil, failsOwnCheck(err)
	}
	plan.Unmet = pl.describeBreaches(breaches)
	plan.Profiles = nil
	if pl.usedDefaultArch {
		plan.Arch = pl.fleet.commonArch()
	}
	return plan, nil
}

func failsOwnCheck(err error) error {
	return fmt.Errorf("berth made a plan that fails its own check; please report this: %w", err)
}

func (pl *placer) notice(format string, args ...any) {
	pl.notices = append(pl.notices, fmt.Sprintf(format, args...))
}
