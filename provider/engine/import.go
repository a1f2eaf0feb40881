package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/juju"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

var errDryRun = errors.New("a dry run keeps nothing")

// Import implements provider.Handover.
func (e *Engine) Import(ctx context.Context, request provider.ImportRequest) (plan *provider.Plan, err error) {
	request.Running, request.Machines = *request.Running.Clone(), slices.Clone(request.Machines)
	layout.Sort(&request.Running)
	if err := admitRunning(&request); err != nil {
		return nil, err
	}
	err = e.update(ctx, func(s *session) (err error) {
		if plan, err = s.importModel(&request); err == nil && request.DryRun {
			return errDryRun
		}
		return err
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	return plan, nil
}

// admitRunning checks each machine alone, as two may well share a host name.
func admitRunning(request *provider.ImportRequest) error {
	var mistakes document.Mistakes
	for i := range request.Machines {
		m := &request.Machines[i].Machine
		admitted, err := admit([]inventory.Machine{*m})
		if mistakes.AddError(document.Position{}, err); err == nil {
			*m = admitted[0]
		}
	}
	return mistakes.Err()
}

func (s *session) importModel(request *provider.ImportRequest) (*provider.Plan, error) {
	model, _, err := s.model(request.Model)
	if err != nil {
		return nil, err
	}
	fleet, err := s.inventory()
	if err != nil {
		return nil, err
	}
	reports := reportsByHost(fleet, model, request.Machines)
	for i := range request.Running.Hosts {
		h := &request.Running.Hosts[i]
		h.Machine = reports[h.ID].Name
	}
	plan, err := juju.Merge(model, &request.Running, request.Undescribed)
	if err != nil {
		return nil, err
	}
	added, err := s.recordRunning(fleet, model, &plan.Model, reports)
	if err != nil {
		return nil, err
	}
	if fleet, err = s.inventory(); err != nil {
		return nil, err
	}
	if err := followTool(model, &plan.Model); err != nil {
		return nil, err
	}
	result := placement.Audit(fleet, &plan.Model)
	result.Changes, result.Differences, result.Notices = slices.Concat(plan.Changes, added), plan.Differences, plan.Notices
	return result, errors.Join(s.writeIfChanged(model, &result.Model), s.refurnish(model, &result.Model, nil))
}

// reportsByHost gives each host's report under the name that the inventory has, or will have, for its machine.
func reportsByHost(fleet *placement.Fleet, model *provider.Model, running []provider.RunningMachine) map[string]inventory.Machine {
	known := map[string]string{}
	for m := range fleet.All() {
		known[m.InstanceID] = m.Name
	}
	// A host that was handed over by its address has another id in the tool than in its source.
	for _, m := range model.Deployment.Machines {
		known[m.KnownAs] = m.Name
	}
	for _, h := range model.Former {
		known[h.KnownAs] = h.Machine
	}
	delete(known, "")
	reports := make([]inventory.Machine, len(running))
	for i := range running {
		reports[i] = running[i].Machine
	}
	names := identify(fleet, reports)
	byHost, taken := make(map[string]inventory.Machine, len(running)), make(map[string]bool, len(running))
	// Those with a known id choose first. Of two with the same id, the later is the living one.
	ids := map[string]bool{}
	for _, byID := range []bool{true, false} {
		for i, report := range slices.Backward(reports) {
			if name := known[report.InstanceID]; (name != "") != byID || ids[report.InstanceID] {
				continue
			} else if byID {
				names[i] = name
			} else if !fleet.Has(names[i]) {
				names[i] = byHostname(fleet, running[i].Hostname, names[i])
			}
			if taken[inventory.NameKey(names[i])] {
				names[i] += "." + running[i].Host
			}
			report.Name, ids[report.InstanceID] = names[i], report.InstanceID != ""
			byHost[running[i].Host], taken[inventory.NameKey(report.Name)] = report, true
		}
	}
	return byHost
}

func byHostname(fleet *placement.Fleet, hostname, otherwise string) string {
	short, _, _ := strings.Cut(hostname, ".")
	for _, name := range []string{hostname, short} {
		if m, found := fleet.Machine(name); found {
			return m.Name
		}
	}
	return otherwise
}

// recordRunning stores what the tool says of the machines that it has, and forgets its word on those that have left it.
func (s *session) recordRunning(fleet *placement.Fleet, before, after *provider.Model, reports map[string]inventory.Machine) (added []provider.Change, err error) {
	running := map[string]inventory.Machine{}
	var names []string
	for i := range after.Hosts {
		h := &after.Hosts[i]
		report, reported := reports[h.ID]
		if !reported || report.Name != h.Machine {
			continue
		}
		if m, _ := fleet.Machine(h.Machine); m.Model != "" && m.Model != after.Name {
			return nil, fmt.Errorf("cannot import machine %s (%s) into model %s: %w (%s); import into that model, or release the machine there",
				h.ID, h.Machine, after.Name, provider.ErrHeld, m.Model)
		}
		running[h.Machine], names = report, append(names, h.Machine)
	}
	remains := map[string]bool{}
	for _, m := range after.Deployment.Machines {
		remains[m.Name] = true
	}
	for _, m := range before.Deployment.Machines {
		if machine, _ := fleet.Machine(m.Name); !remains[m.Name] && (machine.Model == "" || machine.Model == after.Name) {
			names = append(names, m.Name)
		}
	}
	err = s.editRecords(names, func(name string, r store.Record) store.Record {
		report, runs := running[name]
		if !runs {
			return withoutReport(r, inventory.JujuSource)
		}
		if r.Reported.Name == "" {
			added = append(added, provider.Change{Action: provider.AddMachine, Name: name})
		}
		return markInUse(withReport(r, name, report), "in Juju model "+after.Deployment.Name)
	})
	if err == nil && fleet.Len()+len(added) > inventory.MaxMachines {
		err = document.Mistakes{{Message: inventory.ErrTooManyMachines.Error()}}
	}
	return added, err
}
