package models

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

// updateDomains gives each host the domains that its machine has now. An instance that is yet to be made has its member's.
func updateDomains(fleet *placement.Fleet, model *provider.Model) {
	for i := range model.Hosts {
		h := &model.Hosts[i]
		m, known := fleet.Machine(h.Machine)
		if !known && h.Guest != nil {
			m, _ = fleet.Machine(h.Guest.Member)
			m.Domains = m.Domains.Without(inventory.KindMachine)
		}
		h.Domains = m.Domains
	}
}

// updateUnmet works out again which policies a plan leaves unmet, when it was made on an earlier fleet or has been with a client.
func updateUnmet(fleet *placement.Fleet, plan *provider.Plan) {
	plan.Unmet = nil
	hasPolicy := func(a provider.Application) bool { return len(a.Spreads)+len(a.ApartFrom) > 0 || a.ContainersOn != "" }
	if slices.ContainsFunc(plan.Applications, hasPolicy) {
		plan.Unmet = placement.Audit(fleet, &plan.Model).Unmet
	}
}
