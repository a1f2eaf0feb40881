package control

import (
	"context"
	"slices"

	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
)

// Log implements access.Control.
func (c *Control) Log(ctx context.Context, limit int) ([]access.Entry, error) {
	caller := access.CallerOf(ctx)
	return state.Read(ctx, c.db, func(tx *state.Tx) ([]access.Entry, error) {
		switch {
		case tx.Empty() || limit <= 0:
			return nil, nil
		case caller.Role == access.Admin:
			return tx.Changes(limit)
		}
		fleet, err := tx.Inventory()
		if err != nil {
			return nil, err
		}
		// The limit is on what the caller sees, so read further back until there is that much.
		const growth = 8
		for read := limit; ; read *= growth {
			entries, err := tx.Changes(read)
			if err != nil {
				return nil, err
			}
			if seen := seenBy(caller, fleet, entries); len(seen) >= limit || len(entries) < read {
				return seen[max(0, len(seen)-limit):], nil
			}
		}
	})
}

// seenBy keeps the entries that a caller made, or that changed its models, or only machines.
// In those it keeps the names of its models and of the machines that it sees, and counts all others.
func seenBy(caller access.Credentials, fleet *placement.Fleet, entries []access.Entry) (seen []access.Entry) {
	for _, entry := range entries {
		var ownModel, anyModel, machine bool
		for i := range entry.What {
			w := &entry.What[i]
			isModels, isMachines, all := w.Kind == "models", w.Kind == "machines" || w.Kind == "reservations", len(w.Names)
			w.Names = slices.DeleteFunc(w.Names, func(name string) bool {
				// A machine that has gone may have been another's instance.
				seesMachine := len(caller.Models) == 0 || fleet.Has(name) && !fleet.Hides(name)
				named := isModels && caller.HasModel(name) || isMachines && seesMachine
				return !named
			})
			w.More += all - len(w.Names)
			anyModel = anyModel || isModels
			ownModel = ownModel || isModels && len(w.Names) > 0
			machine = machine || isMachines && len(w.Names) > 0
		}
		if entry.Who == caller.Name || ownModel || machine && !anyModel {
			seen = append(seen, entry)
		}
	}
	return seen
}
