package models

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
)

// Status judges a model by all that is known of its machines and units.
func Status(tx *state.Tx, model string) (*provider.Plan, error) {
	// In a large fleet, the neighbours of a small model's machines nearly always show that each host has a spare.
	for _, neighbours := range []int{32, 256} {
		snap, err := tx.PartSnapshot(model, neighbours)
		if err != nil {
			return nil, err
		}
		status, err := statusOn(tx, snap)
		if err != nil || !snap.Fleet.IsPart() {
			return status, err
		}
		if snap.Fleet.NeededWhole() {
			break
		}
		if len(status.Verdict.NoSpare) == 0 {
			return status, nil
		}
	}
	snap, err := tx.Snapshot(model)
	if err != nil {
		return nil, err
	}
	return statusOn(tx, snap)
}

func statusOn(tx *state.Tx, snap state.Snapshot) (*provider.Plan, error) {
	if err := snap.MustExist(); err != nil {
		return nil, err
	}
	status := placement.Audit(snap.Fleet, snap.Model)
	status.Basis.Revision = snap.Revision
	if err := containers.ShowStatus(tx, &status.Model); err != nil {
		return nil, err
	}
	if err := judge(tx, snap, status); err != nil {
		return nil, err
	}
	status.Verdict.NoSpare = placement.MissingSpares(snap.Fleet, snap.Model, snap.Profiles)
	status.Notices = append(status.Notices, unverifiedNotices(snap)...)
	status.Notices = append(status.Notices, unreadRunbookNotices(snap)...)
	if len(health.Predecessors(snap.Model)) > 0 {
		status.Verdict.Awaited = awaitedUnits(&current(snap).Model)
	}
	return withProfilesChecked(snap, status)
}

// unverifiedNotices names the machines that count as the deploy tool's only because nothing says otherwise.
func unverifiedNotices(snap state.Snapshot) []string {
	var names []string
	for i, m := range snap.Fleet.MachinesOf(snap.Model) {
		if h := &snap.Model.Hosts[i]; m != nil && health.Unverified(h, m) {
			names = append(names, h.Machine)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("berth's key cannot see who has taken %s since the export; berth import shows whether it is Juju", spelling.And(names))}
}

func judge(tx *state.Tx, snap state.Snapshot, plan *provider.Plan) (err error) {
	health.Judge(plan, snap.Reports())
	// Without an allowance, an application is judged by its own majority.
	if plan.HasAllowances() {
		shared, err := sharedOSDs(tx, &plan.Model)
		if err != nil {
			return err
		}
		if shared != nil {
			judgeWithSharedOSDs(plan, shared)
		}
	}
	plan.Verdict.Evidence, err = evidence(tx, snap, &plan.Model)
	return err
}

// Unchanged shows a snapshot's model as a plan with no changes, and without the findings that only Status gives.
func Unchanged(snap state.Snapshot) *provider.Plan {
	plan := placement.Audit(snap.Fleet, snap.Model)
	plan.Problems, plan.Profiles = nil, nil
	return assessed(snap, plan)
}

// maxLostShown bounds the notices about lost hosts; a status has them all.
const maxLostShown = 5

// assessed marks what is down or taken in a plan that is about to be returned, and says so in its notices.
// Nothing stores the plan after this.
func assessed(snap state.Snapshot, plan *provider.Plan) *provider.Plan {
	reports := snap.Reports()
	// A machine that the model did not hold before has just been found fit to take.
	reports.Machines = snap.Fleet.HeldMachinesOf
	health.Assess(plan, reports)
	// A saved plan may come back with the same notices.
	plan.Notices = slices.Clip(plan.Notices)
	for _, notice := range LostNotices(plan) {
		if !slices.Contains(plan.Notices, notice) {
			plan.Notices = append(plan.Notices, notice)
		}
	}
	return plan
}

// LostNotices names the hosts of an assessed plan that are down or taken.
func LostNotices(plan *provider.Plan) (notices []string) {
	for i := range plan.Hosts {
		h := &plan.Hosts[i]
		if finding := (health.Finding{Down: h.Down, Taken: h.Taken}); finding.Lost() && h.State != provider.Failed {
			notices = append(notices, fmt.Sprintf("host %s (%s) %s; %s", h.ID, h.Machine, finding.Miss(), WayOut(&plan.Model, h, finding.Miss())))
		}
	}
	if more := len(notices) - maxLostShown; more > 0 {
		notices = append(notices[:maxLostShown], fmt.Sprintf("%d more hosts are down or taken: berth status --model %s names them", more, plan.Name))
	}
	return notices
}

// Troubles says, for each host that is down, taken or unfit, what is wrong with its machine.
func Troubles(snap state.Snapshot, model *provider.Model) map[string]provider.Miss {
	troubles := map[string]provider.Miss{}
	for _, problem := range placement.Audit(snap.Fleet, model).Problems {
		troubles[problem.Host] = problem.Miss
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if miss := health.Lookup(snap.Fleet.Machine).Of(model, h).Miss(); miss.Constraint != "" && h.State != provider.Planned {
			troubles[h.ID] = miss
		}
	}
	return troubles
}
