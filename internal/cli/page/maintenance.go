package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// Impact draws the answer to a what-if, with the machines that would be down.
func Impact(selectors []string, impact *provider.Impact, cloud Cloud) *Page {
	p, _ := maintenancePage("what-if", &impact.Scope, cloud)
	p.Title = "What if " + spelling.Some(selectors, 2, 3) + " went down?"
	p.Board.WhatIf = true
	for _, e := range impact.Breaks {
		name := cloud.prefix(e.Model) + e.Application
		if at := slices.IndexFunc(p.Board.Applications, func(a *application) bool { return a.Name == name }); at >= 0 {
			p.Board.Applications[at].Breaks = describeLoss(e)
		}
	}
	v := verdict{Tone: toneGood, Headline: view.ImpactHeadline(impact), Notes: view.ScopeNotes(&impact.Scope, onDate)}
	if len(impact.Breaks) > 0 {
		v.Tone = toneBad
	} else if !impact.Safe || len(impact.Accepted) > 0 {
		v.Tone = toneWarn
	}
	p.Verdicts = []verdict{v}
	p.addEffects("Past their allowance", true, impact.Breaks, cloud)
	p.addEffects("Interrupted", true, impact.Accepted, cloud)
	p.addEffects("Within their allowance", false, impact.Within, cloud)
	p.addSection("Notices", true, impact.Notices)
	p.Board.arrange()
	p.Board.addOutages(cloud, cloud.prefix)
	return p
}

// Schedule draws waves, with each machine's on its card.
func Schedule(schedule *provider.Schedule, cloud Cloud) *Page {
	p, cards := maintenancePage("waves", &schedule.Scope, cloud)
	p.Title = "Waves for " + view.Count(len(schedule.Machines), "machine")
	v := verdict{Tone: toneGood, Headline: view.ScheduleHeadline(schedule), Findings: view.BoundNotes(schedule), Notes: view.ScopeNotes(&schedule.Scope, onDate)}
	if len(schedule.Blocked) > 0 {
		v.Tone = toneBad
	} else if len(schedule.Interrupted)+len(schedule.Unreadable()) > 0 {
		v.Tone = toneWarn
	}
	p.Verdicts = []verdict{v}
	var waves []string
	for i, wave := range schedule.Waves {
		waves = append(waves, describeWave(i+1, wave))
		for _, name := range wave {
			if c := cards[name]; c != nil {
				c.annotate("", fmt.Sprintf("wave %d of %d", i+1, len(schedule.Waves)))
				c.Wave = i + 1
			}
		}
	}
	p.addSection("Waves", true, waves)
	p.addEffects("Blocked", true, schedule.Blocked, cloud)
	p.addEffects("Interrupted", true, schedule.Interruptions, cloud)
	p.addSection("Notices", true, schedule.Notices)
	p.Board.arrange()
	p.Board.addOutages(cloud, cloud.prefix)
	return p
}

func describeWave(number int, machines []string) string {
	const maxNames = 30
	if len(machines) > maxNames {
		return fmt.Sprintf("Wave %d: %d machines. Search for “wave %[1]d” to see them.", number, len(machines))
	}
	return fmt.Sprintf("Wave %d: %s", number, strings.Join(machines, " "))
}

// maintenancePage has a card for each machine in scope.
func maintenancePage(kind string, scope *provider.Scope, cloud Cloud) (*Page, map[string]*card) {
	p := &Page{Kind: kind}
	inScope := layout.SetOf(slices.Concat(scope.Machines, scope.Guests))
	cards := p.Board.addFleet(slices.DeleteFunc(slices.Clone(cloud.Fleet), func(m inventory.Machine) bool { return !inScope[m.Name] }))
	p.Board.addModels(cloud, cards)
	p.Models = modelsOn(cards)
	return p, cards
}

// effect is what some failures do to an application.
type effect struct {
	Application, Loses, Units, Allowance string
}

func (p *Page) addEffects(title string, open bool, effects []provider.Effect, cloud Cloud) {
	if len(effects) == 0 {
		return
	}
	s := section{Title: title, Open: open, Count: len(effects)}
	for _, e := range effects {
		s.Effects = append(s.Effects, effect{cloud.prefix(e.Model) + e.Application, describeLoss(e), spelling.Some(e.Down, 3, 4), view.Allowance(e.Allowance)})
	}
	p.Sections = append(p.Sections, s)
}

func describeLoss(e provider.Effect) string {
	if e.Loses == provider.LossAll || e.Loses == provider.LossMajority {
		return view.Loss(provider.Risk{Loses: e.Loses, Lost: len(e.Down), Units: e.Units})
	}
	return fmt.Sprintf("%d of %d units", len(e.Down), e.Units)
}
