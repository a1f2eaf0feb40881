package placement

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement/search"
)

// What a trial costs outside its search, in steps, for each host and for each of the fleet's machines.
const (
	trialStepsPerHost    = 500
	trialStepsPerMachine = 10
)

// grower tries gains of one application.
type grower struct {
	fleet *Fleet
	model *provider.Model
	// app asks for the units that the application has.
	app     provider.ApplicationRequest
	options Options
	bound   growthBound
	left    int64 // steps
}

// Grow finds the most units that an application can gain. app asks for those that it has, and has no To.
//
// A gain may have a placement where a smaller one has none: under a multiple, under even spreads over kinds that cross,
// or where the smaller one is just enough for an unmet policy to bind. So this does not bisect. It tries gains downwards
// from an upper bound, which is usually the answer.
func Grow(ctx context.Context, fleet *Fleet, model *provider.Model, app provider.ApplicationRequest, o Options) (*provider.Growth, error) {
	limit := cmp.Or(o.SearchLimit, DefaultSearchLimit)
	g := &grower{fleet: fleet, model: model, app: app, options: o, left: limit - limit/2}
	room := provider.MaxUnits - len(model.Units)
	if app.ContainersOn == "" {
		room = min(room, provider.MaxHosts-len(model.Hosts))
	}
	if err := g.findBound(ctx, room); err != nil {
		return nil, err
	}
	growth := &provider.Growth{Model: model.Name, Application: app.Name, Units: app.Units, ContainersOn: app.ContainersOn}
	err := g.descend(ctx, growth, room)
	if errors.Is(err, search.ErrLimit) {
		g.left = max(0, g.left) + limit/2
		err = g.bisect(ctx, growth)
	}
	if err != nil {
		return nil, err
	}
	growth.Most = growth.More == growth.AtMost
	if next := g.bound.next(growth.More); growth.Most && next <= room {
		return growth, g.explain(ctx, growth, next)
	}
	return growth, nil
}

func (g *grower) draft(gain int) (*layout.Draft, error) {
	app := g.app
	app.Units += gain
	draft, err := layout.Expand(g.model, provider.Request{Applications: []provider.ApplicationRequest{app}}, g.fleet.Has)
	if err == nil {
		draft.Notices = nil // they are about a request that the operator did not write
	}
	return draft, err
}

// placerFor returns a placer that may take some steps, and charges for setting it up.
func (g *grower) placerFor(ctx context.Context, gain int, steps int64) (*placer, *layout.Draft, error) {
	draft, err := g.draft(gain)
	if err != nil {
		return nil, nil, err
	}
	g.left -= int64(trialStepsPerHost*len(draft.Model.Hosts) + trialStepsPerMachine*g.fleet.Len())
	o := g.options
	o.SearchLimit = max(1, steps)
	pl, err := newPlacer(ctx, g.fleet, g.model, draft, o)
	return pl, draft, err
}

// findBound looks at a gain of two, since no policy binds a single unit. So a gain of one is never ruled out.
func (g *grower) findBound(ctx context.Context, room int) error {
	g.bound = growthBound{step: 1}
	if room < 2 {
		return nil
	}
	pl, _, err := g.placerFor(ctx, 2, g.left)
	if err == nil {
		g.bound = pl.boundGrowth()
	} else if !isRefused(err) {
		return err
	}
	return nil
}

func isRefused(err error) bool {
	return errors.Is(err, search.ErrInfeasible) || errors.Is(err, provider.ErrNoPlacement)
}

// try places and checks one gain as Place does, but explains nothing. If it can, it records the gain.
func (g *grower) try(ctx context.Context, growth *provider.Growth, gain int, steps int64) error {
	pl, draft, err := g.placerFor(ctx, gain, steps)
	if err != nil {
		return err
	}
	out, err := pl.solveWithinQuotas(ctx)
	g.left -= pl.budget.Used()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	pl.assign(out.Machines)
	if err := pl.settle(g.model, draft, out.Hosts); err != nil {
		return failsOwnCheck(err)
	}
	plan, err := pl.plan(g.model, draft, nil)
	if err != nil {
		return err
	}
	growth.More, growth.Zones, growth.Notices = gain, pl.newUnitsByZone(), plan.Notices
	// A plan shows this in its spreads, and has notices only for the other kinds.
	if slices.ContainsFunc(plan.Spreads, func(s provider.ZoneSpread) bool { return s.Application == g.app.Name && !health.MeetsZonePolicy(s) }) {
		growth.Notices = append(growth.Notices, "this gain leaves the zone policy of "+g.app.Name+" unmet: its present units break that, so it does not bind")
	}
	return nil
}

// growing is the one application that has new units.
func (mv *modelView) growing() *appInfo {
	return mv.apps[slices.IndexFunc(mv.apps, func(a *appInfo) bool { return a.newUnits > 0 })]
}

func (mv *modelView) newUnitsByZone() (counts []provider.ZoneCount) {
	a, units := mv.growing(), make([]int, len(mv.fleet.zones))
	for i, h := range a.unitHosts {
		if a.isNew[i] {
			units[mv.zone(h)]++
		}
	}
	for zone, n := range units {
		if n > 0 || a.spreadsOver(zone) {
			counts = append(counts, provider.ZoneCount{Zone: mv.fleet.zones[zone], Units: n})
		}
	}
	return counts
}

// descend lowers AtMost until that has a placement, or is 0.
func (g *grower) descend(ctx context.Context, growth *provider.Growth, room int) error {
	for growth.AtMost = g.bound.atOrBelow(room); growth.AtMost > 0; {
		if err := g.try(ctx, growth, growth.AtMost, g.left); !isRefused(err) {
			return err
		}
		growth.AtMost = g.bound.atOrBelow(growth.AtMost - 1)
		if growth.AtMost > 0 && g.left <= 0 {
			return search.ErrLimit
		}
		if growth.AtMost > max(2, g.bound.unmetUpTo) {
			most, err := g.mostUnderMaxima(ctx, growth.AtMost)
			if err != nil {
				return err
			}
			growth.AtMost = g.bound.atOrBelow(max(most, g.bound.unmetUpTo, 1))
		}
	}
	return nil
}

// mostUnderMaxima rules out a range of gains at once. A smaller gain puts no more in any domain than a larger one may,
// so it is no larger than the most units that keep the larger one's maxima alone. That relaxation is monotonic.
func (g *grower) mostUnderMaxima(ctx context.Context, gain int) (int, error) {
	pl, _, err := g.placerFor(ctx, gain, g.left/4)
	if err != nil {
		return 0, err
	}
	enc := pl.encode(encodeOptions{grain: byDomain, withContainers: true})
	if enc == nil {
		return gain, nil
	}
	for i := range enc.Rules {
		r := &enc.Rules[i]
		clear(r.Min)
		r.Multiple, r.Levels, r.Balance = 0, nil, false
	}
	most := sort.Search(gain, func(units int) bool {
		enc.Classes[0].Size = units + 1
		return errors.Is(search.Feasible(&enc.Problem, pl.budget), search.ErrInfeasible)
	})
	g.left -= pl.budget.Used()
	return most, ctx.Err()
}

// bisect looks for a large gain, once the steps for finding the largest are used up. It rules nothing out.
func (g *grower) bisect(ctx context.Context, growth *provider.Growth) error {
	for low, high := 0, growth.AtMost; low < high && g.left > 0; {
		middle := (low + high + 1) / 2
		gain := g.bound.atOrBelow(middle)
		if gain <= growth.More {
			low = middle
			continue
		}
		switch err := g.try(ctx, growth, gain, g.left/4); {
		case err == nil:
			low = middle
		case isRefused(err) || errors.Is(err, search.ErrLimit):
			high = gain - 1
		default:
			return err
		}
	}
	return nil
}

// explain asks Place for a gain that has been ruled out.
func (g *grower) explain(ctx context.Context, growth *provider.Growth, gain int) error {
	draft, err := g.draft(gain)
	if err != nil {
		return err
	}
	_, err = Place(ctx, g.fleet, g.model, draft, g.options)
	if err == nil {
		return failsOwnCheck(errors.New("a gain that was ruled out has a placement"))
	}
	growth.Next = gain
	if errors.As(err, &growth.Refusal) || errors.Is(err, provider.ErrSearchLimit) {
		return nil
	}
	return err
}
