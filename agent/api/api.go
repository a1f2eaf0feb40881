// Package api is the protocol between an agent and a server: lines of JSON over
// TLS, chosen by ALPN. It costs a server one goroutine for each agent.
//
// A connection is either one Join or Leave and its answer, or a stream that
// starts with a Hello. No message names a machine to act on: the certificate does.
//
// Both sides ignore fields that they do not know, so a field may be added freely. The exception
// is an Assignment, which an agent refuses whole if it does not know one of its fields.
package api

import (
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// Protocol is the ALPN name. Its number changes when old and new can no longer work together.
const Protocol = "berth-agent/1"

// FromAgent is a message to a server. An empty one is a heartbeat. The server
// answers each with one FromServer that has Ack or Refusal, once all in it is stored.
type FromAgent struct {
	Join  *Join  `json:"join,omitzero"`
	Leave bool   `json:"leave,omitzero"`
	Hello *Hello `json:"hello,omitzero"`
	// Host comes with Join, Leave and Hello, except from the first release.
	Host Host `json:"host,omitzero"`
	// Report is the whole machine. Join and Hello need one.
	Report  *inventory.Machine `json:"report,omitzero"`
	Outcome *Outcome           `json:"outcome,omitzero"`
	// Renew asks for a new certificate for the same key.
	Renew bool `json:"renew,omitzero"`
	// Authority is the pin that the agent trusts. It comes with Join and Hello, and once it has changed, except from the first release.
	Authority string `json:"authority,omitzero"`
}

// Host is what tells the host that an agent runs on from others. Each field is a digest, or empty if it is unknown.
type Host struct {
	// Firmware is of the UUID, which outlives an installation.
	Firmware string `json:"firmware,omitzero"`
	// MachineID is of /etc/machine-id.
	MachineID string `json:"machine-id,omitzero"`
	// Boot is of the kernel's boot id, the one thing that a copy of a whole VM does not share.
	Boot string `json:"boot,omitzero"`
}

// Join trades a token for a certificate.
type Join struct {
	Secret  trust.Secret `json:"secret"`
	Request []byte       `json:"request"`
	// Addresses are the machine's names and IP addresses, by which the inventory may know it already.
	Addresses []string `json:"addresses,omitempty"`
}

// Hello opens a stream.
type Hello struct {
	// Run is random for each process, and tells a reconnection from a second holder of the key.
	Run string `json:"run"`
}

// FromServer is an answer, or an assignment, which may come at any time.
type FromServer struct {
	Ack     bool     `json:"ack,omitzero"`
	Refusal *Refusal `json:"refusal,omitzero"`
	// Welcome comes with the answer to Join and Hello.
	Welcome *Welcome `json:"welcome,omitzero"`
	// Servers are the addresses of all the servers. They come with Welcome, and with the next answer after they change.
	Servers []string `json:"servers,omitempty"`
	// Certificate comes with the answer to Join and Renew, and unasked once the authority has been rotated.
	// Authority is the one to trust from now on. It comes with the answer to Join, and with Certificate to an agent that trusts a former one.
	Certificate string      `json:"certificate,omitzero"`
	Authority   string      `json:"authority,omitzero"`
	Assignment  *Assignment `json:"orders,omitzero"`
}

// Welcome tells an agent who it is.
type Welcome struct {
	Machine     string `json:"machine"`
	HeartbeatMS int64  `json:"heartbeat-ms"`
}

// Heartbeat is how often the server wants a message from the agent.
func (w *Welcome) Heartbeat() time.Duration { return time.Duration(w.HeartbeatMS) * time.Millisecond }

// MaxMissedHeartbeats is how many heartbeats of silence end a connection, on either side.
const MaxMissedHeartbeats = 3

// Refusal is a server's reason for ending a connection.
type Refusal struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Code is the kind of a refusal.
type Code string

// The codes.
const (
	BadToken  Code = "bad-token"
	BadReport Code = "bad-report"
	Denied    Code = "denied"
	// Removed means that the key belongs to no machine any more.
	Removed Code = "removed"
	// Unavailable means that the same message may succeed later, or at another server.
	Unavailable Code = "unavailable"
)

// ErrRemoved is the refusal of an agent whose machine is gone.
var ErrRemoved = &Refusal{Removed, "this machine was removed from the inventory, or another agent took its place: join again with a new token"}
