package view

import (
	"strings"

	"github.com/berth-project/berth/provider"
)

// Imported shows what an import did or would do, and where Juju departed from the plan.
func (p *Printer) Imported(plan *provider.Plan, from string, dryRun bool) {
	p.losses(plan)
	p.Heading(plan)
	var rows [][]string
	for _, c := range plan.Changes {
		if c.Action == provider.ChangeHost {
			rows = append(rows, []string{c.Name, c.Machine, c.Detail})
		}
	}
	p.section([]string{"HOST", "MACHINE", "CHANGE"}, rows)
	rows = nil
	for _, c := range plan.Removals() {
		rows = append(rows, []string{string(c.Action), c.Name, c.Machine})
	}
	p.section([]string{"CHANGE", "NAME", "MACHINE"}, rows)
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
func (p *Printer) Exported(plan *provider.Plan, script, imported string, upToDate bool) {
	switch {
	case upToDate:
		p.Line("Juju has all of model %s, so %s has nothing to do.", plan.Name, script)
	case imported != "":
		p.Line("Handed over %s. To bring %s up to the plan, run:\n  %s", Count(len(plan.Changes), "host"), imported, script)
	default:
		p.Line("Handed over %s. To deploy, give the script the name of a Juju model:\n  %s [CONTROLLER:]MODEL", Count(len(plan.Changes), "host"), script)
	}
}
