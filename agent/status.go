package agent

import (
	"fmt"
	"time"

	"github.com/berth-project/berth/agent/api"
)

// Status is whether a host has joined, as far as its own files tell.
type Status struct {
	Joined bool `json:"joined"`
	// Reason says why it has not.
	Reason  string `json:"reason,omitzero"`
	Machine string `json:"machine,omitzero"`
	// Authority is the digest that the server's tokens pin.
	Authority string    `json:"authority,omitzero"`
	Servers   []string  `json:"servers,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
	Zone      string    `json:"zone,omitzero"`
	Tags      []string  `json:"tags,omitempty"`
	// Model and Host are from the latest assignment.
	Model string `json:"model,omitzero"`
	Host  string `json:"host,omitzero"`
}

// joinState is what Status.Reason puts into words.
type joinState int

const (
	notJoined joinState = iota
	joined
	cloned
	removed
	expired
)

// Status reads the agent's file. It makes no network call.
func (a *Agent) Status() (Status, error) {
	f, err := a.load()
	if err != nil {
		return Status{}, err
	}
	status, _, err := a.statusOf(f)
	return status, err
}

func (a *Agent) statusOf(f *identityFile) (Status, joinState, error) {
	if f.Certificate == "" {
		return Status{Reason: "this host has not joined"}, notJoined, nil
	}
	leaf, err := f.Leaf()
	if err != nil {
		return Status{}, notJoined, fmt.Errorf("cannot read the certificate in %s: %w", a.path(), err)
	}
	machine := a.probe(f.Settings)
	mismatch := f.Fingerprint.mismatch(a.fingerprint(&machine))
	switch {
	case mismatch != "":
		reason := fmt.Sprintf("this host is a copy of machine %s, with %s: join with a token of its own", f.Machine, mismatch)
		return Status{Reason: reason}, cloned, nil
	case f.Removed:
		return Status{Reason: api.ErrRemoved.Message}, removed, nil
	case time.Now().After(leaf.NotAfter):
		return Status{Reason: "this host's certificate has expired: join again with a new token"}, expired, nil
	}
	return Status{
		Joined: true, Machine: f.Machine, Authority: f.Pin(), Servers: f.servers(), Expires: leaf.NotAfter,
		Zone: f.Settings.Zone, Tags: f.Settings.Tags, Model: f.Model, Host: f.Host,
	}, joined, nil
}
