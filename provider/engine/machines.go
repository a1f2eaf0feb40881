package engine

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// Machines implements provider.Inventory.
func (e *Engine) Machines(ctx context.Context, query provider.MachineQuery) (*provider.MachineList, error) {
	var fleet *placement.Fleet
	err := e.view(ctx, func(s *session) (err error) {
		fleet, err = s.fleet()
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := storedNames(fleet, query.Names); err != nil {
		return nil, err
	}
	machines, notices := fleet.Match(query)
	return &provider.MachineList{Machines: machines, Notices: notices}, nil
}

// storedNames spells each of some names as the fleet does, once.
func storedNames(fleet *placement.Fleet, names []string) ([]string, error) {
	stored := map[string]bool{}
	for _, name := range names {
		m, known := fleet.Machine(name)
		if !known {
			return nil, fmt.Errorf("machine %q: %w", name, provider.ErrNotFound)
		}
		stored[m.Name] = true
	}
	return slices.Sorted(maps.Keys(stored)), nil
}

// AddMachines implements provider.Inventory.
func (e *Engine) AddMachines(ctx context.Context, machines []inventory.Machine) ([]provider.Change, error) {
	machines, err := admit(machines)
	if err != nil {
		return nil, err
	}
	return e.updateWithChanges(ctx, func(s *session) ([]provider.Change, error) { return s.addMachines(machines) })
}

// EditMachines implements provider.Inventory.
func (e *Engine) EditMachines(ctx context.Context, edit provider.MachineEdit) ([]provider.Change, error) {
	return e.updateWithChanges(ctx, func(s *session) (_ []provider.Change, err error) {
		if edit.Names, err = s.storedNames(edit.Names); err != nil {
			return nil, err
		}
		return s.editMachines(edit)
	})
}

func (s *session) storedNames(names []string) ([]string, error) {
	// Names are nearly always typed as they are stored, which spares reading the whole inventory.
	if records, err := s.tx.Records(names); err != nil || len(records) == len(names) {
		return names, err
	}
	fleet, err := s.inventory()
	if err != nil {
		return nil, err
	}
	return storedNames(fleet, names)
}

func (s *session) editMachines(edit provider.MachineEdit) ([]provider.Change, error) {
	if len(edit.Names) == 0 {
		return nil, nil
	}
	records, err := s.tx.Records(edit.Names)
	if err != nil {
		return nil, err
	}
	var edited []store.Record
	var changes []provider.Change
	for _, name := range edit.Names {
		record, known := records[name]
		if !known {
			continue
		}
		overrides, changed, err := record.Overrides.Edit(edit.Set, edit.Reset)
		if err != nil {
			return nil, document.Mistakes{{Message: err.Error()}}
		}
		if err := inventory.Validate([]inventory.Machine{overrides.Apply(record.Reported)}); err != nil {
			return nil, err
		}
		if record.Overrides = overrides; len(changed) > 0 {
			edited = append(edited, record)
			changes = append(changes, provider.Change{Action: provider.ChangeMachine, Name: name, Detail: strings.Join(changed, ", ")})
		}
	}
	return changes, s.tx.PutRecords(edited)
}

// RemoveMachines implements provider.Inventory.
func (e *Engine) RemoveMachines(ctx context.Context, names []string) ([]provider.Change, error) {
	return e.updateWithChanges(ctx, func(s *session) (changes []provider.Change, err error) {
		if names, err = s.storedNames(names); err != nil {
			return nil, err
		}
		for _, name := range names {
			changes = append(changes, provider.Change{Action: provider.RemoveMachine, Name: name})
		}
		return changes, s.tx.DeleteMachines(names)
	})
}

// addMachines records what sources report of machines, known or new. A report
// replaces its own source's last one, and leaves the other sources' alone.
func (s *session) addMachines(reports []inventory.Machine) ([]provider.Change, error) {
	fleet, err := s.inventory()
	if err != nil {
		return nil, err
	}
	names, err := s.identify(fleet, reports)
	if err != nil {
		return nil, err
	}
	records, err := s.tx.Records(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fleet.Has(name) }))
	if err != nil {
		return nil, err
	}
	written := make([]store.Record, 0, len(reports)-len(records))
	var changes []provider.Change
	total := fleet.Len()
	for i, name := range names {
		was, known := records[name]
		record, action := withReport(was, name, reports[i]), provider.ChangeMachine
		switch {
		case !known:
			action, total = provider.AddMachine, total+1
		case reflect.DeepEqual(record, was):
			continue
		default:
			records[name] = record
		}
		written, changes = append(written, record), append(changes, provider.Change{Action: action, Name: name})
	}
	if total > inventory.MaxMachines {
		return nil, document.Mistakes{{Message: inventory.ErrTooManyMachines.Error()}}
	}
	return changes, s.tx.PutRecords(written)
}
