package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/models"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// maxCommitAttempts bounds how often a run plans again because others have overtaken it.
const maxCommitAttempts = 100

// reserve records the plan, once it is known that berth can carry it out.
func (r *run) reserve(ctx context.Context) (*provider.Plan, error) {
	if saved := r.request.Plan; saved != nil {
		if err := r.validate(ctx, saved); err != nil {
			return nil, err
		}
		if err := r.checkStillFree(ctx, saved); err != nil {
			return nil, err
		}
		return r.commit(ctx, saved)
	}
	for attempt := 1; ; attempt++ {
		plan, err := r.plan(ctx)
		if attempt == 1 {
			refreshed, refreshErr := r.refreshCapacity(ctx, plan, err)
			if refreshErr != nil {
				return nil, refreshErr
			}
			if refreshed {
				continue
			}
		}
		if err == nil {
			err = r.validate(ctx, plan)
		}
		if err != nil || len(plan.Changes) == 0 {
			return plan, err
		}
		// Validating may call a source, so it cannot be done again under the store's lock, as planning can.
		recorded, err := r.commit(ctx, plan)
		if !errors.Is(err, provider.ErrStale) || attempt == maxCommitAttempts {
			return recorded, err
		}
	}
}

func (r *run) plan(ctx context.Context) (*provider.Plan, error) {
	request := r.request.Request
	return models.Plan(ctx, r.DB, request.Model, func(snap state.Snapshot) (*provider.Plan, error) {
		if err := snap.MustExist(); err != nil && len(request.Applications)+len(request.Hosts) == 0 && request.Runbook == nil {
			return nil, err
		}
		return models.Place(ctx, request)(snap)
	})
}

// commit records a plan, and notes the machines that it adds, unless it was recorded before.
func (r *run) commit(ctx context.Context, plan *provider.Plan) (*provider.Plan, error) {
	recorded, err := models.Commit(ctx, r.DB, plan)
	if err == nil && len(recorded.Changes) > 0 {
		for _, h := range plan.Hosts {
			r.added[h.Machine] = h.State == provider.Planned
		}
	}
	return recorded, err
}

// refreshCapacity reads again the sources of capacity that a plan rests on or, if it was refused,
// might have. Room changes by the minute and is quick to read. It reports whether it read any.
func (r *run) refreshCapacity(ctx context.Context, plan *provider.Plan, planErr error) (bool, error) {
	if planErr != nil && !errors.Is(planErr, provider.ErrNoPlacement) {
		return false, nil
	}
	configs, err := r.Sources.List(ctx)
	var names []string
	for _, config := range configs {
		if r.Sources.Types[config.Type].Capacity && (plan == nil || sources.TakesFrom(plan, config.Name)) {
			names = append(names, config.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return false, err
	}
	if _, err = r.Sources.Refresh(ctx, names, provider.Operator{}); err != nil && plan == nil {
		return false, nil // the refusal stands, and says how old its copy is
	}
	return err == nil, err
}

// validate says all that stands in the way of provisioning a plan.
func (r *run) validate(ctx context.Context, plan *provider.Plan) error {
	machineNamed := func(string) (m inventory.Machine, known bool) { return m, false }
	err := r.DB.View(ctx, func(tx *state.Tx) (err error) {
		if r.configs, err = tx.Sources(); err == nil {
			r.profiles, err = tx.Profiles()
		}
		if err != nil || len(r.configs) == 0 || r.request.ReleaseOnly {
			return err
		}
		fleet, err := tx.Inventory()
		if err == nil {
			machineNamed = fleet.Machine
		}
		return err
	})
	if err != nil || r.request.ReleaseOnly {
		return err
	}
	var reasons []string
	hostsByReason := map[string][]string{}
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		m, _ := machineNamed(h.Machine)
		if member, _ := machineNamed(m.Member); member.Unavailable != "" && h.State != provider.Planned && !h.Owned {
			continue // it is planned again, and validated then
		}
		if err := r.validateHost(ctx, &plan.Model, h, m); err != nil {
			reason := err.Error()
			if hostsByReason[reason] == nil {
				reasons = append(reasons, reason)
			}
			hostsByReason[reason] = append(hostsByReason[reason], h.ID)
		}
	}
	var mistakes document.Mistakes
	for _, reason := range reasons {
		mistakes.Add(document.Position{}, "cannot provision host %s: %s", spelling.Some(hostsByReason[reason], 1, 1), reason)
	}
	// A host that is yet to come up may get an agent from its user data, which an earlier run may have brought.
	willJoin := func(h *provider.Host) bool {
		return r.provisions(&plan.Model, h) && h.State != provider.Ready && (r.request.UserData != "" || r.request.Join || h.Owned)
	}
	mistakes.AddError(document.Position{}, r.DB.View(ctx, func(tx *state.Tx) error { return validateContainers(tx, &plan.Model, willJoin) }))
	return mistakes.Err()
}

// validateContainers says why berth could not make the containers that a model lacks.
func validateContainers(tx *state.Tx, model *provider.Model, willJoin func(*provider.Host) bool) error {
	var mistakes document.Mistakes
	var lookup health.Lookup
	if !tx.Empty() && len(model.Containers) > 0 {
		fleet, err := tx.Inventory()
		if err != nil {
			return err
		}
		lookup = fleet.Machine
	}
	mistakes.AddError(document.Position{}, containers.Validate(tx, model, func(h *provider.Host) bool {
		finding := lookup.Of(model, h)
		if !finding.Lost() || h.State == provider.Planned {
			return willJoin(h)
		}
		// One that has not been started is planned again instead.
		if health.Running(h) {
			mistakes.Add(document.Position{}, "cannot make the containers of host %s: %s %s; %s", h.ID, h.Machine, finding.Miss(), models.WayOut(model, h, finding.Miss()))
		}
		return true
	}))
	return mistakes.Err()
}

func (r *run) validateHost(ctx context.Context, model *provider.Model, h *provider.Host, m inventory.Machine) error {
	if !r.provisions(model, h) || h.State == provider.Ready {
		return nil
	}
	driver, err := r.driver(ctx, h.Source)
	if err != nil {
		return err
	}
	request := r.requestFor(model, h)
	request.Machine = m
	if err := driver.Validate(ctx, request); err != nil || !r.joins(h) {
		return err
	}
	return r.Joiner.CheckJoin(ctx, h.Machine, r.request.Servers)
}

// checkStillFree refuses a saved plan whose machines have been taken since, before anything is recorded.
func (r *run) checkStillFree(ctx context.Context, saved *provider.Plan) error {
	snap, err := r.DB.Snapshot(ctx, saved.Name)
	if err != nil || r.request.ReleaseOnly || snap.Revision != saved.Basis.Revision {
		return err
	}
	r.model, r.jobs = snap.Model, nil
	for _, h := range saved.Hosts {
		if r.hasAPI(h.Source) && h.State == provider.Planned {
			r.jobs = append(r.jobs, &job{host: h, goal: checkFree})
		}
	}
	if len(r.jobs) == 0 {
		return nil
	}
	if err := r.DB.View(ctx, r.dropUntrustedJobs); err != nil || len(r.jobs) == 0 {
		return err
	}
	if err := r.DB.View(ctx, r.readReports); err != nil {
		return err
	}
	r.observe(ctx, r.jobs)
	if err := errors.Join(ctx.Err(), r.failure()); err != nil {
		return err
	}
	if err := r.DB.Update(ctx, r.saveReports); err != nil {
		return err
	}
	for _, j := range r.jobs {
		if j.status.Phase == source.Lost {
			return fmt.Errorf("%w: %s", provider.ErrStale, j.loss())
		}
	}
	return nil
}

// dropUntrustedJobs leaves to the commit, which refuses them, the hosts of a saved plan that are not the caller's to take, or
// whose id is not their machine's. What a source shows for such an id would be stored as the report on another machine.
func (r *run) dropUntrustedJobs(tx *state.Tx) error {
	fleet, err := tx.Inventory()
	if err != nil {
		return err
	}
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool {
		m, known := fleet.Machine(j.host.Machine)
		if !known {
			return j.host.Guest == nil && !tx.Grant().Role.Includes(access.Admin)
		}
		return m.Source != j.host.Source || m.InstanceID != j.host.InstanceID || tx.CheckMachines(m.Name) != nil
	})
	return nil
}
