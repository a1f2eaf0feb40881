package sources

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// unusedTagNotices warns of each prefix that gave no machine a domain, since it is most likely misspelt.
func unusedTagNotices(config provider.Source, reports []inventory.Machine) (notices []string) {
	for _, kind := range inventory.Domains(config.DomainTags).Kinds() {
		if !slices.ContainsFunc(reports, func(m inventory.Machine) bool { return m.Domains[kind] != "" }) {
			notices = append(notices, fmt.Sprintf("source %s: no machine has its %s from a tag that starts with %q", config.Name, kind, config.DomainTags[kind]))
		}
	}
	return notices
}
