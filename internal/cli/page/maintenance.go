package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// Impact draws the answer to a what-if, with the machines that would be down.
func Impact(impact *provider.Impact, cloud Cloud) *Page {
	p, _ := maintenancePage("what-if", &impact.Scope, cloud)
	v := verdict{Tone: toneGood, Headline: view.ImpactHeadline(impact), Notes: view.ScopeNotes(&impact.Scope, onDate)}
	if len(impact.Breaks) > 0 {
		v.Tone = toneBad
	} else if !impact.Safe || len(impact.Accepted) > 0 {
		v.Tone = toneWarn
	}
	p.Verdicts = []verdict{v}
	p.addEffects("Breaks", true, impact.Breaks)
	p.addEffects("Interrupted", true, impact.Accepted)
	p.addEffects("Within their allowance", false, impact.Within)
	p.Board.arrange()
	p.Board.addOutages(cloud, cloud.prefix)
	return p
}

// Schedule draws waves, with each machine's on its card.
func Schedule(schedule *provider.Schedule, cloud Cloud) *Page {
	p, cards := maintenancePage("waves", &schedule.Scope, cloud)
	v := verdict{Tone: toneGood, Headline: view.ScheduleHeadline(schedule), Findings: view.BoundNotes(schedule), Notes: view.ScopeNotes(&schedule.Scope, onDate)}
	if len(schedule.Blocked) > 0 {
		v.Tone = toneBad
	} else if len(schedule.Interrupted)+len(schedule.Unreadable()) > 0 {
		v.Tone = toneWarn
	}
	p.Verdicts = []verdict{v}
	var waves []string
	for i, wave := range schedule.Waves {
		waves = append(waves, fmt.Sprintf("Wave %d: %s", i+1, strings.Join(wave, " ")))
		for _, name := range wave {
			if c := cards[name]; c != nil {
				c.annotate("", fmt.Sprintf("wave %d of %d", i+1, len(schedule.Waves)))
			}
		}
	}
	p.addSection("Waves", true, waves)
	p.addEffects("Blocked", true, schedule.Blocked)
	p.addEffects("Interrupted", true, schedule.Interruptions)
	p.Board.arrange()
	p.Board.addOutages(cloud, cloud.prefix)
	return p
}

// maintenancePage has a card for each machine in scope.
func maintenancePage(kind string, scope *provider.Scope, cloud Cloud) (*Page, map[string]*card) {
	p := &Page{Kind: kind, Title: view.Count(len(scope.Machines), "machine")}
	inScope := layout.SetOf(slices.Concat(scope.Machines, scope.Guests))
	cards := p.Board.addFleet(slices.DeleteFunc(slices.Clone(cloud.Fleet), func(m inventory.Machine) bool { return !inScope[m.Name] }))
	p.Board.addModels(cloud, cards)
	p.addSection("Notices", true, scope.Notices)
	return p, cards
}

func (p *Page) addEffects(title string, open bool, effects []provider.Effect) {
	var lines []string
	for _, e := range effects {
		lines = append(lines, view.DescribeEffect(e))
	}
	p.addSection(title, open, lines)
}
