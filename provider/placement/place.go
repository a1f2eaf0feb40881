// Package placement gives machines to the hosts of a model, or says exactly why it cannot. It is a pure function
// of a fleet and a draft. docs/solver.md has an overview and a glossary.
package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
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
}

// Place finds a machine for each of a draft's hosts that lacks one. before is
// the model as it is stored. The plan takes over the draft's model.
func Place(ctx context.Context, fleet *Fleet, before *provider.Model, draft *layout.Draft, o Options) (*provider.Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	limit := cmp.Or(o.SearchLimit, DefaultSearchLimit)
	if adds := len(draft.Model.Units) > len(before.Units); adds && len(draft.Model.Applications)*len(fleet.zones) > maxVariables {
		return nil, errTooManyVariables
	}
	pl := &placer{modelView: newModelView(fleet, before, draft.Model), budget: search.NewBudget(ctx, limit), notices: draft.Notices, profiles: o.Profiles}
	if err := pl.buildQueries(); err != nil {
		return nil, err
	}
	pl.noteIgnoredConstraints()
	pl.noteEmptyZones()
	pl.noteUntaggedPools()
	clashes := slices.Concat(draft.Clashes, pl.clashes(), pl.misplacedHardware())
	unfit := pl.checkGivenMachines()
	if len(clashes)+len(unfit) > 0 {
		return nil, &provider.Refusal{Clashes: clashes, Unfit: unfit, Notices: pl.notices}
	}
	pl.findFree(o.Free)
	pl.findCandidates()

	enc, solution, err := pl.solveWithinQuotas()
	switch {
	case errors.Is(err, search.ErrInfeasible):
		return nil, pl.refuse(ctx, limit)
	case errors.Is(err, search.ErrLimit):
		return nil, fmt.Errorf("%w, after %d steps", provider.ErrSearchLimit, limit)
	case err != nil:
		return nil, err
	}
	enc, solution = pl.meetPreferences(ctx, limit, enc, solution)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	causes := pl.explainUneven(ctx, enc, solution)
	usedNames := map[string]bool{}
	enc.assignZones(solution.Counts, func(h *hostInfo, group *pendingGroup, at search.Bucket) {
		machine := solution.Machines[at][0]
		solution.Machines[at] = solution.Machines[at][1:]
		if pl.scope.createsGuests {
			pl.assignGuest(h, pl.guests[group.query].Guest, machine, usedNames)
		} else {
			h.machine = machine
			updateHost(h.Host, fleet.machines[machine], fleet.zones[at.Site])
		}
	})
	pl.updateUnits()
	pl.noteUncheckedBindings()
	pl.noteManualPower()
	pl.noteUnmetPreferences()
	pl.noteMixedArchs()

	plan := &provider.Plan{Model: *pl.model, Changes: layout.Changes(before, pl.model), Spreads: pl.spreads(causes), Differences: draft.Differences}
	for i := range pl.hosts {
		if h := &pl.hosts[i]; h.newMachine && pl.machineOf(h).InUse != "" {
			plan.Basis.Freed = append(plan.Basis.Freed, h.Machine)
		}
	}
	if err := pl.check(plan.Basis.Freed); err != nil {
		return nil, fmt.Errorf("berth made a plan that fails its own check; please report this: %w", err)
	}
	plan.Profiles = nil
	plan.Notices = pl.notices
	if pl.usedDefaultArch {
		plan.Arch = fleet.arch
	}
	return plan, nil
}

// solve first tries to repair any zone-multiple that existing units have broken. If that fails, it solves without
// the repair.
func (pl *placer) solve() (*encoding, *search.Solution, error) {
	repairMultiples := slices.ContainsFunc(pl.apps, func(a *appInfo) bool {
		if a.newUnits == 0 || a.Multiple <= 1 {
			return false
		}
		_, unattainable := pl.unattainable(a)
		return unattainable
	})
	if repairMultiples {
		enc := pl.encode(encodeOptions{repairMultiples: true})
		if solution, err := search.Solve(&enc.Problem, pl.budget); err == nil {
			return enc, solution, nil
		}
	}
	enc := pl.encode(encodeOptions{})
	solution, err := search.Solve(&enc.Problem, pl.budget)
	return enc, solution, err
}

func (pl *placer) notice(format string, args ...any) {
	pl.notices = append(pl.notices, fmt.Sprintf(format, args...))
}
