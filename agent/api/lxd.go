package api

import "github.com/berth-project/berth/profiles/order"

// LXDOrders are what is wanted of the machine's LXD.
type LXDOrders struct {
	Serial string      `json:"serial"`
	Order  order.Order `json:"order"`
}

// LXDOutcome answers LXDOrders: at once, to say that they have come, and then whenever there is news.
type LXDOutcome struct {
	Serial string `json:"serial"`
	// At most one of these is set, and none while the agent is at work.
	Missing bool           `json:"missing,omitzero"` // the machine has no LXD
	Error   string         `json:"error,omitzero"`
	Result  *order.Outcome `json:"result,omitzero"`
}
