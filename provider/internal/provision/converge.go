package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

// convergeSources repairs the profiles of the hosts that are instances in an LXD source, attaches
// those that they lack, and records what each host's operator should know.
func (r *run) convergeSources(ctx context.Context) error {
	var report containers.Report
	statuses := map[string]lxdstate.InstanceStatus{} // by machine
	for _, config := range r.configs {
		if !r.typeOf(config.Name).Capacity {
			continue
		}
		if err := r.convergeSource(ctx, config.Name, statuses, &report); err != nil {
			report.Failures = append(report.Failures, fmt.Errorf("source %s: %w", config.Name, err))
		}
	}
	if len(statuses) == 0 {
		return errors.Join(report.Failures...)
	}
	// A deploy tool's hosts have no jobs, so nothing else in a run notes where they are and whether they are up.
	observeErr := r.Sources.ObserveHosts(ctx, r.model.Name, func(h *provider.Host) bool {
		_, seen := statuses[h.Machine]
		return seen && h.State.WithTool()
	})
	editErr := r.editModel(ctx, func(_ *state.Tx, model *provider.Model) error {
		for i := range model.Hosts {
			h := &model.Hosts[i]
			if status, seen := statuses[h.Machine]; seen {
				r.recordInstance(h, &status, &report)
			}
		}
		return nil
	})
	r.addReport(report)
	return errors.Join(append(report.Failures, observeErr, editErr)...)
}

func (r *run) recordInstance(h *provider.Host, status *lxdstate.InstanceStatus, report *containers.Report) {
	containers.ApplyStatus(&h.Instance, status)
	report.AddInstance("host", h.ID, h.Machine, &h.Instance, status)
	if status.Phase == lxdstate.Running {
		return
	}
	// The inventory has it as down. Only an apply would clear a condition, which would so outlast the outage.
	lifecycle.SetCondition(&h.Instance, provider.Condition{})
	if !slices.ContainsFunc(r.jobs, func(j *job) bool { return j.host.Machine == h.Machine && j.err != nil }) {
		why := cmp.Or(status.Warning(), "instance "+status.Name+" has never been started")
		report.Failures = append(report.Failures, fmt.Errorf("host %s (%s) is down: %s", h.ID, h.Machine, why))
	}
}

func (r *run) convergeSource(ctx context.Context, name string, statuses map[string]lxdstate.InstanceStatus, report *containers.Report) error {
	var desired lxdstate.Desired
	var machines, profileNames []string
	addressless := map[string]bool{}
	for i := range r.model.Hosts {
		h := &r.model.Hosts[i]
		if h.Source != name || h.State != provider.Ready && !h.State.WithTool() {
			continue
		}
		spec := r.specsOf(r.model).Host(h)
		desired.Instances = append(desired.Instances, spec)
		machines = append(machines, h.Machine)
		profileNames = append(profileNames, spec.Profiles...)
		addressless[spec.Name] = h.Address == ""
	}
	if len(machines) == 0 {
		return nil
	}
	driver, err := r.driver(ctx, name)
	if err != nil {
		return err
	}
	desired.Profiles = containers.ProfilesNamed(r.profiles, profileNames)
	observed, err := driver.(source.InstanceDriver).Converge(ctx, desired, addressless)
	if err != nil {
		return err
	}
	report.AddProfiles(name, observed)
	for i, status := range observed.Instances {
		statuses[machines[i]] = status
	}
	// recordInstance names the hosts that are down.
	observed.Instances = slices.DeleteFunc(observed.Instances, func(s lxdstate.InstanceStatus) bool { return s.Phase != lxdstate.Running })
	return observed.Err()
}
