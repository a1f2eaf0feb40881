package view

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// Needs shows what a model would have, before any machine is chosen.
func (p *Printer) Needs(plan *provider.Plan) {
	p.Heading(plan)
	appConstraints := map[string]string{}
	for _, app := range plan.Applications {
		appConstraints[app.Name] = app.Constraints.String()
	}
	var rows [][]string
	eachRow(plan, hostsOf(plan), func(h *provider.Host, u *provider.Unit) {
		rows = append(rows, []string{h.ID, h.Machine, string(h.Base), h.Constraints.String(), u.Name, u.Container, appConstraints[u.Application()]})
	})
	p.section("row", []string{"HOST", "MACHINE", "BASE", "HOST'S CONSTRAINTS", "UNIT", "CONTAINER", "UNIT'S CONSTRAINTS"}, rows)
}

// Plan shows a model as a request would leave it.
func (p *Printer) Plan(plan *provider.Plan) { p.outcome(plan, Summarise(plan.Changes, Would), Would) }

// Done shows a model as a request has left it.
func (p *Printer) Done(plan *provider.Plan) { p.outcome(plan, Summarise(plan.Changes, Did), Did) }

func (p *Printer) outcome(plan *provider.Plan, summary string, tense Tense) {
	p.lead(plan, summary, tense)
	p.model(plan, tense == Did)
}

// lead gives what is lost in a model, the summary of a request, and its removals, which the model's own tables cannot show.
func (p *Printer) lead(plan *provider.Plan, summary string, tense Tense) {
	if tense == Did {
		p.footer = "Cut short: berth status --model " + plan.Name + " " + FullFlag + " shows the whole model."
	}
	p.losses(plan)
	p.styled(command.Strong, "%s", summary)
	p.show(changeTable(plan.Removals(), tense))
	p.Line("")
}

// Changed shows only what a call did to a model.
func (p *Printer) Changed(plan *provider.Plan) { p.Changes(plan.Changes, Did) }

// Diff shows what a request would change, and what it would leave different.
func (p *Printer) Diff(plan *provider.Plan) {
	p.Changes(plan.Changes, Would)
	p.differences("Left as it is, since units never move and only --prune removes any:", plan.Differences)
}

// differences gives one line to the applications that differ alike, if there are many.
func (p *Printer) differences(title string, differences []provider.Difference) {
	const named = 3
	var lines []string
	for _, alike := range groupBy(differences, func(d provider.Difference) string { return d.Detail }) {
		var names []string
		for _, d := range alike {
			names = append(names, d.Application)
		}
		if !p.full && len(names) > named+1 {
			lines = append(lines, fmt.Sprintf("each of %s %s: %s", Count(len(names), "application"), alike[0].Detail, p.some(names, named)))
			continue
		}
		for _, name := range names {
			lines = append(lines, strings.TrimSpace(name+" "+alike[0].Detail))
		}
	}
	p.bullets(title, "difference", lines)
}
