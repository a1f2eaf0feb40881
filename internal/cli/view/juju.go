package view

import "github.com/berth-project/berth/provider"

// Imported shows what an import did or would do, and where Juju departed from the plan.
func (p *Printer) Imported(plan *provider.Plan, from string, tense Tense) {
	p.lead(plan, Summarise(plan.Changes, tense), tense)
	p.Heading(plan)
	var rows [][]string
	for _, c := range plan.Changes {
		if c.Action == provider.ChangeHost {
			rows = append(rows, []string{c.Name, c.Machine, c.Detail})
		}
	}
	p.section("host", []string{"HOST", "MACHINE", "CHANGE"}, rows)
	p.differences("Where "+from+" left the plan:", plan.Differences)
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
