package state

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement"
)

// FleetWith returns a fleet that has at least the named machines, if they exist, and some of the unheld ones that
// follow each by name. It is a placement.NewPart if reading the whole inventory would cost far more.
func (tx *Tx) FleetWith(names []string, neighbours int) (*placement.Fleet, error) {
	if tx.given != nil || tx.Empty() || tx.guard.IsLimited() || !tx.cache.isEmpty() {
		return tx.Fleet(names...)
	}
	census, err := tx.Census()
	if err != nil {
		return nil, err
	}
	if 8*len(names)*(1+neighbours) > census.Total() {
		return tx.Fleet(names...)
	}
	wanted, err := tx.withNeighbours(names, neighbours)
	if err != nil {
		return nil, err
	}
	keys := make([]inventory.LinkKey, len(wanted))
	for i, name := range wanted {
		keys[i] = inventory.NameLink(name)
	}
	machines, err := tx.MachinesLinkedBy(keys)
	if err != nil {
		return nil, err
	}
	inventory.Link(machines)
	read := make([]string, len(machines))
	for i := range machines {
		read[i] = machines[i].Name
	}
	holders, err := tx.HoldersOf(read)
	return placement.NewPart(machines, census.Linked()).WithHolders(holders), err
}

func (tx *Tx) withNeighbours(names []string, neighbours int) ([]string, error) {
	all := slices.Clone(names)
	if neighbours == 0 {
		return all, nil
	}
	// A model's machines often lie side by side, and have the same neighbours.
	reached := ""
	for _, name := range slices.Sorted(slices.Values(names)) {
		if name < reached {
			continue
		}
		next, err := tx.UnheldAfter(name, neighbours)
		if err != nil {
			return nil, err
		}
		if len(next) > 0 {
			all, reached = append(all, next...), next[len(next)/2]
		}
	}
	return all, nil
}
