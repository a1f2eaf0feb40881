package placement

import (
	"cmp"
	"context"
	"errors"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// Rebalance finds the fewest moves, onto free machines, that meet a model's hard policies and make the rest as even as
// they can be. Only the departure's hosts may move, and one that is given a machine must. fewest is set if that was proved.
func Rebalance(ctx context.Context, fleet *Fleet, d Departure, o MoveOptions) (_ Moved, fewest bool, err error) {
	options := Options{SearchLimit: o.SearchLimit, Profiles: o.Profiles, Moves: true, rebalances: true}
	all, err := newRebalancer(ctx, fleet, d, options)
	if err != nil {
		return Moved{}, false, err
	}
	chosen, solution, err := relocate([]*mover{all}, mayStay)
	if errors.Is(err, search.ErrInfeasible) {
		return Moved{}, false, all.refuseRebalance(ctx)
	}
	if err := all.explain(ctx, err); err != nil {
		return Moved{}, false, err
	}
	// The checker sees a model in which only these hosts are new.
	few, err := newMover(ctx, fleet, all.departureOf(chosen), options)
	if err != nil {
		return Moved{}, false, failsOwnCheck(err)
	}
	same := choices{}
	for h, machine := range chosen {
		same[&few.hosts[h.index]] = machine
	}
	if err := checkTogether([]*mover{few}, same); err != nil {
		return Moved{}, false, err
	}
	few.notices = all.notices
	moved, err := few.finish(same, map[string]bool{})
	return moved, solution.Optimal, err
}

// newRebalancer makes pending each host that could be placed anew.
func newRebalancer(ctx context.Context, fleet *Fleet, d Departure, o Options) (*mover, error) {
	present := newModelView(fleet, d.Model, d.Model.Clone())
	movable := Departure{d.Model, map[string]string{}}
	var unjudged []string
	for i := range present.hosts {
		h := &present.hosts[i]
		given, mayMove := d.Hosts[h.ID]
		if mayMove && h.machine >= 0 && present.isJudged(h) {
			movable.Hosts[h.ID] = given
		} else if mayMove {
			unjudged = append(unjudged, h.Machine)
		}
	}
	m, err := newMover(ctx, fleet, movable, o)
	if refusal, refused := errors.AsType[*provider.Refusal](err); refused && len(refusal.Clashes) > 0 {
		// No other machine could take these.
		for _, clash := range refusal.Clashes {
			for _, id := range clash.Hosts {
				delete(movable.Hosts, id)
			}
		}
		m, err = newMover(ctx, fleet, movable, o)
	}
	if err != nil {
		return nil, err
	}
	if len(unjudged) > 0 {
		m.notice("the hosts on %s stay, since their hard policies cannot be judged there: give the machines a zone or domain with berth machines set", spelling.And(unjudged))
	}
	// An even spread also compares the domains that hold its units now.
	for i, a := range present.apps {
		for _, kind := range a.kinds[1:] {
			if a.SpreadOver(kind) == provider.SpreadEven {
				present.comparedDomains(a, fleet.domainsOf(kind))
			}
		}
		m.apps[i].suitable, m.apps[i].compared = a.suitable, a.compared
	}
	return m, nil
}

// isJudged reports whether a host is in a known domain of every kind that its hard policies speak of.
// A multiple counts only the application's own zones.
func (mv *modelView) isJudged(h *hostInfo) bool {
	for _, u := range h.units {
		if a := u.app; a.Multiple > 1 && !a.Policy().IsHard() && !a.spreadsOver(mv.zone(h)) {
			return false
		}
		for _, kind := range u.app.kinds[2:] {
			if u.app.isBoundOn(kind) && !h.Domain(kind).Known() {
				return false
			}
		}
	}
	return true
}

func (m *mover) departureOf(chosen choices) Departure {
	d := Departure{m.before, map[string]string{}}
	for h := range chosen {
		d.Hosts[h.ID] = ""
	}
	return d
}

// refuseRebalance explains hard policies that no moves meet: by what the hosts lack that would move if there were
// machines for them or, if that would not do either, by what all the hosts lack.
func (m *mover) refuseRebalance(ctx context.Context) error {
	if m.hasGiven() {
		return errGivenUnfit
	}
	chosen, fewest := imagine(ctx, []*mover{m}, mayStay)
	lacking := m.firstWithout(chosen)
	if lacking == nil {
		return m.conflictOfAll()
	}
	m.given = m.departureOf(chosen).Hosts
	err := m.explainAlone(ctx, m.fleet, m.isGuest(lacking), chosen)
	if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
		markBounds(refusal, fewest)
	}
	return cmp.Or(err, m.conflictOfAll())
}
