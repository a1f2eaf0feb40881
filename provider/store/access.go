package store

import (
	"maps"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

// The tables that only a server needs.
var (
	Authority   = Table[StoredAuthority]{"authority"}
	Tokens      = Table[Token]{"tokens"}
	Credentials = Table[access.Credentials]{"credentials"}
	Servers     = Table[Server]{"servers"}
	// Connections lists, for each server, the agents that are connected to it.
	Connections = Table[[]string]{"connections"}
)

// AuthorityName is that of the one row of Authority.
const AuthorityName = "root"

// StoredAuthority is the present certificate authority.
type StoredAuthority struct {
	trust.Identity
	// Retired is how many of those that it replaced have been retired, counting from the first.
	Retired int `json:"retired,omitzero"`
}

// Token is a token, and the digest of its secret.
type Token struct {
	access.Token
	Digest string `json:"digest"`
	// Model, if set, made the token for a machine that it was deploying. The token is good only while it holds that.
	Model string `json:"model,omitzero"`
}

// Server is a run of a server.
type Server struct {
	Addresses []string  `json:"addresses"`
	Started   time.Time `json:"started"`
	// Beat goes up for as long as the server works, so that others need not trust its clock.
	Beat int64 `json:"beat"`
	// Seen is the time of its last beat, by its own clock. It is only for people.
	Seen time.Time `json:"seen,omitzero"`
	// Expires is when a reader is to take it for dead, if it has not beaten again. Other servers go by Beat.
	Expires time.Time `json:"expires,omitzero"`
	// CanRefresh is set if it is willing to refresh the sources.
	CanRefresh bool `json:"can-refresh,omitzero"`
	Stopped    bool `json:"stopped,omitzero"`
	// Agents holds the checksum of each agent that it serves.
	Agents map[inventory.Arch]string `json:"agents,omitempty"`
}

// RunningServers returns the servers that have not stopped, by id.
func (tx *Tx) RunningServers() (map[string]Server, error) {
	servers, err := Servers.All(tx)
	maps.DeleteFunc(servers, func(_ string, server Server) bool { return server.Stopped })
	return servers, err
}
