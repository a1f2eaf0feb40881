package maintenance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance/allowance"
	"github.com/berth-project/berth/provider/maintenance/colouring"
)

// DefaultSearchLimit is how many steps the search for fewer waves takes at most, unless told otherwise.
const DefaultSearchLimit = 50_000_000

// Waves divides the selected machines into the fewest groups that it can find within searchLimit steps, or 0 for the default.
func (s *Selection) Waves(ctx context.Context, searchLimit int64) (*provider.Schedule, error) {
	schedule := &provider.Schedule{Scope: s.scope()}
	s.judgeEachAlone(schedule)
	if len(schedule.Blocked) > 0 {
		return schedule, nil
	}
	problem := colouring.Problem{Items: len(s.targets)}
	var groupOf []*group // by rule
	for _, g := range s.groups {
		for _, rule := range rulesOf(g.Group, g.shares) {
			problem.Rules, groupOf = append(problem.Rules, rule), append(groupOf, g)
		}
	}
	result, err := colouring.Fewest(ctx, problem, cmp.Or(searchLimit, DefaultSearchLimit))
	if err != nil {
		return nil, err
	}
	if err := s.check(result.Colours); err != nil {
		return nil, err
	}
	schedule.Waves = make([][]string, result.Count)
	for t, wave := range result.Colours {
		schedule.Waves[wave] = append(schedule.Waves[wave], s.targets[t].machines...)
	}
	for _, wave := range schedule.Waves {
		slices.Sort(wave)
	}
	slices.SortFunc(schedule.Waves, slices.Compare)
	schedule.AtLeast, schedule.Fewest = result.AtLeast, result.AtLeast == result.Count
	explain(schedule, problem, groupOf, result.Critical)
	return schedule, nil
}

// judgeEachAlone finds the applications that no order keeps within their allowance.
func (s *Selection) judgeEachAlone(schedule *provider.Schedule) {
	for _, g := range s.groups {
		excessive := g.excessive()
		if len(g.Lost) > 0 {
			schedule.Blocked = append(schedule.Blocked, s.worstEffects(g, excessive)...)
		} else {
			schedule.Interruptions = append(schedule.Interruptions, s.worstEffects(g, excessive)...)
		}
	}
	sortWorstFirst(schedule.Blocked, schedule.Interruptions)
	byName := s.cloud.applicationsByName()
	for _, effect := range schedule.Interruptions {
		name := effect.Application
		if len(byName[strings.ToLower(name)]) > 1 {
			name = applicationID{effect.Model, name}.String()
		}
		schedule.Interrupted = append(schedule.Interrupted, name)
	}
	slices.Sort(schedule.Interrupted)
}

// excessive lists the shares that are past the allowance by themselves.
func (g *group) excessive() []*share {
	return slices.DeleteFunc(slices.Clone(g.shares), func(s *share) bool { return g.Bears(s.units) })
}

// worstEffects has, for each application, the effect of that one of some shares which has the most of its units.
func (s *Selection) worstEffects(g *group, shares []*share) (effects []provider.Effect) {
	if len(shares) == 0 {
		return nil
	}
	for _, app := range g.Applications {
		isOwn := make(map[*provider.Unit]bool, len(app.Units))
		for _, u := range app.Units {
			isOwn[u] = true
		}
		var worst *share
		most := 0
		for _, share := range shares {
			own := slices.DeleteFunc(slices.Clone(share.units), func(u *provider.Unit) bool { return !isOwn[u] })
			if len(own) > most {
				worst, most = share, len(own)
			}
		}
		if worst != nil {
			isOthers := func(e provider.Effect) bool { return e.Model != app.Model || e.Application != app.Name }
			effects = append(effects, slices.DeleteFunc(s.effects(g, []*share{worst}), isOthers)...)
		}
	}
	return effects
}

// rulesOf turns an allowance into rules on the targets that have shares of it. A share that is past the allowance by
// itself gets a wave without any other: it fills the capacity, or has a label of its own.
func rulesOf(g *allowance.Group, shares []*share) (rules []colouring.Rule) {
	if len(shares) < 2 {
		return nil
	}
	if room, limited := g.Room(); limited {
		rule := colouring.Rule{Capacity: max(room, 1)}
		for _, share := range shares {
			if weight := g.Weight(share.units); weight > 0 {
				rule.Members = append(rule.Members, colouring.Member{Item: share.target, Weight: min(weight, rule.Capacity)})
			}
		}
		rules = append(rules, rule)
	}
	for _, kind := range g.Limit.Within {
		var rule colouring.Rule
		labels := map[inventory.Domain]int{}
		for i, share := range shares {
			domain, shared := g.Domain(kind, share.units)
			if _, seen := labels[domain]; shared && !seen {
				labels[domain] = i
			}
			member := colouring.Member{Item: share.target, Label: i}
			if shared {
				member.Label = labels[domain]
			}
			rule.Members = append(rule.Members, member)
		}
		rules = append(rules, rule)
	}
	return slices.DeleteFunc(rules, func(r colouring.Rule) bool { return r.AtLeast() < 2 })
}

// check judges each wave as WhatIf does, which knows nothing of the rules.
func (s *Selection) check(waveOf []int) error {
	for _, g := range s.groups {
		byWave := map[int][]*share{}
		for _, share := range g.shares {
			byWave[waveOf[share.target]] = append(byWave[waveOf[share.target]], share)
		}
		for _, shares := range byWave {
			if g.judge(shares) == broken {
				return fmt.Errorf("internal error: a wave takes %s of model %s past its allowance", g.Applications[0].Name, g.Applications[0].Model)
			}
		}
	}
	return nil
}
