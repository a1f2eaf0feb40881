package view

import "github.com/berth-project/berth/provider/source/manual"

// Enlisted lists what became of each host.
func (p *Printer) Enlisted(results []manual.Result) {
	list(p, "hosts", results, []string{"HOST", "RESULT", "MACHINE", "ZONE", "ADDRESS", "AGENT", "CAUSE"}, func(r manual.Result) []string {
		return []string{r.Host, string(r.Outcome), r.Machine, r.Zone, r.Address, r.Agent, r.Error}
	})
}
