// Package placement gives machines to the hosts of a model, or says exactly why
// it cannot. It is a pure function of a fleet and a draft.
package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/search"
)

// DefaultSearchLimit is how many steps a search may take: some seconds' worth.
const DefaultSearchLimit = 1_000_000_000

// maxCounts bounds a request's applications and kinds of host, times the zones that each may be in.
const maxCounts = 1_000_000

var errTooManyCounts = fmt.Errorf("the applications or kinds of host, times the fleet's zones, are over the limit of %d", maxCounts)

// Options are the parts of a request that only placement reads.
type Options struct {
	// Free holds patterns for the machines to treat as free though something else uses them.
	Free        []string
	SearchLimit int64
}

// Place finds a machine for each of a draft's hosts that lacks one. before is
// the model as it is stored. The plan takes over the draft's model.
func Place(ctx context.Context, fleet *Fleet, before *provider.Model, draft *layout.Draft, o Options) (*provider.Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	limit := cmp.Or(o.SearchLimit, DefaultSearchLimit)
	if adds := len(draft.Model.Units) > len(before.Units); adds && len(draft.Model.Applications)*len(fleet.zones) > maxCounts {
		return nil, errTooManyCounts
	}
	j := &job{survey: newSurvey(fleet, before, draft.Model), meter: search.NewMeter(ctx, limit), notices: draft.Notices}
	if err := j.findOpenShapes(); err != nil {
		return nil, err
	}
	j.noteUnhonoured()
	j.noteZones()
	if clashes, unfit := slices.Concat(draft.Clashes, j.clashes()), j.checkGivenMachines(); len(clashes)+len(unfit) > 0 {
		return nil, &provider.Refusal{Clashes: clashes, Unfit: unfit, Notices: j.notices}
	}
	j.findFree(o.Free)
	j.findFits()

	p, solution, err := j.solve()
	switch {
	case errors.Is(err, search.ErrImpossible):
		return nil, j.refuse(ctx, limit)
	case errors.Is(err, search.ErrLimit):
		return nil, fmt.Errorf("%w, after %d steps", provider.ErrSearchLimit, limit)
	case err != nil:
		return nil, err
	}
	causes := j.explainUneven(ctx, p, solution)
	named := map[string]bool{}
	p.deal(solution.Counts, func(h *site, sh *openShape, at search.Spot) {
		machine := solution.Machines[at][0]
		if solution.Machines[at] = solution.Machines[at][1:]; j.scope.makesGuests {
			j.makeGuest(h, j.guests[sh.ask], machine, named)
		} else {
			h.machine = machine
			describeHost(h.Host, fleet.machines[machine], fleet.zones[at.Zone])
		}
	})
	j.describeUnits()
	j.noteSpaceless()

	plan := &provider.Plan{Model: *j.model, Changes: layout.Changes(before, j.model), Spreads: j.spreads(causes), Differences: draft.Differences}
	for i := range j.sites {
		if h := &j.sites[i]; h.taken && j.machineOf(h).InUse != "" {
			plan.Basis.Freed = append(plan.Basis.Freed, h.Machine)
		}
	}
	if err := j.check(plan.Basis.Freed); err != nil {
		return nil, fmt.Errorf("berth made a plan that fails its own check; please report this: %w", err)
	}
	plan.Profiles = nil
	if plan.Notices = j.notices; j.tookArch {
		plan.Arch = fleet.arch
	}
	return plan, nil
}

// solve tries to mend broken multiples, but does not refuse for them.
func (j *job) solve() (*framed, *search.Solution, error) {
	mend := slices.ContainsFunc(j.apps, func(a *app) bool {
		if a.gains == 0 || a.Multiple <= 1 {
			return false
		}
		_, lost := j.outOfReach(a)
		return lost
	})
	if mend {
		p := j.frame(framing{mend: true})
		if solution, err := search.Solve(&p.Problem, j.meter); err == nil {
			return p, solution, nil
		}
	}
	p := j.frame(framing{})
	solution, err := search.Solve(&p.Problem, j.meter)
	return p, solution, err
}

func (j *job) notice(format string, args ...any) {
	j.notices = append(j.notices, fmt.Sprintf(format, args...))
}
