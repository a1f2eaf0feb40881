package view

import (
	"strings"

	"github.com/berth-project/berth/provider"
)

// Imported shows what an import did or would do, and where Juju left the plan.
func (p *Page) Imported(plan *provider.Plan, from string, dryRun bool) {
	p.Heading(plan)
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
