package machines

import (
	"errors"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
)

// Select finds the machines of the inventory that match any of some selectors, among those that the caller sees.
func Select(tx *state.Tx, selectors []string) (inventory.Selection, error) {
	if tx.Empty() {
		return inventory.Selection{}, notFoundError{errors.New("the inventory has no machines")}
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return inventory.Selection{}, err
	}
	seen := func(yield func(*inventory.Machine) bool) {
		for m := range fleet.All() {
			if (m.Member == "" || !fleet.Hides(m.Name)) && !yield(m) {
				return
			}
		}
	}
	selection, err := inventory.Select(seen, selectors)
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
