package search

import "slices"

// AddRoom limits what some cells take of a resource to some room, plus what other cells bring. It leaves out the room
// that they could not use, which tightens the limit and makes more sites alike.
func (p *Problem) AddRoom(site, resource int, takers []Weight, room int, bringers []Weight) {
	unit, most := 0, 0
	for _, w := range takers {
		unit = gcd(unit, w.Factor)
		most += w.Factor * p.Classes[w.Class].Size
	}
	if room >= most {
		return
	}
	limit := Limit{Site: site, Resource: resource, Weights: slices.Clip(takers), Max: room - room%unit}
	for _, w := range bringers {
		w.Factor = -min(w.Factor-w.Factor%unit, most)
		if w.Factor < 0 {
			limit.Weights = append(limit.Weights, w)
		}
	}
	p.Limits = append(p.Limits, limit)
}
