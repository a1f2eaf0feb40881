package api

import (
	"fmt"

	"github.com/berth-project/berth/trust"
)

// Assignment is all that is wanted of one machine: a state to reach, not steps to
// take. A server sends it whole on each new stream, and whenever it changes.
type Assignment struct {
	// Model holds the machine, as the host with the id Host.
	Model string   `json:"model,omitzero"`
	Host  string   `json:"host,omitzero"`
	LXD   *LXDTask `json:"lxd,omitzero"`

	// These are set on an assignment that arrived with a field which this version does not know.
	unknownField   string
	receivedDigest string
}

// UnmarshalJSON notes a field that it does not know, at any depth, for Err to report.
func (a *Assignment) UnmarshalJSON(text []byte) error {
	type withoutMethods Assignment
	unknownField, err := decode(text, (*withoutMethods)(a))
	if unknownField != "" {
		a.unknownField = unknownField
		a.receivedDigest = digest(text)
	}
	return err
}

// Err is set if the assignment has a field that this version does not know. An agent must
// then carry out none of it, since that field may change the meaning of the others.
func (a Assignment) Err() error {
	if a.unknownField == "" {
		return nil
	}
	return fmt.Errorf("the agent does not know the field %q of its assignment, and has carried out none of it: upgrade berth-agent", a.unknownField)
}

// Digest is equal for equal assignments, and empty for an empty one.
func (a Assignment) Digest() string {
	if a.receivedDigest != "" {
		return a.receivedDigest
	}
	text, _ := encode(a) // it was read from JSON, so it can be written as JSON
	if string(text) == "{}" {
		return ""
	}
	return digest(text)
}

func digest(text []byte) string { return trust.Digest(text)[:16] }

// Outcome is how far an agent got with its assignment.
type Outcome struct {
	// Assignment is the digest of the assignment that this answers.
	Assignment string `json:"orders,omitzero"`
	// Error says why the agent refused the whole assignment.
	Error string      `json:"error,omitzero"`
	LXD   *LXDOutcome `json:"lxd,omitzero"`
	// WatchesLXD says that the agent restores an instance's profiles as soon as LXD reports an edit. The first
	// release did so only at its next probe.
	WatchesLXD bool `json:"watches-lxd,omitzero"`
}
