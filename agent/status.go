package agent

import (
	"fmt"
	"slices"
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
	// Model and Host are the machine's place, as last heard.
	Model string `json:"model,omitzero"`
	Host  string `json:"host,omitzero"`
}

// Status makes no network call.
func (a *Agent) Status() (Status, error) {
	m, err := a.load()
	if err != nil {
		return Status{}, err
	}
	leaf, err := m.Leaf()
	if m.Certificate == "" {
		return Status{Reason: "this host has not joined"}, nil
	} else if err != nil {
		return Status{}, fmt.Errorf("cannot read the certificate in %s: %w", a.path(), err)
	}
	report := a.describe(m.Settings)
	switch difference := m.Marks.differ(a.marks(&report)); {
	case difference != "":
		return Status{Reason: fmt.Sprintf("this host is a copy of machine %s, with %s: join with a token of its own", m.Machine, difference)}, nil
	case m.Removed:
		return Status{Reason: api.ErrRemoved.Message}, nil
	case time.Now().After(leaf.NotAfter):
		return Status{Reason: "this host's certificate has expired: join again with a new token"}, nil
	}
	return Status{
		Joined: true, Machine: m.Machine, Authority: m.Pin(), Expires: leaf.NotAfter, Zone: m.Settings.Zone, Tags: m.Settings.Tags,
		Servers: slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Servers, m.Learnt)))), Model: m.Model, Host: m.Host,
	}, nil
}
