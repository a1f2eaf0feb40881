package store

import (
	"github.com/berth-project/berth/profiles/order"
)

// Furnishing is what one machine's agent is to keep in its LXD. It can outlast
// its model, while the agent has that model's containers still to delete.
type Furnishing struct {
	Model string `json:"model"`
	// Serial changes whenever a new answer is wanted, and the agent's answer repeats it.
	Serial string      `json:"serial"`
	Order  order.Order `json:"order"`
}

var furnishings = Shelf[Furnishing]{"furnishings"}

// Furnishings returns them all, by machine.
func (tx *Tx) Furnishings() (map[string]Furnishing, error) { return furnishings.All(tx) }

// PutFurnishing stores a machine's furnishing, or deletes it if it orders nothing.
// Agents' orders follow the models' revision, so it changes that.
func (tx *Tx) PutFurnishing(machine string, f Furnishing) error {
	tx.revisions.Models = newRevision()
	if len(f.Order.Profiles)+len(f.Order.Instances) == 0 {
		return furnishings.Delete(tx, machine)
	}
	return furnishings.Put(tx, machine, f)
}
