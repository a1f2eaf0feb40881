package provider

import "context"

// Maintenance says which machines may be down, and when. Its calls look at every model, and change nothing.
// They take selectors as inventory.Select reads them; one that matches nothing is an ErrNotFound.
type Maintenance interface {
	// WhatIf says whether some machines may be down together.
	WhatIf(ctx context.Context, request WhatIfRequest) (*Impact, error)
	// Waves divides some machines into the fewest groups that may each be down together.
	Waves(ctx context.Context, request WavesRequest) (*Schedule, error)
	// Capacity says what is free, held and neither.
	Capacity(ctx context.Context, request CapacityRequest) (*CapacityReport, error)
	// Growth finds the most units that one application of a model can gain.
	Growth(ctx context.Context, request GrowthRequest) (*Growth, error)
}

// WhatIfRequest selects the machines to take down.
type WhatIfRequest struct {
	Selectors []string
	// Interrupt names applications, as APPLICATION or MODEL:APPLICATION, that one machine alone may take past their
	// allowance, provided that they have lost no unit.
	Interrupt []string
}

// WavesRequest selects the machines to take down once each.
type WavesRequest struct {
	Selectors []string
	// SearchLimit is how many steps the search for fewer waves may take; 0 is the default.
	SearchLimit int64
}

// Impact is what it would do to have some machines down together. Each list of effects has the worst first.
type Impact struct {
	// Safe is set if nothing breaks, and no evidence has failed.
	Safe bool `json:"safe"`
	// Breaks are the applications of which a further unit would go down, past their allowance.
	Breaks []Effect `json:"breaks"`
	// Accepted are the breaks that the request allowed, and Within the applications that stay within their allowance.
	Accepted []Effect `json:"accepted,omitempty"`
	Within   []Effect `json:"within,omitempty"`
	Scope
}

// Schedule is an order in which to take some machines down.
type Schedule struct {
	// Waves has each selected machine once, and a guest in the wave of its host. It is empty if anything is Blocked.
	Waves [][]string `json:"waves"`
	// Fewest is set if it was proved that fewer will not do. AtLeast is the most that were proved necessary.
	Fewest  bool `json:"fewest"`
	AtLeast int  `json:"at-least"`
	// Interrupted names, as WhatIfRequest.Interrupt takes them, the applications that some machine alone takes past
	// their allowance. Interruptions has the worst case of each.
	Interrupted   []string `json:"interrupted"`
	Interruptions []Effect `json:"interruptions,omitempty"`
	// Blocked are the applications that have lost units, and that some machine alone would take past their allowance.
	Blocked []Effect `json:"blocked,omitempty"`
	// Bounds are the applications that keep the count from being lower, and then those that would in their place.
	Bounds []Bound `json:"bounds,omitempty"`
	// Lifted is a lower count that would do if each of them had its Suggested allowance, or 0 if none was found.
	Lifted int `json:"lifted,omitzero"`
	Scope
}

// Scope is what an answer about maintenance covers, and what it rests on.
type Scope struct {
	// Machines are those selected, and Guests the others that go down with them.
	Machines []string `json:"machines"`
	Guests   []string `json:"guests,omitempty"`
	// Degraded are the applications, of any model, that have lost units already.
	Degraded []Effect `json:"degraded,omitempty"`
	// Evidence is that of the models which have hosts on the machines.
	Evidence []ModelEvidence `json:"evidence,omitempty"`
	Notices  []string        `json:"notices,omitempty"`
}

// Unreadable lists the evidence that berth could not bring up to date.
func (s *Scope) Unreadable() (list []ModelEvidence) {
	for _, e := range s.Evidence {
		if e.Failure != "" {
			list = append(list, e)
		}
	}
	return list
}

// ModelEvidence is evidence on one model.
type ModelEvidence struct {
	Model string `json:"model"`
	Evidence
}

// Effect is the state of one application while some machines are down.
type Effect struct {
	Model       string `json:"model"`
	Application string `json:"application"`
	Units       int    `json:"units"`
	// Down names all its units that would be down. Lost names those that are already, of any application that shares its allowance too.
	Down []string `json:"down"`
	Lost []string `json:"lost,omitempty"`
	// Machines are the selected ones that take its units down.
	Machines []string `json:"machines,omitempty"`
	// Loses is empty if it keeps its majority, and is within its allowance.
	Loses     Loss  `json:"loses,omitzero"`
	Allowance Limit `json:"allowance"`
}

// Bound is an application that keeps the count of waves up.
type Bound struct {
	Model       string `json:"model"`
	Application string `json:"application"`
	Allowance   Limit  `json:"allowance"`
	// Waves is how many it needs by itself, at least.
	Waves int `json:"waves"`
	// Suggested is a max-unavailable under which it would need fewer, and Loses what a wave could then take from it.
	Suggested Allowance `json:"suggested,omitzero"`
	Loses     Loss      `json:"loses,omitzero"`
}
