package cli

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// selectMachines lists the machines that meet a query, and any of the selectors if there are some.
func selectMachines(ctx context.Context, p provider.Provider, query provider.MachineQuery, selectors []string) (*provider.MachineList, error) {
	// Plain names are the common case, and need no pass over the fleet.
	query.Names = selectors
	list, err := p.Machines(ctx, query)
	if !errors.Is(err, provider.ErrNotFound) {
		return list, err
	}
	all, err := p.Machines(ctx, provider.MachineQuery{})
	if err != nil {
		return nil, err
	}
	selection, err := inventory.Select(pointersTo(all.Machines), selectors)
	if errors.Is(err, inventory.ErrNoMatch) {
		return nil, advise(err, listedBy["machines"])
	}
	if err != nil {
		return nil, err
	}
	list = all
	if query.FreeOnly || !query.Constraints.IsZero() {
		query.Names = nil
		if list, err = p.Machines(ctx, query); err != nil {
			return nil, err
		}
	}
	chosen := layout.SetOf(selection.Names)
	list.Machines = slices.DeleteFunc(list.Machines, func(m inventory.Machine) bool { return !chosen[m.Name] })
	return list, nil
}

func pointersTo(machines []inventory.Machine) iter.Seq[*inventory.Machine] {
	return func(yield func(*inventory.Machine) bool) {
		for i := range machines {
			if !yield(&machines[i]) {
				return
			}
		}
	}
}

// holdersOf returns the status of each model that holds any of some machines, if the caller may see it.
func holdersOf(ctx context.Context, p provider.Provider, machines []inventory.Machine) (models []*provider.Plan, _ error) {
	seen := map[string]bool{"": true, provider.OtherModel: true}
	for i := range machines {
		name := machines[i].Model
		if seen[name] {
			continue
		}
		seen[name] = true
		switch status, err := p.Status(ctx, name); {
		case err == nil:
			models = append(models, status)
		case !errors.Is(err, provider.ErrNotFound) && !errors.Is(err, provider.ErrForbidden):
			return nil, err
		}
	}
	return models, nil
}
