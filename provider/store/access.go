package store

import (
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/trust"
)

// The shelves.
var (
	Authority = Shelf[trust.Identity]{"authority"}
	Tokens    = Shelf[Token]{"tokens"}
	Operators = Shelf[access.Operator]{"operators"}
	Servers   = Shelf[Server]{"servers"}
	// Presence lists, for each server, the agents that are connected to it.
	Presence = Shelf[[]string]{"presence"}
)

// Token is a token, and the digest of its secret.
type Token struct {
	access.Token
	Digest string `json:"digest"`
}

// Server is a run of a server.
type Server struct {
	Addresses []string  `json:"addresses"`
	Started   time.Time `json:"started"`
	// Beat goes up for as long as the server works, so that others need not trust its clock.
	Beat    int64 `json:"beat"`
	Stopped bool  `json:"stopped,omitzero"`
	// Agents holds the checksum of each agent that it serves.
	Agents map[inventory.Arch]string `json:"agents,omitempty"`
}
