package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// refuseDrain explains moves that were proved impossible. It imagines as few machines as would do, and then has each
// model explain what it lacks beside what the others get. So the shortages add up to what would end them all.
func refuseDrain(ctx context.Context, movers []*mover) error {
	if slices.ContainsFunc(movers, (*mover).hasGiven) {
		return errGivenUnfit
	}
	chosen, fewest := imagine(ctx, movers, toLeave)
	var refusal *provider.Refusal
	for _, m := range movers {
		lacking := m.firstWithout(chosen)
		if lacking == nil {
			continue
		}
		err := m.explainAlone(ctx, fleetBeside(m, movers, chosen), m.isGuest(lacking), chosen)
		if refusal, err = joinRefusal(refusal, m.model.Name, err); err != nil {
			return err
		}
	}
	if refusal == nil {
		return cmp.Or(ctx.Err(), movers[0].conflictOfAll())
	}
	markBounds(refusal, fewest || len(movers) == 1)
	return cmp.Or[error](ctx.Err(), refusal)
}

// markBounds makes upper bounds of all a refusal's counts if any is one, or if they rest on imagining more machines
// than were proved necessary.
func markBounds(refusal *provider.Refusal, fewest bool) {
	missing := 0
	for _, s := range refusal.Shortages {
		missing += s.Missing
		fewest = fewest && !s.Remedies[0].UpperBound
	}
	for _, s := range refusal.Shortages {
		for i := range s.Remedies {
			s.Remedies[i].UpperBound = !fewest && missing > 1
		}
	}
}

// imagine relocates with as few imagined machines as will do. If none would, it gives one to every host.
// fewest is set if it proved that no fewer would do.
func imagine(ctx context.Context, movers []*mover, how mode) (_ choices, fewest bool) {
	movers[0].budget = search.NewBudget(ctx, max(movers[0].limit/4, minExplainSteps))
	chosen, solution, err := relocate(movers, how|imagining)
	if err == nil {
		return chosen, solution.FewestMissing
	}
	chosen = choices{}
	for _, m := range movers {
		for _, group := range m.pending {
			for _, h := range group.pending {
				chosen[h] = imagined
			}
		}
	}
	return chosen, false
}

// conflictOfAll is the refusal that is left if no smaller reason is found.
func (m *mover) conflictOfAll() error {
	conflict := m.describeConflict(m.hardPolicies())
	conflict.NeedsMachines = true
	return &provider.Refusal{Conflict: conflict, Notices: m.notices}
}

var errGivenUnfit = fmt.Errorf("%w: the hosts can no longer have the machines that were shown", provider.ErrStale)

func (m *mover) hasGiven() bool {
	for _, name := range m.given {
		if name != "" {
			return true
		}
	}
	return false
}

func (m *mover) firstWithout(chosen choices) *hostInfo {
	for i := range m.hosts {
		if chosen[&m.hosts[i]] == imagined {
			return &m.hosts[i]
		}
	}
	return nil
}

// fleetBeside is the fleet without the machines and the room that the other models get.
func fleetBeside(own *mover, movers []*mover, chosen choices) *Fleet {
	fleet, holders := own.fleet, map[string]string{}
	var guests []inventory.Machine
	for _, m := range movers {
		for _, group := range m.pending {
			for _, h := range group.pending {
				switch machine := chosen[h]; {
				case machine == imagined || m == own:
				case m.isGuest(h):
					g := m.guests[group.query]
					g.Member = fleet.machines[machine].Name
					guests = append(guests, fleet.GuestMachine(&provider.Host{Machine: m.model.Name + ":" + h.ID, Guest: &g.Guest}))
					guests[len(guests)-1].StoragePool = g.pool
				default:
					holders[fleet.machines[machine].Name] = m.model.Name
				}
			}
		}
	}
	if len(guests) > 0 {
		fleet = fleet.Edited(func(machines []inventory.Machine) []inventory.Machine { return append(machines, guests...) })
	}
	return fleet.WithHolders(holders)
}

// explainAlone asks the placement solver why the model's hosts have no place on a fleet. If they do have one, it puts
// that in chosen and returns nil. That solver places instances or whole machines, not both: the hosts of the other
// kind keep what was chosen for them, or stay.
func (m *mover) explainAlone(ctx context.Context, fleet *Fleet, guests bool, chosen choices) error {
	alone, err := newMover(ctx, fleet, Departure{m.before, m.given}, m.options)
	if err != nil {
		return err
	}
	others := choices{}
	for i := range alone.hosts {
		h := &alone.hosts[i]
		if !h.pending || alone.isGuest(h) == guests {
			continue
		}
		if machine := chosen[&m.hosts[i]]; machine != imagined {
			others[h], _ = fleet.find(m.fleet.machines[machine].Name)
		} else {
			*h.Host = m.before.Hosts[i]
		}
	}
	alone.take(others, map[string]bool{})
	alone.pending = slices.DeleteFunc(alone.pending, func(group *pendingGroup) bool { return group.pending[0].Machine != "" })
	for i := range alone.hosts {
		alone.hosts[i].pending = alone.hosts[i].Machine == ""
	}
	if guests && !alone.scope.createsGuests {
		alone.scope.createsGuests, alone.free = true, fleet.openMembers()
		alone.findCandidates()
	}
	out, err := alone.solveWithinQuotas(ctx)
	if err != nil {
		return alone.explain(ctx, err)
	}
	for i := range alone.hosts {
		if alone.hosts[i].pending {
			chosen[&m.hosts[i]], _ = m.fleet.find(fleet.machines[out.Machines[i]].Name)
		}
	}
	return nil
}
