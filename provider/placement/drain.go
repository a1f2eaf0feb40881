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

// Departure is some hosts of a stored model that are to leave their machines.
type Departure struct {
	Model *provider.Model
	// Hosts maps the ID of each to the machine or member that it must get, or to "" for berth to choose.
	Hosts map[string]string
}

// Moved is a model after its moves.
type Moved struct {
	// Plan is to be stored. It has the hosts that migrate where they are now.
	Plan  *provider.Plan
	Moves []provider.Move
}

// MoveOptions are the parts of a drain or a rebalance that only placement reads.
type MoveOptions struct {
	SearchLimit int64
	Profiles    []profiles.Profile
}

// Drain moves the hosts of several models together, so that it finds a way whenever there is one. An instance goes to
// another member of its cluster, and any other host to a new machine. The fleet has what they leave as cordoned.
func Drain(ctx context.Context, fleet *Fleet, departures []Departure, o MoveOptions) ([]Moved, error) {
	options := Options{SearchLimit: o.SearchLimit, Profiles: o.Profiles, Moves: true}
	var movers []*mover
	var refusal *provider.Refusal
	for _, d := range departures {
		m, err := newMover(ctx, fleet, d, options)
		if refusal, err = joinRefusal(refusal, d.Model.Name, err); err != nil {
			return nil, err
		}
		movers = append(movers, m)
	}
	if refusal != nil {
		return nil, refusal
	}
	if len(movers) == 0 {
		return nil, nil
	}
	choices, _, err := relocate(movers, toLeave)
	if errors.Is(err, search.ErrInfeasible) {
		return nil, refuseDrain(ctx, movers)
	}
	if err := movers[0].explain(ctx, err); err != nil {
		return nil, err
	}
	if err := checkTogether(movers, choices); err != nil {
		return nil, err
	}
	usedNames := map[string]bool{}
	moved := make([]Moved, len(movers))
	for i, m := range movers {
		if moved[i], err = m.finish(choices, usedNames); err != nil {
			return nil, err
		}
	}
	return moved, nil
}

// mover is a placer whose pending hosts all leave a machine.
type mover struct {
	*placer
	before  *provider.Model
	draft   *layout.Draft
	given   map[string]string // as in Departure
	options Options
}

func newMover(ctx context.Context, fleet *Fleet, d Departure, o Options) (*mover, error) {
	model, replaced := d.Model.Clone(), map[string]bool{}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if _, leaves := d.Hosts[h.ID]; leaves && h.Guest != nil {
			h.Machine = ""
		} else if leaves {
			replaced[h.ID] = true
		}
	}
	layout.VacateHosts(model, replaced)
	m := &mover{before: d.Model, draft: &layout.Draft{Model: model}, given: d.Hosts, options: o}
	var err error
	m.placer, err = newPlacer(ctx, fleet, m.before, m.draft, o)
	return m, err
}

// moveAlone is Place for hosts that move.
func (m *mover) moveAlone(ctx context.Context) (*provider.Plan, error) {
	choices, _, err := relocate([]*mover{m}, toLeave)
	if errors.Is(err, search.ErrInfeasible) {
		_, err = m.solveWithinQuotas(ctx)
		err = cmp.Or(err, failsOwnCheck(errors.New("two searches disagree")))
	}
	if err := m.explain(ctx, err); err != nil {
		return nil, err
	}
	m.take(choices, map[string]bool{})
	return m.plan(m.before, m.draft, nil)
}

// choices maps each host that moves to its new machine or member.
type choices map[*hostInfo]int

// imagined is the choice of a machine that the fleet lacks.
const imagined = -1

// take gives the hosts what was chosen for them.
func (m *mover) take(chosen choices, usedNames map[string]bool) {
	for _, group := range m.pending {
		for _, h := range group.pending {
			switch machine, found := chosen[h]; {
			case !found:
			case h.migrates:
				m.migrate(h, machine)
			default:
				m.assignHost(h, group, machine, usedNames)
			}
		}
	}
}

// finish checks the model as its moves leave it.
func (m *mover) finish(chosen choices, usedNames map[string]bool) (moved Moved, err error) {
	m.take(chosen, usedNames)
	for i := range m.hosts {
		if h := &m.hosts[i]; h.moved {
			moved.Moves = append(moved.Moves, m.describeMove(h))
			h.moved = false // the move says what differs, so no notice need
		}
	}
	if moved.Plan, err = m.plan(m.before, m.draft, nil); err != nil {
		return moved, err
	}
	// Counts go by where an instance is, so the stored model follows only once it has moved.
	for i := range m.hosts {
		if h := &m.hosts[i]; h.migrates {
			*h.Host = m.before.Hosts[i]
		}
	}
	m.updateUnits()
	return moved, nil
}

// checkTogether tests what each model's own check cannot see: that no machine or room is given twice, and the quotas.
func checkTogether(movers []*mover, chosen choices) error {
	fleet := movers[0].fleet
	taken, left, need := map[int]bool{}, map[int]*room{}, quotaUse{}
	var newGuest *hostInfo
	for _, m := range movers {
		for _, group := range m.pending {
			for _, h := range group.pending {
				machine, fits := chosen[h], false
				if m.isGuest(h) {
					if left[machine] == nil {
						left[machine] = fleet.room[machine].clone()
					}
					fits = left[machine].take(m.guests[group.query])
				} else {
					fits, taken[machine] = !taken[machine], true
				}
				if !fits {
					return failsOwnCheck(fmt.Errorf("host %s of model %s: others have filled %s", h.ID, m.model.Name, fleet.machines[machine].Name))
				}
				if m.isGuest(h) && !h.migrates {
					newGuest = h
					need.add(fleet.machines[machine], m.guests[group.query])
				}
			}
		}
	}
	if full, reason := fleet.overQuota(need); reason != nil {
		return &provider.Refusal{Unfit: []provider.Unfit{{Host: newGuest.ID, Machine: full.Name, Misses: []provider.Miss{refusedByLXD(reason)}}}}
	}
	return nil
}

// joinRefusal adds one model's refusal to those of others. It returns any other error.
func joinRefusal(all *provider.Refusal, model string, err error) (*provider.Refusal, error) {
	refusal, refused := errors.AsType[*provider.Refusal](err)
	if !refused {
		return all, err
	}
	all = cmp.Or(all, &provider.Refusal{})
	for _, clash := range refusal.Clashes {
		clash.Model = model
		all.Clashes = append(all.Clashes, clash)
	}
	for _, unfit := range refusal.Unfit {
		unfit.Model = model
		all.Unfit = append(all.Unfit, unfit)
	}
	for _, shortage := range refusal.Shortages {
		shortage.Model = model
		all.Shortages = append(all.Shortages, shortage)
	}
	if refusal.Conflict != nil && all.Conflict != nil {
		all.Notices = append(all.Notices, fmt.Sprintf("in model %s too, these cannot hold: %v", model, refusal.Conflict.Policies))
	} else if refusal.Conflict != nil {
		all.Conflict = refusal.Conflict
		all.Conflict.Model = model
	}
	for _, notice := range refusal.Notices {
		if !slices.Contains(all.Notices, notice) {
			all.Notices = append(all.Notices, notice)
		}
	}
	return all, nil
}
