package placement

import (
	"github.com/berth-project/berth/provider"
)

// Audit shows a stored model on the present fleet: how it is spread, and which of its machines no longer suit.
func Audit(fleet *Fleet, model *provider.Model) *provider.Plan {
	mv := newModelView(fleet, model, model.Clone())
	mv.updateUnits()
	plan := &provider.Plan{Model: *mv.model, Changes: []provider.Change{}, Spreads: mv.spreads(nil), Unmet: mv.describeBreaches(mv.breaches())}
	for i := range mv.hosts {
		h := &mv.hosts[i]
		for _, miss := range mv.requirementMisses(h) {
			if !miss.Unknown {
				plan.Problems = append(plan.Problems, provider.Problem{Host: h.ID, Machine: h.Machine, Miss: miss})
			}
		}
	}
	return plan
}
