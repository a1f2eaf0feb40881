package manual

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// insistOnDomains sets the domains that the operator has asked for, where the host's report has yielded to a fleet file's.
// What the operator has set on the machine stays.
func (h *host) insistOnDomains(ctx context.Context, m *inventory.Machine) error {
	outweighed := inventory.Domains{}
	for _, kind := range h.labels.Domains.Kinds() {
		switch name := h.labels.Domains[kind]; {
		case strings.EqualFold(m.Domains[kind], name):
		case slices.Contains(m.Overridden, inventory.DomainOverrideKey(kind)):
			h.notice("its %s stays as set earlier: berth machines set %s --domain %[1]s=%[3]s changes that", kind, m.Name, name)
		default:
			outweighed[kind] = name
			h.notice("its %s is now set to %s, over the %s of its fleet file", kind, name, m.Domains[kind])
		}
	}
	if len(outweighed) == 0 {
		return nil
	}
	h.markUpdated()
	_, err := h.enlister.Inventory.EditMachines(ctx, provider.MachineEdit{Names: []string{m.Name}, Set: inventory.Overrides{Domains: &outweighed}})
	return err
}
