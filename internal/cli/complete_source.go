package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// completionTimeout is how long a shell may be kept waiting for a server or a database.
const completionTimeout = 3 * time.Second

// nameSource is what completion reads: a state, or a server.
type nameSource interface {
	// MachineNames may list more than those with the prefix.
	MachineNames(prefix string) ([]string, error)
	Machines() ([]inventory.Machine, error)
	Census() (inventory.Census, error)
	Models() ([]provider.ModelSummary, error)
	Model(name string) (*provider.Model, int64, error)
	Sources() ([]provider.Source, error)
	Profiles() ([]profiles.Profile, error)
}

// readNames reads from the state or the server that the flags name. It never makes or migrates a state, and on any failure has no names.
func (a *app) readNames(ctx context.Context, read func(nameSource) ([]string, error)) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	var config provider.Config
	if a.locate(&config) != nil {
		return nil
	}
	if config.Server != "" {
		client, err := remote.Dial(ctx, config)
		if err != nil {
			return nil
		}
		defer client.Close()
		names, _ = read(serverNames{ctx, client})
		return names
	}
	s, err := store.OpenCurrent(ctx, config.State)
	if err != nil {
		return nil
	}
	defer s.Close()
	_ = s.View(ctx, func(tx *store.Tx) (err error) {
		names, err = read(tx)
		return err
	})
	return names
}

// serverNames is a nameSource that sees what its credentials may.
type serverNames struct {
	ctx context.Context
	p   provider.Provider
}

func (s serverNames) Machines() ([]inventory.Machine, error) {
	list, err := s.p.Machines(s.ctx, provider.MachineQuery{})
	if err != nil {
		return nil, err
	}
	return list.Machines, nil
}

func (s serverNames) MachineNames(string) ([]string, error) {
	machines, err := s.Machines()
	return namesOf(machines, func(m *inventory.Machine) string { return m.Name }), err
}

func (s serverNames) Census() (inventory.Census, error) {
	machines, err := s.Machines()
	census := inventory.Census{}
	for i := range machines {
		census.Add(machines[i].Traits(), 1)
	}
	return census, err
}

func (s serverNames) Model(name string) (*provider.Model, int64, error) {
	status, err := s.p.Status(s.ctx, name)
	return &cmp.Or(status, &provider.Plan{}).Model, 0, err
}

func (s serverNames) Models() ([]provider.ModelSummary, error) { return s.p.Models(s.ctx) }
func (s serverNames) Sources() ([]provider.Source, error)      { return s.p.Sources(s.ctx) }
func (s serverNames) Profiles() ([]profiles.Profile, error)    { return s.p.Profiles(s.ctx) }

func namesOf[T any](items []T, name func(*T) string) []string {
	names := make([]string, len(items))
	for i := range items {
		names[i] = name(&items[i])
	}
	return names
}
