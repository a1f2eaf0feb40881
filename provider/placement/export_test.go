package placement

import (
	"context"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// PlaceExactly is Place with the exact search alone, which on small requests the local search would seldom leave
// anything to. It gives no reasons.
func PlaceExactly(fleet *Fleet, before *provider.Model, draft *layout.Draft) (*provider.Plan, error) {
	pl, err := newPlacer(context.Background(), fleet, before, draft, Options{})
	if err != nil {
		return nil, err
	}
	grains := []grain{byDomain}
	if len(pl.floating) > 0 {
		grains = append(grains, byMachine)
	}
	for _, g := range grains {
		enc := pl.encode(encodeOptions{grain: g, withContainers: true})
		solution, err := enc.solve(pl.budget)
		if err != nil {
			return nil, provider.ErrNoPlacement
		}
		if g == slices.Max(grains) {
			p := pl.decode(enc, solution)
			pl.assign(p.Machines)
			if err := pl.settle(before, draft, p.Hosts); err != nil {
				return nil, err
			}
		}
	}
	return pl.plan(before, draft, nil)
}
