package placement

import (
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Audit shows a stored model on the present fleet: how it is spread, what one
// failure would cost it, and which of its machines no longer suit.
func Audit(fleet *Fleet, model *provider.Model) *provider.Plan {
	s := newSurvey(fleet, model, model.Clone())
	s.describeUnits()
	plan := &provider.Plan{Model: *s.model, Changes: []provider.Change{}, Spreads: s.spreads(nil)}
	for _, a := range s.apps {
		plan.Risks = append(plan.Risks, risks(a, func(h *site) provider.Risk { return provider.Risk{Zone: inventory.ZoneName(h.Zone)} })...)
		plan.Risks = append(plan.Risks, risks(a, func(h *site) provider.Risk { return provider.Risk{Host: h.ID} })...)
	}
	for i := range s.sites {
		h := &s.sites[i]
		for _, miss := range s.misfits(h) {
			if !miss.Unknown {
				plan.Problems = append(plan.Problems, provider.Problem{Host: h.ID, Machine: h.Machine, Miss: miss})
			}
		}
	}
	return plan
}

// risks finds the places that hold half or more of an application's units.
func risks(a *app, placeOf func(*site) provider.Risk) []provider.Risk {
	var found []provider.Risk
	units := map[provider.Risk]int{}
	for _, h := range a.sites {
		place := placeOf(h)
		if units[place]++; units[place] == (len(a.sites)+1)/2 {
			found = append(found, place)
		}
	}
	for i, place := range found {
		r := &found[i]
		r.Application, r.Lost, r.Units, r.Loses = a.Name, units[place], len(a.sites), provider.LossMajority
		if r.Lost == r.Units {
			r.Loses = provider.LossAll
		}
	}
	return found
}
