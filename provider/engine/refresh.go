package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// RefreshSources implements provider.Sources.
func (e *Engine) RefreshSources(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	e.runs.RLock()
	defer e.runs.RUnlock()
	return e.refresh(ctx, names, operator)
}

func (e *Engine) refresh(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	sources, err := e.storedSources(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, known := findSource(sources, name); !known {
			return nil, noSource(name)
		}
	}
	result := &provider.Refresh{}
	var failures []error
	for _, config := range sources {
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, config.Name) }) {
			continue
		}
		// One source that is down must not leave the others unread.
		if err := e.refreshSource(ctx, config, operator, result); err != nil {
			failures = append(failures, fmt.Errorf("cannot read source %s: %w", config.Name, err))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return result, nil
}

func (e *Engine) refreshSource(ctx context.Context, config provider.Source, operator provider.Operator, result *provider.Refresh) error {
	api, err := openSource(ctx, config)
	if err != nil {
		return err
	}
	defer api.Close()
	if err := e.recognize(ctx, api.Driver); err != nil {
		return err
	}
	var reports []inventory.Machine
	var count atomic.Int64
	began, hush := time.Now(), narrate(operator, config.Name, &count)
	notices, err := api.List(ctx, func(m inventory.Machine) {
		m.Source = config.Name
		if err := inventory.Validate([]inventory.Machine{m}); err != nil {
			result.Notices = append(result.Notices, fmt.Sprintf("source %s: left out %v", config.Name, err))
			return
		}
		reports = append(reports, m)
		count.Add(1)
	})
	if hush(); err != nil {
		return err
	}
	changes, err := e.updateWithChanges(ctx, func(s *session) ([]provider.Change, error) {
		sources, err := s.sources()
		if err != nil {
			return nil, err
		}
		var known bool
		if config, known = findSource(sources, config.Name); !known {
			return nil, errors.New("it was removed meanwhile")
		}
		config.Refreshed, config.Machines = provider.Time(began.Unix()), len(reports)
		if err := s.tx.PutSource(config); err != nil {
			return nil, err
		}
		if err := s.adoptDump(config.Name, sources, reports); err != nil {
			return nil, err
		}
		return s.replaceReports(config.Name, reports)
	})
	config.Key = ""
	result.Sources, result.Changes, result.Notices = append(result.Sources, config), append(result.Changes, changes...), append(result.Notices, notices...)
	return err
}

// narrate tells how a source's list is coming on, until hush is called.
func narrate(operator provider.Operator, source string, count *atomic.Int64) (hush func()) {
	var narrator sync.WaitGroup
	began, ended := time.Now(), make(chan struct{})
	operator.Tell(provider.Progress{Message: "reading source " + source})
	narrator.Go(func() {
		for pause := time.Second; ; pause = min(2*pause, longestPoll) {
			select {
			case <-ended:
				return
			case <-time.After(pause):
				operator.Tell(provider.Progress{Message: fmt.Sprintf("source %s: %d machines after %s", source, count.Load(), time.Since(began).Round(time.Second))})
			}
		}
	})
	return func() {
		close(ended)
		narrator.Wait()
	}
}

// adoptDump makes a source's own the machines that were known only from a file of its output.
func (s *session) adoptDump(source string, sources []provider.Source, reports []inventory.Machine) error {
	fleet, err := s.inventory()
	if err != nil {
		return err
	}
	listed, edits := make(map[string]bool, len(reports)), map[string]edit{}
	for i := range reports {
		listed[reports[i].InstanceID] = true
	}
	for m := range fleet.All() {
		if _, reachable := findSource(sources, m.Source); !reachable && m.Controlled() && listed[m.InstanceID] {
			edits[m.Name] = changeReport(m.Source, func(m *inventory.Machine) { m.Source = source })
		}
	}
	_, err = s.editReports(edits)
	return err
}

// machinesOf lists a source's machines by name, with the models that hold them.
func (s *session) machinesOf(source string) ([]inventory.Machine, error) {
	fleet, err := s.inventory()
	if err != nil {
		return nil, err
	}
	var machines []inventory.Machine
	for m := range fleet.All() {
		if m.Source == source {
			listed, _ := fleet.Machine(m.Name)
			machines = append(machines, listed)
		}
	}
	slices.SortFunc(machines, func(a, b inventory.Machine) int { return strings.Compare(a.Name, b.Name) })
	return machines, nil
}

// replaceReports makes the inventory agree with all that a source lists.
func (s *session) replaceReports(source string, reports []inventory.Machine) ([]provider.Change, error) {
	stored, err := s.machinesOf(source)
	if err != nil {
		return nil, err
	}
	owned, err := s.ownedMachines(stored)
	if err != nil {
		return nil, err
	}
	listed := make(map[string]*inventory.Machine, len(reports))
	for i := range reports {
		listed[reports[i].InstanceID] = &reports[i]
	}
	var missing []string
	for _, m := range stored {
		if listed[m.InstanceID] == nil && m.Member == "" {
			missing = append(missing, m.Name)
		}
	}
	records, err := s.tx.Records(missing)
	if err != nil {
		return nil, err
	}
	var gone []inventory.Machine
	unlisted, ids := map[string]edit{}, map[string]string{}
	for _, m := range stored {
		switch report := listed[m.InstanceID]; {
		// MAAS hides a machine while another user has it, and a cordon must be there when it comes back.
		case report == nil && m.Model == "" && records[m.Name].Overrides == inventory.Overrides{}:
			gone = append(gone, m)
			continue
		// The record of a held instance is what counts against its member. One that was made
		// while the list was read, like another's of the same name, is listed as a stranger.
		case m.Member != "" && m.Model != "":
			delete(listed, m.InstanceID)
		case report == nil:
			unlisted[m.Name] = markGone(source)
		case owned[m.Name]:
			report.Name, report.Unavailable = m.Name, ""
		default:
			report.Name = m.Name
		}
		ids[inventory.NameKey(m.Name)] = m.InstanceID
	}
	reports = slices.DeleteFunc(reports, func(m inventory.Machine) bool { return listed[m.InstanceID] == nil })
	for i := range reports {
		// A machine keeps the name that it was first stored under, so its old one can come round again.
		if id, taken := ids[inventory.NameKey(reports[i].Name)]; taken && id != reports[i].InstanceID {
			reports[i].Name += "." + reports[i].InstanceID
		}
	}
	dropped, err := s.dropReports(source, gone)
	if err != nil {
		return nil, err
	}
	marked, err := s.editReports(unlisted)
	if err != nil {
		return nil, err
	}
	added, err := s.addMachines(reports)
	return slices.Concat(dropped, marked, added), err
}

// ownedMachines finds those of some machines that berth has taken at their source.
func (s *session) ownedMachines(machines []inventory.Machine) (map[string]bool, error) {
	owned, read := map[string]bool{}, map[string]bool{"": true}
	for _, m := range machines {
		if read[m.Model] {
			continue
		}
		read[m.Model] = true
		model, _, err := s.model(m.Model)
		if err != nil {
			return nil, err
		}
		for _, h := range model.Holding() {
			owned[h.Machine] = h.Owned
		}
	}
	return owned, nil
}
