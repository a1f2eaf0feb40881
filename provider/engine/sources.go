package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// AddSource implements provider.Sources.
func (e *Engine) AddSource(ctx context.Context, config provider.Source, operator provider.Operator) (*provider.Refresh, error) {
	e.runs.RLock()
	defer e.runs.RUnlock()
	config.Type = strings.ToLower(strings.TrimSpace(config.Type))
	kind, err := typeOf(config)
	if err != nil {
		return nil, err
	}
	if named := (inventory.Machine{Source: strings.ToLower(config.Name)}); !provider.ValidName(config.Name) || !named.Controlled() {
		return nil, document.Mistakes{{Message: fmt.Sprintf(
			"%q cannot name a source: use letters, digits, dots, hyphens and underscores, and none of manual, agent and juju", config.Name)}}
	}
	if e.state == "" {
		return nil, provider.ErrNoState
	}
	connected, err := kind.Connect(ctx, config)
	if err == nil {
		err = e.update(ctx, func(s *session) error { return s.putSource(connected) })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add source %s: %w", config.Name, err)
	}
	return e.refresh(ctx, []string{config.Name}, operator)
}

func typeOf(config provider.Source) (source.Type, error) {
	kind, known := sourceTypes[config.Type]
	if !known {
		return kind, document.Mistakes{{Message: fmt.Sprintf(
			"%q is not a type of source: use %s", config.Type, strings.Join(slices.Sorted(maps.Keys(sourceTypes)), " or "))}}
	}
	return kind, nil
}

func (s *session) putSource(config provider.Source) error {
	sources, err := s.sources()
	if err != nil {
		return err
	}
	was, known := findSource(sources, config.Name)
	if known && (was.Type != config.Type || was.Name != config.Name) {
		return fmt.Errorf("there is a source %s of type %s already", was.Name, was.Type)
	}
	config.Refreshed, config.Machines = was.Refreshed, was.Machines
	return s.tx.PutSource(config)
}

func (s *session) sources() ([]provider.Source, error) {
	if s.tx == nil {
		return nil, nil
	}
	return s.tx.Sources()
}

// storedSources holds the keys.
func (e *Engine) storedSources(ctx context.Context) (sources []provider.Source, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		sources, err = s.sources()
		return err
	})
	return sources, err
}

func findSource(sources []provider.Source, name string) (provider.Source, bool) {
	at := slices.IndexFunc(sources, func(s provider.Source) bool { return strings.EqualFold(s.Name, name) })
	if at < 0 {
		return provider.Source{}, false
	}
	return sources[at], true
}

func noSource(name string) error { return fmt.Errorf("source %q: %w", name, provider.ErrNotFound) }

// Sources implements provider.Sources.
func (e *Engine) Sources(ctx context.Context) ([]provider.Source, error) {
	sources, err := e.storedSources(ctx)
	for i := range sources {
		sources[i].Key = ""
	}
	return sources, err
}

// RemoveSource implements provider.Sources.
func (e *Engine) RemoveSource(ctx context.Context, name string) ([]provider.Change, error) {
	return e.updateWithChanges(ctx, func(s *session) ([]provider.Change, error) {
		sources, err := s.sources()
		if err != nil {
			return nil, err
		}
		config, known := findSource(sources, name)
		if !known {
			return nil, noSource(name)
		}
		machines, err := s.machinesOf(config.Name)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(machines, func(m inventory.Machine) bool { return m.Model != "" }); at >= 0 {
			return nil, fmt.Errorf("cannot remove source %s, which has machine %s: %w (%s)", config.Name, machines[at].Name, provider.ErrHeld, machines[at].Model)
		}
		changes, err := s.dropReports(config.Name, machines)
		if err != nil {
			return nil, err
		}
		return append(changes, provider.Change{Action: provider.RemoveSource, Name: config.Name}), s.tx.DeleteSource(config.Name)
	})
}

// ages says how old the stored copy is, of each source that a plan takes machines from or, for a nil plan, could have.
func ages(sources []provider.Source, plan *provider.Plan) (notices []string) {
	for _, config := range sources {
		switch {
		case plan != nil && !takesFrom(plan, config.Name):
		case config.Refreshed == 0:
			notices = append(notices, fmt.Sprintf("source %s has never been read: run berth sources refresh", config.Name))
		default:
			age := humanize.Time(config.Refreshed.Std())
			if time.Since(config.Refreshed.Std()) < time.Minute {
				age = "less than a minute ago"
			}
			notices = append(notices, fmt.Sprintf("planned on the copy of source %s that was read %s; berth sources refresh renews it", config.Name, age))
		}
	}
	return notices
}

// takesFrom reports whether a plan has a new host on a machine of a source.
func takesFrom(plan *provider.Plan, name string) bool {
	return slices.ContainsFunc(plan.Hosts, func(h provider.Host) bool { return h.State == provider.Planned && h.Source == name })
}
