package models

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// aliases leaves the models that a caller does not see unnamed in a verdict, which still counts them.
// Each is called provider.OtherModel, and their applications are numbered. The nil value hides nothing.
type aliases struct {
	sees func(model string) bool
	of   map[application]string
	// named maps each name that the caller may give an application, in lower case, to those that it means.
	named map[string][]application
}

type application struct{ model, name string }

func (app application) String() string { return app.model + ":" + app.name }

func newAliases(models []*provider.Model, sees func(model string) bool) *aliases {
	if !slices.ContainsFunc(models, func(model *provider.Model) bool { return !sees(model.Name) }) {
		return nil
	}
	a := &aliases{sees, map[application]string{}, map[string][]application{}}
	for _, model := range models {
		for i := range model.Applications {
			app := application{model.Name, model.Applications[i].Name}
			if !sees(model.Name) {
				// No real name has an @.
				a.of[app] = fmt.Sprintf("other@%d", len(a.of)+1)
			}
			shown := a.application(app)
			for _, name := range []string{strings.ToLower(shown.name), strings.ToLower(shown.String())} {
				a.named[name] = append(a.named[name], app)
			}
		}
	}
	return a
}

func (a *aliases) hides(model string) bool { return a != nil && !a.sees(model) }

func (a *aliases) model(name string) string {
	if a.hides(name) {
		return provider.OtherModel
	}
	return name
}

func (a *aliases) application(app application) application {
	if a.hides(app.model) {
		return application{provider.OtherModel, a.of[app]}
	}
	return app
}

// members renames applications or units. Each is of the model that it starts with, as MODEL:NAME, or else of the one given.
func (a *aliases) members(model string, names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		app := application{model, name}
		if before, after, qualified := strings.Cut(name, ":"); qualified {
			app = application{before, after}
		}
		if !a.hides(app.model) {
			continue
		}
		appName, number, isUnit := strings.Cut(app.name, "/")
		names[i] = a.of[application{app.model, appName}]
		if isUnit {
			names[i] += "/" + number
		}
	}
	return names
}

func (a *aliases) effects(lists ...[]provider.Effect) {
	for _, effects := range lists {
		for i := range effects {
			e := &effects[i]
			e.Down, e.Lost = a.members(e.Model, e.Down), a.members(e.Model, e.Lost)
			e.Allowance.SharedBy = a.members(e.Model, e.Allowance.SharedBy)
			shown := a.application(application{e.Model, e.Application})
			e.Model, e.Application = shown.model, shown.name
		}
	}
}

// resolve gives the real names of the applications that a caller has named.
func (a *aliases) resolve(names []string) (resolved []string, err error) {
	var mistakes document.Mistakes
	for _, name := range names {
		apps := a.named[strings.ToLower(strings.TrimSpace(name))]
		if len(apps) == 0 {
			mistakes.Add(document.Position{}, "no model that the credentials have has an application %.80q to interrupt%s", name, spelling.Hint(name, layout.SortedKeys(a.named)))
		}
		for _, app := range apps {
			resolved = append(resolved, app.String())
		}
	}
	return resolved, mistakes.Err()
}

// WhatIf judges the selected machines' being down together.
func (s *Survey) WhatIf(interrupt []string) (_ *provider.Impact, err error) {
	if s.aliases == nil {
		return s.selection.WhatIf(interrupt)
	}
	if interrupt, err = s.aliases.resolve(interrupt); err != nil {
		return nil, err
	}
	impact, err := s.selection.WhatIf(interrupt)
	if err != nil {
		return nil, err
	}
	s.aliases.effects(impact.Breaks, impact.Accepted, impact.Within, impact.Degraded)
	return impact, nil
}

// Waves divides the selected machines into the fewest groups that may each be down together.
func (s *Survey) Waves(ctx context.Context, searchLimit int64) (*provider.Schedule, error) {
	schedule, err := s.selection.Waves(ctx, searchLimit)
	a := s.aliases
	if err != nil || a == nil {
		return schedule, err
	}
	a.effects(schedule.Interruptions, schedule.Blocked, schedule.Degraded)
	for i, e := range schedule.Interruptions {
		schedule.Interrupted[i] = e.Application
		if len(a.named[strings.ToLower(e.Application)]) > 1 {
			schedule.Interrupted[i] = application{e.Model, e.Application}.String()
		}
	}
	slices.Sort(schedule.Interrupted)
	for i := range schedule.Bounds {
		b := &schedule.Bounds[i]
		b.Allowance.SharedBy = a.members(b.Model, b.Allowance.SharedBy)
		shown := a.application(application{b.Model, b.Application})
		b.Model, b.Application = shown.model, shown.name
	}
	return schedule, nil
}

// Order puts moves in waves, and returns the applications that go past their allowance all the same.
func (s *Survey) Order(ctx context.Context, moves []provider.Move) ([]provider.Effect, error) {
	breaks, err := s.selection.Order(ctx, moves)
	s.aliases.effects(breaks)
	return breaks, err
}
