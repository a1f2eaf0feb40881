package placement

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/localsearch"
	"github.com/berth-project/berth/provider/placement/search"
)

const (
	// The steps of annealing that come before the exact search: some for each host and container, within bounds.
	annealingStepsEach = 1500
	minAnnealingSteps  = 100_000
	maxAnnealingSteps  = 3_000_000
	// stepsPerCell is about what setting up the exact search costs.
	stepsPerCell = 100
	// evenSteps is the budget for more even zones, once a valid placement beyond zones is known.
	evenSteps = 4_000_000
	// relaxationSteps is the budget of a search that pools the memory for containers, beyond setting it up.
	relaxationSteps = 500_000
	// packingSteps is the budget for showing that the containers do not fit, whatever the other policies.
	packingSteps = 10_000_000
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
	// packing is set if that relaxation gave the proof.
	packing *containerPacking
}

// solve first tries to mend the policies that existing units have broken. If that fails, it solves without.
func (pl *placer) solve(ctx context.Context) (*outcome, error) {
	canMend := func(p policy) bool {
		if p.annotation == multiplePolicy {
			_, unattainable := pl.unattainable(p.app)
			return unattainable
		}
		return p.annotation == spreadPolicy && p.kind != inventory.KindZone && p.app.SpreadOver(p.kind) == provider.SpreadDistinct && pl.isUnattainable(p.app, p.kind)
	}
	if slices.ContainsFunc(pl.hardPolicies(), canMend) {
		if out, err := pl.solveWith(ctx, encodeOptions{mend: true}); err == nil {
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
		return nil, infeasible{Proof: proof, enc: enc}
	}
	return solution, err
}

// solveBeyondZones improves an outcome by local search. If that leaves a hard policy broken, or zones less even than
// they may have to be, the exact search takes over.
func (pl *placer) solveBeyondZones(out *outcome, opts encodeOptions) error {
	opts.withContainers = true
	problem, err := pl.localProblem(opts)
	if problem == nil {
		return err
	}
	grains := []grain{byDomain}
	if len(pl.floating) > 0 {
		grains = append(grains, byMachine)
	}
	noRoom := infeasible{Proof: &search.Proof{}, enc: &encoding{options: encodeOptions{grain: byDomain, withContainers: true}}}
	if slices.ContainsFunc(problem.Containers, func(c *localsearch.ContainerClass) bool { return len(c.Hosts) == 0 }) {
		return noRoom
	}
	s := domainSearch{Search: localsearch.New(problem, out.Placement, pl.budget), budget: pl.budget}
	s.target = s.ZoneCost()
	s.Descend()
	steps := min(maxAnnealingSteps, minAnnealingSteps+annealingStepsEach*int64(len(pl.hosts)))
	if !s.done() || len(pl.floating) > 0 {
		s.anneal(steps)
	}
	if !s.Valid() && len(pl.floating) > 0 {
		noRoom.packing = pl.newContainerPacking(opts)
		refuted := false
		pl.budget.WithLimit(packingSteps, func() { refuted = noRoom.packing.refutes(noRoom.packing.policies()) })
		if refuted {
			return noRoom
		}
	}
	for i := 0; i < len(grains) && !s.done(); i++ {
		opts.grain = grains[i]
		if enc := pl.encode(opts); enc != nil {
			if err := s.solveExactly(pl, enc, i < len(grains)-1); err != nil {
				return err
			}
			if !s.done() || len(pl.floating) > 0 {
				s.anneal(steps)
			}
		}
	}
	// The request may be too large for the exact search.
	for !s.Valid() && !pl.budget.Exhausted() {
		s.Anneal(maxAnnealingSteps, false, s.target)
	}
	if !s.Valid() {
		return pl.budget.Err()
	}
	out.Placement, out.optimal = s.Placement(), out.optimal && s.done()
	return nil
}

// domainSearch is a local search with a lower bound on its cost over zones.
type domainSearch struct {
	*localsearch.Search
	budget *search.Budget
	target localsearch.ZoneCost
}

func (s *domainSearch) done() bool { return s.Valid() && !s.ZoneCost().Exceeds(s.target) }

func (s *domainSearch) anneal(steps int64) { s.Anneal(steps, true, s.target) }

// solveExactly goes on from the exact search's solution, if that finds one. It fails only if there is none.
func (s *domainSearch) solveExactly(pl *placer, enc *encoding, isRelaxation bool) error {
	setup := stepsPerCell * int64(enc.cells)
	if setup > maxAnnealingSteps {
		s.anneal(setup)
		if s.done() {
			return nil
		}
	}
	steps := int64(math.MaxInt64 / 2)
	if isRelaxation {
		steps = 3*setup + relaxationSteps
	} else if s.Valid() {
		steps = 3*setup + evenSteps
	}
	enc.BalanceSteps = evenSteps
	var solution *search.Solution
	var err error
	s.budget.WithLimit(steps, func() { solution, err = enc.solve(s.budget) })
	if errors.Is(err, search.ErrInfeasible) {
		return err
	}
	if err == nil {
		if cost := s.Adopt(pl.decode(enc, solution)); solution.Optimal {
			s.target = cost
		}
	}
	return nil
}
