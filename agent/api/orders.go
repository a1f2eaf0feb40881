package api

import (
	"encoding/json/v2"

	"github.com/berth-project/berth/trust"
)

// Orders are all that is wanted of one machine: a state to reach, not steps to
// take. A server sends them whole on each new stream, and whenever they change.
type Orders struct {
	// Model holds the machine, as the host with the id Host.
	Model string     `json:"model,omitzero"`
	Host  string     `json:"host,omitzero"`
	LXD   *LXDOrders `json:"lxd,omitzero"`
}

// Digest is equal for equal orders, and empty for none.
func (o Orders) Digest() string {
	// Orders are read from JSON, so they can be written as JSON.
	text, _ := json.Marshal(o, json.Deterministic(true))
	if string(text) == "{}" {
		return ""
	}
	return trust.Digest(text)[:16]
}

// Outcome is how far an agent got with its orders.
type Outcome struct {
	// Orders is the digest of the orders that this answers.
	Orders string      `json:"orders,omitzero"`
	Error  string      `json:"error,omitzero"`
	LXD    *LXDOutcome `json:"lxd,omitzero"`
}
