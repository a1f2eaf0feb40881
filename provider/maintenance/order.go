package maintenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance/colouring"
)

// orderSearchLimit is how many steps the search for fewer waves of moves takes at most.
const orderSearchLimit = 2_000_000

// Order puts moves of the cloud's hosts in waves, within the allowances, and sorts them so. It returns the
// applications that some one move takes past their allowance; no other unit of theirs is in that move's wave.
//
// The first wave has just the moves that bring lost units back, if there are any, since the others gain by that.
func (s *Selection) Order(ctx context.Context, moves []provider.Move) (breaks []provider.Effect, err error) {
	cloud, restoring := s.cloud.restoredBy(moves)
	var machines []string
	first := 1
	for i := range moves {
		if restoring[i] {
			moves[i].Wave, first = 1, 2
		} else {
			machines = append(machines, machineLeft(&moves[i]))
		}
	}
	moving := cloud.Select(machines)
	problem := colouring.Problem{Items: len(moving.targets)}
	for _, g := range moving.groups {
		alone := colouring.Rule{Capacity: 1}
		excessive := g.excessive()
		for _, share := range excessive {
			alone.Members = append(alone.Members, colouring.Member{Item: share.target, Weight: 1})
		}
		breaks = append(breaks, moving.worstEffects(g, excessive)...)
		problem.Rules = append(problem.Rules, rulesOf(g.Group, g.shares)...)
		if len(excessive) > 1 {
			problem.Rules = append(problem.Rules, alone)
		}
	}
	result, err := colouring.Fewest(ctx, problem, orderSearchLimit)
	if err != nil {
		return nil, err
	}
	waveOf := map[int]int{} // by colour, numbered as the moves come
	for i := range moves {
		if restoring[i] {
			continue
		}
		t, _ := moving.targetTaking(machineLeft(&moves[i]))
		colour := result.Colours[t]
		waveOf[colour] = cmp.Or(waveOf[colour], first+len(waveOf))
		moves[i].Wave = waveOf[colour]
	}
	slices.SortStableFunc(moves, func(a, b provider.Move) int { return a.Wave - b.Wave })
	sortWorstFirst(breaks)
	return breaks, nil
}

// machineLeft is what goes down for a move.
func machineLeft(move *provider.Move) string { return cmp.Or(move.Instance, move.From) }

// restoredBy finds the moves that replace a lost host or finish a migration, and returns the cloud as it is after those.
func (c Cloud) restoredBy(moves []provider.Move) (after Cloud, restoring []bool) {
	after, restoring = Cloud{slices.Clone(c.Models), c.Nesting}, make([]bool, len(moves))
	for at, model := range c.Models {
		lost, restored := map[string]bool{}, map[string]bool{}
		for i := range model.Hosts {
			if h := &model.Hosts[i]; h.Down != "" || h.Taken != "" {
				lost[h.ID] = true
			}
		}
		for i, move := range moves {
			if move.Model == model.Name && (move.Resumed || move.Instance == "" && lost[move.Host]) {
				restoring[i], restored[move.Host] = true, true
			}
		}
		if len(restored) == 0 {
			continue
		}
		after.Models[at] = model.Clone()
		for i := range model.Units {
			if u := &after.Models[at].Units[i]; restored[u.Host] {
				u.Down = ""
			}
		}
	}
	return after, restoring
}
