package maintenance

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// WhatIf judges the selected machines' being down together. interrupt is as in provider.WhatIfRequest.
func (s *Selection) WhatIf(interrupt []string) (*provider.Impact, error) {
	accepted, err := s.cloud.applicationsNamed(interrupt)
	if err != nil {
		return nil, err
	}
	impact := &provider.Impact{Scope: s.scope()}
	for _, g := range s.groups {
		if len(g.shares) == 0 {
			continue
		}
		verdict := g.judge(g.shares)
		for _, effect := range s.effects(g, g.shares) {
			switch {
			case verdict == borne:
				impact.Within = append(impact.Within, effect)
			case verdict == interrupted && accepted[applicationID{effect.Model, effect.Application}]:
				impact.Accepted = append(impact.Accepted, effect)
			default:
				impact.Breaks = append(impact.Breaks, effect)
			}
		}
	}
	sortWorstFirst(impact.Breaks, impact.Accepted, impact.Within)
	impact.Safe = len(impact.Breaks) == 0
	return impact, nil
}

// verdict is what it means for a group to have some of its shares down.
type verdict int

const (
	borne verdict = iota
	// interrupted is past the allowance, as little as any maintenance of that machine can be.
	interrupted
	broken
)

func (g *group) judge(shares []*share) verdict {
	switch {
	case g.Bears(unitsOf(shares)):
		return borne
	case len(shares) == 1 && len(g.Lost) == 0:
		return interrupted
	}
	return broken
}

// effects describes each application of a group that has units in some shares or, given none, that has lost units.
func (s *Selection) effects(g *group, shares []*share) (effects []provider.Effect) {
	takenBy := map[*provider.Unit]string{}
	for _, share := range shares {
		for _, u := range share.units {
			takenBy[u] = s.targets[share.target].machines[0]
		}
	}
	var lost []string
	for _, app := range g.Applications {
		for _, u := range app.Units {
			if u.Down != "" {
				lost = append(lost, g.Qualified(app, u.Name))
			}
		}
	}
	bears := g.Bears(unitsOf(shares))
	for _, app := range g.Applications {
		effect := provider.Effect{Model: app.Model, Application: app.Name, Units: len(app.Units), Lost: lost, Allowance: g.Limit}
		for _, u := range app.Units {
			machine, taken := takenBy[u]
			if taken {
				effect.Machines = append(effect.Machines, machine)
			}
			if taken || u.Down != "" {
				effect.Down = append(effect.Down, u.Name)
			}
		}
		if len(effect.Down) == 0 || len(shares) > 0 && len(effect.Machines) == 0 {
			continue
		}
		slices.Sort(effect.Machines)
		effect.Machines = slices.Compact(effect.Machines)
		effect.Loses = lossOf(len(effect.Down), effect.Units)
		if !bears {
			effect.Loses = cmp.Or(effect.Loses, provider.LossAllowance)
		}
		effects = append(effects, effect)
	}
	return effects
}

func lossOf(down, units int) provider.Loss {
	switch {
	case down >= units:
		return provider.LossAll
	case 2*down >= units:
		return provider.LossMajority
	}
	return ""
}

var severity = []provider.Loss{provider.LossAll, provider.LossMajority, provider.LossAllowance, ""}

func sortWorstFirst(lists ...[]provider.Effect) {
	for _, effects := range lists {
		slices.SortStableFunc(effects, func(a, b provider.Effect) int {
			return slices.Index(severity, a.Loses) - slices.Index(severity, b.Loses)
		})
	}
}

func (s *Selection) scope() provider.Scope {
	scope := provider.Scope{Machines: s.machines}
	for _, g := range s.groups {
		if len(g.Lost) > 0 {
			scope.Degraded = append(scope.Degraded, s.effects(g, nil)...)
		}
	}
	sortWorstFirst(scope.Degraded)
	return scope
}

type applicationID struct{ model, name string }

func (id applicationID) String() string { return id.model + ":" + id.name }

// applicationsByName has each application under MODEL:APPLICATION, and under its own name.
func (c Cloud) applicationsByName() map[string][]applicationID {
	byName := map[string][]applicationID{}
	for _, model := range c.Models {
		for i := range model.Applications {
			id := applicationID{model.Name, model.Applications[i].Name}
			for _, name := range []string{strings.ToLower(id.name), strings.ToLower(id.String())} {
				byName[name] = append(byName[name], id)
			}
		}
	}
	return byName
}

func (c Cloud) applicationsNamed(names []string) (map[applicationID]bool, error) {
	if len(names) == 0 {
		return nil, nil
	}
	byName, named := c.applicationsByName(), map[applicationID]bool{}
	var mistakes document.Mistakes
	for _, name := range names {
		ids := byName[strings.ToLower(strings.TrimSpace(name))]
		if len(ids) == 0 {
			mistakes.Add(document.Position{}, "no model has an application %.80q to interrupt%s", name, spelling.Hint(name, slices.Sorted(maps.Keys(byName))))
		}
		for _, id := range ids {
			named[id] = true
		}
	}
	return named, mistakes.Err()
}
