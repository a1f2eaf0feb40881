package machines

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
)

// checkEdit refuses an operator any edit but of a cordon, or one that frees a machine.
func checkEdit(grant access.Grant, edit provider.MachineEdit) error {
	rest := edit.Set
	rest.Cordoned, rest.CordonReason = nil, nil
	if frees(edit) {
		rest.InUse = nil
	}
	if rest == (inventory.Overrides{}) && !slices.ContainsFunc(edit.Reset, func(key string) bool { return key != "cordoned" }) {
		return nil
	}
	return grant.Need(access.Admin, "setting more than a cordon or --free on a machine")
}

func frees(edit provider.MachineEdit) bool { return edit.Set.InUse != nil && *edit.Set.InUse == "" }

// checkFree lets an operator clear only what Juju or one of its own models has left on a machine.
func checkFree(tx *state.Tx, record inventory.Record) error {
	grant := tx.Grant()
	if grant.Role.Includes(access.Admin) {
		return nil
	}
	if err := tx.CheckMachines(record.Name()); err != nil {
		return err
	}
	for _, use := range record.Reconcile().Uses {
		switch use.Kind {
		case inventory.UseJuju, inventory.UseDetected, inventory.UseImported:
		case inventory.UseHandedOver, inventory.UseAbandoned:
			if !grant.HasModel(use.Model) {
				return fmt.Errorf("%w: %s was left in use by a model that the credentials lack: leave it out, or ask an admin", provider.ErrForbidden, record.Name())
			}
		default:
			return grant.Need(access.Admin, "freeing "+record.Name()+" of a use that is not Juju's or a model's")
		}
	}
	return nil
}
