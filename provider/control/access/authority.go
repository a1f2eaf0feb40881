package access

import (
	"slices"
	"time"
)

// Authority is a state's certificate authority, and how far its clients have followed its last rotation.
type Authority struct {
	Pin     string    `json:"pin"`
	Created time.Time `json:"created"`
	// Former are the pins of those that it replaced, the latest first. Their keys are gone.
	Former []string `json:"former,omitempty"`
	// Retired is set once all of those are.
	Retired bool `json:"retired,omitzero"`
	// Agents counts all the agents.
	Agents int `json:"agents"`
	// Behind are those that still trust a former authority.
	Behind Holders `json:"behind,omitzero"`
	// OldAgents are the machines among them whose agent is of the first release, and cannot follow a rotation.
	OldAgents []string `json:"old-agents,omitempty"`
}

// RotateRequest asks for a new authority.
type RotateRequest struct {
	// Force goes on even if that cuts off Authority.OldAgents until they are upgraded.
	Force bool
}

// Holders names some of those who have a way into a server. Each list is sorted.
type Holders struct {
	Operators []string `json:"operators,omitempty"`
	// Tokens are ids.
	Tokens []string `json:"tokens,omitempty"`
	// Agents are their machines' names.
	Agents []string `json:"agents,omitempty"`
}

// Empty reports whether it names nobody.
func (h Holders) Empty() bool { return len(h.Operators)+len(h.Tokens)+len(h.Agents) == 0 }

// Sort puts each list in order.
func (h Holders) Sort() {
	slices.Sort(h.Operators)
	slices.Sort(h.Tokens)
	slices.Sort(h.Agents)
}
