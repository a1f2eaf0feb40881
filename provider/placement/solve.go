package placement

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

// The steps for the first round of searching beyond zones, for each host and container and in all, and the most that a
// round may take once it only seeks more even zones.
const (
	firstStepsEach = 1500
	firstSteps     = 100_000
	maxFirstSteps  = 3_000_000
	lastEvenSteps  = 20_000_000
)

// outcome is a valid placement.
type outcome struct {
	localsearch.Placement
	// zones is the solution that heeds only the policies on zones, and inZones its placement.
	enc     *encoding
	zones   *search.Solution
	inZones localsearch.Placement
	// optimal is set if it was proved that no placement is better balanced over zones.
	optimal bool
}

// infeasible is a proof, and the grain at which it was found.
type infeasible struct {
	*search.Proof
	enc *encoding
}

// solve first tries to repair any zone-multiple that existing units have broken. If that fails, it solves without
// the repair.
func (pl *placer) solve(ctx context.Context) (*outcome, error) {
	repairMultiples := slices.ContainsFunc(pl.apps, func(a *appInfo) bool {
		if a.newUnits == 0 || a.Multiple <= 1 {
			return false
		}
		_, unattainable := pl.unattainable(a)
		return unattainable
	})
	if repairMultiples {
		if out, err := pl.solveWith(ctx, encodeOptions{repairMultiples: true}); err == nil {
			return out, nil
		}
	}
	return pl.solveWith(ctx, encodeOptions{})
}

// solveWith solves for zones alone, which is small and exact, and goes on from there if there are other domains.
func (pl *placer) solveWith(ctx context.Context, opts encodeOptions) (*outcome, error) {
	enc := pl.encode(opts)
	solution, err := enc.solve(pl.budget)
	if err != nil {
		return nil, err
	}
	enc, solution = pl.meetPreferences(ctx, enc, solution)
	start := pl.decode(enc, solution)
	out := &outcome{Placement: start, enc: enc, zones: solution, inZones: start, optimal: solution.Optimal}
	if !pl.fleet.hasDomains && len(pl.floating) == 0 {
		return out, nil
	}
	return out, pl.solveBeyondZones(out, opts)
}

func (enc *encoding) solve(budget *search.Budget) (*search.Solution, error) {
	solution, err := search.Solve(&enc.Problem, budget)
	if proof, found := errors.AsType[*search.Proof](err); found {
		return nil, infeasible{proof, enc}
	}
	return solution, err
}

// solveBeyondZones improves an outcome by local search. While that leaves a hard policy broken, or zones less even than
// they may have to be, annealing takes turns with the exact search, on a budget that triples each round.
func (pl *placer) solveBeyondZones(out *outcome, opts encodeOptions) error {
	opts.withContainers = true
	problem, err := pl.localProblem(opts)
	if problem == nil {
		return err
	}
	opts.grain = byDomain
	if slices.ContainsFunc(problem.Containers, func(c *localsearch.ContainerClass) bool { return len(c.Hosts) == 0 }) {
		return infeasible{&search.Proof{}, &encoding{options: opts}}
	}
	local := localsearch.New(problem, out.Placement, pl.budget)
	target := local.ZoneCost()
	done := func() bool { return local.Valid() && !local.ZoneCost().Exceeds(target) }
	local.Descend()
	steps := min(maxFirstSteps, firstSteps+firstStepsEach*int64(len(pl.hosts)))
	moved := (!done() || len(pl.floating) > 0) && local.Anneal(steps, true, target)
	var enc *encoding
	for ; !done() && !pl.budget.Exhausted() && (!local.Valid() || steps <= lastEvenSteps); steps *= 3 {
		moved = true
		if enc == nil && steps >= pl.stepsToEncode(opts.grain) {
			enc = pl.encode(opts)
		}
		var solution *search.Solution
		if enc != nil {
			pl.budget.WithLimit(steps, func() { solution, err = enc.solve(pl.budget) })
		}
		if errors.Is(err, search.ErrInfeasible) {
			return err
		}
		if solution != nil {
			cost := local.Adopt(pl.decode(enc, solution))
			if solution.Optimal {
				target = cost
			}
			if len(pl.floating) > 0 && opts.grain == byDomain {
				enc, opts.grain = nil, byMachine
			}
		}
		if !done() {
			local.Anneal(3*steps, local.Valid(), target)
		}
	}
	if !local.Valid() {
		return pl.budget.Err()
	}
	if moved {
		local.Descend()
	}
	out.Placement, out.optimal = local.Placement(), out.optimal && done()
	return nil
}

// stepsToEncode estimates the steps for setting up the exact search with a site for each machine, so that the local
// search gets as many first.
func (pl *placer) stepsToEncode(g grain) int64 {
	const stepsPerCell = 100
	if g < byMachine {
		return 0
	}
	most := uint(len(pl.carriers))
	for _, group := range pl.pending {
		if group.pending[0].carrier >= 0 {
			most = max(most, pl.candidates[group.query].Count())
		}
	}
	return stepsPerCell * int64(most) * int64(len(pl.floating)+len(pl.pending))
}
