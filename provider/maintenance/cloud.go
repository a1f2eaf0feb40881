// Package maintenance says which machines may be down together, and in how few waves all can be. It is pure.
package maintenance

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance/allowance"
)

// Cloud is all that runs.
type Cloud struct {
	// Models have their hosts where they are now, and their lost units marked by package health.
	Models  []*provider.Model
	Nesting *inventory.Nesting
}

// Selection is some machines of a cloud, with the units that each takes down.
type Selection struct {
	cloud    Cloud
	machines []string
	// targets go down as one: a selected machine that runs on no other selected one, with those that run on it.
	targets  []target
	targetOf map[string]int // by selected computer
	groups   []*group
}

type target struct {
	machines []string // the outermost first
	shares   []*share // by ascending group
}

// group is an allowance, with the shares of its units that the targets have.
type group struct {
	*allowance.Group
	shares []*share
}

// share is the units of one group that are up, and that one target takes down.
type share struct {
	group  *group
	target int
	units  []*provider.Unit
}

// Select indexes what runs on some machines, which are distinct.
func (c Cloud) Select(machines []string) *Selection {
	s := &Selection{cloud: c, machines: machines}
	s.findTargets()
	targetsOf := make(map[string]map[string]int, len(c.Models)) // by model, then host
	for _, model := range c.Models {
		targetOfHost := make(map[string]int, len(model.Hosts))
		for i := range model.Hosts {
			if t, selected := s.targetTaking(model.Hosts[i].Machine); selected {
				targetOfHost[model.Hosts[i].ID] = t
			}
		}
		targetsOf[model.Name] = targetOfHost
	}
	for _, members := range c.Groups() {
		g := &group{Group: members}
		s.groups = append(s.groups, g)
		for _, app := range g.Applications {
			targetOfHost := targetsOf[app.Model]
			for _, u := range app.Units {
				if t, selected := targetOfHost[u.Host]; selected && u.Down == "" {
					s.addUnit(g, t, u)
				}
			}
		}
	}
	return s
}

func (s *Selection) findTargets() {
	// A machine needs more computers than any that it runs on, so hosts come before their guests.
	type nested struct {
		name  string
		needs []string
	}
	machines := make([]nested, len(s.machines))
	for i, name := range s.machines {
		machines[i] = nested{name, s.cloud.Nesting.Needs(name)}
	}
	slices.SortStableFunc(machines, func(a, b nested) int { return len(a.needs) - len(b.needs) })
	s.targetOf = make(map[string]int, len(machines))
	for _, m := range machines {
		t, found := s.firstTarget(m.needs)
		if !found {
			t = len(s.targets)
			s.targets = append(s.targets, target{})
		}
		s.targetOf[m.needs[0]] = t
		s.targets[t].machines = append(s.targets[t].machines, m.name)
	}
}

func (s *Selection) firstTarget(computers []string) (t int, found bool) {
	for _, computer := range computers {
		if t, found := s.targetOf[computer]; found {
			return t, true
		}
	}
	return 0, false
}

func (s *Selection) targetTaking(machine string) (t int, found bool) {
	return s.firstTarget(s.cloud.Nesting.Needs(machine))
}

// Takes reports whether a machine is selected, or goes down with one that is.
func (s *Selection) Takes(machine string) bool {
	_, found := s.targetTaking(machine)
	return found
}

func (s *Selection) addUnit(g *group, t int, u *provider.Unit) {
	target := &s.targets[t]
	if n := len(target.shares); n == 0 || target.shares[n-1].group != g {
		added := &share{group: g, target: t}
		target.shares, g.shares = append(target.shares, added), append(g.shares, added)
	}
	last := target.shares[len(target.shares)-1]
	last.units = append(last.units, u)
}

func unitsOf(shares []*share) (units []*provider.Unit) {
	for _, share := range shares {
		units = append(units, share.units...)
	}
	return units
}
