package machines

import (
	"errors"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
)

// Select finds the machines of the inventory that match any of some selectors.
func Select(tx *state.Tx, selectors []string) (inventory.Selection, error) {
	if tx.Empty() {
		return inventory.Selection{}, notFoundError{errors.New("the inventory has no machines")}
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return inventory.Selection{}, err
	}
	selection, err := inventory.Select(fleet.All(), selectors)
	switch {
	case errors.Is(err, inventory.ErrNoMatch):
		return selection, notFoundError{err}
	case err != nil:
		return selection, document.Mistakes{{Message: err.Error()}}
	}
	return selection, nil
}

// notFoundError is a provider.ErrNotFound in other words.
type notFoundError struct{ error }

func (notFoundError) Unwrap() error { return provider.ErrNotFound }
