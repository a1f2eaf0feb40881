package view

import (
	"strings"

	"github.com/berth-project/berth/provider/source/manual"
)

// Enlisted lists what became of each host.
func (p *Printer) Enlisted(results []manual.Result) {
	list(p, "hosts", results, []string{"HOST", "RESULT", "MACHINE", "ZONE", "ADDRESS", "AGENT", "CAUSE"}, func(r manual.Result) []string {
		return []string{r.Host, string(r.Outcome), r.Machine, r.Zone, r.Address, r.Agent, r.Error}
	})
}

// HostToEnlist is a host that berth enlist would work on.
type HostToEnlist struct {
	Host string `json:"host"`
	// Name is what its inventory calls it.
	Name string `json:"name,omitzero"`
	manual.Labels
}

// HostsToEnlist lists them.
func (p *Printer) HostsToEnlist(hosts []HostToEnlist) {
	list(p, "hosts", hosts, []string{"HOST", "NAME", "ZONE", "DOMAINS", "TAGS"}, func(h HostToEnlist) []string {
		return []string{h.Host, h.Name, h.Zone, h.Domains.String(), strings.Join(h.Tags, ",")}
	})
}
