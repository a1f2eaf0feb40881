package view

import (
	"fmt"
	"strconv"

	"github.com/berth-project/berth/provider"
)

// Status shows a stored model, its risks and its problems.
func (p *Page) Status(plan *provider.Plan) {
	p.model(plan, true)
	p.causes(plan)
	var rows [][]string
	var single []string
	for _, r := range plan.Risks {
		switch {
		case r.Units > 1:
			rows = append(rows, []string{Failure(r), r.Application, Loss(r)})
		case r.Host != "":
			single = append(single, r.Application)
		}
	}
	p.section([]string{"IF THIS FAILS", "APPLICATION", "LOSES"}, rows)
	if len(single) > 0 {
		p.Line("\nWith one unit each, these lose all if its host or zone fails: %s.", And(single))
	}
	if len(plan.Risks) == 0 && len(plan.Spreads) > 0 {
		p.Line("\nEvery application keeps its majority if any one zone or host fails.")
	}
	if len(plan.Problems) > 0 {
		p.Line("\nProblems:")
	}
	for _, problem := range plan.Problems {
		p.Line("  host %s: %s %s", problem.Host, problem.Machine, problem.Miss)
	}
}

// Failure names the host or zone of a risk.
func Failure(r provider.Risk) string {
	if r.Host != "" {
		return "host " + r.Host
	}
	return "zone " + r.Zone
}

// Loss says what a risk would take from its application.
func Loss(r provider.Risk) string {
	if r.Units == 1 {
		return "its only unit"
	}
	if r.Loses == provider.LossAll {
		return fmt.Sprintf("all %d units", r.Units)
	}
	return fmt.Sprintf("its majority (%d of %d units)", r.Lost, r.Units)
}

// Models lists models.
func (p *Page) Models(models []provider.ModelSummary) {
	list(p, "models", models, []string{"MODEL", "APPLICATIONS", "HOSTS", "CONTAINERS", "UNITS", "SETTINGS"}, func(m provider.ModelSummary) []string {
		return []string{
			m.Name, strconv.Itoa(m.Applications), strconv.Itoa(m.Hosts), strconv.Itoa(m.Containers), strconv.Itoa(m.Units), describeSettings(m.Settings),
		}
	})
}
