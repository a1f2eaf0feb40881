package provider

import (
	"context"
	"time"

	"github.com/berth-project/berth/inventory"
)

// Sources keeps the APIs that machines come from.
type Sources interface {
	// AddSource checks a source, stores it and reads its machines. Adding one
	// again under its name replaces its settings and its key.
	AddSource(ctx context.Context, source Source, operator Operator) (*Refresh, error)
	// Sources lists the sources by name, without their keys.
	Sources(ctx context.Context) ([]Source, error)
	// RefreshSources reads the machines of the named sources again, or of all.
	RefreshSources(ctx context.Context, names []string, operator Operator) (*Refresh, error)
	// RemoveSource forgets a source and its machines, unless a model holds one (ErrHeld).
	RemoveSource(ctx context.Context, name string) ([]Change, error)
}

// Source is an API that gives out machines.
type Source struct {
	Name string `json:"name"`
	Type string `json:"type"`
	URL  string `json:"url"`
	Key  Secret `json:"-"`
	// CA holds, in PEM, the certificates to trust instead of the system's.
	CA string `json:"ca,omitzero"`
	// Pools, unless empty, are the only ones to take machines from.
	Pools []string `json:"pools,omitempty"`
	// DomainTags says which of its tags name failure domains. For LXD those are cluster groups.
	DomainTags inventory.DomainTags `json:"domain-tags,omitempty"`
	// Options are settings that only its type understands. None is secret.
	Options map[string]string `json:"options,omitempty"`

	// Refreshed is when its machines were last read, and Machines how many there were.
	Refreshed Time `json:"refreshed,omitzero"`
	Machines  int  `json:"machines"`
	// Failure says why the latest attempt to read them failed, if it did.
	Failure string `json:"failure,omitzero"`
}

// Refresh is the outcome of reading sources.
type Refresh struct {
	Sources []Source `json:"sources"`
	Changes []Change `json:"changes"`
	Notices []string `json:"notices,omitempty"`
}

// RemoveSource is the action of forgetting a source.
const RemoveSource Action = "remove-source"

// Time is a moment, in seconds since 1970. Its text is RFC 3339.
type Time int64

// Std gives the moment as the time package has it.
func (t Time) Std() time.Time { return time.Unix(int64(t), 0).UTC() }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) { return t.Std().MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	var moment time.Time
	err := moment.UnmarshalText(text)
	*t = Time(moment.Unix())
	return err
}
