package view

import (
	"strings"

	"github.com/berth-project/berth/provider"
)

// Imported shows what an import did or would do, and where Juju left the plan.
func (p *Page) Imported(plan *provider.Plan, from string, dryRun bool) {
	p.Heading(plan)
	var rows [][]string
	for _, c := range plan.Changes {
		if c.Action == provider.ChangeHost {
			rows = append(rows, []string{c.Name, c.Machine, c.Detail})
		}
	}
	p.section([]string{"HOST", "MACHINE", "CHANGE"}, rows)
	if len(plan.Differences) > 0 {
		p.Line("\nWhere %s left the plan:", from)
	}
	for _, d := range plan.Differences {
		p.Line("  %s", strings.TrimSpace(d.Application+" "+d.Detail))
	}
	lead := "Done:"
	if dryRun {
		lead = "Would"
	}
	p.Line("\n%s", Summarise(plan.Changes, lead))
}

// Exported says what was handed over, and what to run. imported is Juju's name for the model, if that is known.
func (p *Page) Exported(plan *provider.Plan, script, imported string, idle bool) {
	switch {
	case idle:
		p.Line("Juju has all of model %s, so %s has nothing to do.", plan.Name, script)
	case imported != "":
		p.Line("Handed over %s. To bring %s up to the plan, run:\n  %s", Count(len(plan.Changes), "host"), imported, script)
	default:
		p.Line("Handed over %s. To deploy, give the script the name of a Juju model:\n  %s [CONTROLLER:]MODEL", Count(len(plan.Changes), "host"), script)
	}
}
