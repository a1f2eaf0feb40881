// Package providertest holds the conformance suite that every way of reaching a provider must pass.
package providertest

import (
	"testing"

	"github.com/berth-project/berth/provider"
)

// Run checks a provider against its contract. open returns a new, unconfigured
// provider on each call, which must be able to reach this machine's files. Run closes them.
func Run(t *testing.T, open func(t *testing.T) provider.Provider) {
	for _, group := range []struct {
		name   string
		checks []check
	}{
		{"configuration", configurationChecks},
		{"inventory", inventoryChecks},
		{"placement", placementChecks},
		{"zones", zoneChecks},
		{"machine domains", machineDomainChecks},
		{"policies", domainChecks},
		{"reservations", reservationChecks},
		{"models", modelChecks},
		{"prune", pruneChecks},
		{"maintenance", maintenanceChecks},
		{"capacity", capacityChecks},
		{"relocation", relocationChecks},
		{"sources", sourceChecks},
		{"apply", applyChecks},
		{"operations", operationChecks},
		{"profiles", profileChecks},
		{"handover", handoverChecks},
	} {
		t.Run(group.name, func(t *testing.T) {
			for _, c := range group.checks {
				t.Run(c.name, func(t *testing.T) { c.run(newSubject(t, open)) })
			}
		})
	}
}

type check struct {
	name string
	run  func(s *subject)
}
